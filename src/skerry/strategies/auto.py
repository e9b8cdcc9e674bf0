"""The default: islands of different strategies, which compete for the budget."""

import math
from dataclasses import dataclass, replace

from skerry.engine.control.fuzzy import FuzzyControl
from skerry.engine.island import Island
from skerry.engine.migration.policies import Migration, SomMigration
from skerry.engine.plan import Plan, Problem
from skerry.engine.record import SHARED_RECORD
from skerry.errors import InputError, check_part, settle_count
from skerry.spaces.box import Box
from skerry.strategies.annealing import Annealing
from skerry.strategies.cma.island import Cma, default_population
from skerry.strategies.de import Differential
from skerry.strategies.exhaustive import exhaustive_plan
from skerry.strategies.local.coordinates import MANY_GENES, CoordinateIsland
from skerry.strategies.local.descent import DescentIsland
from skerry.strategies.local.island import LocalSearchIsland
from skerry.strategies.local.sqp import SqpIsland, sqp_fits
from skerry.strategies.restarting import BudgetClaim, RestartingIsland, patience_for

STRATEGIES = ("descent", "coordinates", "cma", "de")


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Islands of quasi-Newton descent, coordinate search, CMA-ES and differential evolution.

    Bits, permutations and partitions are annealed instead, and a box with few solutions has them all tried.

    strategies: those that may take part. One that does not suit the problem or the budget is left out.
    parallel:   the width: the number of workers to keep busy. More make more islands and wider batches, which
        get less from each evaluation. By default it follows the workers of a Python objective, above four.
    adaptive:   the budget flows to the islands that lead. Otherwise all get equal shares.
    control:    a fuzzy controller, which sets how often each island offers its best to the others.
    """

    strategies: tuple[str, ...] = STRATEGIES
    parallel: int | None = None
    adaptive: bool = True
    migration: Migration = SomMigration(most=1, eps=0.5, departure="best")  # noqa: RUF009
    control: FuzzyControl | None = None

    def __post_init__(self) -> None:
        check_part("migration", self.migration, Migration)
        check_part("control", self.control, FuzzyControl, optional=True)
        if not self.strategies or not set(self.strategies) <= set(STRATEGIES):
            raise InputError(f"strategies must be some of {', '.join(STRATEGIES)}, not {self.strategies!r}")
        if self.parallel is not None:
            settle_count(self, "parallel", most=4096)

    def plan(self, problem: Problem) -> Plan:
        return replace(
            self._islands(problem), turns=SHARED_RECORD.rows, checks_noise=True, width=problem.width
        )

    def _islands(self, problem: Problem) -> Plan:
        box = problem.space
        if not isinstance(box, Box):
            return Annealing().plan(problem)
        if plan := exhaustive_plan(problem, box):
            return plan
        sizing = _Sizing(problem, box, problem.width)
        names = [name for name in STRATEGIES if name in self.strategies and sizing.suits(name)] or ["cma"]
        islands: list[Island] = [
            sizing.island(name, copy) for name in names for copy in range(sizing.copies(name))
        ]
        per_epoch = max(8, min(sizing.budget / 50, 10 * sizing.genes + 50, 2000))
        delay = max(self.migration.delay, 4 if problem.width > 2 else 1)  # slack, so that no island waits
        return Plan(
            space=box,
            islands=islands,
            opening=max(2 * len(islands), 4 * problem.width if problem.width > 2 else 0),
            per_epoch=int(max(per_epoch, 3 * problem.width)),
            patience=patience_for(sizing.genes),
            longest_wait=2 * patience_for(sizing.genes),
            migration=replace(self.migration, delay=delay),
            topology="complete",
            control=self.control,
            adaptive=self.adaptive,
        )


class _Sizing:
    """Each strategy's islands for one problem. The numbers come from factorial experiments."""

    def __init__(self, problem: Problem, box: Box, parallel: int) -> None:
        self.problem, self.box, self.parallel = problem, box, parallel
        self.genes = len(box.scales.levels)
        self.reals = int((box.scales.levels == 0).sum())
        self.is_constrained = len(problem.constraints.tolerance) > 0
        self.budget = problem.max_evals or math.inf
        self.per_gene = self.budget / self.genes

    def suits(self, name: str) -> bool:
        if name == "descent":
            fits = not self.is_constrained or sqp_fits(self.reals, self.problem.constraints)
            return fits and 0 < 3 * self.reals <= self.budget
        if name == "coordinates":
            return not self.is_constrained and self.per_gene >= 10
        return name == "cma" or self._favours_de() or self.per_gene >= 500

    def _favours_de(self) -> bool:
        return self.is_constrained or self.reals < self.genes or self.per_gene < 10

    def copies(self, name: str) -> int:
        if name == "descent":
            return 1 + min(7, int(self.parallel / 2 / self._descent_batch())) * (self.parallel > 2)
        return 1 + (name == "cma" and self.parallel > 2)

    def _descent_batch(self) -> float:
        """The mean size, as a gradient is followed by about two single steps."""
        return (self.reals + 2) / 3

    def island(self, name: str, copy: int) -> RestartingIsland:
        island: RestartingIsland
        if name == "descent" and self.is_constrained:
            island = SqpIsland(self.box, self.problem.constraints)
            claims, batch = (3.0, 20.0, 3.0, 15.0), self._descent_batch()
        elif name == "descent":
            island = DescentIsland(self.box)
            claims, batch = (0.07, 20.0, 0.6, 15.0), self._descent_batch()
        elif name == "coordinates":
            island = CoordinateIsland(self.box)
            claims = (0.1, 10.0, 1.0, 10.0) if self.genes > MANY_GENES else (0.01, 10.0, 0.02, 1.0)
            batch = 0.8 * self.genes
        elif name == "cma":
            least = max(default_population(self.genes), self.parallel)
            share = 0.8 / self.copies(name)
            island = Cma(sigma=0.17).island(self.problem, share, least, from_start=copy == 0)
            claims, batch = (1.0, 1.0, 1.0, 2.0), least
        else:
            # Small, wandering populations that move neighbouring variables together do what CMA-ES cannot.
            least = max(4, self.parallel)
            settings = Differential(last_population=least, crossover_rate=0.2, contiguous=0.85, wandering=0.6)
            island = settings.island(self.box, 0.4 * self.budget, 1400 * self.genes, growth=1.0, crowd=0.28)
            usual = 1.0 if self._favours_de() else 0.2
            claims, batch = (usual, usual, max(usual, min(3.0, self.per_gene / 3000)), 1.0), least
        if isinstance(island, LocalSearchIsland):
            island.has_start = copy == 0 and self.problem.start is not None
        # An island that spent a large share in small batches would keep the others waiting.
        most = 2.0 * batch / self.parallel if self.parallel > 2 else math.inf
        island.claims = BudgetClaim(*claims, most=most)
        return island
