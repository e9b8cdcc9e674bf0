"""Write tables in which text stays text."""

import csv
import os
import re
from pathlib import Path
from typing import Any

from skerry.errors import InputError
from skerry.files import replacing
from skerry.tables.cells import text

_FORMULA = re.compile(r"'*[=+\-@]")  # a spreadsheet would run it, but for an apostrophe in front


def guard(value: str) -> str:
    return "'" + value if _FORMULA.match(value) else value


def unguard(value: str) -> str:
    return value.removeprefix("'") if _FORMULA.match(value) else value


def check_format(path: Path) -> None:
    """Any other name gets CSV, which a program that goes by these endings could not open."""
    if path.suffix.lower() in (".xls", ".ods", ".xlsm", ".xlsb", ".json"):
        raise InputError(f"{path}: a table can be written as .xlsx, .csv or .tsv")


def write_table(path: str | os.PathLike[str], rows: list[list[Any]], title: str) -> None:
    """As Excel, TSV or CSV, by the name's ending. Text stays text when a spreadsheet opens it."""
    check_format(path := Path(path))
    if path.suffix.lower() == ".xlsx":
        from xlsxwriter import Workbook

        as_text = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
        with replacing(path) as draft, draft.open("wb") as binary, Workbook(binary, as_text) as workbook:
            sheet = workbook.add_worksheet(title)
            for number, row in enumerate(rows):
                for column, value in enumerate(row):
                    (sheet.write_string if isinstance(value, str) else sheet.write)(number, column, value)
            sheet.autofit()
        return
    cells = [[guard(value) if isinstance(value, str) else text(value) for value in row] for row in rows]
    # Excel needs the byte-order mark to see UTF-8, but some other programs trip over it.
    encoding = "utf-8" if all(value.isascii() for row in cells for value in row) else "utf-8-sig"
    # Where Excel splits at semicolons, a formula after one would begin a cell.
    quoting = csv.QUOTE_ALL if any(";" in value for row in cells for value in row) else csv.QUOTE_MINIMAL
    with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(cells)  # type: ignore[arg-type]
