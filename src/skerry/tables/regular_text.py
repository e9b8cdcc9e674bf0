"""Text whose every line is a row of one width. It is split as bytes, and each distinct cell decoded once."""

import csv
from collections.abc import Iterable

import numpy as np

from skerry.tables.table import RepeatedCells, Row, RowBlock

_QUOTE, _NEWLINE = b'"\n'
_LONGEST_COMPARED = 64  # bytes; longer cells are seldom equal
_LONGEST_LINE = 2**17  # past this, `rows` might meet the csv module's limit on a cell
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_MIXER, _SLOT_BITS = np.uint64(0x9E3779B97F4A7C15), 16


class RegularBlock(RowBlock):
    def __init__(self, data: bytes, ends: np.ndarray, separator: str) -> None:
        self._data, self._ends, self._separator = data, ends, separator
        self._line_starts = np.append(0, ends[:-1, -1] + 1)
        self.size, self.widths = len(ends), {ends.shape[1]}
        padded = data + bytes(_LONGEST_COMPARED + 8)
        # The eight bytes from each place on, as one number.
        self._words = np.ndarray(len(data) + _LONGEST_COMPARED, "<u8", padded, strides=(1,))

    @classmethod
    def split(cls, part: str, separator: str, width: int) -> "RegularBlock | None":
        """None unless the lines are regular, and any quotation marks plainly enclose whole cells."""
        data = part.encode(errors="replace")
        codes = np.frombuffer(data, np.uint8)
        is_end = (is_newline := codes == _NEWLINE) | (codes == ord(separator))
        ends = np.flatnonzero(is_end)
        if _QUOTE in data:
            quotes = np.flatnonzero(codes == _QUOTE)
            outside = np.append(quotes[::2] - 1, quotes[1::2] + 1)
            if not np.all(is_end[outside] | (codes[outside] == _QUOTE)):
                return None
            ends = ends[np.searchsorted(quotes, ends) & 1 == 0]
        size = np.count_nonzero(is_newline)
        if len(ends) != size * width or not is_newline[ends[width - 1 :: width]].all():
            return None
        is_short = np.diff(ends[width - 1 :: width], prepend=0).max() < _LONGEST_LINE
        return cls(data, ends.reshape(-1, width), separator) if is_short else None

    def rows(self) -> Iterable[Row]:
        return csv.reader(self._data.decode()[:-1].split("\n"), delimiter=self._separator)

    def column(self, column: int) -> Row:
        if column >= self._ends.shape[1]:
            return [""] * self.size
        starts = self._ends[:, column - 1] + 1 if column else self._line_starts
        lengths = self._ends[:, column] - starts
        twins = self._twins(starts, lengths)
        is_distinct = twins == np.arange(self.size)
        starts, lengths = starts[is_distinct], lengths[is_distinct] + 1
        stops = np.cumsum(lengths)
        places = np.arange(stops[-1]) + (starts - stops + lengths).repeat(lengths)
        joined = np.frombuffer(self._data, np.uint8).take(places)
        joined[stops - 1] = _NEWLINE
        values = joined.tobytes().decode().split("\n")[:-1]
        if _QUOTE in joined:
            values = [value[1:-1].replace('""', '"') if value[:1] == '"' else value for value in values]
        return RepeatedCells(values, (np.cumsum(is_distinct) - 1).take(twins))

    def _twins(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """For each cell, one that is equal to it and stands for it; or else itself."""
        own, longest = np.arange(self.size), min(lengths.max(), _LONGEST_COMPARED)
        words = [
            self._words[starts + offset] & _FIRST_BYTES.take(lengths - offset, mode="clip")
            for offset in range(0, longest, 8)
        ]
        hashes = np.zeros(self.size, np.uint64)
        for word in words:
            hashes = (hashes ^ word) * _MIXER
        slots = (hashes >> np.uint64(64 - _SLOT_BITS)).astype(np.intp)
        holders = np.empty(2**_SLOT_BITS, np.intp)
        holders[slots[::-1]] = own[::-1]
        twins, differs = holders.take(slots), lengths >= _LONGEST_COMPARED
        for word in words:
            differs |= word != word.take(twins)
        return np.where(differs, own, twins)
