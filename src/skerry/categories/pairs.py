"""Counts of which category met which."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from skerry.categories.ratings import PairCounter, Ratings, begins
from skerry.errors import InputError

MAX_CATEGORIES = 50_000
BUNDLES = 128  # items are hashed into this many, so that memory does not follow their number
_LABEL_BITS, _BUNDLE_BITS = 16, 7
_PENDING = 2**20


@dataclass(frozen=True, eq=False)
class Pairs:
    """`counts[i]` pairs have the first category `labels[first[i]]` and the second `labels[second[i]]`."""

    labels: list[str] = field(repr=False)
    first: np.ndarray = field(repr=False)
    second: np.ndarray = field(repr=False)
    counts: np.ndarray = field(repr=False)
    # If pairs come from items: which entry above, from which bundle of items, how often.
    by_item: tuple[np.ndarray, np.ndarray, np.ndarray] | None = field(default=None, repr=False)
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
        return replace(self, first=first, second=second, counts=counts[kept], by_item=None, ratings=None)

    def with_repeats(self, repeats: np.ndarray) -> "Pairs":
        """The pairs if each item of `as_ratings` counted so many times."""
        first, second, counts = self._counter.count(repeats)
        return replace(self, first=first, second=second, counts=counts, by_item=None, ratings=None)

    @functools.cached_property
    def _counter(self) -> PairCounter:
        return PairCounter(self.as_ratings(), len(self.labels))

    def as_ratings(self) -> Ratings:
        """The ratings by item. Where only pairs are known, each is an item with two raters."""
        if self.ratings is not None:
            return self.ratings
        size = len(self.counts)
        entries, bundles, counts = self.by_item or (np.arange(size), np.zeros(size, np.uint8), self.counts)
        return Ratings(
            item=np.arange(len(entries), dtype=np.int32).repeat(2),
            category=np.column_stack([self.first[entries], self.second[entries]]).ravel(),
            rater=np.tile(np.arange(2, dtype=np.int32), len(entries)),
            times=np.ones(2 * len(entries), np.int64),
            repeats=counts,
            bundle=bundles,
            unit=None if self.by_item is None else bundles.astype(np.int32),
        )


class Tally:
    """Adds up pairs as they are read, in memory that follows the distinct ones."""

    def __init__(self) -> None:
        self._keys, self._counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        self._pending = 0
        self._total = 0.0

    def add(
        self, first: np.ndarray, second: np.ndarray, counts: np.ndarray, bundles: np.ndarray | int
    ) -> None:
        self._keys.append((first << _LABEL_BITS | second) << _BUNDLE_BITS | bundles)
        self._counts.append(counts)
        self._pending += len(counts)
        self._total += counts.sum(dtype=float)
        if self._total > 2**53:
            raise InputError("the counts add up to more than can be counted exactly")
        if self._pending > max(_PENDING, len(self._keys[0])):
            self._merge()

    def _merge(self) -> None:
        keys, counts = np.concatenate(self._keys), np.concatenate(self._counts)
        self._keys, self._counts, self._pending = [], [], 0
        order = np.argsort(keys)
        keys = keys[order]
        counts = counts[order]
        del order
        starts = np.flatnonzero(begins(keys))
        self._keys, self._counts = [keys[starts]], [np.add.reduceat(counts, starts)]

    def pairs(self, labels: list[str], renamed: np.ndarray) -> Pairs:
        """`renamed` gives the place in `labels` of each number that was added."""
        for keys in self._keys:
            first, second = _split(keys >> _BUNDLE_BITS)
            keys &= BUNDLES - 1
            keys |= (renamed[first] << _LABEL_BITS | renamed[second]) << _BUNDLE_BITS
        self._merge()
        (keys,), (counts,) = self._keys, self._counts
        bundles = (keys & (BUNDLES - 1)).astype(np.uint8)
        keys >>= _BUNDLE_BITS
        if not len(keys) or bundles.min() == bundles.max():
            return Pairs(labels, *_split(keys), counts)
        new = begins(keys)
        by_item = (np.cumsum(new, dtype=np.int32) - 1, bundles, counts)
        return Pairs(labels, *_split(keys[new]), np.add.reduceat(counts, np.flatnonzero(new)), by_item)


def _split(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (keys >> _LABEL_BITS).astype(np.int32), (keys & (2**_LABEL_BITS - 1)).astype(np.int32)
