"""Each rater's agreement with the others, on the categories as they are."""

import itertools
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from skerry.categories.pairs import Pairs
from skerry.categories.ratings import Ratings
from skerry.categories.statistics.coefficients import Coefficients, beyond_chance

_MOST_PAIRED = 12  # raters, for a kappa between each two
_FEWEST_ITEMS = 20  # of a rater who can stand out
_LEAST_GAP = 0.1  # in kappa, below the others
_FALSE_ALARMS = 0.025  # the chance of naming anyone in a panel of equal raters
_MOST_EXPLAINED, _MOST_CONFUSIONS = 20, 3
_LEAST_EXCESS = 3.0  # standard deviations, for a confusion to be a rater's own
_GLARING_EXCESS, _GLARING_RATIO = 10.0, 8.0  # for one confusion alone to make its rater stand out


@dataclass(frozen=True)
class RaterAgreement:
    """The figures of one rater."""

    items: int  # that this rater shares with another
    agreement: float  # how often another rater of the item chose the same category
    kappa: float  # Cohen's, between this rater and the others
    # The kappa of the others among themselves, on this rater's items where those have two others.
    others_kappa: float | None = None
    kappa_with: dict[str, float] = field(default_factory=dict)  # with each other rater, in a small panel
    stands_out: bool = False
    confuses: list[tuple[str, str]] = field(default_factory=list)  # far more often than the others do


def weakest_first(raters: dict[str, RaterAgreement]) -> list[str]:
    """Sort the raters: those who stand out, then the others by kappa, then those with too few items."""

    def rank(name: str) -> tuple[bool, bool, float]:
        figures = raters[name]
        kappa = float(np.nan_to_num(figures.kappa, nan=1))
        return not figures.stands_out, figures.items < _FEWEST_ITEMS, kappa

    return sorted(raters, key=rank)


def measure_raters(whole: Coefficients) -> dict[str, RaterAgreement]:
    """Return each rater's figures by name, or nothing if the ratings do not name their raters."""
    pairs, names = whole.pairs, whole.pairs.rater_names
    if not names:
        return {}
    if pairs.ratings is not None and whole.leading is not whole.kappa:
        return _Panel(pairs, pairs.ratings).figures()
    kappa = whole.kappa.estimate(np.arange(len(pairs.labels))).value
    agreement = float(pairs.counts[pairs.first == pairs.second].sum() / pairs.total)
    return {
        name: RaterAgreement(pairs.item_count, agreement, kappa, kappa_with={other: kappa})
        for name, other in zip(names, names[::-1])
    }


class _Panel:
    """Compares each rater with the others. A cell is what one rater gave one item, and all weigh the same."""

    def __init__(self, pairs: Pairs, ratings: Ratings) -> None:
        from scipy.sparse import csr_array

        assert ratings.rater is not None
        self._pairs, categories = pairs, len(pairs.labels)
        starts = ratings.begins_cell
        self._item, self._rater = ratings.item[starts], ratings.rater[starts]
        self._repeats = ratings.repeats[self._item].astype(float)
        self._others = ratings.raters_per_item[self._item] - 1.0
        cell = np.cumsum(starts) - 1
        self._labels = csr_array((ratings.share, (cell, ratings.category)), (len(self._item), categories))
        self._item_labels = csr_array(
            (ratings.share, (ratings.item, ratings.category)), (len(ratings.repeats), categories)
        )
        # SciPy cannot index with arrays that were unpickled, as those do not own their memory.
        item_shares = self._item_labels[ratings.item.copy(), ratings.category.copy()]
        matches = ratings.share * (item_shares - ratings.share)
        self._agreeing = np.bincount(cell, matches)  # how many of the item's other raters chose alike
        self._items = self._sum(np.ones(len(self._item)))

    def _sum(self, by_cell: np.ndarray) -> np.ndarray:
        """Add up each rater's cells."""
        return np.bincount(self._rater, by_cell * self._repeats)

    def _mean(self, by_cell: np.ndarray) -> np.ndarray:
        return self._sum(by_cell) / np.maximum(self._items, 1)

    def _chances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each rater's chance agreement with the others, and that among the others."""
        from scipy.sparse import csr_array

        def by_rater(weights: np.ndarray, columns: np.ndarray, labels: Any) -> Any:
            weights = weights / self._items[self._rater]
            return csr_array((weights, (self._rater, columns)), (len(self._items), labels.shape[0])) @ labels

        cells, per_other = np.arange(len(self._item)), self._repeats / self._others
        own = by_rater(self._repeats, cells, self._labels)
        others = by_rater(per_other, self._item, self._item_labels) - by_rater(per_other, cells, self._labels)
        return (own * others).sum(axis=1), (others * others).sum(axis=1)

    def _baseline(self, agreement: np.ndarray) -> np.ndarray:
        """Return, for each cell, how well the item's other raters agree.

        If the item has only one other rater, the agreement of all the other raters' pairs stands in.
        """
        among_others = np.bincount(self._item, self._agreeing)[self._item] - 2 * self._agreeing
        own = self._sum(agreement)
        other_cells = np.maximum(self._items.sum() - 2 * self._items, 1e-9)
        elsewhere = np.clip((own.sum() - 2 * own) / other_cells, 0, 1)[self._rater]
        pairs = self._others * (self._others - 1)
        return np.where(pairs > 0, among_others / np.maximum(pairs, 1), elsewhere)

    def figures(self) -> dict[str, RaterAgreement]:
        raters, agreement = np.flatnonzero(self._items).tolist(), self._agreeing / self._others
        (chance, others_chance), baseline = self._chances(), self._baseline(agreement)
        own, gap = self._mean(agreement), self._mean(agreement - baseline)
        variance = np.maximum(self._mean((agreement - baseline) ** 2) - gap**2, 0)
        error = np.sqrt(variance / np.maximum(self._items - 1, 1))
        has_peers = (2 * self._items < self._items.sum()) & (len(raters) > 2)
        is_clear = gap < NormalDist().inv_cdf(_FALSE_ALARMS / len(raters)) * error
        can_be_judged = has_peers & (self._items >= _FEWEST_ITEMS)
        stands_out = can_be_judged & is_clear & (gap < -_LEAST_GAP * (1 - others_chance))
        paired = self._paired_kappas(raters) if len(raters) <= _MOST_PAIRED else {}
        figures = {
            rater: RaterAgreement(
                int(self._items[rater]),
                float(own[rater]),
                beyond_chance(float(own[rater]), float(chance[rater])),
                beyond_chance(float(own[rater] - gap[rater]), float(others_chance[rater]))
                if has_peers[rater]
                else None,
                paired.get(rater, {}),
                bool(stands_out[rater]),
            )
            for rater in raters
        }
        below = np.flatnonzero(can_be_judged & (gap < 0)).tolist()
        below.sort(key=lambda rater: (not stands_out[rater], figures[rater].kappa))
        everyone = self._confusions(np.arange(len(self._item))) if below else None
        for rater in below[:_MOST_EXPLAINED]:
            confuses, is_glaring = self._own_confusions(rater, everyone)
            if stands_out[rater] or is_glaring:
                figures[rater] = replace(figures[rater], stands_out=True, confuses=confuses)
        return {self._pairs.raters[rater]: one for rater, one in figures.items()}

    def _paired_kappas(self, raters: list[int]) -> dict[int, dict[str, float]]:
        cells = {rater: np.flatnonzero(self._rater == rater) for rater in raters}
        kappas: dict[int, dict[str, float]] = {rater: {} for rater in raters}
        for first, second in itertools.combinations(raters, 2):
            items = self._item[cells[first]], self._item[cells[second]]
            _, *places = np.intersect1d(*items, assume_unique=True, return_indices=True)
            ones, others = cells[first][places[0]], cells[second][places[1]]
            if len(ones):
                weights = self._repeats[ones] / self._repeats[ones].sum()
                one, other = self._labels[ones], self._labels[others]
                kappa = beyond_chance(
                    float(weights @ (one * other).sum(axis=1)), float((weights @ one) @ (weights @ other))
                )
                kappas[first][self._pairs.raters[second]] = kappas[second][self._pairs.raters[first]] = kappa
        return kappas

    def _confusions(self, cells: np.ndarray) -> Any:
        """Return how often these cells meet each two categories, in either order, as a sparse triangle."""
        from scipy.sparse import triu

        own = self._labels[cells]
        weighted = own.multiply((self._repeats / self._others)[cells, None]).T
        met = weighted @ self._item_labels[self._item[cells]] - weighted @ own
        return triu(met + met.T, k=1, format="csr")

    def _own_confusions(self, rater: int, everyone: Any) -> tuple[list[tuple[str, str]], bool]:
        """Return what this rater confuses more than the others do, and whether that is glaring.

        Swapping two codes of many hardly lowers a rater's kappa, but is enough to make them merge.
        """
        own = self._confusions(np.flatnonzero(self._rater == rater)).tocoo()
        # Each of the rater's pairs is counted once more, from the side of the other rater.
        others = np.maximum(everyone[own.row, own.col] - 2 * own.data, 0)
        expected = others * self._items[rater] / (self._items.sum() - 2 * self._items[rater])
        excess = own.data - expected
        deviations = excess / np.sqrt(expected + 1)
        largest = np.argsort(-excess, kind="stable")[:_MOST_CONFUSIONS]
        largest = largest[
            (deviations[largest] > _LEAST_EXCESS) & (3 * excess[largest] > excess.max(initial=0))
        ]
        is_glaring = (deviations > _GLARING_EXCESS) & (own.data > _GLARING_RATIO * expected)
        labels = self._pairs.labels
        return [(labels[own.row[at]], labels[own.col[at]]) for at in largest], bool(is_glaring[largest].any())
