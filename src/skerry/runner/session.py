"""A run's archipelago: assembled or resumed, spread over the ranks, and saved."""

import dataclasses
import math
from typing import Any

from skerry.backends.local_islands import LocalIslands
from skerry.compiled.together import compiling_together
from skerry.engine.archipelago import Archipelago
from skerry.engine.assembly import Assembly
from skerry.engine.island_state import IslandState
from skerry.engine.plan import Method, Problem
from skerry.engine.python_island import PythonIsland
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.python import PythonObjective
from skerry.results.findings import Findings
from skerry.results.result import Result
from skerry.runner.options import RunOptions, make_seed
from skerry.runner.run_files import RunFiles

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
        files: RunFiles,
        extending: bool,
    ) -> None:
        self.objective, self.files, self._ranks = objective, files, options.ranks
        seed, self.is_kept, saved = self._ranks.first(
            (make_seed(options.rng), bool(files.checkpointer), files.saved)
        )
        self._sized_for, self.earlier_seconds = problem.max_evals, 0.0
        if saved:
            self._sized_for, self.earlier_seconds = saved.header.sized_for, saved.header.seconds
            if not extending and (saved.header.max_evals or math.inf) < (problem.max_evals or math.inf):
                problem = dataclasses.replace(problem, max_evals=saved.header.max_evals)
        settings: dict[str, Any] = {
            "target": options.target,
            "stop_when_stalled": problem.max_evals is None and options.max_time is None,
            "make_evaluator": objective.make_evaluator if isinstance(objective, CompiledObjective) else None,
        }
        with compiling_together(_ENGINE_CALLS):
            if saved:
                self.assembly = files.rebuild(saved, problem, method, settings)
            else:
                self.assembly = Assembly.of(problem, method, method.plan(problem), seed=seed, **settings)
        self.problem, self.is_resumed = self.assembly.problem, saved is not None and not extending
        self.local = self._spread(self.assembly.archipelago, options)

    def _spread(self, archipelago: Archipelago, options: RunOptions) -> LocalIslands:
        ranks, budget, states = self._ranks, archipelago.budget, archipelago.states
        in_python = any(isinstance(state.island, PythonIsland) for state in states)
        stay_together = archipelago.turns.are_taken or in_python or options.log is not None
        if ranks.size > 1 and stay_together and isinstance(self.objective, CompiledObjective):
            self.objective = self.objective.python or self.objective
        is_uneven = stay_together or budget.adaptive or ranks.size > len(states)
        # Rank 0 has all the islands, and the other ranks evaluate for it.
        self.is_central = isinstance(self.objective, PythonObjective) and ranks.size > 1 and is_uneven
        shapes = (archipelago.mailboxes.offers.genomes.shape, states[0].island.trials.points.shape)
        facts = (shapes, self.is_central, budget.total, budget.target, budget.patience)
        if len(set(ranks.gather_or_raise(facts))) > 1:
            raise InputError("all ranks must be given the same space, method and limits")
        return LocalIslands(archipelago, ranks.rank, 1 if self.is_central else ranks.size)

    def save(self, elapsed: float, paused_at: float) -> None:
        self.files.save(self.assembly, self.earlier_seconds + elapsed, self._sized_for, paused_at)

    def result(self, elapsed: float, message: str | None, success: bool) -> Result:
        """All ranks call this together. No kernel may be running."""
        findings = Findings.of(self.local.archipelago, self.problem.space)
        if self.is_central:
            findings = self._ranks.first(findings)
        return findings.result(self.assembly, self.earlier_seconds + elapsed, message, success)
