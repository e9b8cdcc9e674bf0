"""Bit strings. A gene is one bit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.compiled import Ints, Rng, kernel
from skerry.engine.coding import Coding, Operators, Space
from skerry.errors import InputError, settle_count

MAX_BITS = 10_000_000


@kernel
def swap_unequal(genome: Ints, rng: Rng) -> bool:
    """Swap two genes that differ, which keeps the count of each value. False if none were found."""
    first = rng.below(len(genome))
    for _ in range(len(genome)):
        second = rng.below(len(genome))
        if genome[first] != genome[second]:
            genome[first], genome[second] = genome[second], genome[first]
            return True
    return False


class BitOperators(Operators):
    @kernel
    def randomize(self, genome: Ints, rng: Rng) -> None:
        for gene in range(len(genome)):
            genome[gene] = rng.below(2)

    @kernel
    def mutate(self, genome: Ints, rng: Rng) -> None:
        genome[rng.below(len(genome))] ^= 1

    def kinds(self) -> int:
        return 3

    @kernel
    def move(self, genome: Ints, kind: int, rng: Rng) -> None:
        """A flip, a swap, or both."""
        if kind == 0 or not swap_unequal(genome, rng) or kind == 2:
            self.mutate(genome, rng)

    @kernel
    def admit(self, genome: Ints, rng: Rng) -> None:
        for bit in genome:
            if not 0 <= bit <= 1:
                raise ValueError("your operator wrote a bit that is neither 0 nor 1")


@dataclass(frozen=True)
class Bits(Space):
    """The objective receives an integer array of zeros and ones."""

    length: int

    def __post_init__(self) -> None:
        settle_count(self, "length", most=MAX_BITS)

    @property
    def dimension(self) -> int:
        return self.length

    def coding(self) -> Coding:
        return Coding(genes=self.length)

    def operators(self) -> Operators:
        return BitOperators()

    def point(self, solution: Any) -> np.ndarray:
        point = np.asarray(solution)
        if point.shape != (self.length,) or not set(point.tolist()) <= {0, 1}:
            raise InputError(f"x0 must be {self.length} zeros and ones")
        return point.astype(np.int64)
