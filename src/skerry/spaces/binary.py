"""Real variables as bit strings, in plain binary or Gray code. Each gene holds one variable's bits."""

import numpy as np

from skerry.compiled import IntRows, Ints, Rng, as_floats, kernel, popcount
from skerry.engine.coding import Coding, Operators
from skerry.spaces.scales import Scales


def encode_positions(positions: np.ndarray, bits: int, gray: bool) -> np.ndarray:
    steps = np.round(positions * (2**bits - 1)).astype(np.int64)
    return steps ^ (steps >> 1) if gray else steps


@kernel(inline=True)
def _from_gray(code: int) -> int:
    code ^= code >> 1
    code ^= code >> 2
    code ^= code >> 4
    code ^= code >> 8
    code ^= code >> 16
    return code ^ (code >> 32)


class BinaryCoding(Coding):
    scales: Scales
    bits: int
    gray: bool

    @kernel
    def decode(self, genomes: IntRows, points: IntRows) -> None:
        gray, step = self.gray, 1.0 / ((1 << self.bits) - 1)
        for row in range(len(genomes)):
            genome, point = genomes[row], as_floats(points[row])
            for gene in range(len(genome)):
                point[gene] = (_from_gray(genome[gene]) if gray else genome[gene]) * step
            self.scales.place(point[: len(genome)], point)

    @kernel
    def distance(self, first: Ints, second: Ints) -> float:
        """The Hamming distance."""
        differing = 0
        for gene in range(len(first)):
            differing += popcount(first[gene] ^ second[gene])
        return float(differing)


class BinaryOperators(Operators):
    bits: int

    @kernel
    def randomize(self, genome: Ints, rng: Rng) -> None:
        for gene in range(len(genome)):
            genome[gene] = rng.word() >> np.uint64(64 - self.bits)

    @kernel
    def cross(self, mother: Ints, father: Ints, child: Ints, rng: Rng) -> None:
        """One-point crossover of the whole bit string."""
        cut, low_bits = rng.below(len(child)), (1 << rng.below(self.bits)) - 1
        for gene in range(len(child)):
            from_father = -1 if gene > cut else (low_bits if gene == cut else 0)
            child[gene] = (mother[gene] & ~from_father) | (father[gene] & from_father)

    @kernel
    def mutate(self, genome: Ints, rng: Rng) -> None:
        genome[rng.below(len(genome))] ^= 1 << rng.below(self.bits)

    @kernel
    def admit(self, genome: Ints, rng: Rng) -> None:
        for gene in range(len(genome)):
            genome[gene] &= (1 << self.bits) - 1
