"""The arguments of `skerry cluster` that say where the ratings are and how to read them."""

import argparse
from pathlib import Path
from typing import Any

_OPTIONS = ("columns", "count", "item", "sheet", "case", "encoding")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pairs",
        nargs=1,
        type=Path,
        metavar="PAIRS",
        help="a CSV, TSV or Excel file: pairs, a confusion matrix, a column per rater or a row per rating",
    )
    add = parser.add_argument_group("reading").add_argument
    add("--columns", nargs="+", metavar="NAME", help="the columns that hold labels")
    add("--count", metavar="NAME", help="the column that says how often a row occurred")
    add("--item", metavar="NAME", help="the column of the item or patient, whose pairs stay in one fold")
    add("--sheet", metavar="NAME", help="the sheet of the workbook")
    add("--case", choices=("merge", "keep"), help="for labels that differ only in letter case")
    add("--encoding", metavar="NAME", help="of text that is neither Unicode nor Western, such as cp1251")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """For `cluster`, the ratings included."""
    return {"pairs": arguments.pairs[0], **{name: getattr(arguments, name) for name in _OPTIONS}}
