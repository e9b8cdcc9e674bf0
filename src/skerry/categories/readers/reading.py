"""`read_pairs`: from a table in any layout to categories, ratings and pairs."""

import functools
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skerry.categories.pairs import Pairs
from skerry.categories.ratings import MAX_PAIRS, PairCounter, Ratings, add_up
from skerry.categories.readers import wide
from skerry.categories.readers.blocks import Counts
from skerry.categories.readers.layout import Layout, find_layout
from skerry.categories.readers.long import RatingRows
from skerry.categories.readers.matrices import Matrix, find_matrix, with_labels
from skerry.categories.readers.options import ReadingOptions, as_names
from skerry.categories.readers.preview import Preview
from skerry.categories.readers.vocabulary import Vocabulary, spelling_note
from skerry.errors import InputError
from skerry.tables.cells import listing
from skerry.tables.sources import open_table
from skerry.tables.table import InputTable

_MOST_RATERS = 10**6  # of one item, in a table of counts


def read_pairs(
    source: Any,
    *,
    columns: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    count: str | None = None,
    item: str | Sequence[str] | None = None,
    rater: str | None = None,
    missing: str | Sequence[str] | None = None,
    split: str | None = None,
    repeats: str | None = None,
    sheet: str | Sequence[str] | None = None,
    case: str | None = None,
    encoding: str | None = None,
) -> Pairs:
    """Read a file, a data frame, a square array or a list of rows; or a list of files, one for each coder.

    columns:    the columns that hold labels: one for each rater, or just one with a row per rating.
    categories: the columns that are named after categories, and hold 0 and 1 or counts of raters.
                In both, "first:last" stands for a run of columns.
    count:      the column that says how often a row occurred, or "" for none.
    item:       the column or columns that name the item or patient, or "" for none.
    rater:      the column that names the rater, or "" if each row is another, unnamed rater's.
    missing:    the labels that mean "not rated", or "" for none.
    split:      what stands between several labels in one cell, or "" if a cell is always one label.
    repeats:    "first", "last" or "all", for rows that one rater has for one item.
    sheet:      of a workbook; or several, one for each coder.
    case:       "merge" or "keep", for labels that differ only in letter case or punctuation.
    encoding:   of a text file that is neither Unicode nor Western Windows text.

    What is not given is taken from the table where it is plain, and the result's `notes` say what was
    read. Where it is not, an `InputError` names the options that settle it.
    """
    named: dict[str, Any] = {"columns": columns, "categories": categories, "count": count, "item": item}
    named |= {"rater": rater, "missing": missing}
    options = ReadingOptions(**named, split=split, repeats=repeats, case=case)
    sources = list(itertools.product(_sources(source), as_names(sheet) or [None]))
    vocabulary, tables = Vocabulary(options), []
    find, rows = functools.partial(_find, options, len(sources) > 1), RatingRows(options, vocabulary)
    ratings, skipped = None, 0
    for number, (one, title) in enumerate(sources, 1):
        what = "the pairs" if len(sources) == 1 else f"table {number}"
        with open_table(with_labels(one), find, what, encoding, title, offer_sheets=True) as (table, layout):
            if isinstance(layout, Matrix):
                return _read_matrix(table, layout, options, vocabulary)
            tables.append(table)
            table.notes.append(f"Read {f'{table.name}, ' * (len(sources) > 1)}{layout}")
            if layout.row == "rating":
                rows.add(layout)
            else:
                read = wide.read_counts if layout.are_categories else wide.read_items
                ratings, skipped = (wide.read_raters if layout.row == "rater" else read)(layout, vocabulary)
    if ratings is None:
        ratings, skipped = rows.ratings(), rows.skipped
    name = tables[0].name if len(tables) == 1 else f"{tables[0].name} and {len(tables) - 1} more"
    assert isinstance(layout, Layout)
    pairs = _pairs_of(ratings, vocabulary, layout, name)
    notes = (*(note for table in tables for note in table.notes), *pairs.notes)
    return replace(pairs, skipped=skipped, notes=notes)


def _sources(source: Any) -> list[Any]:
    def is_table(one: Any) -> bool:
        return isinstance(one, str | os.PathLike) or hasattr(one, "columns")

    if not (isinstance(source, list | tuple) and source and all(map(is_table, source))):
        return [source]
    files = [Path(one).resolve() for one in source if isinstance(one, str | os.PathLike)]
    for file in (file for file in files if files.count(file) > 1):
        raise InputError(f"{file} is given twice")
    return list(source)


def _find(options: ReadingOptions, is_one_of_several: bool, table: InputTable) -> Matrix | Layout:
    if not (options.named or is_one_of_several) and (matrix := find_matrix(table)):
        return matrix
    layout = find_layout(Preview(table, options), is_one_of_several)
    if is_one_of_several and layout.row != "rating":
        raise layout.view.error("with several files or sheets, each must have a row per rating")
    return layout


def _pairs_of(read: Ratings, vocabulary: Vocabulary, layout: Layout, name: str) -> Pairs:
    """The categories of `read` are still numbers of cells."""
    cells = vocabulary.categories(may_hold_several=read.rater is not None and not layout.are_categories)
    found = sorted({label for labels in cells for label in labels})
    if read.times.max(initial=0) > _MOST_RATERS:
        raise InputError(f"{name}: an item has more than {_MOST_RATERS:,} raters, which is the limit")
    places = {label: place for place, label in enumerate(found)}
    read = read.recoded([[places[label] for label in labels] for labels in cells])
    ratings, is_paired = read.pairable(len(found), keep_all=layout.are_categories)
    if not len(ratings.item):
        raise InputError(f"{name} holds no pairs")
    labels = list(itertools.compress(found, is_paired))
    pairs = Pairs(labels, *PairCounter(ratings, len(labels)).count(ratings.repeats), name=name)
    is_pairs_only = layout.row == "item" and len(layout.values) == 2 and ratings.ordered and not layout.items
    if not is_pairs_only or ratings.several_labels or ratings.lone is not None:
        pairs = replace(pairs, ratings=ratings)
    notes = [*vocabulary.notes, *spelling_note(labels, ratings.uses(len(labels)))]
    if ratings.several_labels:
        notes.append(
            "Where a rater gave an item several labels, each is paired with each label of the other raters. "
            "So two raters who give the same two labels agree in half of their pairs."
        )
    if layout.row != "item" and (lone := np.count_nonzero(read.raters_per_item == 1)):
        notes.append(f"Items that only one rater labelled make no pair: {lone:,}.")
    if unpaired := listing(itertools.compress(found, ~is_paired)):
        notes.append(f"Found only in skipped rows, and left out of the pairs: {unpaired}.")
    if read.unit is not None and len(ratings.repeats) > 1 and read.unit.min() == read.unit.max():
        notes.append(
            "There are too few items to keep each in one fold, so the pairs are taken as independent."
        )
    return replace(pairs, notes=tuple(notes))


def _read_matrix(table: InputTable, matrix: Matrix, options: ReadingOptions, vocabulary: Vocabulary) -> Pairs:
    columns, counter = list(matrix.columns), Counts(table, options, {"-": 0})  # as on a diagonal
    top = vocabulary.number(
        list(matrix.columns.values()), lambda at: table.where(matrix.start - 1, columns[at])
    )
    numbers, sides, seconds, amounts = [], [], [], []
    for number, label, cells in matrix.rows(table):
        counts = counter(cells, lambda at: table.where(number, columns[at]))  # noqa: B023
        numbers.append(number)
        sides.append(label)
        seconds.append(filled := np.flatnonzero(counts > 0))
        amounts.append(counts[filled])
    side = vocabulary.number(sides, lambda at: table.where(numbers[at], matrix.side))
    cells = vocabulary.categories(may_hold_several=False)
    labels = sorted({label for one in cells for label in one})
    places = {label: place for place, label in enumerate(labels)}
    category = np.array([places[one[0]] if one else -1 for one in cells])
    if not sum(map(len, seconds)):
        raise InputError(f"{table.name} holds no pairs")
    first, second = category[side].repeat(list(map(len, seconds))), category[top][np.concatenate(seconds)]
    counts, rated = np.concatenate(amounts), (first >= 0) & (second >= 0)
    if not rated.any() or counts.sum(dtype=float) > MAX_PAIRS:
        cause = (
            "the counts add up to more than can be counted exactly" if rated.any() else "it holds no pairs"
        )
        raise InputError(f"{table.name}: {cause}")
    keys, counts = add_up((first * len(labels) + second)[rated], counts[rated])
    notes = [*table.notes, "Read a confusion matrix, with the first category in rows.", *vocabulary.notes]
    if lone := sorted(labels[place] for place in set(category[side]) ^ set(category[top]) if place >= 0):
        notes.append(f"On only one side of the matrix: {listing(lone)}. Check the spelling.")
    first, second = np.divmod(keys, len(labels))
    pairs = Pairs(labels, first.astype(np.int32), second.astype(np.int32), counts, name=table.name)
    return replace(pairs, notes=(*notes, *spelling_note(labels, pairs.uses())))
