"""Cross-validation: groups that were chosen without some of the pairs are judged on those pairs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from skerry.categories.pairs import BUNDLES, Pairs
from skerry.categories.statistics.agreement import (
    UNDEFINED,
    Credit,
    Estimate,
    Kappa,
    credit_groups,
    kappa_of,
    shares,
    standard_error,
)

ROUNDING = 1e-9  # the same groups under other numbers must not count as a gain
_INSTABILITY = 3.0  # chosen by simulation, so that 95% intervals hold about that often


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

    def __init__(self, pairs: Pairs, folds: list[Fold], groupings: list[np.ndarray]) -> None:
        self.pairs, self.folds, self.groupings = pairs, folds, groupings
        observed = expected = 0.0
        for fold, credit in zip(folds, self._credits()):
            observed += float(credit.agreement @ fold.counts)
            expected += credit.expected * float(fold.counts.sum())
        self.expected = expected / pairs.total
        self.kappa = kappa_of(observed / pairs.total, self.expected)

    def _credits(self) -> Iterator[Credit]:
        pairs, margins = self.pairs, shares(self.pairs)
        for fold, groups in zip(self.folds, self.groupings):
            yield credit_groups(pairs.first[fold.entries], pairs.second[fold.entries], margins, groups)

    def influences(self) -> Iterator[np.ndarray]:
        for credit in self._credits():
            # Folds differ in their chance agreement, which is no noise in the pairs.
            shift = (1 - self.kappa) * credit.expected / (1 - self.expected)
            yield credit.influence(self.kappa, self.expected) + shift

    def error(self, less: "_Pooled | None" = None) -> tuple[float, float]:
        """The standard error of kappa, or of its difference from another, and the interval's quantile."""
        influences: Iterable[np.ndarray] = self.influences()
        if less:
            influences = map(np.subtract, influences, less.influences())
        return standard_error((one, fold.counts, fold.bundles) for one, fold in zip(influences, self.folds))


def _kappa(held_out: _Pooled, final: _Pooled) -> Kappa:
    kappa = _estimate(held_out, final)
    return Kappa(kappa.value, kappa.se, max(kappa.low, -1.0), min(kappa.high, 1.0))


def _estimate(held_out: _Pooled, final: _Pooled, old: _Pooled | None = None) -> Estimate:
    """The kappa that the `final` groups will have on new pairs or, given the `old` groups, their gain.

    The usual error takes the groups as given, and its interval holds 80% of the time at 300 pairs. So it
    grows by how far the folds' groups differ from the final ones.
    """
    value = held_out.kappa - (old.kappa if old else 0.0)
    if math.isnan(value + final.kappa):
        return UNDEFINED
    se, quantile = held_out.error(old)
    se = math.sqrt(se**2 + _INSTABILITY * held_out.error(final)[0] ** 2)
    reach = quantile * se
    if not old or max(abs(value), se) > ROUNDING:
        # A few pairs can all agree by luck, and then show no scatter. This is the exact binomial limit.
        reach = max(reach, (1 - 0.025 ** (1 / final.pairs.total)) / (1 - held_out.expected))
    # Each fold learns from fewer pairs than the final groups do, so it errs low.
    shortfall = max(0.0, final.kappa - held_out.kappa) / (len(final.folds) - 1)
    return Estimate(value, se, value - reach, value + reach + shortfall)


def validate(
    pairs: Pairs,
    folds: list[Fold],
    groupings: list[np.ndarray],
    groups: np.ndarray,
    existing: np.ndarray | None,
) -> Validation:
    """`groupings` were found without each fold, and their groups are numbered to match `groups`."""
    held_out, final = (_Pooled(pairs, folds, each) for each in (groupings, [groups] * len(folds)))
    kappa, before, gain = _kappa(held_out, final), None, None
    if existing is not None:
        if existing.min() < 0:
            covered = (existing[pairs.first] >= 0) & (existing[pairs.second] >= 0)
            pairs = replace(pairs, counts=pairs.counts * covered)
            folds = [replace(fold, counts=fold.counts * covered[fold.entries]) for fold in folds]
            held_out, final = (_Pooled(pairs, folds, one.groupings) for one in (held_out, final))
        old = _Pooled(pairs, folds, [existing] * len(folds))
        before, gain = _kappa(old, old), _estimate(held_out, final, old)
    stability = np.mean([grouping == groups for grouping in groupings], axis=0).tolist()
    return Validation(
        len(folds), pairs.by_item is not None, kappa, before, gain, dict(zip(pairs.labels, stability))
    )
