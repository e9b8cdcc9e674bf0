"""CMA-ES with a direction: one of a row of islands along the front."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, as_floats, clip, kernel
from skerry.engine.front.archive import FrontArchive
from skerry.spaces.box import Box
from skerry.strategies.cma.gaussian import Gaussian
from skerry.strategies.cma.strategy import draw_positions, inject_position, unfold
from skerry.strategies.pareto.aim import ROUNDED, AimedStrategy

_FIRST_SIGMA, _NEAR_SIGMA = 0.2, 0.22
_NEAR_CHANCE = 0.8  # that a later run starts at the best member of the front
_LAST_PROGRESS = 0.75  # after which what a run finds could no longer be spread along the front
_USUAL_YIELD = 0.07
_REPEAT_SHARE = 0.2  # of its claim, after a run that only arrived at the front again


class AimedCmaStrategy(AimedStrategy):
    """Its population is the best of its latest generation."""

    gaussian: Gaussian
    levels: Floats
    has_start: bool  # the first run begins at what the user gave
    least_size: int
    run_size: float
    usual_claim: float

    runs: int
    is_running: bool
    is_repeating: bool
    shrinkage: float  # the share of the population that is left; it falls as the run closes in
    spread: float  # a running mean of the gap between a generation's best and median costs

    def __init__(
        self,
        box: Box,
        front: FrontArchive,
        direction: np.ndarray,
        size: int,
        diagonal: bool,
        **fields: Any,
    ) -> None:
        levels = box.scales.levels.copy()
        gaussian = Gaussian(len(levels), size, diagonal)
        super().__init__(
            box.coding(), front, size, direction, gaussian=gaussian, levels=levels, run_size=size, **fields
        )
        self.first_batch = size

    @kernel
    def ask(self) -> None:
        gaussian, trials = self.gaussian, self.trials
        if not self.is_running:
            self._begin_run()
        size = int(max(self.run_size * self.shrinkage, self.least_size))
        if not self.is_running or size < 0.9 * gaussian.size:
            gaussian.resize(size)
        self.is_running, trials.size = True, gaussian.size
        draw_positions(gaussian, self.levels, as_floats(trials.genomes[: trials.size]), self.rng)
        if self.try_guest():
            inject_position(gaussian, trials.size - 1, as_floats(trials.genomes[trials.size - 1]))

    @kernel
    def _begin_run(self) -> None:
        front, mean, rng = self.front, self.gaussian.mean, self.rng
        is_near = front.size > 0 and (rng.random() < _NEAR_CHANCE if self.runs else self.has_start)
        self.aim.point(front, ROUNDED)
        start = as_floats(front.genomes)[self.aim.best_member(front)]
        for gene in range(len(mean)):
            mean[gene] = unfold(start[gene]) if is_near else 0.35 + 0.3 * rng.random()
        self.gaussian.reset(_NEAR_SIGMA * 0.3 ** rng.random() if is_near else _FIRST_SIGMA)
        self.shrinkage = 1.0

    @kernel
    def tell(self) -> None:
        trials, gaussian = self.trials, self.gaussian
        self.score_trials()
        trials.rank()
        self.population.size = 1
        self.population.put(0, trials, trials.order[0])
        is_sound, widest = gaussian.update(trials.order), 0.0
        for variance in gaussian.variances:
            widest = max(widest, variance)
        widest = gaussian.sigma * math.sqrt(widest)
        gaussian.sigma *= min(1.0, 0.8 / widest)
        self.shrinkage = min(1.0, widest / 0.05) ** 0.2
        if self._has_settled() or not is_sound or not widest > 1e-9:
            self.runs, self.is_running = self.runs + 1, False
        share = _REPEAT_SHARE if self.is_repeating else 1.0
        # Where few trials stay on the front, the landscape is rugged, and a wide search is worth more.
        share *= clip(_USUAL_YIELD * self.front.offers / (self.front.size + 1), 0.15, 2.5)
        self.claim = self.usual_claim * (0.01 if self.progress > _LAST_PROGRESS else share)

    @kernel
    def _has_settled(self) -> bool:
        """Whether the costs vary too little to matter, or to catch up with the front."""
        trials, age = self.trials, self.gaussian.age
        best, median = trials.order[0], trials.order[trials.size // 2]
        gap = clip(abs(trials.costs[median] - trials.costs[best]), 0.0, 1e3)
        self.spread = gap if age == 1 else self.spread + 0.3 * (gap - self.spread)
        if age <= 10:
            return False
        lag = self.aim.lag(trials.costs[best], self.front) if trials.violations[best] == 0.0 else 0.0
        if self.spread >= max(0.05 * lag, self.precision, 0.004 * self.front.spacing):
            return False
        self.is_repeating = abs(lag) < 2.0 * self.spread
        return True
