"""A run's archipelago: assembled or resumed, and saved."""

import dataclasses
import math
from typing import TYPE_CHECKING

from skerry.backends.local_islands import LocalIslands
from skerry.compiled.together import compiling_together
from skerry.engine.archipelago import Archipelago
from skerry.engine.assembly import assemble
from skerry.engine.budget import RUNNING
from skerry.engine.island_state import IslandState
from skerry.engine.plan import Method, Problem
from skerry.engine.python_island import PythonIsland
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.python import PythonObjective
from skerry.results.findings import Findings
from skerry.results.result import Result
from skerry.runner.options import RunOptions, make_seed

if TYPE_CHECKING:
    from skerry.checkpoints.checkpointer import Checkpointer

_ENGINE_CALLS = [
    Archipelago.call_of("advance"),
    IslandState.call_of("book"),
    IslandState.call_of("write_log"),
]


class Session:
    """All ranks make one together.

    A checkpoint that is given a larger budget first keeps its own, which all its islands must end alike.
    With `extending`, that is done.
    """

    def __init__(
        self,
        problem: Problem,
        method: Method,
        objective: CompiledObjective | PythonObjective,
        options: RunOptions,
        extending: bool,
    ) -> None:
        self.method, self._ranks, seed = method, options.ranks, make_seed(options.rng)
        self.checkpointer = _checkpointer(problem, method, objective, options)
        saved = self.checkpointer.open(None if options.rng is None else seed) if self.checkpointer else None
        self.seed, self.is_kept, saved = self._ranks.first((seed, bool(self.checkpointer), saved))
        self.problem, self._sized_for, self.earlier_seconds = problem, problem.max_evals, 0.0
        if saved:
            header = saved.header
            self.seed, self._sized_for, self.earlier_seconds = header.seed, header.sized_for, header.seconds
            if not extending and (header.max_evals or math.inf) < (problem.max_evals or math.inf):
                self.problem = dataclasses.replace(problem, max_evals=header.max_evals)
        self.is_central = False  # rank 0 has all the islands, and the other ranks evaluate for it
        self.objective = objective
        self.local = self._assemble(objective, options)
        if saved:
            saved.restore(dict(self.local.archipelago.saved_arrays()))
            for state in self.local.archipelago.states:
                state.verdict = RUNNING  # It is reached again at once, unless the limits have changed.
            if self.checkpointer and not extending:
                self.checkpointer.announce(saved.header)

    def _assemble(self, objective: CompiledObjective | PythonObjective, options: RunOptions) -> LocalIslands:
        problem, ranks = self.problem, self._ranks
        with compiling_together(_ENGINE_CALLS):
            archipelago = assemble(
                problem,
                self.method.plan(dataclasses.replace(problem, max_evals=self._sized_for)),
                seed=self.seed,
                target=options.target,
                stop_when_stalled=problem.max_evals is None and options.max_time is None,
                make_evaluator=objective.make_evaluator if isinstance(objective, CompiledObjective) else None,
            )
        budget = archipelago.budget
        states = archipelago.states
        stay_together = archipelago.turns.are_taken or any(
            isinstance(state.island, PythonIsland) for state in states
        )
        if ranks.size > 1 and stay_together and isinstance(objective, CompiledObjective) and objective.python:
            self.objective = objective.python
        is_uneven = stay_together or budget.adaptive or ranks.size > len(states)
        self.is_central = isinstance(self.objective, PythonObjective) and ranks.size > 1 and is_uneven
        local = LocalIslands(archipelago, ranks.rank, 1 if self.is_central else ranks.size)
        shapes = (archipelago.mailboxes.offers.genomes.shape, states[0].island.trials.points.shape)
        facts = (shapes, self.is_central, budget.total, budget.target, budget.patience)
        if len(set(ranks.gather_or_raise(facts))) > 1:
            raise InputError("all ranks must be given the same space, method and limits")
        return local

    def save(self, elapsed: float, paused_at: float) -> None:
        if self.checkpointer:
            facts = {"seed": self.seed, "max_evals": self.problem.max_evals, "sized_for": self._sized_for}
            self.checkpointer.save(self.local, paused_at, seconds=self.earlier_seconds + elapsed, **facts)

    def result(self, elapsed: float, message: str | None, success: bool) -> Result:
        """All ranks call this together. No kernel may be running."""
        findings = Findings.of(self.local.archipelago, self.problem.space)
        if self.is_central:
            findings = self._ranks.first(findings)
        facts = {"seed": self.seed, "seconds": self.earlier_seconds + elapsed, "method": self.method}
        return findings.result(self.problem, message, success, **facts)


def _checkpointer(
    problem: Problem, method: Method, objective: CompiledObjective | PythonObjective, options: RunOptions
) -> "Checkpointer | None":
    if options.checkpoint is None or not options.ranks.speaks:
        return None
    from skerry.checkpoints.checkpointer import Checkpointer

    subjects = objective.identity if isinstance(objective.identity, dict) else {"data": objective.identity}
    return Checkpointer(options.checkpoint, problem, method, subjects)
