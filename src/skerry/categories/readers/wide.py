"""Tables with a row for each item or for each rater. The categories of the ratings are numbers of cells."""

import numpy as np

from skerry.categories.ratings import MAX_PAIRS, Ratings, add_up
from skerry.categories.readers.blocks import Counts, Identifiers, blocks, tick_counts
from skerry.categories.readers.layout import Layout
from skerry.categories.readers.vocabulary import EMPTY, Vocabulary
from skerry.errors import InputError

_LABEL_BITS, _UNIT_BITS = 16, 31
_MOST_KEPT, _POOLED_UNITS = 2**20, 2**10  # past so many distinct rows, units are pooled into so many


class _PairTally:
    """Adds up equal rows of two labels as they are read, so that memory follows the distinct ones."""

    def __init__(self) -> None:
        self._keys, self._counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        self._pending, self._mask = 0, -1

    def add(self, labels: np.ndarray, counts: np.ndarray | None, units: np.ndarray) -> None:
        keys = (
            (labels[:, 0] - EMPTY << _LABEL_BITS | labels[:, 1] - EMPTY) << _UNIT_BITS | units
        ) & self._mask
        if counts is None:
            keys, counts = np.unique(keys, return_counts=True)
        self._keys.append(keys)
        self._counts.append(counts)
        self._pending += len(keys)
        if self._pending > max(_MOST_KEPT, len(self._keys[0])):
            self._mask = ~(2**_UNIT_BITS - _POOLED_UNITS) if len(self._keys[0]) > _MOST_KEPT else self._mask
            self._merge()

    def _merge(self) -> None:
        keys, counts = add_up(np.concatenate(self._keys) & self._mask, np.concatenate(self._counts))
        self._keys, self._counts, self._pending = [keys], [counts], 0

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self._merge()
        pairs, units = np.divmod(self._keys[0], 2**_UNIT_BITS)
        return np.column_stack(np.divmod(pairs, 2**_LABEL_BITS)) + EMPTY, self._counts[0], units


def read_items(layout: Layout, vocabulary: Vocabulary) -> tuple[Ratings, int]:
    """A column for each rater. Return the ratings, and how many rows make no pair."""
    options = layout.view.options
    counter, names = Counts(layout.view.table, options, {}), Identifiers(options, hashed=True)
    tally, parts, skipped, total = _PairTally(), [], 0, 0.0
    for block in blocks(layout):
        labels = block.labels(vocabulary)
        counts = None if layout.count is None else block.counts(counter, [layout.count])[:, 0]
        usable = vocabulary.is_rated(labels) @ np.ones(len(layout.values), np.float32) > 1
        if counts is not None:
            usable &= counts >= 0
            counts = np.maximum(counts, 0)
            if (total := total + counts.sum(dtype=float)) > MAX_PAIRS:
                raise InputError("the counts add up to more than can be counted exactly")
            labels[~usable & (counts == 0), 1:] = EMPTY
        skipped += block.skipped(usable)
        units = np.zeros(block.size, np.int64)
        if layout.items:
            units = np.maximum(block.names(names, layout.items[0], usable, ', or use --item ""'), 0)
        if len(layout.values) == 2:
            tally.add(labels, counts, units)
        else:
            parts.append(_entries(labels, np.ones(block.size, np.int64) if counts is None else counts, units))
    return _joined(parts or [_entries(*tally.rows())], bool(layout.items)), skipped


def _entries(labels: np.ndarray, repeats: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, ...]:
    filled = np.flatnonzero(labels != EMPTY).astype(np.int32)
    item, rater = np.divmod(filled, np.int32(labels.shape[1]))
    return item, labels.ravel()[filled].astype(np.int32), rater, repeats, units


def _joined(parts: list[tuple[np.ndarray, ...]], has_units: bool) -> Ratings:
    for part, before in zip(parts, np.cumsum([0, *(len(part[-1]) for part in parts)]).tolist()):
        part[0][:] += before
    item, cell, rater, repeats, units = map(np.concatenate, zip(*parts))
    return Ratings(item, cell, rater, np.ones(len(item), np.int64), repeats, units if has_units else None)


def read_counts(layout: Layout, vocabulary: Vocabulary) -> tuple[Ratings, int]:
    """A column for each category, which says how many raters chose it."""
    counter, names = tick_counts(layout), Identifiers(layout.view.options, hashed=True)
    categories, table = number_headings(layout, vocabulary), layout.view.table
    parts, units, skipped, rows = [], [], 0, 0
    for block in blocks(layout):
        counts = np.maximum(block.counts(counter, layout.values), 0)
        skipped += block.skipped(counts.sum(1) > 1)
        item, column = np.nonzero(counts)
        parts.append((item + rows, column, counts[item, column]))
        rows += block.size
        units += [np.maximum(names(block.cells(column)), 0) for column in layout.items]
    item, column, times = map(np.concatenate, zip(*parts))
    if len(np.unique(item)) > 2:
        others = item < item[-1]
        if np.array_equal(
            np.bincount(column[others], times[others]), np.bincount(column[~others], times[~others])
        ):
            table.notes.append("The last row holds totals, and was left out.")
            item, column, times = item[others], column[others], times[others]
    unit = np.concatenate(units) if units else None
    return Ratings(
        item, categories[column], None, times, np.ones(rows, np.int64), unit, ordered=False
    ), skipped


def number_headings(layout: Layout, vocabulary: Vocabulary) -> np.ndarray:
    view = layout.view
    names = view.named(layout.values) if view.header else [str(place) for place in range(len(layout.values))]
    view.find_all(view.named(layout.values))  # Two of one name are an error.
    return vocabulary.number(names, lambda offset: view.table.where(view.number, layout.values[offset]))


def read_raters(layout: Layout, vocabulary: Vocabulary) -> tuple[Ratings, int]:
    """A row for each rater, and a column for each item."""
    assert layout.rater is not None
    names, rows, raters = Identifiers(layout.view.options), [], []
    for block in blocks(layout):
        labels = block.labels(vocabulary)
        filled = (labels != EMPTY).any(1)
        rows.append(labels[filled])
        raters.append(block.names(names, layout.rater, filled)[filled])
    ranks = names.ranks(by_name=True)[np.concatenate(raters)]
    if len(np.unique(ranks)) < len(ranks):
        raise layout.view.error("a rater has two rows; if each row is one rating, name the items with --item")
    labels, ones = np.vstack(rows)[np.argsort(ranks)].T, np.ones(len(layout.values), np.int64)
    return _joined([_entries(labels, ones, ones)], has_units=False), 0
