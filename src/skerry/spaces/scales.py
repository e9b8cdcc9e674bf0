"""Between a variable's position, from 0 to 1, and its value."""

import math

import numpy as np

from skerry.compiled import Flags, Floats, Ints, Struct, kernel


class Scales(Struct, saved=False):
    """`fixed` has an entry for each variable, the other arrays one for each gene."""

    is_plain: bool  # all variables are free, real and linear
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
        super().__init__(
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

    @kernel(inline=True)
    def place(self, positions: Floats, point: Floats) -> None:
        """Write the point that the positions stand for. They may be the point's own first entries."""
        if self.is_plain:
            for gene in range(len(positions)):
                point[gene] = self._clip(gene, self.origin[gene] + positions[gene] * self.span[gene])
        else:
            self._place_mixed(positions, point)

    @kernel(inline=True)
    def _clip(self, gene: int, value: float) -> float:
        value = value if value > self.low[gene] else self.low[gene]
        return value if value < self.high[gene] else self.high[gene]

    @kernel
    def _place_mixed(self, positions: Floats, point: Floats) -> None:
        gene = len(positions) - 1
        for variable in range(len(point) - 1, -1, -1):
            if gene < 0 or self.variables[gene] != variable:
                point[variable] = self.fixed[variable]
                continue
            value = self.origin[gene] + positions[gene] * self.span[gene]
            value = math.exp(value) if self.log[gene] else value
            point[variable] = self._clip(gene, np.floor(value + 0.5) if self.levels[gene] else value)
            gene -= 1
