"""Boxes of real, integer and categorical variables.

A genome has a gene for each variable that is not fixed: its position from 0 to 1. An integer's values are
equal cells of that interval.
"""

import copy
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.compiled import IntRows, Ints, Rng, as_floats, copy_into, kernel, short_loops
from skerry.engine.coding import Coding, Operators, Space
from skerry.errors import InputError
from skerry.spaces.binary import BinaryCoding, BinaryOperators, encode_positions
from skerry.spaces.scales import Scales

MAX_VARIABLES = 1_000_000


class RealCoding(Coding):
    scales: Scales

    @kernel
    def decode(self, genomes: IntRows, points: IntRows) -> None:
        for row in range(len(genomes)):
            copy_into(points[row], genomes[row])
        self.scales.place(as_floats(points))

    @kernel(reorder=True)
    def distance(self, first: Ints, second: Ints) -> float:
        short_loops()
        first_positions, second_positions, total = as_floats(first), as_floats(second), 0.0
        for gene in range(len(first)):
            total += (first_positions[gene] - second_positions[gene]) ** 2
        return math.sqrt(total)


@kernel(inline=True)
def reflect(position: float) -> float:
    """Fold a position back into [0, 1]."""
    return position if 0.0 <= position <= 1.0 else abs(position - 2.0 * np.floor(0.5 * position + 0.5))


class RealOperators(Operators):
    """Both work at every scale, so the search can narrow without a step size to adapt."""

    scales: Scales

    @kernel
    def randomize(self, genome: Ints, rng: Rng) -> None:
        for gene in range(len(genome)):
            as_floats(genome)[gene] = rng.random()

    @kernel
    def cross(self, mother: Ints, father: Ints, child: Ints, rng: Rng) -> None:
        """Each gene is either parent's, or, for half of the children, all lie on the line through both."""
        if self.scales.is_plain and rng.random() < 0.5:
            start, end, share = as_floats(mother), as_floats(father), 2.0 * rng.random() - 0.5
            for gene in range(len(child)):
                as_floats(child)[gene] = reflect(start[gene] + share * (end[gene] - start[gene]))
            return
        for first in range(0, len(child), 64):
            coins = np.int64(rng.word())
            for gene in range(first, min(first + 64, len(child))):
                child[gene] = mother[gene] if coins >> (gene - first) & 1 else father[gene]

    @kernel
    def mutate(self, genome: Ints, rng: Rng) -> None:
        """Move one gene by a step whose size is spread over many orders of magnitude, the large ones most."""
        gene, positions = rng.below(len(genome)), as_floats(genome)
        if self.scales.unordered[gene]:
            positions[gene] = rng.random()
            return
        step = math.exp(-20.0 * rng.random() ** 2) * rng.random()
        if self.scales.levels[gene]:
            step = max(step, 1.0 / self.scales.levels[gene])
        positions[gene] = reflect(positions[gene] + (step if rng.random() < 0.5 else -step))

    @kernel
    def admit(self, genome: Ints, rng: Rng) -> None:
        positions = as_floats(genome)
        for gene in range(len(genome)):
            if not math.isfinite(positions[gene]):
                raise ValueError("your operator wrote a gene that is not a finite number")
            positions[gene] = reflect(positions[gene])


class Box(Space):
    """Variables between bounds. A variable with equal bounds is fixed.

    integer, log, unordered: true, for all variables or for each, if it takes whole values, is searched on
    a logarithmic scale, or is an index into choices that have no order.
    """

    dtype: type = np.float64
    gene_dtype: type = np.float64
    resolution = 0.02

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        *,
        integer: ArrayLike = False,
        log: ArrayLike = False,
        unordered: ArrayLike = False,
        names: list[str] | None = None,
    ) -> None:
        try:
            self.low, self.high = (
                np.array(bound, float, ndmin=1) for bound in np.broadcast_arrays(low, high)
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"bounds must be numbers, as many low as high: {error}") from None
        if self.low.ndim != 1 or not 1 <= len(self.low) <= MAX_VARIABLES:
            raise InputError(f"a box needs from 1 to {MAX_VARIABLES:,} variables, each with two bounds")
        self.names = names
        self.integer, self.log, self.unordered = (self._flags(flags) for flags in (integer, log, unordered))
        self._require(np.maximum(abs(self.low), abs(self.high)) <= 1e300, "must be finite")
        self._require(self.low <= self.high, "are reversed: the lower comes first")
        self._require(~self.log | (self.low > 0), "must be above 0 for a logarithmic scale")
        low, high = np.ceil(self.low), np.floor(self.high)
        self._require(~self.integer | (low <= high), "hold no whole number")
        self._require(~self.integer | (np.maximum(-low, high) < 2**52), "must be below 2**52 for an integer")
        self.low, self.high = np.where(self.integer, low, self.low), np.where(self.integer, high, self.high)
        self._bits, self._gray = 0, False

    @functools.cached_property
    def scales(self) -> Scales:
        return Scales(self.low, self.high, self.integer, self.log, self.unordered)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scales"}

    def _flags(self, flags: ArrayLike) -> np.ndarray:
        if np.ndim(flags) and np.shape(flags) != self.low.shape:
            raise InputError(f"{len(self.low)} variables need as many flags, not {np.size(flags)}")
        return np.broadcast_to(np.asarray(flags, bool), self.low.shape)

    def _name(self, index: int) -> str:
        return repr(self.names[index]) if self.names else f"variable {index}"

    def _require(self, holds: np.ndarray, complaint: str) -> None:
        if not holds.all():
            index = int(holds.argmin())
            raise InputError(
                f"the bounds of {self._name(index)}, ({self.low[index]:g}, {self.high[index]:g}), {complaint}"
            )

    def __repr__(self) -> str:
        flags = {name: getattr(self, name) for name in ("integer", "log", "unordered")}
        options = "".join(f", {name}={value.tolist()}" for name, value in flags.items() if value.any())
        return f"Box({self.low.tolist()}, {self.high.tolist()}{options})"

    @property
    def dimension(self) -> int:
        return len(self.low)

    def recoded(self, coding: str, bits: int) -> "Box":
        if coding == "real":
            return self
        box = copy.copy(self)
        box._bits, box._gray, box.gene_dtype = bits, coding == "gray", np.int64
        return box

    def coding(self) -> Coding:
        genes = len(self.scales.levels)
        if self._bits:
            return BinaryCoding(genes=genes, scales=self.scales, bits=self._bits, gray=self._gray)
        return RealCoding(genes=genes, scales=self.scales)

    def operators(self) -> Operators:
        return BinaryOperators(bits=self._bits) if self._bits else RealOperators(scales=self.scales)

    def point(self, solution: Any) -> np.ndarray:
        try:
            point = np.array(solution, float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError(f"x0 must be {self.dimension} numbers, not {solution!r}") from error
        if point.shape != self.low.shape:
            raise InputError(f"x0 must be {self.dimension} numbers, but its shape is {point.shape}")
        self._require((self.low <= point) & (point <= self.high), "do not hold x0")
        if (fractional := self.integer & (point != np.round(point))).any():
            raise InputError(f"x0 must be a whole number in {self._name(int(fractional.argmax()))}")
        return point

    def columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: column.astype(np.int64) if is_whole else column
            for name, column, is_whole in zip(self.column_names, points.T, self.integer)
        }

    def genome(self, point: np.ndarray) -> np.ndarray:
        positions = self.scales.positions(point)
        return encode_positions(positions, self._bits, self._gray) if self._bits else positions

    def separation(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The largest difference in one variable, as a share of its range. Other integers are far."""
        gaps = np.abs(self.scales.positions(points) - self.scales.positions(point))
        return np.where(self.scales.levels > 0, gaps > 0, gaps).max(axis=1)
