"""Mending a solution by a space's own mutations, where there are no slopes to follow."""

import functools
from typing import Any

import numpy as np

from skerry.compiled import Rng
from skerry.engine.coding import Coding, Operators, Space, points_of
from skerry.objectives.feasible.conditions import KeptConstraints

_SIZING_DRAWS = 16


class MendingWalk:
    """Genomes are words. A walk's mutations follow from its seed, so that it always ends at one place."""

    def __init__(self, kept: KeptConstraints, space: Space) -> None:
        self._kept, self._space = kept, space
        draws = [kept.residuals(self.point(self.draw(seed))) for seed in range(_SIZING_DRAWS)]
        sizes = np.median(np.nan_to_num(np.abs(draws), posinf=0.0), axis=0)
        self._weights = 1.0 / np.where(sizes > 0.0, sizes, 1.0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    @functools.cached_property
    def _compiled(self) -> tuple[Coding, Operators]:
        return self._space.coding(), self._space.operators()

    @staticmethod
    def _rng(seed: int) -> Rng:
        rng = Rng()
        rng.position = np.random.SeedSequence(seed).generate_state(1, np.uint64).tolist()[0]
        return rng

    def point(self, genome: np.ndarray) -> np.ndarray:
        return points_of(self._compiled[0], genome[None], self._space.dimension).view(self._space.dtype)[0]

    def draw(self, seed: int) -> np.ndarray:
        genome = np.zeros(self._compiled[0].genes, np.int64)
        self._compiled[1].randomize(genome, self._rng(seed))
        return genome

    def violation(self, genome: np.ndarray) -> float:
        return float(self._weights @ self._kept.excesses(self._kept.residuals(self.point(genome))))

    def walk(self, genome: np.ndarray, steps: int, seed: int = 0) -> tuple[np.ndarray, float]:
        """Keep each mutation that adds no violation, until there is none. Return what is left of it too."""
        violation, rng, operators = self.violation(genome), self._rng(seed), self._compiled[1]
        for step in range(steps):
            if violation == 0.0:
                break
            trial = genome.copy()
            for _ in range(1 + (2 * step > steps and step % 2)):  # Late in a walk, single changes are spent.
                operators.mutate(trial, rng)
            if (new := self.violation(trial)) <= violation:
                genome, violation = trial, new
        return genome, violation
