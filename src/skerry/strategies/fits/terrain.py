"""What a fit's runs know of their problem."""

import numpy as np

from skerry.engine.coding import points_of
from skerry.engine.plan import Problem
from skerry.objectives.feasible.spaces import RestrictedBox
from skerry.spaces.box import Box

_LARGEST_MISFIT = 1e100  # Products of larger ones would overflow.


class FitTerrain:
    """Where the problem is no fit, the cost itself stands in for the misfits, as one more residual."""

    def __init__(self, problem: Problem, box: Box) -> None:
        self.box, self.levels, self.is_choice = box, box.scales.levels, box.scales.unordered
        self.genes, self._coding = len(self.levels), box.coding()
        self.first_misfit = len(problem.constraints.tolerance) - problem.misfits
        self.is_sum = problem.misfits > 0
        # An equality is two inequalities, each halfway to an edge of its tolerance.
        is_equality = problem.constraints.equality[: self.first_misfit]
        upper, lower = np.arange(self.first_misfit), np.flatnonzero(is_equality)
        self._sources, self._signs = (
            np.concatenate([upper, lower]),
            np.repeat([1, -1], [len(upper), len(lower)]),
        )
        self.tolerances = problem.constraints.tolerance[self._sources]

    def row(self, cost: float, residuals: np.ndarray) -> np.ndarray:
        """What a run keeps of an evaluation. It is NaN if that failed."""
        row = residuals if self.is_sum else np.append(residuals, cost)
        return row if cost < np.inf else np.full(len(row), np.nan)

    def cost(self, misfits: np.ndarray) -> float:
        return float(misfits @ misfits if self.is_sum else misfits[0])

    def sides(self, residuals: np.ndarray) -> np.ndarray:
        """The constraints as values that must not exceed 0."""
        return self._signs * residuals[..., self._sources] - self.tolerances

    def is_usable(self, residuals: np.ndarray) -> bool:
        return bool(np.abs(residuals).max() < _LARGEST_MISFIT)

    def points(self, genomes: np.ndarray) -> np.ndarray:
        return points_of(self._coding, genomes.view(np.int64), self.box.dimension).view(float)

    def settled(self, genome: np.ndarray) -> np.ndarray:
        """The nearest genome that is feasible, with its integers in the middle of their cells."""
        genome = np.clip(genome, 0.0, 1.0)
        if isinstance(self.box, RestrictedBox):
            genome = self.box.genome(self.box.nearest(genome))
        cells = np.minimum(np.floor(genome * self.levels), self.levels - 1)
        return np.where(self.levels > 0, (cells + 0.5) / np.maximum(self.levels, 1.0), genome)

    def kept_rows(self, genome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cheap constraints near a genome, as `rows @ step <= limits`."""
        if isinstance(self.box, RestrictedBox):
            return self.box.rows_near(genome, self.points(genome[None])[0])
        return np.zeros((0, self.genes)), np.zeros(0)

    def units(self, genome: np.ndarray) -> np.ndarray:
        """By gene, the length that counts as its range. Without useful bounds, that is its value's size."""
        scales = self.box.scales
        if not scales.is_warped.any():
            return np.ones(self.genes)
        point = self.points(genome[None])[0]
        spans = np.abs(self.box.genome(1.5 * point) - self.box.genome(0.5 * point))
        spans = np.maximum(spans, 1.0 / np.maximum(self.levels, 1.0) * (self.levels > 0))
        return np.where(scales.is_warped & (spans > 1e-12), spans, 1.0)
