"""Active CMA-ES, restarted with large and small populations in turn, after BIPOP (Hansen, 2009)."""

import math
from dataclasses import dataclass

import numpy as np

from skerry.compiled import Floats, as_floats, kernel
from skerry.engine.plan import Plan, Problem
from skerry.errors import InputError, check_count, check_number
from skerry.spaces.box import Box
from skerry.strategies.gaussian import Gaussian
from skerry.strategies.searcher import ROUNDING, Searcher, box_of, clip, lone_plan, start_of

_MARGIN = 0.05
_WIDEST = 0.4  # a gene's standard deviation
_NARROWEST = 1e-15
_MOST_GENES_IN_FULL = 4000


@kernel(inline=True)
def fold(value: float) -> float:
    """Map the whole line smoothly onto [0, 1], so that an optimum on a bound looks like any other."""
    if _MARGIN <= value <= 1.0 - _MARGIN:
        return value
    width = 1.0 + 2.0 * _MARGIN
    value += _MARGIN
    value = abs(value - 2.0 * width * np.floor(0.5 * value / width + 0.5))
    depth = min(value, width - value)
    depth = depth * depth / (4.0 * _MARGIN) if depth < 2.0 * _MARGIN else depth - _MARGIN
    return depth if 2.0 * value < width else 1.0 - depth


@kernel(inline=True)
def unfold(position: float) -> float:
    depth = min(position, 1.0 - position)
    if depth >= _MARGIN:
        return position
    depth = math.sqrt(4.0 * _MARGIN * depth) - _MARGIN
    return depth if position < 0.5 else 1.0 - depth


class CmaIsland(Searcher):
    gaussian: Gaussian
    start: Floats
    first_size: int
    first_sigma: float
    allowance: float  # the evaluations that it can expect over the whole search
    large_size: float  # of the latest large run
    is_small: bool
    balance: float  # the evaluations that small runs are owed
    spread: float  # a running mean of the gap between a generation's best and median costs
    level: float  # a running mean of the median's cost, or its violation
    lowest_level: float
    level_age: int  # the generation in which that was reached
    flat: int  # the generations in a row whose better half were all equal

    @kernel
    def ask(self) -> None:
        gaussian, trials = self.gaussian, self.trials
        self.meet_guests()
        if self.spent == 0:
            self._begin_run()
        gaussian.sample(self.rng)
        trials.size, positions = gaussian.size, as_floats(trials.genomes)
        # An integer keeps a chance to leave its cell (Marty et al., 2024).
        least = min(0.2, gaussian.mass / len(self.levels))
        for gene in range(len(self.levels)):
            deviation = math.sqrt(gaussian.variances[gene])
            floor = least / self.levels[gene] if self.levels[gene] else 0.0
            stretch = gaussian.stretch[gene] = clip(gaussian.sigma, floor / deviation, _WIDEST / deviation)
            mean, steps = gaussian.mean[gene], gaussian.steps[gene]
            for trial in range(trials.size):
                positions[trial, gene] = fold(mean + stretch * steps[trial])

    @kernel
    def _begin_run(self) -> None:
        rng, mean = self.rng, self.gaussian.mean
        size, sigma, centre = float(self.first_size), self.first_sigma, self.start
        self.is_small = self.balance > 0.0
        if self.runs:
            affordable = self.allowance * (1.0 - self.progress) / (100.0 + 10.0 * len(mean))
            if self.is_small:
                size *= (0.5 * self.large_size / size) ** (rng.random() * rng.random())
                sigma *= 0.01 ** (0.0 + (1 - 0.0) * rng.random())
            else:
                size = self.large_size = min(self.large_size * (4.0 if self.runs == 1 else 2.0), 64.0 * size)
            size = min(size, affordable)
            centre = (
                as_floats(self.best_known().genomes[0])
                if rng.random() < (0.5 if self.is_small else 0.0)
                else centre[:0]
            )
        for gene in range(len(mean)):
            mean[gene] = unfold(centre[gene]) if len(centre) else 0.0 + (1 - 2 * 0.0) * rng.random()
        self.gaussian.reset(int(clip(size, self.first_size, len(self.trials.costs))), sigma)
        self.flat = self.level_age = 0

    @kernel
    def tell(self) -> None:
        self.review()
        if not self.gaussian.update(self.trials.order) or self._has_settled() or self._has_stalled():
            self.balance += -self.spent if self.is_small else 0.3 * self.spent * (self.runs > 0)
            self.end_run()

    @kernel
    def _has_settled(self) -> bool:
        gaussian, widest = self.gaussian, 0.0
        for gene in range(len(self.levels)):
            widest = max(widest, gaussian.variances[gene])
        widest = gaussian.sigma * math.sqrt(widest)
        gaussian.sigma *= min(1.0, 2.0 * _WIDEST / widest)
        return not widest > _NARROWEST

    @kernel
    def _has_stalled(self) -> bool:
        """Whether the costs are flat, have stopped falling, or vary too little to catch the leader."""
        trials, age = self.trials, self.gaussian.age
        best, median = trials.order[0], trials.order[trials.size // 2]
        values = trials.violations if trials.violations[best] > 0.0 else trials.costs
        level = values[median] if values[median] < math.inf else values[best]
        gap = abs(level - values[best])
        self.flat = (
            0
            if gap > ROUNDING * abs(level) or trials.violations[median] > trials.violations[best]
            else self.flat + 1
        )
        is_fresh = age == 1 or not abs(self.level) + self.spread < math.inf
        self.spread = gap if is_fresh else self.spread + 0.3 * (gap - self.spread)
        self.level = level if is_fresh else self.level + 0.3 * (level - self.level)
        if is_fresh or self.level < self.lowest_level:
            self.lowest_level, self.level_age = self.level, age
        patience = 20.0 + 30.0 * len(self.levels) / trials.size + 0.2 * age
        if self.flat > 3 + 30 // trials.size or min(age - self.level_age, self.idle / trials.size) > patience:
            return True
        return age > 10 and self.spread < (0.01 if self.runs else 0.0001) * self.lag()


@dataclass(frozen=True, kw_only=True)
class Cma:
    """Active CMA-ES with restarts.

    population: that of the first run; by default 4 + 3 ln n for n variables. Later runs have more.
    sigma:      the first step size, as a share of each variable's range.
    diagonal:   learn each variable's scale but no correlations, at a cost that is linear in n. By default,
        above 200 variables, and above 40 if the budget is too small to learn a full covariance.
    """

    population: int | None = None
    sigma: float = 0.2
    diagonal: bool | None = None

    def __post_init__(self) -> None:
        if self.population is not None:
            check_count("population", self.population, least=4, most=10**6)
        check_number("sigma", self.sigma, 1e-12, _WIDEST)

    def island(self, box: Box, start: np.ndarray, allowance: float) -> CmaIsland:
        genes = len(box.scales.levels)
        size = int(self.population or default_population(genes))
        diagonal = self.diagonal
        if diagonal is None:
            diagonal = genes > 200 or (genes > 40 and allowance < 10 * genes**2)
        if not diagonal and genes > _MOST_GENES_IN_FULL:
            raise InputError(
                f"a full covariance takes at most {_MOST_GENES_IN_FULL:,} variables, not {genes:,}"
            )
        capacity = max(size, int(min(64 * size, 1024, allowance / 100, 2**18 / genes)))
        return CmaIsland(
            box,
            capacity,
            gaussian=Gaussian(genes, capacity, diagonal),
            start=start,
            first_size=size,
            first_sigma=self.sigma,
            large_size=size,
            allowance=allowance,
        )

    def plan(self, problem: Problem) -> Plan:
        box = box_of(problem, "cma")
        return lone_plan(problem, self.island(box, start_of(problem), problem.max_evals or math.inf))


def default_population(genes: int) -> int:
    return max(6, 4 + int(3 * math.log(genes)))
