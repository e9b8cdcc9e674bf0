"""Rows of cells, from a text file, a workbook, a data frame or a list. Text files are read piece by piece."""

import collections
import contextlib
import csv
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from skerry.categories.labels import listing, text
from skerry.errors import InputError

Row = Sequence[Any]
Read = TypeVar("Read")

TITLE_ROWS = 40  # the header is among the first this many
_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_ROWS, _HEAD_CELLS = 60, 20_000  # the layout is judged from at least this much


class InputTable:
    """`head` holds the first rows as clean text. `rows` gives every row once, as it was read."""

    def __init__(self, name: str, rows: Iterable[Row], unit: str = "row", separator: str = "") -> None:
        self.name, self.unit, self.separator = name, unit, separator
        self.notes: list[str] = []
        self.has_header: bool | None = None  # known for a data frame or a list, but not for a file
        self.is_long = False  # it may go on after `head`
        rows, first, cells = iter(rows), [], 0
        for row in rows:
            first.append(row)
            cells += len(row)
            if len(first) >= _HEAD_ROWS and cells >= _HEAD_CELLS:
                self.is_long = True
                break
        self.width = max(map(len, first), default=0)
        self.head = [[text(cell) for cell in row] for row in first]
        self.rows = itertools.chain(first, rows)
        if not any(map(any, self.head)):
            raise InputError(f"{name} is empty")

    def where(self, row: int) -> str:
        return f"{self.name}, {self.unit} {row + 1}"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.where(row)}: {cause}")

    def filled_rows(self, start: int = 0) -> Iterator[tuple[int, list[str]]]:
        """The rows from `start` on that are not blank, with their numbers, as clean text of full width."""
        for number, row in enumerate(itertools.islice(self.rows, start, None), start):
            if any(cells := [text(cell) for cell in row]):
                yield number, cells + [""] * (self.width - len(cells))

    def first_full_row(self) -> int:
        """The header or, if there is none, the first row of data: titles above it fill fewer cells."""
        filled = [sum(map(bool, row)) for row in self.head]
        usual = collections.Counter(count for count in reversed(filled) if count > 1).most_common(1)
        least = max(2, usual[0][0] - 1) if usual else 1
        return next(number for number, count in enumerate(filled) if count >= least)


def cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def read_table(
    source: Any,
    read: Callable[[InputTable], Read],
    what: str,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Read:
    """Call `read` on the table in `source`. `what` names a source that is not a file."""
    if not isinstance(source, str | os.PathLike):
        table = InputTable(what, _rows_of_object(source, what))
        table.has_header = hasattr(source, "columns") or hasattr(source, "items")
        return read(table)
    with contextlib.ExitStack() as stack:
        file: BinaryIO = stack.enter_context(Path(source).open("rb"))
        if not file.seekable():
            file = io.BytesIO(file.read())
        is_workbook = file.read(4) in _WORKBOOK_SIGNATURES
        file.seek(0)
        if is_workbook:
            return _read_workbook(os.fspath(source), file, read, sheet)
        return _read_text(os.fspath(source), file, read, encoding)


def _rows_of_object(source: Any, what: str) -> Iterable[Row]:
    if hasattr(source, "itertuples"):  # pandas
        index, names = source.index, list(source.columns)
        is_square = set(index[: len(names) + 1]) == set(names)
        labelled = index.name is not None or index.dtype.kind not in "iu" or is_square
        header = [index.name, *names] if labelled else names
        return itertools.chain([header], source.itertuples(index=labelled, name=None))
    if hasattr(source, "iter_rows"):  # Polars
        return itertools.chain([source.columns], source.iter_rows())
    if isinstance(source, np.ndarray) and source.ndim == 2:
        if source.shape[0] == source.shape[1] and source.dtype.kind in "iuf":
            body = ([label, *row.tolist()] for label, row in enumerate(source))
            return itertools.chain([["", *range(len(source))]], body)
        return (row.tolist() for row in source)
    if hasattr(source, "value_counts"):  # a series, with pairs as its index
        source = source.to_dict()
    if isinstance(source, Mapping):
        if all(isinstance(key, tuple) for key in source):
            return [("first", "second", "count"), *((*key, count) for key, count in source.items())]
        if all(np.ndim(column) == 1 for column in source.values()):
            return itertools.chain([list(source)], itertools.zip_longest(*source.values()))
    elif isinstance(source, Iterable):
        return (_check_row(row, what) for row in source)
    raise InputError(
        f"{what} must be a file's name, a data frame or a list of rows, not {type(source).__name__}"
    )


def _check_row(row: Any, what: str) -> Row:
    if not isinstance(row, tuple | list | np.ndarray):
        raise InputError(f"each row of {what} must be a tuple or a list, not {row!r}")
    return row  # type: ignore[return-value]


def _read_workbook(name: str, file: BinaryIO, read: Callable[[InputTable], Read], sheet: str | None) -> Read:
    """Without a sheet's name, take the one sheet that holds what `read` looks for."""
    from python_calamine import CalamineWorkbook

    with _workbook_errors(name):
        workbook = CalamineWorkbook.from_filelike(file)
    titles = [title for title in workbook.sheet_names if sheet is None or title.lower() == sheet.lower()]
    if not titles:
        raise InputError(f"{name} has no sheet {sheet!r}; it has {listing(workbook.sheet_names)}")
    found, errors = {}, []
    for title in titles:
        with _workbook_errors(name):
            rows = _rows_of_sheet(workbook, title)
        try:
            if rows:
                table = InputTable(f"{name}, sheet {title!r}", rows)
                if len(titles) > 1:
                    table.notes.append(f"Read the sheet {title!r} of {name}.")
                found[title] = read(table)
        except InputError as error:
            errors.append(str(error))
    if len(found) > 1:
        raise InputError(
            f"{name}: the sheets {listing(found)} could each be meant; choose the ratings with --sheet, "
            "and keep any other table in a file of its own"
        )
    if not found:
        raise InputError("\n".join(errors) or f"{name} is empty")
    return found.popitem()[1]


def _rows_of_sheet(workbook: Any, title: str) -> list[list[Any]]:
    """A cell that is merged over several rows, as a group's name often is, counts in each of them."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if rows and column == right < len(rows[0]) else ():
            row[column] = rows[top][column]
    return rows


@contextlib.contextmanager
def _workbook_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the library is no Exception
        raise InputError(f"{name} cannot be opened as a spreadsheet: {error}") from None


def _read_text(name: str, file: BinaryIO, read: Callable[[InputTable], Read], encoding: str | None) -> Read:
    chosen = encoding or _detect_encoding(name, file)
    file.seek(0)
    try:
        lines = io.TextIOWrapper(file, chosen, newline="")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    try:
        sample = list(itertools.islice(lines, _HEAD_ROWS))
        sample[:1] = [line.removeprefix("\ufeff") for line in sample[:1]]
        separator = max(_SEPARATORS, key=lambda separator: _regularity(sample, separator))
        table = InputTable(name, _split(name, itertools.chain(sample, lines), separator), "line", separator)
        if chosen == "cp1252" and not encoding:
            table.notes.append(f"Read {name} as Western Windows text. If labels look wrong, use --encoding.")
        return read(table)
    except UnicodeError as error:
        raise InputError(f"{name} is not all {chosen} text ({error}); save it as CSV UTF-8") from None
    finally:
        lines.close()


def _detect_encoding(name: str, file: BinaryIO) -> str:
    """Judged from the first block that is more than plain ASCII."""
    while block := file.read(2**20):
        if b"\0" in block or not block.isascii():
            if b"\0" not in block:
                block += file.readline()
                with contextlib.suppress(UnicodeError):  # the library may rank valid UTF-8 second
                    block.decode()
                    break
            from charset_normalizer import from_bytes

            match = from_bytes(
                block, cp_isolation=_ENCODINGS, threshold=0.9, preemptive_behaviour=False
            ).best()
            if match is None or "\0" in str(match):
                raise InputError(
                    f"{name} is neither a spreadsheet nor text in a usual encoding; save it as CSV UTF-8, "
                    "or name its encoding with --encoding"
                )
            return match.encoding
    return "utf_8"


def _regularity(sample: list[str], separator: str) -> int:
    """How many lines the separator splits into the same number of cells. Unlike csv.Sniffer, titles pass."""
    try:
        widths = [len(row) for row in csv.reader(sample, delimiter=separator, skipinitialspace=True)]
    except csv.Error:
        return 0
    split = collections.Counter(width for width in widths if width > 1)
    return split.total() + max(split.values(), default=0)


def _split(name: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    def blocks() -> Iterator[list[list[str]]]:
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
        try:
            while block := list(itertools.islice(reader, 64)):
                if reader.line_num > line + len(block):
                    _check_quotes(name, block, line, separator)
                line = reader.line_num
                yield block
        except csv.Error as error:
            raise InputError(
                f"{name}, line {reader.line_num}: {error}; is a quotation mark not closed?"
            ) from None

    return itertools.chain.from_iterable(blocks())


def _check_quotes(name: str, block: list[list[str]], line: int, separator: str) -> None:
    """A cell may span lines, but one that holds whole rows has lost its closing quotation mark."""
    width = max(2, *map(len, block))
    for row in block:
        later = [part for value in row for part in value.splitlines()[1:]]
        if 2 * sum(part.count(separator) >= width - 1 for part in later) > len(later):
            raise InputError(f"{name}, line {line + 1}: a quotation mark is not closed")
        line += 1 + len(later)
