"""Excel and OpenDocument workbooks."""

import contextlib
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from skerry.errors import InputError
from skerry.tables.cells import listing
from skerry.tables.table import ERROR_CELL, InputTable, column_letters, in_blocks

_MOST_EMPTY_CELLS = 20_000_000  # The library holds every cell up to the last one, filled or not.
_XLSX_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_DIMENSION, _DIMENSION_BYTES = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"'), 4096
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


class InputWorkbook:
    def __init__(self, name: str, file: BinaryIO) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        self.name, self._size = name, file.seek(0, io.SEEK_END)
        with self._errors():
            if zipfile.is_zipfile(file):
                _check_xlsx_areas(name, file, self._size)
            file.seek(0)
            self._workbook = CalamineWorkbook.from_filelike(file)
        sheets = self._workbook.sheets_metadata
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        self.hidden = [sheet.name for sheet in sheets if sheet.name not in self.visible]

    def title(self, asked: str) -> str:
        for title in self._workbook.sheet_names:
            if title.casefold() == asked.casefold():
                return title
        raise InputError(f"{self.name} has no sheet {asked!r}; it has {listing(self._workbook.sheet_names)}")

    def table(self, title: str) -> InputTable | None:
        """Return a sheet's table, or None if the sheet is empty."""
        with self._errors():
            rows, has_errors = self._rows(title)
        if not any(value != "" for row in rows for value in row):
            return None
        table = InputTable(f"{self.name}, sheet {title!r}", in_blocks(rows))
        table.has_lettered_columns, table.has_error_cells = True, has_errors
        return table

    def _rows(self, title: str) -> tuple[list[list[Any]], bool]:
        """Return a sheet's rows, and whether any cell holds an error.

        A cell that is merged over several rows, as a group's name often is, counts in each of them.
        """
        from python_calamine import CellError, MergedCellsNotSupported

        try:
            sheet = self._workbook.get_sheet_by_name(title, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = self._workbook.get_sheet_by_name(title, load_merged_cells=False), []
        last_row, last_column = sheet.end or (0, 0)
        _check_area(self.name, last_row + 1, last_column + 1, self._size)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        if has_errors := CellError in set(map(type, itertools.chain.from_iterable(rows))):
            rows = [[_error_text(one) if isinstance(one, CellError) else one for one in row] for row in rows]
        for (top, column), (bottom, right) in merged:
            for row in rows[top + 1 : bottom + 1] if rows and column == right < len(rows[0]) else ():
                row[column] = rows[top][column]
        return rows, has_errors

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, InputError):
            raise
        except BaseException as error:  # a panic in the library is no Exception
            raise InputError(f"{self.name} cannot be opened as a spreadsheet: {error}") from None


def _error_text(error: Any) -> str:
    """Return an error as `ERROR_CELL` knows it, in whatever language the workbook was saved."""
    return error.value if ERROR_CELL.fullmatch(error.value) else f"#ERROR {error.value}".strip()


def _check_area(name: str, rows: int, columns: int, size: int) -> None:
    """Refuse a vast sheet. `size` is that of the file, which bounds how many cells can be filled."""
    if rows * columns > _MOST_EMPTY_CELLS + size:
        raise InputError(
            f"{name}: a sheet is nearly empty, yet reaches to column {column_letters(columns - 1)} and "
            f"row {rows:,}; delete the stray cells, or save the sheet as CSV"
        )


def _check_xlsx_areas(name: str, file: BinaryIO, size: int) -> None:
    """Refuse a vast sheet before the library fills gigabytes with its empty cells."""
    with zipfile.ZipFile(file) as archive:
        for member in filter(_XLSX_SHEET.fullmatch, archive.namelist()):
            with archive.open(member) as sheet:
                start = sheet.read(_DIMENSION_BYTES)
                rows, columns = _last_cell(_DIMENSION.findall(start))
                if rows * columns > _MOST_EMPTY_CELLS + size:  # That dimension also counts mere formats.
                    _check_area(name, *_last_cell(_FILLED_CELL.findall(start + sheet.read())), size)


def _last_cell(cells: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """Return the highest row and the highest column among cells such as (b"AB", b"12"), counted from 1."""
    letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
    column = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
    return max((int(row) for _, row in cells), default=0), column
