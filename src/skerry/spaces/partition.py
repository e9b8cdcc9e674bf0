"""Partitions of n elements into k groups, none of them empty. A gene is its element's group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.compiled import IntRows, Ints, Rng, Struct, fill, kernel
from skerry.engine.coding import Coding, Operators, Space
from skerry.errors import InputError, settle_count
from skerry.spaces.bits import swap_unequal

MAX_ELEMENTS = 10_000_000
MAX_GROUPS = 4096


class Aligner(Struct, saved=False):
    """Group names are arbitrary. This matches one partition's groups to another's, largest overlap first."""

    overlap: IntRows
    renamed: Ints  # after match(): for each group of `other`, the group of `reference`
    taken: Ints

    def __init__(self, groups: int) -> None:
        super().__init__(
            overlap=np.zeros((groups, groups), np.int64),
            renamed=np.zeros(groups, np.int64),
            taken=np.zeros(groups, np.int64),
        )

    @kernel
    def match(self, reference: Ints, other: Ints) -> int:
        """Fill `renamed`, and return the number of elements that are then in different groups."""
        overlap, renamed, taken = self.overlap, self.renamed, self.taken
        most = 0
        for element in range(len(other)):
            overlap[other[element], reference[element]] += 1
            most = max(most, overlap[other[element], reference[element]])
        fill(renamed, -1)
        fill(taken, 0)
        # Halving a threshold orders the pairs closely enough, and takes time in elements, not groups squared.
        agreeing = 0
        while most > 0:
            most //= 2
            for element in range(len(other)):
                group, name = other[element], reference[element]
                if overlap[group, name] > most and renamed[group] < 0 and not taken[name]:
                    renamed[group], taken[name] = name, 1
                    agreeing += overlap[group, name]
        for element in range(len(other)):
            overlap[other[element], reference[element]] = 0
        self._name_the_rest()
        return len(other) - agreeing

    @kernel
    def _name_the_rest(self) -> None:
        name = 0
        for group in range(len(self.renamed)):
            if self.renamed[group] < 0:
                while self.taken[name]:
                    name += 1
                self.renamed[group], self.taken[name] = name, 1


class PartitionCoding(Coding):
    aligner: Aligner

    @kernel
    def distance(self, first: Ints, second: Ints) -> float:
        return float(self.aligner.match(first, second))


class PartitionOperators(Operators):
    aligner: Aligner
    align: bool
    sizes: Ints

    def __init__(self, groups: int, align: bool = True, **fields: Any) -> None:
        super().__init__(aligner=Aligner(groups), align=align, sizes=np.zeros(groups, np.int64), **fields)

    @kernel
    def randomize(self, genome: Ints, rng: Rng) -> None:
        for element in range(len(genome)):
            genome[element] = element % len(self.sizes)
        rng.shuffle(genome)

    @kernel
    def cross(self, mother: Ints, father: Ints, child: Ints, rng: Rng) -> None:
        """One-point crossover, after the father's groups have taken the names of the mother's."""
        cut, align, renamed = 1 + rng.below(len(child) - 1), self.align, self.aligner.renamed
        if align:
            self.aligner.match(mother, father)
        for element in range(len(child)):
            inherited = renamed[father[element]] if align else father[element]
            child[element] = mother[element] if element < cut else inherited
        self.repair(child, rng)

    @kernel
    def mutate(self, genome: Ints, rng: Rng) -> None:
        """Move one element to another group. If it was alone, another element takes its place."""
        groups, element = len(self.sizes), rng.below(len(genome))
        old = genome[element]
        genome[element] = (old + 1 + rng.below(groups - 1)) % groups
        for group in genome:
            if group == old:
                return
        self.repair(genome, rng)

    def kinds(self) -> int:
        return 2

    @kernel
    def move(self, genome: Ints, kind: int, rng: Rng) -> None:
        if kind == 0 or not swap_unequal(genome, rng):
            self.mutate(genome, rng)

    @kernel
    def admit(self, genome: Ints, rng: Rng) -> None:
        for group in genome:
            if not 0 <= group < len(self.sizes):
                raise ValueError("your operator put an element in a group that does not exist")
        self.repair(genome, rng)

    @kernel
    def repair(self, genome: Ints, rng: Rng) -> None:
        """Give each empty group a random element from a group that can spare one."""
        sizes = self.sizes
        fill(sizes, 0)
        for group in genome:
            sizes[group] += 1
        for group in range(len(sizes)):
            while sizes[group] == 0:
                element = rng.below(len(genome))
                if sizes[genome[element]] > 1:
                    sizes[genome[element]] -= 1
                    genome[element], sizes[group] = group, 1


@dataclass(frozen=True)
class Partition(Space):
    """The objective receives each element's group, from 0 to `groups` - 1.

    `align=False` is for costs to which the groups' names matter, as when they are machines of different
    speeds. It is also the crossover of Villmann et al.
    """

    elements: int
    groups: int
    align: bool = True

    def __post_init__(self) -> None:
        settle_count(self, "elements", most=MAX_ELEMENTS)
        settle_count(self, "groups", most=MAX_GROUPS)
        if self.groups > self.elements:
            raise InputError(f"{self.elements} elements cannot fill {self.groups} groups")

    @property
    def dimension(self) -> int:
        return self.elements

    def coding(self) -> Coding:
        if self.align:
            return PartitionCoding(genes=self.elements, aligner=Aligner(self.groups))
        return Coding(genes=self.elements)

    def operators(self) -> Operators:
        return PartitionOperators(self.groups, self.align)

    def point(self, solution: Any) -> np.ndarray:
        point = np.asarray(solution)
        if point.shape != (self.elements,) or set(point.tolist()) != set(range(self.groups)):
            raise InputError(
                f"x0 must give each of {self.elements} elements a group from 0 to {self.groups - 1}, "
                "and use every group"
            )
        return point.astype(np.int64)

    def separation(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The number of elements that are in other groups."""
        coding = self.coding()
        return np.array([coding.distance(other, point) for other in points])
