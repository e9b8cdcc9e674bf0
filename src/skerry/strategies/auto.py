"""The default: islands of different strategies, which compete for the budget."""

import math
from dataclasses import dataclass

from skerry.engine.fuzzy import FuzzyControl
from skerry.engine.island import Island
from skerry.engine.migration import Migration, SomMigration
from skerry.engine.plan import Plan, Problem
from skerry.errors import InputError, check_count
from skerry.spaces.box import Box
from skerry.strategies.annealing import Annealing
from skerry.strategies.cma import Cma, default_population
from skerry.strategies.coordinates import CoordinateIsland
from skerry.strategies.descent import SCOUTS, DescentIsland
from skerry.strategies.differential import Differential
from skerry.strategies.searcher import Searcher, Stake, patience_for, start_of

STRATEGIES = ("descent", "coordinates", "cma", "de")


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Islands of quasi-Newton descent, coordinate search, CMA-ES and differential evolution.

    strategies: those that may take part. One that does not suit the problem or the budget is left out.
    parallel:   the number of evaluations to keep in flight, for a pool of that many workers.
    adaptive:   the budget flows to the islands that lead. Otherwise all get equal shares.
    control:    a fuzzy controller, which sets how often each island offers its best to the others.
    """

    strategies: tuple[str, ...] = STRATEGIES
    parallel: int = 1
    adaptive: bool = True
    migration: Migration = SomMigration(most=1, eps=0.5, departure="best")  # noqa: RUF009
    control: FuzzyControl | None = None

    def __post_init__(self) -> None:
        if not self.strategies or not set(self.strategies) <= set(STRATEGIES):
            raise InputError(f"strategies must be some of {', '.join(STRATEGIES)}, not {self.strategies!r}")
        check_count("parallel", self.parallel, most=4096)

    def plan(self, problem: Problem) -> Plan:
        box = problem.space
        if not isinstance(box, Box):
            return Annealing().plan(problem)
        genes, budget = len(box.scales.levels), problem.max_evals or math.inf
        islands: list[Island] = [self._island(name, problem, box) for name in self._suitable(problem, box)]
        per_epoch = int(max(8, min(budget / 50, 10 * genes + 50, 2000)))
        return Plan(
            space=box,
            islands=islands,
            opening=len(islands) * SCOUTS,
            per_epoch=per_epoch,
            patience=patience_for(genes),
            migration=self.migration,
            topology="complete",
            control=self.control,
            adaptive=self.adaptive,
        )

    def _suitable(self, problem: Problem, box: Box) -> list[str]:
        levels, budget = box.scales.levels, problem.max_evals or math.inf
        free = not len(problem.constraints.tolerance)
        suits = {
            "descent": free and not levels.all() and budget >= 3 * len(levels),
            "coordinates": free and budget >= 10 * len(levels),
            "cma": True,
            "de": budget >= 500.0 * len(levels) or levels.any(),
        }
        chosen = [name for name in STRATEGIES if name in self.strategies]
        return [name for name in chosen if suits[name]] or ["cma"]

    def _island(self, name: str, problem: Problem, box: Box) -> Searcher:
        budget = problem.max_evals or math.inf
        island: Searcher
        if name == "descent":
            island = DescentIsland(box)
        elif name == "coordinates":
            island = CoordinateIsland(box)
        elif name == "cma":
            size = max(self.parallel, int(1.0 * default_population(len(box.scales.levels))))
            island = Cma(population=size, sigma=0.2).island(box, start_of(problem), 0.7 * budget)
        else:
            island = Differential(last_population=max(4, self.parallel)).island(box, 0.15 * budget)
        at = 50 + 4 * STRATEGIES.index(name)
        island.stake = Stake(
            **dict(
                zip(
                    ("usual", "opening", "holding", "advancing"),
                    (0.12, 10, 0.4, 10, 0.02, 10, 0.02, 1, 1, 1, 1.5, 3, 0.15, 0.15, 0.5, 1)[at - 50 :],
                )
            )
        )
        return island
