"""From the ratings as they were read, whose categories are numbers of cells, to categories and pairs."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skerry.categories.pairs import Pairs
from skerry.categories.ratings import PairCounter, Ratings
from skerry.categories.readers.vocabulary import Vocabulary, spelling_note
from skerry.errors import InputError
from skerry.tables.cells import listing

if TYPE_CHECKING:
    from skerry.categories.readers.layouts.base import Layout

_MOST_RATERS = 10**6  # of one item, in a table of counts


def pairs_of(
    read: Ratings,
    vocabulary: Vocabulary,
    layout: "Layout",
    skipped: int,
    raters: Sequence[str] = (),
    name: str = "",
) -> Pairs:
    """Turn the ratings that were read into categories and pairs.

    `skipped` counts the rows that lack a label. `name` is the table's, unless there are several.
    """
    name, are_headings = name or layout.view.table.name, layout.holds == "categories"
    cells = vocabulary.categories(may_hold_several=read.rater is not None and not are_headings)
    found = sorted({label for labels in cells for label in labels})
    if read.times.max(initial=0) > _MOST_RATERS:
        raise InputError(f"{name}: an item has more than {_MOST_RATERS:,} raters, which is the limit")
    places = {label: place for place, label in enumerate(found)}
    read = read.recoded([[places[label] for label in labels] for labels in cells])
    ratings, is_paired = read.pairable(len(found), keep_all=are_headings)
    if not len(ratings.item):
        raise InputError(f"{name} holds no pairs")
    labels = list(itertools.compress(found, is_paired))
    notes = [*vocabulary.notes, *spelling_note(labels, ratings.uses(len(labels)))]
    if ratings.several_labels:
        notes.append(
            "Where a rater gave an item several labels, each is paired with each label of the other raters. "
            "So two raters who give the same two labels agree in half of their pairs. A rater's labels of "
            "one group count as one label, as in the recoded ratings."
        )
    if layout.row != "item" and (lone := np.count_nonzero(read.raters_per_item == 1)):
        notes.append(f"Items that only one rater labelled make no pair: {lone:,}.")
    if unpaired := listing(itertools.compress(found, ~is_paired)):
        notes.append(f"Found only in skipped rows, and left out of the pairs: {unpaired}.")
    if read.unit is not None and len(ratings.repeats) > 1 and read.unit.min() == read.unit.max():
        notes.append(
            "There are too few items to keep each in one fold, so the pairs are taken as independent."
        )
    counted = PairCounter(ratings, len(labels)).count(ratings.repeats)
    return Pairs(labels, *counted, name, skipped, tuple(notes), ratings, tuple(raters))
