"""Agreement after a small change to a grouping, where merging categories also merges a rater's labels."""

from typing import NamedTuple

import numpy as np

from skerry.categories.statistics.coefficients import Coefficient
from skerry.categories.statistics.items import RatedItems

_ROUNDING = 1e-12


class GroupTotals(NamedTuple):
    """What a coefficient is computed from."""

    within: np.ndarray  # by group, the share of the pairs that lie within it
    margins: np.ndarray  # two rows: each group's share of the first labels, and of the second

    @property
    def observed(self) -> float:
        """The share of the pairs that agree."""
        return float(self.within.sum())


class RecodedTally:
    """Scores groupings that differ little from `groups`, by counting again only the items that change."""

    def __init__(self, coefficient: Coefficient, groups: np.ndarray, group_count: int) -> None:
        from scipy.sparse import csr_array

        self._coefficient = coefficient.recoded(groups)
        assert isinstance(self._coefficient.items, RatedItems) and not coefficient.is_additive
        self._items, self.group_count = self._coefficient.items, group_count
        entries = self._items.categories, self._items.entry_items
        shape = len(groups), len(coefficient.repeats)
        self._uses = csr_array((np.ones(len(entries[0]), bool), entries), shape)
        self.groups = groups
        self._sums = self._count(np.arange(shape[1], dtype=np.int32), groups)
        self._last_change: list[int] | None = None

    def _count(self, items: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the items' weight, and then by group their agreeing weight and the two margins."""
        self._items.recode(items, groups)
        weights = self._coefficient.weights[items] * self._coefficient.repeats[items]
        agreeing = self._items.agreement_sums(items, weights, groups, self.group_count)
        margins = self._items.margin_sums(items, weights, len(groups))
        by_group = (np.bincount(groups, side, self.group_count) for side in margins)
        return np.concatenate([[weights.sum()], agreeing, *by_group])

    def _sums_under(self, groups: np.ndarray) -> np.ndarray:
        changed = np.flatnonzero(groups != self.groups).tolist()
        if not changed:
            return self._sums
        if changed != self._last_change:  # One category is usually tried in several groups in a row.
            starts, items = self._uses.indptr, self._uses.indices
            touched = np.concatenate([items[starts[one] : starts[one + 1]] for one in changed])
            self._touched, self._last_change = np.unique(touched).astype(np.int32), changed
            self._untouched_sums = self._sums - self._count(self._touched, self.groups)
        return self._untouched_sums + self._count(self._touched, groups)

    def totals(self, groups: np.ndarray) -> GroupTotals:
        """Return the totals of any grouping. The fewer categories it moves, the quicker that is."""
        sums = self._sums_under(groups)
        shares = sums[1:].reshape(3, -1) / sums[0]
        shares[shares < _ROUNDING] = 0.0  # A group that was emptied holds nothing.
        return GroupTotals(shares[0], self._coefficient.chance_margins(shares[1:]))

    def move_to(self, groups: np.ndarray) -> None:
        """Make this the grouping that others are compared with."""
        self._sums, self.groups, self._last_change = self._sums_under(groups), groups, None
