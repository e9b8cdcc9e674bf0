"""A run's archipelago: assembled or resumed, brought together from the ranks, and saved."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

from skerry.backends.host import HostObjective
from skerry.backends.share import Share
from skerry.backends.team import meet
from skerry.engine.budget import RUNNING
from skerry.engine.plan import Method, Problem, assemble
from skerry.errors import InputError
from skerry.results import Result, summarise
from skerry.runner.options import CompiledObjective, RunOptions, make_seed

if TYPE_CHECKING:
    from skerry.checkpoints.keeper import Keeper


class State:
    """All ranks make one together, and call `gather` together.

    A checkpoint that is given a larger budget first keeps its own, which all its islands must end alike.
    With `extending`, that is done.
    """

    def __init__(
        self,
        problem: Problem,
        method: Method,
        objective: CompiledObjective | HostObjective,
        options: RunOptions,
        extending: bool,
    ) -> None:
        self.method, self._comm, seed = method, options.comm, make_seed(options.rng)
        self.keeper = _keeper(problem, method, objective, options)
        saved = self.keeper.open(None if options.rng is None else seed) if self.keeper else None
        self.seed, self.is_kept, saved = meet(self._comm, (seed, bool(self.keeper), saved))[0]
        self.problem, self._sized_for, self.earlier_seconds = problem, problem.max_evals, 0.0
        if saved:
            header = saved.header
            self.seed, self._sized_for, self.earlier_seconds = header.seed, header.sized_for, header.seconds
            if not extending and (header.max_evals or math.inf) < (problem.max_evals or math.inf):
                self.problem = dataclasses.replace(problem, max_evals=header.max_evals)
        self.is_central = False  # rank 0 has all the islands, and the other ranks evaluate for it
        self.share = self._assemble(objective, options)
        if saved:
            saved.restore(self.share.state())
            for station in self.share.archipelago.stations:
                station.verdict = RUNNING  # It is reached again at once, unless the limits have changed.
            if self.keeper and not extending:
                self.keeper.announce(saved.header)

    def _assemble(self, objective: CompiledObjective | HostObjective, options: RunOptions) -> Share:
        problem, comm = self.problem, self._comm
        archipelago = assemble(
            problem,
            self.method.plan(dataclasses.replace(problem, max_evals=self._sized_for)),
            seed=self.seed,
            target=options.target,
            stop_when_stalled=problem.max_evals is None and options.max_time is None,
            make_evaluator=objective.make_evaluator if isinstance(objective, CompiledObjective) else None,
        )
        budget = archipelago.budget
        if budget.total > (problem.max_evals or math.inf):  # planned, in a checkpoint, to try every solution
            budget.total, budget.is_exhaustive = problem.max_evals or 0, False
        if comm is None:
            return Share(archipelago)
        is_uneven = budget.adaptive or comm.size > len(archipelago.stations)
        self.is_central = isinstance(objective, HostObjective) and comm.size > 1 and is_uneven
        share = Share(archipelago, comm.rank, 1 if self.is_central else comm.size)
        shapes = (archipelago.post.offers.genomes.shape, share.ahead.shape)
        if len(set(meet(comm, (shapes, self.is_central, budget.total, budget.target, budget.patience)))) > 1:
            raise InputError("all ranks must be given the same space, method and limits")
        return share

    def gather(self, everywhere: bool) -> None:
        """Bring the other ranks' islands up to date on rank 0, or on all. No island may be running."""
        if self._comm is None:
            return
        meet(self._comm)
        share, collect = self.share, self._comm.allgather if everywhere else self._comm.gather
        for rank, arrays in enumerate(collect(list(share.state_of(share.rank))) or ()):
            for ours, theirs in zip(share.state_of(rank), arrays):
                ours[...] = theirs

    def save(self, elapsed: float, paused_at: float) -> None:
        if self.keeper:
            facts = {"seed": self.seed, "max_evals": self.problem.max_evals, "sized_for": self._sized_for}
            self.keeper.save(self.share, paused_at, seconds=self.earlier_seconds + elapsed, **facts)

    def result(self, elapsed: float, **outcome: Any) -> Result:
        """After this, the run can be neither saved nor carried on."""
        self.share.close_gaps()
        facts = {"seed": self.seed, "seconds": self.earlier_seconds + elapsed, "method": self.method}
        return summarise(self.share.archipelago, self.problem.space, **outcome, **facts)


def _keeper(
    problem: Problem, method: Method, objective: CompiledObjective | HostObjective, options: RunOptions
) -> "Keeper | None":
    if options.checkpoint is None or not options.speaks:
        return None
    from skerry.checkpoints.keeper import Keeper

    subjects = objective.identity if isinstance(objective.identity, dict) else {"data": objective.identity}
    return Keeper(options.checkpoint, problem, method, subjects)
