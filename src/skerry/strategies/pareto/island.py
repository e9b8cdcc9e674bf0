"""What the islands for several objectives share: they take turns, and keep one archive of the front."""

import math
from typing import Any

import numpy as np

from skerry.compiled import FloatRows, Floats, kernel, virtual
from skerry.engine.budget import UNLIMITED
from skerry.engine.coding import Coding
from skerry.engine.front.archive import FrontArchive
from skerry.engine.front.choice import most_solutions, new_archive
from skerry.engine.island import Island
from skerry.engine.migration.policies import NoMigration
from skerry.engine.plan import Plan, Problem
from skerry.spaces.box import Box


class FrontIsland(Island):
    front: FrontArchive
    index: int
    values: FloatRows  # by trial, its objectives
    recorded: Floats  # those of a row of the record

    def __init__(
        self, coding: Coding, front: FrontArchive, population_size: int, batch_size: int, **fields: Any
    ) -> None:
        objectives = len(front.ideal)
        super().__init__(
            coding,
            population_size,
            batch_size,
            front=front,
            values=np.zeros((batch_size, objectives)),
            recorded=np.zeros(objectives),
            **fields,
        )

    @kernel
    def standing(self, best_cost: float) -> float:
        return -float(self.front.motion.moves)

    @virtual
    def read_values(self) -> None:
        """Fill `values`. A trial with one that is not finite counts as infinitely infeasible."""
        trials = self.trials
        for trial in range(trials.size):
            if not _join(self.values[trial], trials.costs[trial], trials.residuals[trial]):
                trials.violations[trial] = math.inf

    @kernel(inline=True)
    def submit(self, trial: int) -> float:
        """Offer a trial to the front, and return its gain."""
        trials = self.trials
        return self.front.offer(
            trials.genomes[trial], self.values[trial], trials.violations[trial], self.index
        )

    @virtual
    def read_record(self) -> None:
        """Offer the front what no island asked for, such as known evaluations and starting points."""
        front, record = self.front, self.record
        while front.read < record.shared:
            row = front.read
            if not 0 <= record.islands[row] < front.islands:
                if not record.is_settled[row]:
                    return
                if _join(self.recorded, record.costs[row], record.residuals[row]):
                    front.offer(record.genomes[row], self.recorded, record.violations[row], -1)
            front.read += 1


@kernel(inline=True)
def _join(values: Floats, cost: float, residuals: Floats) -> bool:
    """Return whether all are finite."""
    is_finite = True
    for objective in range(len(values)):
        values[objective] = residuals[objective - len(values)] if objective else cost
        is_finite &= abs(values[objective]) < math.inf
    return is_finite


def front_for(problem: Problem) -> FrontArchive:
    space, known = problem.space, len(problem.known.costs) if problem.known else 0
    capacity = min(most_solutions(space.dimension), 1000 + known + (problem.max_evals or UNLIMITED))
    return new_archive(len(problem.objectives), space.coding().genes, capacity)


def patience_of(problem: Problem) -> int:
    """The evaluations that a run with no budget waits for its front to move, at least."""
    count = problem.space.dimension
    if isinstance(problem.space, Box):
        return min(1500 + 500 * count, 50_000 + 100 * count)
    return min(2000 + 5 * count**2, 2_000_000)


def front_plan(problem: Problem, islands: list[FrontIsland], **fields: Any) -> Plan:
    front, patience = islands[0].front, patience_of(problem)
    front.islands, front.look_every = len(islands), 0 if problem.max_evals else patience // 4
    for index, island in enumerate(islands):
        island.index = index
    return Plan(
        space=problem.space,
        islands=list(islands),
        front=front,
        patience=patience,
        longest_wait=3 * patience,
        cycle=3 * patience,
        turns=UNLIMITED,
        **{"migration": NoMigration(), **fields},
    )
