"""A fit's first evaluation, which shows how many misfits a run must make room for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skerry.api.known import saved_misfits
from skerry.compiled import Rng
from skerry.engine.coding import points_of
from skerry.engine.migration.policies import NoMigration
from skerry.engine.plan import Plan, Problem, padded
from skerry.engine.python_island import PythonIsland
from skerry.engine.record import RecordRows
from skerry.errors import InputError, Salvage
from skerry.notices import logger
from skerry.objectives.failures import cause_of
from skerry.objectives.misfits import FirstMisfits
from skerry.objectives.python import PythonObjective
from skerry.runner import RunOptions, run
from skerry.spaces.box import Box

_MOST_FAILURES = 200  # of evaluations that give no vector


@dataclass(frozen=True)
class _StartOnly:
    """A method that leaves its one evaluation to the starting point."""

    def plan(self, problem: Problem) -> Plan:
        island = PythonIsland(problem.space, 1, is_resting=True)
        return Plan(
            space=problem.space, islands=[island], opening=1, per_epoch=1, patience=1, migration=NoMigration()
        )


def with_counted_misfits(
    problem: Problem, objective: PythonObjective, options: RunOptions
) -> tuple[Problem, RunOptions]:
    """Return the problem with columns for its misfits, and the options with the time that is left.

    The evaluations run as any other would, on a worker and with the time-out. They count towards the budget.
    """
    own = len(problem.limits)
    with options.ranks.errors_on_all_ranks():
        saved = saved_misfits(Path(options.checkpoint)) if options.checkpoint and options.ranks.speaks else 0
    if saved := options.ranks.first(saved):
        return problem.with_misfits(saved), options
    points, outcomes, causes, seconds = [], [], {}, 0.0
    first_error: Exception | None = None
    alone = replace(problem.with_misfits(1), max_evals=1, known=None, is_exact=True)
    single = RunOptions(
        rng=0, workers=options.workers, comm=options.comm, timeout=options.timeout, progress=False
    )
    for point in _first_points(problem, min(problem.max_evals or _MOST_FAILURES, _MOST_FAILURES)):
        points.append(point)
        try:
            result = run(replace(alone, start=point, starts=point[None]), _StartOnly(), objective, single)
            outcomes.append(result.evaluations.rows.outcomes()[0, : 1 + own])
            seconds += result.seconds
        except FirstMisfits as first:
            first.__traceback__ = None  # Its frames would keep the caller's data in memory.
            cost, returned = first.args
            residuals = np.zeros(len(objective.constraints.limits) if objective.constraints else 0)
            if objective.constraints:
                objective.constraints.fill(point, residuals)
            outcomes.append(np.concatenate([[cost], residuals, returned]))
            seconds += getattr(Salvage(first).result, "seconds", 0.0)
            break
        except Exception as error:
            if options.on_failure == "stop" or isinstance(error, InputError):
                raise
            if first_error is None and options.ranks.speaks:
                logger.warning(f"the first failed evaluation, which ranks worst: {cause_of(error)}")
            first_error, causes[point.tobytes()] = first_error or error, cause_of(error)
            outcomes.append(np.full(1, np.nan))
    else:
        raise first_error or InputError(
            f"none of the first {len(points)} evaluations gave residuals; give an x0 at which the model works"
        )
    del first_error  # Its traceback holds this frame, so the two would be a cycle.
    problem = problem.with_misfits(len(outcomes[-1]) - 1 - own)
    table = np.vstack([padded(outcome[None], len(outcomes[-1])) for outcome in outcomes])
    paid = RecordRows.of(np.array(points), table[:, 0], table[:, 1:], problem.constraints)
    left = options.max_time and max(1e-9, options.max_time - options.ranks.first(seconds))
    return replace(problem, paid=(paid, causes)), replace(options, max_time=left)


def _first_points(problem: Problem, most: int) -> Iterator[np.ndarray]:
    """Yield the user's points, or else the best known, or the middle of a box; and then random ones."""
    given = problem.own_starts if len(problem.own_starts) or problem.start is None else problem.start[None]
    yield from given[:most]
    space, rng = problem.space, Rng()
    coding, operators = space.coding(), space.operators()
    for attempt in range(len(given), most):
        genomes = np.zeros((1, coding.genes), np.int64)
        operators.randomize(genomes[0], rng)
        if attempt == 0 and isinstance(space, Box):
            genomes.view(float)[:] = 0.5
        point: np.ndarray = points_of(coding, genomes, space.dimension).view(space.dtype)[0]
        yield problem.region.nearest(point) if problem.region else point
