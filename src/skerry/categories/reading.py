"""Read pairs, a confusion matrix, or a table with a column per rater."""

import itertools
import operator
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skerry.categories.labels import case_error, listing, parse_count, text
from skerry.categories.layout import Columns, find_columns
from skerry.categories.matrices import Matrix, find_matrix
from skerry.categories.pairs import BUNDLES, MAX_CATEGORIES, Pairs, Tally
from skerry.categories.tables import Row, Table, cell, read_table
from skerry.errors import InputError

_BLOCK_ROWS = 512  # few enough that they die young, before the garbage collector looks at them twice
_MISSING = -1


def read_pairs(
    source: Any,
    *,
    columns: Sequence[str] | None = None,
    count: str | None = None,
    item: str | None = None,
    sheet: str | None = None,
    case: str | None = None,
    encoding: str | None = None,
) -> Pairs:
    """Read a CSV, TSV or Excel file, a data frame, a square array, or a list of rows.

    columns:  the two or more columns that hold labels. Every two labels in a row make a pair.
    count:    the column that says how often a row occurred, or "" for none.
    item:     the column that names the item or patient, whose pairs stay in one fold; or "" for none.
    sheet:    of a workbook.
    case:     "merge" or "keep", for labels that differ only in letter case.
    encoding: of a text file that is neither Unicode nor Western Windows text.

    What is not given is found from the table, and the result's `notes` say what was read.
    """
    if case not in (None, "merge", "keep"):
        raise InputError(f"case must be 'merge' or 'keep', not {case!r}")
    if columns is not None and (isinstance(columns, str) or len(columns) < 2 or not all(map(text, columns))):
        raise InputError(f"name at least two columns of labels, not {columns!r}")
    names = None if columns is None else [text(name) for name in columns]

    def read(table: Table) -> Pairs:
        reader = _Reader(table, case)
        if not (names or count or item) and (matrix := find_matrix(table)):
            reader.read_matrix(matrix)
        else:
            reader.read_columns(find_columns(table, names, count, item))
        return reader.pairs()

    return read_table(source, read, "the pairs", sheet, encoding)


class _Memo(dict[Any, int]):
    """Converts each distinct cell once."""

    def __init__(self, convert: Callable[[str], int]) -> None:
        self._convert = convert
        self.failed: Any = None

    def __missing__(self, raw: Any) -> int:
        self.failed = raw
        if len(self) > 4 * MAX_CATEGORIES:
            self.clear()
        value = self[raw] = self._convert(text(raw))
        return value


class _Reader:
    def __init__(self, table: Table, case: str | None) -> None:
        self.table, self.case, self.tally, self.skipped = table, case, Tally(), 0
        self.numbers: dict[str, int] = {}
        self.spellings: dict[str, str] = {}
        self.paired = np.zeros(MAX_CATEGORIES + 1, bool)  # by number: met outside the rows that are skipped
        self.labels, self.counts = _Memo(self._number), _Memo(self._count)
        self.bundles = _Memo(lambda item: zlib.crc32(item.casefold().encode(errors="replace")) % BUNDLES)

    def _number(self, label: str) -> int:
        if not label:
            return _MISSING
        twin = self.spellings.setdefault(label.casefold(), label)
        if twin != label and self.case is None:
            raise case_error(label, twin, "")
        if len(self.numbers) == MAX_CATEGORIES and label not in self.numbers:
            raise InputError(f": more than {MAX_CATEGORIES:,} different labels, which is the limit")
        return self.numbers.setdefault(label, len(self.numbers))

    def _count(self, value: str) -> int:
        count = parse_count(value, self.table.separator == ",") if value else _MISSING
        if count is None:
            raise InputError(
                f": {value[:60]!r} is not a count; write a whole number of pairs, in digits alone"
            )
        return count

    def _convert(self, memo: _Memo, cells: Sequence[Any], row: int, down: bool = True) -> np.ndarray:
        """Cells that run down a column from `row`, or along it."""
        try:
            return np.fromiter(map(memo.__getitem__, cells), np.int64, len(cells))
        except InputError as error:
            offset = next(offset for offset, raw in enumerate(cells) if raw is memo.failed)
            raise InputError(f"{self.table.where(row + down * offset)}{error}") from None

    def read_matrix(self, matrix: Matrix) -> None:
        seconds = self._convert(self.labels, list(matrix.columns.values()), matrix.start - 1, down=False)
        sides = set()
        for number, label, cells in matrix.rows(self.table):
            sides.add(label)
            first = self._convert(self.labels, [label], number)
            if "-" in cells:  # as on a diagonal that cannot occur
                cells = ["" if value == "-" else value for value in cells]
            counts = self._convert(self.counts, cells, number, down=False)
            self.tally.add(first, seconds[counts > 0], counts[counts > 0], 0)
        self.paired[:] = True
        self.table.notes.append("Read a confusion matrix, with the first category in rows.")
        if self.case != "merge" and (lone := sides ^ set(matrix.columns.values())):
            self.table.notes.append(
                f"On only one side of the matrix: {listing(sorted(lone))}. Check the spelling."
            )

    def read_columns(self, columns: Columns) -> None:
        rows, start, items = itertools.islice(self.table.rows, columns.start, None), columns.start, 0
        width = max(self.table.width, len(columns.header))
        limit = len(columns.header) if columns.header and self.table.separator else width
        names = [cell(columns.header, column) for column in columns.labels] if columns.header else None
        while block := list(itertools.islice(rows, _BLOCK_ROWS)):
            if set(map(len, block)) != {limit} or max(columns.labels) >= limit:
                block = [self._fit(row, start + offset, limit, width) for offset, row in enumerate(block)]
            if names and not self.labels.keys() & names:
                self._blank_headers(block, columns.labels, names)
            items += self._read_block(block, start, columns, items)
            start += len(block)
        self.table.notes.append(f"Read {columns}.")

    def _fit(self, row: Row, number: int, limit: int, width: int) -> Row:
        if len(row) > limit and any(map(text, row[limit:])):
            cause = f"{len(row)} cells, where {limit} are expected"
            quote = f"; a label with {self.table.separator!r} in it needs quotation marks"
            raise self.table.error(number, cause + (quote if self.table.separator else ""))
        return [*row, *[""] * (width - len(row))]

    @staticmethod
    def _blank_headers(block: list[Row], columns: list[int], names: list[str]) -> None:
        """Tables that were pasted together repeat their header."""
        if names[0] in set(map(operator.itemgetter(columns[0]), block)):
            for offset, row in enumerate(block):
                if [text(row[column]) for column in columns] == names:
                    block[offset] = [""] * len(row)

    def _read_block(self, block: list[Row], start: int, columns: Columns, items: int) -> int:
        """Return the number of rows that gave pairs."""

        def column(memo: _Memo, index: int) -> np.ndarray:
            return self._convert(memo, list(map(operator.itemgetter(index), block)), start)

        labels = [column(self.labels, index) for index in columns.labels]
        counts = (
            np.ones(len(block), np.int64) if columns.count is None else column(self.counts, columns.count)
        )
        usable = (sum(rater >= 0 for rater in labels) > 1) & (counts >= 0)
        self.skipped += sum(any(map(text, block[offset])) for offset in np.flatnonzero(~usable))
        for rater in labels:
            self.paired[rater[usable]] = True
        if columns.item is not None:
            bundles = column(self.bundles, columns.item)
            for offset in np.flatnonzero(usable & (bundles == 0)).tolist():
                if not text(block[offset][columns.item]):
                    cause = f"the {columns.header[columns.item]!r} cell is empty"
                    raise self.table.error(start + offset, f'{cause}; fill it in, or use --item ""')
        elif len(labels) > 2 and columns.count is None:
            bundles = (items + np.cumsum(usable)) % BUNDLES  # each row is an item, with several pairs
        else:
            bundles = np.zeros(len(block), np.int64)
        for first, second in itertools.combinations(labels, 2):
            kept = (first >= 0) & (second >= 0) & (counts > 0)
            self.tally.add(first[kept], second[kept], counts[kept], bundles[kept])
        return int(usable.sum())

    def pairs(self) -> Pairs:
        final = [
            self.spellings[label.casefold()] if self.case == "merge" else label for label in self.numbers
        ]
        places = {
            label: place for place, label in enumerate(sorted(set(itertools.compress(final, self.paired))))
        }
        if lone := sorted(set(final) - places.keys()):
            self.table.notes.append(
                f"Found only in skipped rows, and left out of the pairs: {listing(lone)}."
            )
        pairs = self.tally.pairs(list(places), np.array([places.get(label, 0) for label in final], np.int64))
        if not len(pairs.counts):
            raise InputError(f"{self.table.name} holds no pairs")
        return replace(pairs, name=self.table.name, skipped=self.skipped, notes=tuple(self.table.notes))
