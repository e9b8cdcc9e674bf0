"""The quick way to split text, against the csv module."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from skerry.tables.regular_text import RegularBlock

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)
PIECES = st.sampled_from(["a", "b", "é", "😀", ",", '"', "12345678", "x" * 63])
CELLS = st.lists(PIECES, max_size=3).map("".join)


def columns(block):
    return [list(block.column(column)) for column in range(3)]


@SEEDED
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=30))
def test_what_was_written_is_read(rows):
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    block = RegularBlock.split(file.getvalue(), ",", 3)
    assert list(zip(*columns(block))) == list(map(tuple, block.rows())) == rows


@SEEDED
@given(st.lists(st.lists(st.text('a"",\n', max_size=3), min_size=3, max_size=3), min_size=1, max_size=2))
def test_any_text_is_declined_or_read_as_csv_reads_it(rows):
    text = "".join(",".join(row) + "\n" for row in rows)
    if block := RegularBlock.split(text, ",", 3):
        assert list(map(list, zip(*columns(block)))) == list(csv.reader(io.StringIO(text), strict=True))


def test_cells_that_share_a_slot_stay_apart():
    cells = [f"item {number % 70_000}" for number in range(140_000)]
    assert list(RegularBlock.split("\n".join(cells) + "\n", ",", 1).column(0)) == cells
