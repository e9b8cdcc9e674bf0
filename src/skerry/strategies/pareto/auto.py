"""The default for several objectives: islands that aim at parts of the front, and one that fills it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from skerry.engine.migration.policies import Migration, SomMigration
from skerry.engine.plan import MAX_WIDTH, LazyIslands, Plan, Portfolio, Problem, check_size, even_widths
from skerry.errors import InputError, check_part, settle_count
from skerry.spaces.box import Box
from skerry.strategies.cma.strategy import default_population
from skerry.strategies.pareto.annealing import AimedAnnealingStrategy
from skerry.strategies.pareto.axes import AimedAxesStrategy
from skerry.strategies.pareto.base import FrontStrategy, front_for, front_plan, front_portfolio, patience_of
from skerry.strategies.pareto.box_filling import BoxFillingStrategy
from skerry.strategies.pareto.cma import AimedCmaStrategy
from skerry.strategies.pareto.descent import AimedDescentStrategy
from skerry.strategies.pareto.filling import FillingStrategy

STRATEGIES = ("descent", "axes", "row")
# Claims on the budget, beside the filling island's 1. The row's is shared by its islands.
_DESCENT_CLAIM, _AXES_CLAIM, _CMA_CLAIM, _ANNEALING_CLAIM = 4.0, 2.0, 1.1, 1.0
_SURFACE_SHARE = 0.3  # of the row's claim, as a few directions cover little of a surface
_AXES_BUDGET, _CMA_BUDGET = 200, 300  # for each gene, below which they are left out
_ANNEALING_BUDGETS = (1000, 100)  # without and with constraints, along which single steps are slow
_MOST_DESCENDED = 300  # variables; a step takes cubic time
_WIDEST_ISLAND = 512
_BETWEEN_ISLANDS = SomMigration(departure="best")
_END_WEIGHT = 0.03  # of the other objectives, for an island at an end of the row


@dataclass(frozen=True, kw_only=True)
class AutoPareto:
    """One island fills the front's gaps. Others push it forward, each by its own aim.

    strategies: those that may push. "row" is a row of islands along the front, of CMA-ES in a box and of
        annealing elsewhere. One that does not suit the problem or the budget is left out.
    islands:    the number in the row. By default it follows from the budget.
    migration:  between neighbours in the row. All islands also share the front.
    parallel:   the evaluations to keep going at once. By default, one for each worker.
    """

    strategies: tuple[str, ...] = STRATEGIES
    islands: int | None = None
    migration: Migration = SomMigration(most=1, departure="best")  # noqa: RUF009
    parallel: int | None = None

    def __post_init__(self) -> None:
        check_part("migration", self.migration, Migration)
        if not set(self.strategies) <= set(STRATEGIES):
            raise InputError(f"strategies must be some of {', '.join(STRATEGIES)}, not {self.strategies!r}")
        for name, most in (("islands", 64), ("parallel", MAX_WIDTH)):
            if getattr(self, name) is not None:
                settle_count(self, name, most=most)

    def plan(self, problem: Problem) -> Plan:
        check_size(1000 + 4 * problem.width, problem.space.variable_count)
        widths = even_widths(problem.width, _WIDEST_ISLAND)
        budget = problem.max_evals or 3 * patience_of(problem)
        return front_plan(
            problem,
            islands=LazyIslands(len(widths), lambda number: self._portfolio(problem.part(widths[number]))),
            widths=widths,
            opening=max(8, problem.width),
            per_epoch=max(problem.width, int(max(8, min(budget / 100, 200)))),
            migration=_BETWEEN_ISLANDS,
            is_sized=True,
        )

    def _portfolio(self, problem: Problem) -> Portfolio:
        fleet, leaders = _Fleet(problem), []
        if "descent" in self.strategies:
            leaders += fleet.descent()
        if "axes" in self.strategies:
            leaders += fleet.axes()
        directions = _directions(len(problem.objectives), self.islands or fleet.row_size())
        row = fleet.row(directions) if "row" in self.strategies and (self.islands or fleet.row_size()) else []
        strategies = [*leaders, *row, fleet.filler()]
        links = np.zeros((len(strategies), len(strategies)), bool)
        if row:
            links[len(leaders) : -1, len(leaders) : -1] = _neighbours(directions)
        return front_portfolio(problem, strategies, migration=self.migration, topology=links)


class _Fleet:
    """The islands for one problem. The numbers come from factorial experiments."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.front = problem, front_for(problem)
        self.box = problem.space if isinstance(problem.space, Box) else None
        self.genes = self.front.genomes.shape[1]
        self.budget = problem.max_evals or 3 * patience_of(problem)

    def _shared(self, claim: float) -> dict[str, float]:
        return {"claim": claim, "usual_claim": claim, "precision": 1 / self.budget}

    def filler(self) -> FrontStrategy:
        scouts, width = int(min(0.02 * self.budget, 10 * self.genes)), self.problem.width
        scouts = min(scouts, 3) if self.problem.known else scouts
        if self.box:
            return BoxFillingStrategy(self.box, self.front, width, scouts=scouts)
        return FillingStrategy(self.problem.space, self.front, width, scouts=min(scouts, 20))

    def descent(self) -> list[FrontStrategy]:
        reals = int((self.box.scales.levels == 0).sum()) if self.box else 0
        constraints = self.problem.constraints
        fits = (
            0 < reals <= min(_MOST_DESCENDED, self.budget / 8) and reals * len(constraints.tolerance) <= 2**18
        )
        if not self.box or not fits:
            return []
        return [AimedDescentStrategy(self.box, self.front, constraints, **self._shared(_DESCENT_CLAIM))]

    def axes(self) -> list[FrontStrategy]:
        if not self.box or self.budget < (_AXES_BUDGET if self.genes <= _MOST_DESCENDED else 10) * self.genes:
            return []
        return [AimedAxesStrategy(self.box, self.front, **self._shared(_AXES_CLAIM))]

    def row_size(self) -> int:
        per_gene = self.budget / self.genes
        is_constrained = bool((self.problem.constraints.tolerance < np.inf).any())
        if per_gene < (_CMA_BUDGET if self.box else _ANNEALING_BUDGETS[is_constrained]):
            return 0
        return round(min(8, 3 * (per_gene / 1000) ** 0.25))

    def row(self, directions: np.ndarray) -> list[FrontStrategy]:
        count, problem = len(directions), self.problem
        if not self.box:
            claim = _ANNEALING_CLAIM / count
            return [
                AimedAnnealingStrategy(problem, self.front, direction, claim=claim)
                for direction in directions
            ]
        least, each = default_population(self.genes), 0.5 * self.budget / count
        size = int(max(least, min(each / (100 + 10 * self.genes), 40 * least, 2**18 / self.genes)))
        settings = {
            "diagonal": self.genes > 200 or (self.genes > 40 and each < 10 * self.genes**2),
            "least_size": least,
            "has_start": problem.start is not None,
            **self._shared(_CMA_CLAIM / count * (1.0 if len(problem.objectives) == 2 else _SURFACE_SHARE)),
        }
        return [
            AimedCmaStrategy(self.box, self.front, direction, size, **settings) for direction in directions
        ]


def _directions(objectives: int, count: int) -> np.ndarray:
    """Weights on the objectives: evenly along a curve; on a surface, its middle and then far apart."""
    if objectives == 2 and count > 1:
        shares = np.linspace(_END_WEIGHT, 1 - _END_WEIGHT, count)
        return np.column_stack([shares, 1 - shares])
    parts = math.ceil(count ** (1 / (objectives - 1))) + 1
    picks = itertools.combinations_with_replacement(range(objectives), parts)
    lattice = np.array([np.bincount(pick, minlength=objectives) / parts + _END_WEIGHT for pick in picks])
    lattice /= lattice.sum(axis=1, keepdims=True)
    chosen = [np.full(objectives, 1 / objectives)]
    while len(chosen) < count:
        chosen.append(lattice[np.linalg.norm(lattice[:, None] - chosen, axis=2).min(axis=1).argmax()])
    return np.array(chosen)


def _neighbours(directions: np.ndarray) -> np.ndarray:
    """Each is linked with those that are nearest to it."""
    distances = np.linalg.norm(directions[:, None] - directions, axis=2)
    np.fill_diagonal(distances, np.inf)
    links = (distances <= 1.01 * distances.min(axis=1)) & (distances < np.inf)
    return links | links.T
