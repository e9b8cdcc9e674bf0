import csv
import io
import re

import hypothesis.strategies as st
import openpyxl
import pytest
from hypothesis import given, settings

from skerry import InputError
from skerry.tables.writing import csv_text, guard, unguard, write_table

SEEDED = settings(derandomize=True, max_examples=300, database=None)
AWKWARD = st.text("a'\" ;,\t\r\n=+-@", max_size=6)


@pytest.mark.parametrize(("name", "unwritable"), [("groups.csv", "\ud800"), ("groups.xlsx", "a" * 40_000)])
def test_a_failed_write_leaves_the_old_file(tmp_path, name, unwritable):
    (path := tmp_path / name).write_text("old")
    with pytest.raises((UnicodeError, InputError)):
        write_table(path, [["category", "group"], ["a", unwritable]], "groups")
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


@SEEDED
@given(AWKWARD, st.sampled_from(",\t"))
def test_any_text_comes_back_as_it_was(text, separator):
    written = csv_text([[1.5, text, None]], separator)
    ((number, cell, empty),) = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
    assert (number, unguard(cell), empty) == ("1.5", text, "")


@SEEDED
@given(AWKWARD)
def test_no_cell_is_a_formula_even_if_quotes_are_ignored_and_other_separators_split(text):
    cells = re.split(r"[;\t\r\n]", csv_text([[text]], ","))
    assert not any(cell.lstrip('" ').startswith(tuple("=+-@")) for cell in cells)
    assert not guard(text).startswith(("\t", "\r"))


def test_numbers_keep_their_digits_and_their_sign():
    assert (
        csv_text([[-0.1 - 0.2, -3, float("nan"), True, "-3"]], ",") == "-0.30000000000000004,-3,,True,'-3\n"
    )


def test_a_workbook_holds_text_and_numbers_but_no_formula(tmp_path):
    write_table(tmp_path / "a.xlsx", [["=1+1", -2.5, float("nan"), float("inf"), (1, 2)]], "rows")
    (row,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    assert [cell.value for cell in row] == ["=1+1", -2.5, None, "inf", "(1, 2)"]
    assert row[0].data_type == "s"
