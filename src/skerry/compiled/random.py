"""Random streams for kernels: SplitMix64 (Steele, Lea and Flood, 2014), whose whole state is one word."""

import math

import numpy as np

from skerry.compiled.arrays import Ints
from skerry.compiled.kernels import kernel
from skerry.compiled.structs import Struct

_STEP = np.uint64(0x9E3779B97F4A7C15)


@kernel(inline=True)
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel(inline=True)
def derive(key: np.uint64, part: int) -> np.uint64:
    """A key for one part of what `key` stands for, independent of the other parts' keys."""
    return scramble(key + _STEP * np.uint64(part + 1))


@kernel(inline=True)
def to_unit(word: np.uint64) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53


class Rng(Struct):
    position: np.uint64

    @kernel(inline=True)
    def word(self) -> np.uint64:
        """64 random bits."""
        self.position += _STEP
        return scramble(self.position)

    @kernel(inline=True)
    def random(self) -> float:
        """Uniform on [0, 1)."""
        return to_unit(self.word())

    @kernel(inline=True)
    def below(self, count: int) -> int:
        """Uniform on 0 to count - 1, for a count below 2**31."""
        return np.int64(self.word() >> np.uint64(32)) * count >> 32  # type: ignore[return-value]

    @kernel
    def normal(self) -> float:
        return math.sqrt(-2.0 * math.log(1.0 - self.random())) * math.cos(2.0 * math.pi * self.random())

    @kernel
    def shuffle(self, items: Ints) -> None:
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]
