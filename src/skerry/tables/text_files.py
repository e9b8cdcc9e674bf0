"""CSV, TSV and their kin."""

import bisect
import collections
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from skerry.errors import InputError
from skerry.tables.regular_text import RegularBlock
from skerry.tables.table import InputTable, Row, RowBlock

_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_SAMPLE_LINES = 60
_BLOCK_CHARACTERS = 2**19


def read_text(name: str, file: BinaryIO, encoding: str | None) -> InputTable:
    chosen = encoding or _find_encoding(name, file)
    file.seek(0)
    try:
        splitter = _TextSplitter(name, io.TextIOWrapper(file, chosen))
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    table = InputTable(name, splitter.blocks(), "line")
    table.separator, table.line_of = splitter.separator, splitter.line_of
    if chosen == "cp1252" and not encoding:
        table.notes.append(f"Read {name} as Western Windows text. If labels look wrong, use --encoding.")
    return table


def _find_encoding(name: str, file: BinaryIO) -> str:
    from charset_normalizer import from_fp

    # Codes are no prose, so the library is not to judge them as such: any encoding that fits will do.
    fitting = from_fp(file, cp_isolation=_ENCODINGS, threshold=100.0, preemptive_behaviour=False)
    for match in sorted(
        fitting, key=lambda one: [name not in one.could_be_from_charset for name in _ENCODINGS[:2]]
    ):
        if "\0" not in str(match) and (match.encoding in _ENCODINGS[:2] or re.search("[\r\n]", str(match))):
            return "utf_8" if "utf_8" in match.could_be_from_charset else match.encoding
    raise InputError(
        f"{name} is neither a spreadsheet nor text in a usual encoding; save it as CSV UTF-8, "
        "or name its encoding with --encoding"
    )


class _TextSplitter:
    """Splits a file into blocks of rows. A quoted cell may span lines, but never swallows other rows."""

    def __init__(self, name: str, file: io.TextIOWrapper) -> None:
        self._name, self._file = name, file
        self.separator, self._width = ",", 0
        self._rows = 0  # so far
        self._shifts = [(0, 1)]  # from this row on, a row's line is its number plus so much

    def line_of(self, row: int) -> int:
        return row + self._shifts[bisect.bisect_right(self._shifts, row, key=lambda shift: shift[0]) - 1][1]

    def blocks(self) -> Iterator[RowBlock]:
        try:
            part = "".join(itertools.islice(self._file, _SAMPLE_LINES)).removeprefix("\ufeff")
            if re.match(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[', part):
                raise InputError(f"{self._name} holds JSON or a printed array, not a table; save it as CSV")
            self.separator, self._width = _find_separator(part.split("\n"))
            while part:
                with _cells_of_any_length():
                    block = self._split(part if part.endswith("\n") else part + "\n")
                self._rows += block.size
                yield block
                part = self._file.read(min(2 * len(part), _BLOCK_CHARACTERS)) + self._file.readline()
        except UnicodeError as error:
            cause = f"is not all {self._file.encoding} text ({error}); save it as CSV UTF-8"
            raise InputError(f"{self._name} {cause}") from None
        finally:
            self._file.close()

    def _split(self, part: str) -> RowBlock:
        separator, width = self.separator, self._width
        if separator != " " and (regular := RegularBlock.split(part, separator, width)):
            return regular
        lines = part[:-1].split("\n")
        with contextlib.suppress(csv.Error):
            block = RowBlock(list(self._parse(lines)))
            if block.size == len(lines) and (separator != "\t" or block.widths <= {0, width}):
                return block
        return RowBlock(list(self._split_with_care(collections.deque(lines))))

    def _parse(self, lines: Iterable[str], strict: bool = True) -> Iterator[Row]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _split_with_care(self, lines: collections.deque[str]) -> Iterator[Row]:
        def take() -> Iterator[str]:
            while line := lines.popleft() + "\n" if lines else self._file.readline():
                taken.append(line.removesuffix("\n"))
                yield line

        for number in itertools.count(self._rows):
            if not lines:
                return
            taken: list[str] = []
            try:
                row = next(self._parse(take()))
            except csv.Error:
                row = None
            if row is None or self._swallows(row, taken):
                lines.extendleft(reversed(taken[1:]))
                row = self._split_alone(taken[0], number)
            elif len(taken) > 1:
                self._shifts.append((number + 1, self._shifts[-1][1] + len(taken) - 1))
            yield row

    def _swallows(self, row: Row, lines: list[str]) -> bool:
        """Whether each line is a whole row if quotation marks are ignored. Prose has a space after commas."""
        if len(lines) == 1 and (self.separator != "\t" or len(row) == self._width):
            return False
        prose = "\n" if self.separator == "\t" else self.separator + " "
        return all(
            line.count(self.separator) - line.count(prose) == self._width - 1 for line in lines if line
        )

    def _split_alone(self, line: str, number: int) -> Row:
        """A line whose quotation marks are not those of CSV. In a TSV file they are then just text."""
        if self.separator == "\t":
            return line.split("\t")
        row, *next_rows = self._parse([line, ""], strict=False)
        if not next_rows:
            raise InputError(f"{self._name}, line {self.line_of(number)}: a quotation mark is not closed")
        return row


@contextlib.contextmanager
def _cells_of_any_length() -> Iterator[None]:
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _find_separator(lines: list[str]) -> tuple[str, int]:
    """The one that splits most lines into as many cells, and that number. Unlike csv.Sniffer, titles pass."""

    def split(separator: str) -> tuple[int, int, int]:
        quoting = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
        with _cells_of_any_length():
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting))  # type: ignore[arg-type]
        widths = collections.Counter(len(row) for row in reversed(rows) if len(row) > 1)
        width, alike = widths.most_common(1)[0] if widths else (1, 0)
        return widths.total() + alike, width, sum(map(any, rows))

    separator = max(_SEPARATORS, key=lambda separator: split(separator)[0])
    score, width, filled = split(separator)
    if score <= filled:  # R and NumPy separate by spaces. Two bare words are more likely one label.
        space_score, space_width, _ = split(" ")
        if space_score >= max(score + 1, 1.8 * filled - 1) and (space_width > 2 or '" "' in "".join(lines)):
            return " ", space_width
    return separator, width
