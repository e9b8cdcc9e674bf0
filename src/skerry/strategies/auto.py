"""The default: islands of different strategies, which compete for the budget."""

from dataclasses import dataclass, replace

from skerry.engine.control.fuzzy import FuzzyControl
from skerry.engine.migration.policies import Migration, SomMigration
from skerry.engine.plan import Plan, Problem
from skerry.engine.record import LONG_RUN, SHARED_RECORD
from skerry.errors import InputError, check_part, settle_count
from skerry.spaces.box import Box
from skerry.spaces.permutation import Permutation
from skerry.strategies.annealing import Annealing
from skerry.strategies.exhaustive import exhaustive_plan
from skerry.strategies.portfolio import Portfolio
from skerry.strategies.restarting import patience_for

STRATEGIES = ("models", "descent", "coordinates", "cma", "de")
_BRIEF_TURNS = 1000  # enough to notice noise


@dataclass(frozen=True, kw_only=True)
class Auto:
    """A trust region on fitted models or, on large budgets, descent, coordinate search, CMA-ES and DE.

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
        # Reals seldom repeat, and in a long run of cheap evaluations looking for that would cost more.
        is_real = isinstance(problem.space, Box) and not problem.space.integer.any()
        turns = _BRIEF_TURNS if is_real and (problem.max_evals or 0) > LONG_RUN else SHARED_RECORD.rows
        return replace(self._islands(problem), turns=turns, checks_noise=True, width=problem.width)

    def _islands(self, problem: Problem) -> Plan:
        box = problem.space
        if not isinstance(box, Box):
            # An order gains more from one long chain that learns than from two.
            is_lone = isinstance(box, Permutation) and problem.width == 1
            return Annealing(islands=1 if is_lone else 2).plan(problem)
        if plan := exhaustive_plan(problem, box):
            return plan
        portfolio = Portfolio(problem, box, tuple(name for name in STRATEGIES if name in self.strategies))
        islands, patience = portfolio.islands(), patience_for(portfolio.genes)
        opening = max(2 * len(islands), 4 * problem.width if problem.width > 2 else 0)
        delay = max(self.migration.delay, 4 if problem.width > 2 else 1)  # slack, so that no island waits
        return Plan(
            space=box,
            islands=islands,
            opening=portfolio.per_epoch() if portfolio.is_modelled else opening,
            per_epoch=portfolio.per_epoch(),
            patience=patience,
            longest_wait=2 * patience,
            migration=replace(self.migration, delay=delay),
            topology="complete",
            control=self.control,
            adaptive=self.adaptive,
        )
