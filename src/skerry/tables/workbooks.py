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

# The library holds every cell up to the last one, filled or not.
_HARMLESS_EMPTY_CELLS, _MOST_EMPTY_CELLS = 200_000, 20_000_000
_MOST_STRAYS = 20
_FAR_COLUMNS, _FAR_ROWS = 50, 1000  # a gap of this many sets a cell apart from the table
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?</(?:\w+:)?c>', re.DOTALL)


class InputWorkbook:
    def __init__(self, name: str, file: BinaryIO) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        self.name = name
        with self._errors():
            file, self._strays = _without_strays(name, file)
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
        """None if the sheet is empty."""
        with self._errors():
            rows, has_errors = self._rows(title)
        if not any(value != "" for row in rows for value in row):
            return None
        table = InputTable(f"{self.name}, sheet {title!r}", in_blocks(rows))
        table.has_lettered_columns, table.has_error_cells = True, has_errors
        if self._strays:
            table.notes.append(
                f"Ignored cells of {self.name} far from all others: {', '.join(self._strays)}."
            )
        return table

    def _rows(self, title: str) -> tuple[list[list[Any]], bool]:
        """A cell that is merged over several rows, as a group's name often is, counts in each of them."""
        from python_calamine import CellError, MergedCellsNotSupported

        try:
            sheet = self._workbook.get_sheet_by_name(title, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = self._workbook.get_sheet_by_name(title, load_merged_cells=False), []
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
    """As `ERROR_CELL` knows it, in whatever language or version the workbook was saved."""
    return error.value if ERROR_CELL.fullmatch(error.value) else f"#ERROR {error.value}".strip()


def _without_strays(name: str, file: BinaryIO) -> tuple[BinaryIO, list[str]]:
    """An .xlsx file without the few cells that would make a sheet vast, and their names."""
    if not zipfile.is_zipfile(file):
        file.seek(0)
        return file, []
    with zipfile.ZipFile(file) as archive:
        trimmed, strays = {}, []
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member) and _may_be_vast(
                sheet := archive.read(member)
            ):
                trimmed[member], dropped = _trim(name, sheet)
                strays += dropped
        if strays:
            with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
                for member in archive.namelist():
                    copy.writestr(member, trimmed.get(member) or archive.read(member))
    file.seek(0)
    return file, strays


def _may_be_vast(sheet: bytes) -> bool:
    columns = set(re.findall(rb' r="([A-Z]+)', sheet))
    last_row = re.match(rb' r="[A-Z]*(\d+)', sheet[sheet.rfind(b' r="') :])
    area = max(map(_column_number, columns), default=0) * int(last_row[1] if last_row else 0)
    return area > _HARMLESS_EMPTY_CELLS + len(sheet)


def _trim(name: str, sheet: bytes) -> tuple[bytes, list[str]]:
    places = [(int(row), _column_number(column)) for column, row in _FILLED_CELL.findall(sheet)]
    if not places:
        return sheet, []
    rows, columns = zip(*places)
    height, width = _reach(rows, _FAR_ROWS), _reach(columns, _FAR_COLUMNS)
    strays = [f"{column_letters(c - 1)}{row}" for row, c in places if row > height or c > width]
    if len(strays) > _MOST_STRAYS or max(rows) * max(columns) <= _HARMLESS_EMPTY_CELLS + len(sheet):
        height, width, strays = max(rows), max(columns), []
    if height * width > _MOST_EMPTY_CELLS + len(sheet):
        raise InputError(
            f"{name}: a sheet is nearly empty, yet reaches to column {column_letters(max(columns) - 1)} and "
            f"row {max(rows):,}; delete the stray cells, or save the sheet as CSV"
        )
    trimmed = _FILLED_CELL.sub(lambda cell: b"" if (cell[1] + cell[2]).decode() in strays else cell[0], sheet)
    return trimmed, strays


def _reach(places: tuple[int, ...], gap: int) -> int:
    """The last place before the first wide gap."""
    used = sorted(set(places))
    return next((place for place, later in itertools.pairwise(used) if later - place > gap), used[-1])


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
