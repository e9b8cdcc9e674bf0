"""Cross-validation: groups that were chosen without some of the pairs are judged on those pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from skerry.categories.agreement import Credit, Estimate, Kappa, Spread, credit_groups, kappa_of, shares
from skerry.categories.pairs import BUNDLES, Pairs


@dataclass(frozen=True, eq=False)
class Validation:
    folds: int
    by_item: bool
    kappa: Kappa
    existing: Kappa | None  # the existing grouping's, with a standard error of the same kind
    gain: Estimate | None  # over the existing grouping, on the pairs that it covers
    stability: dict[str, float] = field(repr=False)  # the share of the folds that put a category in its group


@dataclass(frozen=True)
class Fold:
    """The pairs that are held out."""

    entries: np.ndarray
    counts: np.ndarray
    bundles: np.ndarray | None

    def rest(self, pairs: Pairs) -> Pairs:
        held = np.bincount(self.entries, self.counts, len(pairs.counts)).astype(np.int64)
        return pairs.with_counts(pairs.counts - held)


def split(pairs: Pairs, count: int, seed: int) -> list[Fold]:
    """Up to `count` folds: of whole items if the pairs have them, and else of single pairs."""
    rng = np.random.default_rng(seed)
    folds = (
        _split_pairs(pairs, count, rng) if pairs.by_item is None else _split_items(*pairs.by_item, count, rng)
    )
    return [fold for fold in folds if len(fold.entries)]


def _split_pairs(pairs: Pairs, count: int, rng: np.random.Generator) -> Iterator[Fold]:
    left = pairs.counts.copy()
    for remaining in range(count, 0, -1):
        held = rng.binomial(left, 1 / remaining)
        left -= held
        entries = np.flatnonzero(held).astype(np.int32)
        yield Fold(entries, held[entries], None)


def _split_items(
    entries: np.ndarray, bundles: np.ndarray, counts: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[Fold]:
    loads, homes = np.zeros(count), np.zeros(BUNDLES, np.uint8)
    sizes = np.bincount(bundles, counts, BUNDLES)
    for bundle in rng.permutation(BUNDLES):
        homes[bundle] = loads.argmin()
        loads[homes[bundle]] += sizes[bundle]
    for fold in range(count):
        held = homes[bundles] == fold
        yield Fold(entries[held], counts[held], bundles[held])


class _Pooled:
    """Kappa over all folds, each under its own grouping. Chance is judged from the shares in all pairs."""

    def __init__(
        self, pairs: Pairs, folds: list[Fold], groupings: list[np.ndarray], covered: np.ndarray
    ) -> None:
        margins = shares(pairs if covered.all() else pairs.with_counts(pairs.counts * covered))
        self.counts = [fold.counts * covered[fold.entries] for fold in folds]
        self.credits: list[Credit] = [
            credit_groups(pairs.first[fold.entries], pairs.second[fold.entries], margins, groups)
            for fold, groups in zip(folds, groupings)
        ]
        total, both = sum(map(np.sum, self.counts)), list(zip(self.credits, self.counts))
        self.expected = float(sum(credit.expected * counts.sum() for credit, counts in both) / total)
        observed = float(sum(credit.agreement @ counts for credit, counts in both) / total)
        self.kappa = kappa_of(observed, self.expected)

    def influences(self) -> Iterator[np.ndarray]:
        for credit in self.credits:
            # Folds differ in their chance agreement, which is no noise in the pairs.
            shift = (1 - self.kappa) * credit.expected / (1 - self.expected) if self.expected < 1 else np.nan
            yield credit.influence(self.kappa, self.expected) + shift


def validate(
    pairs: Pairs,
    folds: list[Fold],
    groupings: list[np.ndarray],
    groups: np.ndarray,
    existing: np.ndarray | None,
) -> Validation:
    """`groupings` were found without each fold, and their groups are numbered to match `groups`."""

    def estimate(value: float, influences: Iterator[np.ndarray], pooled: _Pooled) -> tuple[float, ...]:
        spread = Spread()
        for influence, counts, fold in zip(influences, pooled.counts, folds):
            spread.add(influence, counts, fold.bundles)
        return spread.around(value)

    new = _Pooled(pairs, folds, groupings, np.ones(len(pairs.counts), bool))
    kappa, before, gain = Kappa(*estimate(new.kappa, new.influences(), new)), None, None
    if existing is not None:
        covered = (existing[pairs.first] >= 0) & (existing[pairs.second] >= 0)
        new = new if covered.all() else _Pooled(pairs, folds, groupings, covered)
        old = _Pooled(pairs, folds, [existing] * len(folds), covered)
        before = Kappa(*estimate(old.kappa, old.influences(), old))
        gain = Estimate(
            *estimate(new.kappa - old.kappa, map(np.subtract, new.influences(), old.influences()), old)
        )
    stability = np.mean([grouping == groups for grouping in groupings], axis=0).tolist()
    return Validation(
        len(folds), pairs.by_item is not None, kappa, before, gain, dict(zip(pairs.labels, stability))
    )
