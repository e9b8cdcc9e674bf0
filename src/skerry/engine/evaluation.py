"""Candidates on their way to the objective, and the compiled objectives' side of that."""

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, IntRows, Ints, Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire
from skerry.engine.individuals import Individuals

# What has become of a trial past the cursor.
PENDING, EVALUATED, RECALLED = range(3)  # a recalled one gets its cost from the record


class Constraints(Struct, saved=False):
    """A residual is met when it, or for an equality its size, is at most its tolerance."""

    equality: Flags
    tolerance: Floats

    @classmethod
    def none(cls) -> "Constraints":
        return cls(equality=np.zeros(0, bool), tolerance=np.zeros(0))

    def judge(self, costs: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Costs and violations as the engine ranks them: where the cost is NaN, both are infinite."""
        violations = [self.violation(row) for row in residuals] if len(self.tolerance) else 0.0
        failed = np.isnan(costs)
        return np.where(failed, np.inf, costs), np.where(failed, np.inf, violations)

    @kernel
    def violation(self, residuals: Floats) -> float:
        total = 0.0
        for index in range(len(residuals)):
            residual = abs(residuals[index]) if self.equality[index] else residuals[index]
            if residual != residual:
                return np.inf
            total += residual - self.tolerance[index] if residual > self.tolerance[index] else 0.0
        return total


class Batch(Individuals):
    """An island's trials. A strategy writes `genomes` and `size`; the engine provides the rest.

    Whoever evaluates fills `costs` and `residuals` for the PENDING rows from `cursor` to `end`, and either
    moves `cursor` on or marks the row as EVALUATED.
    """

    points: IntRows
    residuals: FloatRows
    done: Ints  # by row, PENDING, EVALUATED or RECALLED
    slots: Ints  # by row, its place in the record, or -1 if it has none yet
    cursor: int
    end: int

    def equip(self, dimension: int, residuals: int) -> None:
        rows = len(self.costs)
        self.points, self.residuals = np.zeros((rows, dimension), np.int64), np.zeros((rows, residuals))
        self.done, self.slots = np.zeros(rows, np.int64), np.full(rows, -1)

    @kernel(inline=True)
    def catch_up(self) -> None:
        """Move the cursor over the rows that are done."""
        while self.cursor < self.end and load_acquire(self.done, self.cursor) != PENDING:
            self.cursor += 1

    def evaluated_rows(self, first: int) -> np.ndarray:
        """Those from `first` on that the objective has answered."""
        rows = np.arange(first, self.end)
        return rows[np.where(rows < self.cursor, self.done[rows] != RECALLED, self.done[rows] == EVALUATED)]


class Halt(Struct, saved=False):
    """A flag that Python sets to stop kernels that are running."""

    flag: Ints

    def __init__(self) -> None:
        super().__init__(flag=np.zeros(1, np.int64))

    def set(self, value: bool = True) -> None:
        self.flag[0] = value

    @kernel(inline=True)
    def is_set(self) -> bool:
        return load_acquire(self.flag, 0) != 0


class Evaluator(Struct, saved=False):
    """A compiled objective. Each island has its own, so it may hold scratch space."""

    @virtual
    def cost(self, point: Ints) -> float:
        """Replace this, or `evaluate` to take many points at once. Neither may change a point."""
        if len(point):  # always; a kernel that only raised would have no return type
            raise NotImplementedError("this evaluator takes only whole batches")
        return 0.0

    @virtual
    def measure(self, point: Ints, residuals: Floats) -> float:
        """The cost. Replace this and `evaluate` to fill the residuals too."""
        return self.cost(point)

    @virtual
    def evaluate(self, batch: Batch, halt: Halt) -> None:
        while batch.cursor < batch.end and not halt.is_set():
            if batch.done[batch.cursor] == PENDING:
                batch.costs[batch.cursor] = self.cost(batch.points[batch.cursor])
            batch.cursor += 1
