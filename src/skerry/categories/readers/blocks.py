"""A table's columns as numbers, a block of rows at a time."""

import collections
import itertools
import operator
import re
import unicodedata
import weakref
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skerry.categories.labels import gist
from skerry.categories.readers.options import ReadingOptions
from skerry.categories.readers.preview import FLAGS, TICKS, TOTALS, Preview
from skerry.categories.readers.vocabulary import EMPTY, NOT_RATED, MissingLabels, Vocabulary, missing_error
from skerry.errors import InputError
from skerry.tables.cells import parse_count, parse_number, text, texts
from skerry.tables.table import ERROR_CELL, CellNumbers, InputTable, Row, RowBlock, cell, find_cells

if TYPE_CHECKING:
    from skerry.categories.readers.layouts.base import Layout

_BAD = -2
_HASH_RANGE = 2**31 - 1
_MOST_CACHED_NAMES = 2**13
_POINT_ZERO = re.compile(r"(?<=\d)\.0$")


class Counts:
    """Turns cells into whole numbers, or `EMPTY`. `words` has the values of further cells, in lower case."""

    def __init__(self, table: InputTable, options: ReadingOptions, words: dict[str, int]) -> None:
        self._options, missing = options, MissingLabels(options.missing)

        def convert(value: str) -> int:
            if not value or value in missing:
                return EMPTY
            count = words.get(value.casefold(), parse_count(value, table.separator == ","))
            return _BAD if count is None else count

        self._numbers = CellNumbers(lambda values: list(map(convert, values)))

    def __call__(self, cells: Row, where: Callable[[int], str]) -> np.ndarray:
        counts = self._numbers(cells)
        if counts.min() == _BAD:
            value = text(cells[offset := int(counts.argmin())])
            if ERROR_CELL.fullmatch(value):
                raise InputError(f"{where(offset)}: the cell holds the error {value}; mend its formula")
            if NOT_RATED.fullmatch(value):
                raise missing_error(where(offset), [value], self._options.missing, may_count=False)
            cause = f"{value[:60]!r} is not a count; write a whole number, in digits alone"
            raise InputError(f"{where(offset)}: {cause}")
        return counts


class Identifiers:
    """Numbers the names of items or raters in the order that they are met, or hashes them."""

    def __init__(self, options: ReadingOptions, hashed: bool = False, are_raters: bool = False) -> None:
        self._spellings: dict[str, str] | None = {} if are_raters else None
        self._merges_twins = are_raters and options.case == "merge"
        self._folds, self._hashed = options.case != "keep", hashed
        self._absent = dict.fromkeys(map(str.casefold, ("", *(options.missing or ()))), EMPTY)
        self._known: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self._numbers = self._empty_cache()

    def _empty_cache(self) -> CellNumbers:
        """The cache refers back weakly, so that the names are freed as soon as the file is read."""
        owner = weakref.proxy(self)
        return CellNumbers(lambda names: owner._convert(names))

    def keys(self, names: list[str], folded: list[str] | None = None) -> list[str]:
        """Return keys that are equal for names that count as one. `folded` holds the names in lower case."""
        keys, joined = (folded or list(map(str.casefold, names))) if self._folds else names, "".join(names)
        if "." in joined or not joined.isascii():  # One coder's program may write 17 as 17.0.
            keys = [_POINT_ZERO.sub("", unicodedata.normalize("NFKC", key)) for key in keys]
        return list(map(gist, keys)) if self._merges_twins else keys

    def _convert(self, names: list[str]) -> np.ndarray:
        folded = list(map(str.casefold, names))
        keys, joined = self.keys(names, folded), "".join(names)
        if self._spellings is not None:
            self._spellings = dict(zip(keys[::-1], names[::-1])) | self._spellings
        numbers = _hashes(keys) if self._hashed else np.fromiter(map(self._known.__getitem__, keys), np.int64)
        if not self._absent.keys().isdisjoint(folded):
            numbers[[name in self._absent for name in folded]] = EMPTY
        if "#" in joined or "Err:" in joined:
            numbers[[bool(ERROR_CELL.fullmatch(name)) for name in names]] = _BAD
        return numbers

    def __call__(self, cells: Row) -> np.ndarray:
        if len(self._numbers) > _MOST_CACHED_NAMES:  # The cache would only repeat `_known`.
            self._numbers = self._empty_cache()
        return self._numbers(cells)

    def ranks(self, by_name: bool) -> np.ndarray:
        """Return each number's place in an order that does not depend on that of the rows."""
        names = list(self._known)
        order = sorted(range(len(names)), key=names.__getitem__) if by_name else np.argsort(_hashes(names))
        ranks = np.empty(len(names), np.int64)
        ranks[order] = np.arange(len(names))
        return ranks

    def spellings_by_name(self) -> list[str]:
        """Return the names as they were written, in the order of `ranks(by_name=True)`."""
        return [spelling for _, spelling in sorted((self._spellings or {}).items())]


def _hashes(names: list[str]) -> np.ndarray:
    encoded = "\0".join(names).encode(errors="replace").split(b"\0")
    return np.fromiter(map(zlib.crc32, encoded), np.int64, len(names)) >> 1


class LaidOutBlock:
    """A block of rows below the header, with their cells turned into numbers on request."""

    def __init__(self, layout: "Layout", start: int, block: RowBlock) -> None:
        self.layout, self.start, self.size, self._block = layout, start, block.size, block
        self._table, header = layout.view.table, layout.view.header
        limit = len(header) if header and self._table.separator else self._table.width
        if max(block.widths) > limit and (self._table.separator or not header):
            self._check_widths(limit)
        self._columns: dict[int, Row] = {}
        self._ignored: set[int] = set()
        # Tables that were pasted together repeat their header.
        first, *others = (c for c in (*layout.values[:3], *layout.items, layout.rater) if c is not None)
        rows = find_cells(self.cells(first), header[first]) if cell(header, first) else []
        for column in others:
            rows = [row for row in rows if text(self.cells(column)[row]) == cell(header, column)]
        if self._ends_with_totals():
            rows.append(self.size - 1)
        if rows:
            self._columns, self._ignored = {}, set(rows)

    def _ends_with_totals(self) -> bool:
        """Tell whether the last row is a spreadsheet's sum of labels that are numbers."""
        if self.layout.holds != "labels" or 0 in self.layout.values:
            return False
        is_numeric = all(parse_number(text(self.cells(c)[-1])) is not None for c in self.layout.values[:3])
        return is_numeric and text(self._block.column(0)[-1]).lower() in TOTALS - {"all"}

    def _check_widths(self, limit: int) -> None:
        separator = self._table.separator
        for number, row in enumerate(self._block.rows(), self.start):
            if any(texts(row[limit:])):
                advice = f"; a label with {separator!r} in it needs quotation marks" if separator else ""
                raise self._table.error(number, f"{len(row)} cells, where {limit} are expected{advice}")

    def cells(self, column: int) -> Row:
        if column not in self._columns:
            cells = self._columns[column] = self._block.column(column)
            if self._ignored:
                self._columns[column] = ["" if row in self._ignored else one for row, one in enumerate(cells)]
        return self._columns[column]

    def _numbers(self, number: Callable[..., np.ndarray], columns: Sequence[int]) -> np.ndarray:
        """Return the columns' cells as numbers. A wide block is converted by rows, in fewer calls."""
        table, start = self._table, self.start
        if len(columns) <= max(self.size, 2) or self._ignored or min(self._block.widths) <= max(columns):
            return np.array([number(self.cells(c), partial(_below, table, start, c)) for c in columns]).T
        rows = enumerate(map(operator.itemgetter(*columns), self._block.rows()), start)
        return np.array([number(cells, partial(_along, table, row, columns)) for row, cells in rows])

    def labels(self, vocabulary: Vocabulary) -> np.ndarray:
        return np.ascontiguousarray(self._numbers(vocabulary.number, self.layout.values))

    def counts(self, counts: Counts, columns: Sequence[int]) -> np.ndarray:
        return self._numbers(counts, columns)

    def hashes(self, column: int) -> np.ndarray:
        """Return a hash of each cell in a column. The hashes hold only within this process."""
        hashes = np.fromiter(map(hash, self.cells(column)), np.int64, self.size)
        return (hashes % _HASH_RANGE).astype(np.int32)

    def names(
        self, identifiers: Identifiers, column: int, needed: np.ndarray, advice: str = ""
    ) -> np.ndarray:
        """Return the number of each row's item or rater. Raise if a row that is `needed` names none."""
        numbers = identifiers(self.cells(column))
        for offset in np.flatnonzero(needed & (numbers < 0))[:1].tolist():
            self._table.check_cells(
                self.start + offset, [""] * column + [self.cells(column)[offset]], [column]
            )
            cause = f"the {self.layout.view.names[column]!r} cell is empty; fill it in{advice}"
            raise self._table.error(self.start + offset, cause, column)
        return numbers

    def skipped(self, usable: np.ndarray) -> int:
        """Count the rows that are neither `usable` nor blank."""
        layout, rows = self.layout, np.flatnonzero(~usable).tolist()
        for column in (*layout.items, layout.rater, layout.count, *layout.values):
            if rows and column is not None:
                cells = self.cells(column)
                rows = [row for row, value in zip(rows, texts([cells[row] for row in rows])) if not value]
        return int((~usable).sum()) - len(rows)


def _below(table: InputTable, start: int, column: int, offset: int) -> str:
    return table.where(start + offset, column)


def _along(table: InputTable, row: int, columns: Sequence[int], offset: int) -> str:
    return table.where(row, columns[offset])


def tick_counts(view: Preview) -> Counts:
    return Counts(view.table, view.options, TICKS | FLAGS)


def origins(view: Preview, items: int) -> np.ndarray | None:
    """Return `Ratings.origin` for a table with a row for each item, if the options ask for it."""
    if not view.options.keeps_items:
        return None
    return np.column_stack([np.zeros(items, int), view.start + np.arange(items), np.full(items, -1)])
