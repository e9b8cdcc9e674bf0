"""Read pairs, a confusion matrix, a table with a column per rater, or one with a row per rating."""

import itertools
import operator
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skerry.categories.labels import case_error, check_decimals, doubts, listing, parse_count, text
from skerry.categories.pairs import BUNDLES, MAX_CATEGORIES, Pairs, Tally
from skerry.categories.ratings import Ratings, begins
from skerry.categories.readers.layout import Columns, LongColumns, find_columns
from skerry.categories.readers.matrices import Matrix, find_matrix
from skerry.categories.readers.tables import InputTable, Row, cell, read_table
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

    columns:  the columns that hold labels. Every two labels in a row make a pair. With a row per rating
              there is only one, beside the columns of the item and the rater.
    count:    the column that says how often a row occurred, or "" for none.
    item:     the column that names the item or patient, whose pairs stay in one fold; or "" for none.
    sheet:    of a workbook.
    case:     "merge" or "keep", for labels that differ only in letter case.
    encoding: of a text file that is neither Unicode nor Western Windows text.

    What is not given is found from the table, and the result's `notes` say what was read.
    """
    if case not in (None, "merge", "keep"):
        raise InputError(f"case must be 'merge' or 'keep', not {case!r}")
    if columns is not None and (isinstance(columns, str) or not len(columns) or not all(map(text, columns))):
        raise InputError(f"columns must be a list of names, not {columns!r}")
    names = None if columns is None else [text(name) for name in columns]

    def read(table: InputTable) -> Pairs:
        reader = _PairReader(table, case)
        if not (names or count or item) and (matrix := find_matrix(table)):
            reader.read_matrix(matrix)
            return reader.pairs()
        layout = find_columns(table, names, count, item)
        if isinstance(layout, LongColumns):
            reader.read_long(layout)
        else:
            reader.read_wide(layout)
        table.notes.append(f"Read {layout}.")
        pairs = reader.pairs()
        if layout.item is not None and pairs.by_item is None:
            note = "There are too few items to keep each in one fold, so the pairs are taken as independent."
            return replace(pairs, notes=(*pairs.notes, note))
        return pairs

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


def _numbering(numbers: dict[str, int]) -> _Memo:
    return _Memo(lambda name: numbers.setdefault(name.casefold(), len(numbers)) if name else _MISSING)


class _PairReader:
    def __init__(self, table: InputTable, case: str | None) -> None:
        self.table, self.case, self.tally, self.skipped = table, case, Tally(), 0
        self.numbers: dict[str, int] = {}
        self.spellings: dict[str, str] = {}
        self.paired = np.zeros(MAX_CATEGORIES + 1, bool)  # by number: met outside the rows that are skipped
        self.labels, self.counts = _Memo(self._number), _Memo(self._count)
        self.bundles = _Memo(self._bundle)
        self.rated: list[np.ndarray] = []  # rows of: item, rater, label, repeats, bundle
        self.has_units = False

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

    @staticmethod
    def _bundle(item: str) -> int:
        return zlib.crc32(item.casefold().encode(errors="replace")) % BUNDLES if item else _MISSING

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

    def _blocks(self, columns: Columns) -> Iterator[tuple[int, list[Row]]]:
        """Rows of full width, a few at a time, with the number of the first."""
        rows, start = itertools.islice(self.table.rows, columns.start, None), columns.start
        width = max(self.table.width, len(columns.header))
        limit = len(columns.header) if columns.header and self.table.separator else width
        names = [cell(columns.header, column) for column in columns.labels] if columns.header else None
        while block := list(itertools.islice(rows, _BLOCK_ROWS)):
            if set(map(len, block)) != {limit} or max(columns.labels) >= limit:
                block = [self._fit(row, start + offset, limit, width) for offset, row in enumerate(block)]
            if names and not self.labels.keys() & names:
                self._blank_headers(block, columns.labels, names)
            yield start, block
            start += len(block)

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

    def _column(self, memo: _Memo, block: list[Row], start: int, column: int) -> np.ndarray:
        return self._convert(memo, list(map(operator.itemgetter(column), block)), start)

    def _skip(self, block: list[Row], usable: np.ndarray) -> None:
        self.skipped += sum(any(map(text, block[offset])) for offset in np.flatnonzero(~usable))

    def read_wide(self, columns: Columns) -> None:
        # With three raters an item gives several pairs. It gets a bundle by lot, as the rows may be sorted.
        lots = np.random.default_rng(0) if columns.item is None and len(columns.labels) > 2 else None
        for start, block in self._blocks(columns):
            labels = [self._column(self.labels, block, start, column) for column in columns.labels]
            counts = np.ones(len(block), np.int64)
            if columns.count is not None:
                counts = self._column(self.counts, block, start, columns.count)
            usable = (sum(rater >= 0 for rater in labels) > 1) & (counts >= 0)
            self._skip(block, usable)
            rows = np.flatnonzero(usable)
            counts, bundles = counts[rows], np.zeros(len(rows), np.int64)
            if columns.item is not None:
                bundles = self._column(self.bundles, block, start, columns.item)[rows]
                for row in rows[bundles < 0][:1]:
                    cause = f"the {columns.header[columns.item]!r} cell is empty"
                    raise self.table.error(start + row, f'{cause}; fill it in, or use --item ""')
            for rater in labels:
                self.paired[rater[rows]] = True
            if lots and columns.count is None:
                bundles = lots.integers(BUNDLES, size=len(rows))
            elif lots:  # a row stands for as many items as it counts
                shares = lots.multinomial(counts, np.full(BUNDLES, 1 / BUNDLES))
                drawn, bundles = np.nonzero(shares)
                rows, counts = rows[drawn], shares[drawn, bundles]
            if len(labels) > 2:
                grid = np.column_stack(labels)[rows] * (counts > 0)[:, None] - (counts <= 0)[:, None]
                item, rater = np.nonzero(grid >= 0)
                entries = [item + start * BUNDLES, rater, grid[item, rater], counts[item], bundles[item]]
                self.rated.append(np.array(entries))
                self.has_units = columns.item is not None and cell(columns.header, columns.item) != "item"
            for first, second in itertools.combinations([rater[rows] for rater in labels], 2):
                kept = (first >= 0) & (second >= 0) & (counts > 0)
                self.tally.add(first[kept], second[kept], counts[kept], bundles[kept])

    def read_long(self, columns: LongColumns) -> None:
        """Every two ratings of an item make a pair, in the order of the raters' names."""
        names: dict[str, int] = {}
        sources = [(self.labels, columns.labels[0]), (self.bundles, columns.keys[0])]
        sources += [(_numbering(names), columns.rater), *((_numbering({}), key) for key in columns.keys)]
        parts = [np.zeros((1 + len(sources), 0), np.int32)]
        for start, block in self._blocks(columns):
            cells = np.array([self._column(memo, block, start, column) for memo, column in sources])
            usable = cells[0] >= 0
            self._skip(block, usable)
            for row, source in np.argwhere(usable[:, None] & (cells.T < 0))[:1]:
                cause = f"the {columns.header[sources[source][1]]!r} cell is empty; fill it in"
                raise self.table.error(start + row, cause)
            parts.append(np.vstack([start + np.arange(len(block)), cells], dtype=np.int32)[:, usable])
        ratings = np.hstack(parts)
        ratings[3] = np.argsort(np.argsort(list(names)))[ratings[3]]
        rows, labels, bundles, raters, *keys = ratings[:, np.lexsort(ratings[3:])]
        # The sorted ratings that another of their item follows.
        followed = np.append(np.all([key[1:] == key[:-1] for key in keys], axis=0), False)
        earlier, item = np.flatnonzero(followed), listing(columns.header[key] for key in columns.keys)
        for twin in earlier[raters[earlier] == raters[earlier + 1]][:1]:
            raise self.table.error(
                rows[twin + 1],
                f"{self.table.unit} {rows[twin] + 1} has the same "
                f"{item} and {columns.header[columns.rater]!r}. Keep one label "
                "for each rater and item, or name the columns with --item and --columns",
            )
        if len(labels) and not len(earlier):
            raise InputError(f"{self.table.name} holds no pairs, as no two ratings have the same {item}")
        involved = np.union1d(earlier, earlier + 1)
        self.paired[labels[involved]] = True
        if lone := len(labels) - len(involved):
            self.table.notes.append(f"Items that only one rater labelled make no pair: {lone:,}.")
        item = np.cumsum(np.append(True, ~followed[:-1]))[: len(labels)]
        self.rated.append(np.array([item, raters, labels, np.ones_like(item), bundles])[:, involved])
        self.has_units = len(keys) > 1
        labels, later = labels.astype(np.int64), earlier + 1
        while len(earlier):
            self.tally.add(labels[earlier], labels[later], np.ones(len(later), np.int64), bundles[later])
            earlier, later = earlier[followed[later]], later[followed[later]] + 1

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
        renamed = np.array([places.get(label, 0) for label in final], np.int64)
        pairs = self.tally.pairs(list(places), renamed)
        if self.rated:
            item, rater, label, repeats, bundle = np.hstack(self.rated)
            new = begins(item)
            entries = [np.cumsum(new) - 1, renamed[label], rater, bundle[new]]
            item, label, rater, unit = (values.astype(np.int32) for values in entries)
            items = repeats[new], unit.astype(np.uint8), unit if self.has_units else None
            pairs = replace(pairs, ratings=Ratings(item, label, rater, np.ones(len(item), np.int64), *items))
        if not len(pairs.counts):
            raise InputError(f"{self.table.name} holds no pairs")
        if self.case != "keep":
            check_decimals(pairs.labels, self.table.name)
        notes = (*self.table.notes, *doubts(pairs.labels, pairs.uses()))
        return replace(pairs, name=self.table.name, skipped=self.skipped, notes=notes)
