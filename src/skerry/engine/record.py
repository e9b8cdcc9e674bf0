"""The record of evaluations, which all islands share."""

from typing import NamedTuple

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, Indices, IntRows, Ints, Struct, copy_into, kernel
from skerry.compiled.atomics import fetch_add
from skerry.compiled.random import derive
from skerry.engine.evaluation import RECALLED, Batch

KNOWN = -1  # in place of an island, for an evaluation from before the run
_WORDS_BESIDE = 4  # in a row, beside the point and the residuals


class RecordLimit(NamedTuple):
    rows: int
    size: int  # bytes

    def rows_of(self, dimension: int, residuals: int) -> int:
        return min(self.rows, self.size // (8 * (dimension + residuals + _WORDS_BESIDE)))


NO_RECORD = RecordLimit(0, 0)
FULL_RECORD = RecordLimit(1_000_000, 512 * 2**20)
SHARED_RECORD = RecordLimit(2**15, 64 * 2**20)  # the most that islands can read
# Fresh memory costs more than a cheap evaluation, so a long run begins with a small record.
LEAN_RECORD = RecordLimit(2**13, 16 * 2**20)
LONG_RUN = 100_000  # evaluations


class RecordRows(NamedTuple):
    """Evaluations, a row each. A failed one has infinite cost and violation."""

    points: np.ndarray  # as words
    costs: np.ndarray
    violations: np.ndarray
    residuals: np.ndarray
    islands: np.ndarray
    epochs: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "RecordRows":
        return RecordRows(*(column[rows] for column in self))

    @staticmethod
    def join(parts: list["RecordRows"]) -> "RecordRows":
        filled = [part for part in parts if len(part.costs)] or parts[:1]
        return filled[0] if len(filled) == 1 else RecordRows(*map(np.concatenate, zip(*filled)))

    def values(self, objectives: int) -> np.ndarray:
        """A column for each of several objectives."""
        return np.vstack([self.costs, *self.residuals.T[1 - objectives :]]).T

    def ranking(self) -> np.ndarray:
        return np.lexsort((self.costs, self.violations))


class Record(Struct, saved=False):
    """The first `shared` rows are the known evaluations, and then those of islands that take turns.

    These are in one order on every back end, so islands may read them. They have a genome, can be found
    by their point, and are entered before they are evaluated: `is_settled` tells. Later rows are entered
    after their evaluation, in the order in which threads get there.
    """

    points: IntRows
    costs: Floats
    violations: Floats
    residuals: FloatRows
    islands: Indices
    epochs: Ints
    counter: Ints  # holds the number of rows, which threads add to
    known: int
    released: int  # in turns, the evaluations so far, even if they are too many to be shared

    shared: int
    genomes: IntRows
    is_settled: Flags
    table: Indices  # a hash table of the shared rows, each plus 1

    def __init__(self, rows: int, shared_rows: int, dimension: int, genes: int, residuals: int) -> None:
        super().__init__(
            points=np.empty((rows, dimension), np.int64),
            costs=np.empty(rows),
            violations=np.empty(rows),
            residuals=np.empty((rows, residuals)),
            islands=np.empty(rows, np.int32),
            epochs=np.empty(rows, np.int64),
            counter=np.zeros(1, np.int64),
            genomes=np.empty((shared_rows, genes), np.int64),
            is_settled=np.zeros(shared_rows, bool),
            table=np.zeros(1 << (2 * shared_rows).bit_length(), np.int32),
        )
        self.causes: dict[bytes, str] = {}  # by point, why its evaluation failed

    def rows(self) -> RecordRows:
        """Views, not copies."""
        columns = RecordRows(*(getattr(self, name) for name in RecordRows._fields))
        return columns.take(slice(int(self.counter[0])))

    def put_rows(self, first: int, rows: RecordRows) -> None:
        """Replace all rows from `first` on, with as many as fit."""
        self.counter[0] = min(len(self.costs), first + len(rows.costs))
        for ours, theirs in zip(self.rows().take(slice(first, None)), rows):
            ours[:] = theirs[: len(ours)]

    def room_under(self, limit: RecordLimit) -> int:
        return limit.rows_of(self.points.shape[1], self.residuals.shape[1])

    def enlarge(self, most: int) -> None:
        """To the full size, or the budget if that is less. No kernel may be running."""
        rows, size = self.rows(), self.known + min(most, self.room_under(FULL_RECORD))
        if size > len(self.costs):
            for name, column in rows._asdict().items():
                setattr(self, name, np.empty((size, *column.shape[1:]), column.dtype))
            self.put_rows(0, rows)

    def share(self, genomes: np.ndarray, is_settled: np.ndarray | bool = True) -> None:
        """Make the first rows the shared ones."""
        self.shared, self.table[:] = len(genomes), 0
        self.genomes[: self.shared], self.is_settled[: self.shared] = genomes, is_settled
        if self.shared:
            self._index_all()

    @kernel
    def _index_all(self) -> None:
        for slot in range(self.shared):
            place = self.place_of(self.points[slot])
            self.table[place] = self.table[place] or slot + 1

    @kernel
    def place_of(self, point: Ints) -> int:
        """Where in the table the point's first row is, or would be."""
        key = np.uint64(0)
        for index in range(len(point)):
            key += derive(np.uint64(point[index]), index)
        mask = len(self.table) - 1
        place = int(np.int64(key)) & mask
        while self.table[place] and not _equal(self.points[self.table[place] - 1], point):
            place = (place + 1) & mask
        return place

    @kernel
    def find(self, point: Ints) -> int:
        """The first shared row that has this point, or -1."""
        return self.table[self.place_of(point)] - 1

    @kernel
    def reserve(self, trials: Batch, row: int, place: int, island: int, epoch: int) -> None:
        """Share a trial that is about to be evaluated, if there is room. `place` is its `place_of`."""
        slot = self.shared
        if slot < len(self.genomes):
            self.counter[0] = self.shared = slot + 1
            copy_into(self.genomes[slot], trials.genomes[row])
            copy_into(self.points[slot], trials.points[row])
            self.islands[slot], self.epochs[slot], trials.slots[row] = island, epoch, slot
            self.table[place] = self.table[place] or slot + 1

    @kernel
    def settle(self, trials: Batch, first: int) -> None:
        """From a row on, give shared rows their costs, and recalled trials theirs."""
        for row in range(first, trials.end):
            slot = trials.slots[row]
            if slot < 0:
                continue
            if trials.done[row] == RECALLED:
                trials.costs[row], trials.violations[row] = self.costs[slot], self.violations[slot]
                copy_into(trials.residuals[row], self.residuals[slot])
            else:
                self._take_outcome(slot, trials, row)
                self.is_settled[slot] = True

    @kernel
    def append(self, trials: Batch, first: int, island: int, epoch: int) -> None:
        """From a row on, enter the evaluated trials that have no place yet, as far as there is room."""
        count = 0
        for row in range(first, trials.end):
            count += _is_unplaced(trials, row)
        slot = fetch_add(self.counter, 0, count)
        for row in range(first, trials.end):
            if _is_unplaced(trials, row) and slot < len(self.costs):
                copy_into(self.points[slot], trials.points[row])
                self.islands[slot], self.epochs[slot] = island, epoch
                self._take_outcome(slot, trials, row)
                slot += 1

    @kernel(inline=True)
    def _take_outcome(self, slot: int, trials: Batch, row: int) -> None:
        self.costs[slot], self.violations[slot] = trials.costs[row], trials.violations[row]
        for column in range(self.residuals.shape[1]):
            self.residuals[slot, column] = trials.residuals[row, column]


@kernel(inline=True)
def _is_unplaced(trials: Batch, row: int) -> bool:
    return (trials.slots[row] < 0) & (trials.done[row] != RECALLED)


@kernel(inline=True)
def _equal(first: Ints, second: Ints) -> bool:
    for index in range(len(first)):
        if first[index] != second[index]:
            return False
    return True
