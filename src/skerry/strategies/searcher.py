"""What the strategies for boxes share: runs that end and restart, visitors, and a claim on the budget."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, Struct, kernel, virtual
from skerry.engine.group import Group, precedes
from skerry.engine.island import Island
from skerry.engine.migration import NoMigration
from skerry.engine.plan import Plan, Problem, check_size
from skerry.errors import InputError
from skerry.spaces.box import Box

ROUNDING = 2.0**-49  # costs that differ by less than this share of their size count as equal
_ELITE = 4


class Stake(Struct, saved=False):
    """An island's claim on the budget, in each state that it can be in."""

    usual: float
    opening: float  # during its first run
    holding: float  # while it has found the best solution of all islands
    advancing: float  # while its present run is improving that solution


class Searcher(Island):
    """An island that makes one run after another. Its population is the best that it has ever found.

    Methods are virtual here only so that they are compiled once for all strategies.
    """

    levels: Floats  # by gene, the number of an integer's values; 0 for a real
    stake: Stake
    record: Group  # the best of this run, once it has one
    visitor: Group  # the best guest so far, once there was one
    runs: int  # those that have ended
    spent: int  # the evaluations of this run
    idle: int  # those since its record last improved

    def __init__(self, box: Box, batch_size: int, **fields: Any) -> None:
        genes = len(box.scales.levels)
        check_size(4 * batch_size, box.dimension)
        super().__init__(
            box.coding(),
            _ELITE,
            batch_size,
            levels=box.scales.levels.copy(),
            stake=Stake(),
            record=Group.empty(1, genes),
            visitor=Group.empty(1, genes),
            **fields,
        )

    @virtual
    def review(self) -> None:
        """Rank the trials, keep the best of them, and renew the claim."""
        trials, population, stake = self.trials, self.population, self.stake
        population.absorb(trials, _ELITE)
        self.spent += trials.size
        self.idle = 0 if _keep_better(self.record, trials, trials.order[0]) else self.idle + trials.size
        self.claim = stake.usual if self.runs else stake.opening
        if self.leads(population):
            self.claim = max(self.claim, stake.holding)
        if self.leads(self.record) and 4 * self.idle <= self.spent:
            self.claim = max(self.claim, stake.advancing)

    @virtual
    def meet_guests(self) -> None:
        for row in range(self.guests.size):
            _keep_better(self.visitor, self.guests, row)

    @kernel(inline=True)
    def leads(self, group: Group) -> bool:
        """Whether no island is known to have found better than the group's first."""
        return not precedes(self.leader_cost, self.leader_violation, group.costs[0], group.violations[0])

    @kernel(inline=True)
    def lag(self) -> float:
        """How far this run's cost lies above the leader's; 0 if they cannot be compared."""
        comparable = self.record.violations[0] == 0.0 and self.leader_violation == 0.0
        return self.record.costs[0] - self.leader_cost if comparable else 0.0

    @kernel(inline=True)
    def best_known(self) -> Group:
        """The group whose first is the best solution that this island has found or met."""
        is_foreign = self.visitor.size > 0 and self.visitor.beats(0, self.population, 0)
        return self.visitor if is_foreign else self.population

    @virtual
    def end_run(self) -> None:
        self.remember(self.record, 0)
        self.runs += 1
        self.record.size = self.spent = self.idle = 0


@kernel
def _keep_better(best: Group, source: Group, row: int) -> bool:
    if best.size and not source.beats(row, best, 0):
        return False
    best.size = 1
    best.put(0, source, row)
    return True


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


def box_of(problem: Problem, method: str) -> Box:
    if not isinstance(problem.space, Box):
        raise InputError(
            f"{method} searches between bounds, not in a {type(problem.space).__name__}; use 'auto' or 'som'"
        )
    return problem.space


def start_of(problem: Problem) -> np.ndarray:
    """The position of the starting point, or an empty array."""
    return np.zeros(0) if problem.start is None else problem.space.genome(problem.start)


def patience_for(genes: int) -> int:
    """The evaluations without a gain after which a run with no budget ends."""
    return min(2000 * (genes + 1), 50_000 + 100 * genes)


def lone_plan(problem: Problem, island: Searcher) -> Plan:
    genes = len(island.levels)
    per_epoch = min(20 * genes + 100, 2000, math.ceil((problem.max_evals or 10**9) / 20))
    return Plan(
        space=problem.space,
        islands=[island],
        opening=per_epoch,
        per_epoch=per_epoch,
        patience=patience_for(genes),
        migration=NoMigration(),
    )
