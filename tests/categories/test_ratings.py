"""Ratings and their pairs, against listing every two labels."""

import itertools
from collections import Counter

import numpy as np
import pytest

from skerry.categories import read_pairs
from skerry.categories.readers.layouts import column_per_rater


def counted(pairs):
    entries = zip(pairs.first, pairs.second, pairs.counts)
    return {(pairs.labels[first], pairs.labels[second]): count for first, second, count in entries}


@pytest.mark.parametrize(("items", "raters", "categories"), [(9000, 4, 5), (30, 60, 8), (400, 2, 300)])
def test_each_label_meets_each_label_of_every_later_rater(items, raters, categories):
    rng = np.random.default_rng(0)
    sizes, drawn = (
        rng.choice([0, 1, 1, 2], (items, raters)),
        rng.integers(categories, size=(items, raters, 2)),
    )
    cells = [[{f"c{n}" for n in two[:size]} for two, size in zip(*row)] for row in zip(drawn, sizes)]
    expected = Counter(
        pair for row in cells for two in itertools.combinations(row, 2) for pair in itertools.product(*two)
    )
    header = [f"rater {number + 1}" for number in range(raters)]
    pairs = read_pairs([header, *([";".join(cell) for cell in row] for row in cells)], split=";")
    long = [
        (n, f"{r:02}", label) for n, row in enumerate(cells) for r, cell in enumerate(row) for label in cell
    ]
    assert (
        counted(pairs) == counted(read_pairs([("item", "rater", "label"), *long], repeats="all")) == expected
    )
    rated = np.count_nonzero(sizes, axis=1)
    assert sorted(np.repeat(pairs.ratings.raters_per_item, pairs.ratings.repeats)) == sorted(rated[rated > 1])
    assert pairs.skipped == np.count_nonzero(rated == 1)


def test_items_with_one_rater_are_counted_apart():
    ratings = read_pairs([("first", "second"), ("a", "b"), ("a", ""), ("", "a"), ("b", None)]).ratings
    assert (list(ratings.lone.shares(np.arange(2))), list(ratings.repeats)) == ([2, 1], [1])


def test_a_unit_is_known_only_where_items_share_one():
    def units(patients):
        rows = [(patient, f"c{n % 3}", f"c{n % 4}") for n, patient in enumerate(patients)]
        return read_pairs([("patient", "first", "second"), *rows]).ratings.unit

    assert units(range(12)) is None and units([1] * 12) is None
    assert list(np.bincount(units([1, 2, 3] * 4))) == [4, 4, 4]


def test_past_a_limit_units_are_pooled_and_no_pair_is_lost(monkeypatch):
    monkeypatch.setattr(column_per_rater, "_MOST_KEPT", 1000)
    rows = [(number, f"c{number % 2}", f"c{number % 3}") for number in range(30_000)]
    pairs = read_pairs([("item", "first", "second"), *rows])
    assert counted(pairs) == Counter(row[1:] for row in rows)
    assert len(pairs.ratings.repeats) <= 6 * 1024


@pytest.mark.parametrize("raters", [2, 3])
def test_named_items_come_in_one_order_whatever_that_of_the_rows(raters):
    labels = np.random.default_rng(0).choice(list("abcd"), (50, raters))
    header, rows = (
        ["item", *(f"rater {n}" for n in range(raters))],
        [(n, *row) for n, row in enumerate(labels)],
    )
    long = [
        ("item", "rater", "label"),
        *((n, *two) for n, row in enumerate(labels) for two in enumerate(row)),
    ]
    first, *others = (read_pairs(table).ratings for table in ([header, *rows], [header, *rows[::-1]], long))
    for other in others:
        assert np.array_equal(first.item, other.item) and np.array_equal(first.category, other.category)
