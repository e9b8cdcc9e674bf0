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
        """The pairs if each item of `as_ratings` counted so many times."""
        first, second, counts = self._counter.count(repeats)
        return replace(self, first=first, second=second, counts=counts, ratings=None)

    @functools.cached_property
    def _counter(self) -> PairCounter:
        return PairCounter(self.as_ratings(), len(self.labels))

    def as_ratings(self) -> Ratings:
        """The ratings by item. Where only pairs are known, each is an item with two raters."""
        if self.ratings is not None:
            return self.ratings
        size = len(self.counts)
        return Ratings(
            item=np.arange(size, dtype=np.int32).repeat(2),
            category=np.column_stack([self.first, self.second]).ravel(),
            rater=np.tile(np.arange(2, dtype=np.int32), size),
            times=np.ones(2 * size, np.int64),
            repeats=self.counts,
            unit=None,
        )
