"""Who gave which label to which item, and the pairs that follow."""

import functools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """An entry for each label that was given, sorted by item and then by rater.

    Every item has two raters or more. A cell with several labels is several entries of one item and rater.
    """

    # For each entry.
    item: np.ndarray  # from 0, without gaps
    category: np.ndarray
    rater: np.ndarray | None  # None where raters are not told apart, as in a table of counts
    times: np.ndarray  # how many such raters chose it; otherwise 1
    # For each item.
    repeats: np.ndarray  # how many items it stands for, all rated alike
    bundle: np.ndarray  # as in `Pairs.by_item`
    unit: np.ndarray | None  # the patient, where items share one; None where they are independent

    @functools.cached_property
    def _begins_cell(self) -> np.ndarray:
        if self.rater is None:
            return np.ones(len(self.item), bool)
        return begins(self.item) | begins(self.rater)

    @property
    def several_labels(self) -> bool:
        """Whether any rater gave one item more than one label."""
        return not self._begins_cell.all()

    @functools.cached_property
    def share(self) -> np.ndarray:
        """How many raters each entry is worth. The labels of one cell share their rater."""
        cell = np.cumsum(self._begins_cell) - 1
        return self.times / np.bincount(cell)[cell]

    @functools.cached_property
    def raters_per_item(self) -> np.ndarray:
        return np.bincount(self.item, self.times * self._begins_cell).astype(np.int64)


def begins(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first
