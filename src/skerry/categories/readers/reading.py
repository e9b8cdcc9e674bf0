"""`read_pairs`: from a table in any layout to categories, ratings and pairs."""

from collections.abc import Sequence
from typing import Any

from skerry.categories.inputs import RatingTables
from skerry.categories.pairs import Pairs
from skerry.categories.readers.options import ReadingOptions
from skerry.categories.readers.source import RatingSource


def read_pairs(
    source: RatingTables,
    *,
    columns: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    item_columns: Sequence[str] | None = None,
    count: str | None = None,
    item: str | Sequence[str] | None = None,
    rater: str | None = None,
    missing: str | Sequence[str] | None = None,
    split: str | None = None,
    repeats: str | None = None,
    sheet: str | Sequence[str] | None = None,
    case: str | None = None,
    same_code: str | None = None,
    encoding: str | None = None,
) -> Pairs:
    """Read a file, a data frame, a square array or a list of rows; or a list of files, one for each coder.

    columns:    the columns that hold labels: one for each rater, or just one with a row per rating.
    categories: the columns that are named after categories, and hold 0 and 1 or counts of raters.
    item_columns: with a row for each rater, the columns that are each an item.
                In all three, "first:last" stands for a run of columns.
    count:      the column that says how often a row occurred, or "" for none.
    item:       the column or columns that name the item or patient, or "" for none.
    rater:      the column that names the rater, or "" if each row is another, unnamed rater's.
    missing:    the labels that mean "not rated", or "" for none.
    split:      what stands between several labels in one cell, or "" if a cell is always one label.
    repeats:    "first", "last" or "all", for rows that one rater has for one item.
    sheet:      of a workbook; or several, one for each coder.
    case:       "merge" or "keep", for labels that differ only in letter case or punctuation.
    same_code:  "merge" or "keep", for different labels that SPSS or Stata columns give one code.
    encoding:   of a text, SPSS or Stata file that is neither Unicode nor Western Windows text.

    What is not given is taken from the table where it is plain, and the result's `notes` say what was
    read. Where it is not, an `InputError` offers the readings that work, with their options.
    """
    names: dict[str, Any] = {"columns": columns, "categories": categories, "item_columns": item_columns}
    names |= {"count": count, "item": item, "rater": rater, "missing": missing, "sheet": sheet}
    options = ReadingOptions(
        **names, split=split, repeats=repeats, case=case, same_code=same_code, encoding=encoding
    )
    return RatingSource.of(source, options).read()
