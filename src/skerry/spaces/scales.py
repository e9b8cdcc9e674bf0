"""Between a variable's position, from 0 to 1, and its value."""

import math

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, Ints, Struct, clip, flat, kernel

_TILE_LENGTH = 256


class Tile(Struct, saved=False):
    """A plain box's bounds, repeated for several points, so that one long loop places them all."""

    low: Floats
    high: Floats

    @kernel
    def stretch(self, values: Floats) -> None:
        for index in range(len(values)):
            low, high = self.low[index], self.high[index]
            values[index] = clip(low + values[index] * (high - low), low, high)


class Scales(Struct, saved=False):
    """`fixed` has an entry for each variable, the other arrays one for each gene."""

    is_plain: bool  # all variables are free, real and linear
    tile: Tile
    fixed: Floats  # a point that holds the fixed variables' values
    variables: Ints
    low: Floats
    high: Floats
    origin: Floats  # the value, or its logarithm, at position 0
    span: Floats
    log: Flags
    levels: Floats  # the number of an integer's values; 0 for a real
    unordered: Flags

    def __init__(
        self, low: np.ndarray, high: np.ndarray, integer: np.ndarray, log: np.ndarray, unordered: np.ndarray
    ) -> None:
        # A genome is never empty: if all variables are fixed, the first stands in.
        free = np.flatnonzero(low < high) if (low < high).any() else np.zeros(1, np.int64)
        # An integer owns the half unit on each side of it, so that its bounds get whole cells too.
        ends = np.array([low - 0.5 * integer, high + 0.5 * integer])
        origin, end = np.log(ends, out=ends, where=log)[:, free]
        copies = 1 + _TILE_LENGTH // len(low)
        super().__init__(
            tile=Tile(low=np.tile(low, copies), high=np.tile(high, copies)),
            is_plain=len(free) == len(low) and not integer.any() and not log.any(),
            fixed=low.copy(),
            variables=free,
            low=low[free],
            high=high[free],
            origin=origin.copy(),
            span=end - origin,
            log=log[free],
            levels=((high - low + 1) * integer)[free],
            unordered=unordered[free],
        )

    def positions(self, points: np.ndarray) -> np.ndarray:
        values = points[..., self.variables]
        values = np.log(values, out=values, where=self.log)
        return np.clip((values - self.origin) / np.where(self.span > 0, self.span, 1.0), 0.0, 1.0)

    @kernel
    def place(self, points: FloatRows) -> None:
        """Turn each row, which starts with its genes' positions, into the point that they stand for."""
        if self.is_plain:
            values, length = flat(points), len(self.tile.low)
            for start in range(0, len(values), length):
                self.tile.stretch(values[start : start + length])
        else:
            for row in range(len(points)):
                self._place_mixed(points[row])

    @kernel
    def _place_mixed(self, point: Floats) -> None:
        gene = len(self.variables) - 1
        for variable in range(len(point) - 1, -1, -1):
            if gene < 0 or self.variables[gene] != variable:
                point[variable] = self.fixed[variable]
                continue
            value = self.origin[gene] + point[gene] * self.span[gene]
            value = math.exp(value) if self.log[gene] else value
            value = np.floor(value + 0.5) if self.levels[gene] else value
            point[variable] = clip(value, self.low[gene], self.high[gene])
            gene -= 1
