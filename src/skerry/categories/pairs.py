"""Counts of which category met which."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from skerry.categories.ratings import PairCounter, Ratings

MAX_CATEGORIES = 50_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """`counts[i]` pairs have the first category `labels[first[i]]` and the second `labels[second[i]]`."""

    labels: list[str] = field(repr=False)
    first: np.ndarray = field(repr=False)
    second: np.ndarray = field(repr=False)
    counts: np.ndarray = field(repr=False)
    name: str = "the pairs"
    skipped: int = 0  # rows that lack a label
    notes: tuple[str, ...] = ()
    ratings: Ratings | None = field(default=None, repr=False)  # if the table tells more than the pairs do

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def matrix(self) -> np.ndarray:
        """The confusion matrix, with the first category in rows."""
        matrix = np.zeros((len(self.labels),) * 2, np.int64)
        matrix[self.first, self.second] = self.counts
        return matrix

    def uses(self) -> np.ndarray:
        """How often each category occurs."""
        size = len(self.labels)
        return np.bincount(self.first, self.counts, size) + np.bincount(self.second, self.counts, size)

    def with_counts(self, counts: np.ndarray) -> "Pairs":
        kept = counts > 0
        first, second = self.first[kept], self.second[kept]
        return replace(self, first=first, second=second, counts=counts[kept], ratings=None)

    def with_repeats(self, repeats: np.ndarray) -> "Pairs":
        """The pairs if each item counted so many times. Without `ratings`, each kind of pair is an item."""
        if self._counter is None:
            return self.with_counts(repeats)
        first, second, counts = self._counter.count(repeats)
        return replace(self, first=first, second=second, counts=counts, ratings=None)

    @functools.cached_property
    def _counter(self) -> PairCounter | None:
        return None if self.ratings is None else PairCounter(self.ratings, len(self.labels))
