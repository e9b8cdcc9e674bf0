"""Trying every solution, for a box that has few."""

import numpy as np

from skerry.compiled import IntRows, Struct, copy_into, kernel
from skerry.engine.migration.policies import NoMigration
from skerry.engine.plan import Plan, Problem
from skerry.spaces.box import Box
from skerry.strategies.restarting import RestartingIsland, patience_for

_BATCH_SIZE = 256
_MOST_VALUES = 2**22  # in the table of all solutions


class SolutionTable(Struct, saved=False):
    genomes: IntRows


class ExhaustiveIsland(RestartingIsland):
    table: SolutionTable

    @kernel
    def ask(self) -> None:
        trials, genomes = self.trials, self.table.genomes
        trials.size = min(len(trials.costs), len(genomes) - self.spent % len(genomes))
        for trial in range(trials.size):
            copy_into(trials.genomes[trial], genomes[self.spent % len(genomes) + trial])

    @kernel
    def tell(self) -> None:
        self.review()


def exhaustive_plan(problem: Problem, box: Box) -> Plan | None:
    """None unless the budget, or what a search would spend without one, covers all solutions."""
    most = min(problem.max_evals or patience_for(len(box.scales.levels)), _MOST_VALUES // box.dimension)
    if (points := box.all_points(most)) is None:
        return None
    count = len(points)
    # In a fixed disorder, which meets a target sooner, and with the starting point first.
    points = points[np.random.default_rng(0).permutation(count)]
    if problem.start is not None:
        points = np.roll(points, -(points == problem.start).all(axis=1).argmax(), axis=0)
    table = SolutionTable(genomes=np.ascontiguousarray(box.scales.positions(points)).view(np.int64))
    return Plan(
        space=box,
        islands=[ExhaustiveIsland(box, _BATCH_SIZE, table=table)],
        opening=_BATCH_SIZE,
        per_epoch=_BATCH_SIZE,
        patience=2 * count,
        migration=NoMigration(),
        solutions=count,
    )
