"""Candidates on their way to the objective, and the compiled objectives' side of that."""

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, IntRows, Ints, Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire
from skerry.engine.individuals import Individuals


class Constraints(Struct, saved=False):
    """A residual is met when it, or for an equality its size, is at most its tolerance."""

    equality: Flags
    tolerance: Floats

    @classmethod
    def none(cls) -> "Constraints":
        return cls(equality=np.zeros(0, bool), tolerance=np.zeros(0))

    @kernel
    def violation(self, residuals: Floats) -> float:
        total = 0.0
        for index in range(len(residuals)):
            residual = abs(residuals[index]) if self.equality[index] else residuals[index]
            if residual != residual:
                return np.inf
            total += max(0.0, residual - self.tolerance[index])
        return total


class Batch(Individuals):
    """An island's trials. A strategy writes `genomes` and `size`; the engine provides the rest.

    Whoever evaluates fills `costs` and `residuals` for the rows from `cursor` to `end`, moving `cursor` on.
    """

    points: IntRows
    residuals: FloatRows
    cursor: int
    end: int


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
    def evaluate(self, batch: Batch, halt: Halt) -> None:
        while batch.cursor < batch.end and not halt.is_set():
            batch.costs[batch.cursor] = self.cost(batch.points[batch.cursor])
            batch.cursor += 1
