"""Choosing among solutions whose costs are noisy, and measuring the winner."""

import math
from typing import NamedTuple

import numpy as np

from skerry.engine.python_island import Saveable

_RACE_SHARE = 0.6  # of a contest's evaluations; the rest measure the winner
ENOUGH_DRAWS = 8  # to judge the noise by themselves
_FAVOUR = 1.5  # standard errors by which a rival must beat a solution that an island recommends


class MeasuredSolution(NamedTuple):
    point: np.ndarray
    cost: float  # the mean of fresh evaluations, which played no part in choosing the point
    standard_error: float
    violation: float


class Contest(Saveable):
    """Successive halving, and then fresh evaluations of the winner alone.

    A mean that has won a comparison is biased low, so only those last evaluations are reported.
    """

    def __init__(self, genomes: np.ndarray, points: np.ndarray, favoured: int, evaluations: int) -> None:
        """The first `favoured` contenders are the islands' recommendations."""
        racing = int(_RACE_SHARE * evaluations)
        count = max(1, min(len(points), racing // 2))
        self.genomes, self.points, self.favoured = genomes[:count], points[:count], favoured
        self.alive = list(range(count))
        self.rounds = math.ceil(math.log2(count))
        self.per_round = racing // self.rounds if self.rounds else 0
        self.left = evaluations
        self.costs: list[list[float]] = [[] for _ in range(count)]
        self.violations: list[list[float]] = [[] for _ in range(count)]
        self.asked: list[int] = []
        self.in_round = 0

    def wanted(self) -> int:
        """The evaluations that it can use before it must see their costs."""
        return min(self.left, max(1, self.per_round - self.in_round)) if len(self.alive) > 1 else self.left

    def ask(self, count: int) -> list[int]:
        self.asked = [self.alive[(self.in_round + turn) % len(self.alive)] for turn in range(count)]
        return self.asked

    def tell(self, costs: np.ndarray, violations: np.ndarray, noise: float) -> None:
        for contender, cost, violation in zip(self.asked, costs.tolist(), violations.tolist()):
            if math.isfinite(cost):
                self.costs[contender].append(cost)
                self.violations[contender].append(violation)
        self.left -= len(self.asked)
        self.in_round += len(self.asked)
        if len(self.alive) > 1 and (self.in_round >= self.per_round or self.left <= 0):
            self.alive.sort(key=lambda contender: self._standing(contender, noise))
            keep = (len(self.alive) + 1) // 2 if self.left > self.per_round else 1
            self.alive, self.in_round = self.alive[:keep], 0
            if len(self.alive) == 1:
                self.costs[self.alive[0]], self.violations[self.alive[0]] = [], []

    def _standing(self, contender: int, noise: float) -> tuple[float, float]:
        if not (costs := self.costs[contender]):
            return math.inf, math.inf
        favour = _FAVOUR * noise * math.sqrt(2 / len(costs)) * (contender < self.favoured)
        return float(np.median(self.violations[contender])), float(np.mean(costs)) - favour

    def deviation(self) -> float:
        """The pooled standard deviation of the contenders that are left; 0 if it is unknown."""
        samples = [self.costs[contender] for contender in self.alive if len(self.costs[contender]) > 1]
        squares = sum(float(np.var(costs)) * len(costs) for costs in samples)
        return math.sqrt(squares / sum(len(costs) - 1 for costs in samples)) if samples else 0.0

    @property
    def draws(self) -> int:
        return len(self.costs[self.alive[0]])

    def winner(self, noise: float) -> MeasuredSolution | None:
        """None until it has been measured."""
        costs, violations = self.costs[self.alive[0]], self.violations[self.alive[0]]
        if len(self.alive) > 1 or not costs:
            return None
        # A few draws may lie close together by chance.
        deviation = self.deviation() if len(costs) >= ENOUGH_DRAWS else max(self.deviation(), noise)
        error = (deviation or noise) / math.sqrt(len(costs))
        return MeasuredSolution(
            self.points[self.alive[0]], float(np.mean(costs)), error, float(np.median(violations))
        )
