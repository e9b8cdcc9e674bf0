"""Keeps a run in its checkpoint: checks that the file is this run's, resumes from it, and saves in time."""

import math
import sys
import time
from pathlib import Path
from typing import Any

from skerry.backends.local_islands import LocalIslands
from skerry.checkpoints import Checkpoint
from skerry.checkpoints.files import CheckpointHeader, SavedRun, load, prepare, refusal, save
from skerry.checkpoints.identity import digest, fingerprint
from skerry.engine.plan import Method, Problem

_EVERY_SECONDS = 5.0
_MOST_OVERHEAD = 0.02


class Checkpointer:
    """Under MPI, only rank 0 has one."""

    def __init__(self, checkpoint: Any, problem: Problem, method: Method, subjects: dict[str, Any]) -> None:
        self._settings = Checkpoint.of(checkpoint)
        self._name = Path(self._settings.path)
        self._path = self._name.resolve()  # The objective may change the working folder.
        self._subjects, self._max_evals = subjects, problem.max_evals
        self._problem = {
            "space": digest(problem.space),
            "method": digest(method),
            "starting point": digest(problem.start),
            "set of constraints": digest((problem.constraints.equality, problem.constraints.tolerance)),
        }
        self._objective = fingerprint(subjects)
        self.every = self._settings.every or _EVERY_SECONDS
        self._due = time.perf_counter() + self.every
        self._saved_nfev = 0

    def open(self, seed: int | None) -> SavedRun | None:
        """What there is to resume. `seed` is None if any will do."""
        saved = load(self._name)
        if saved:
            self._check(saved.header, seed)
        prepare(self._path)
        return saved

    def _check(self, header: CheckpointHeader, seed: int | None) -> None:
        for what, ours in self._problem.items():
            if header.problem.get(what) != ours:
                raise refusal(self._name, f"is from a run with another {what}")
        if seed not in (None, header.seed):
            raise refusal(self._name, f"is from a run with the seed {header.seed}, not {seed}")
        changed = [
            part for part, theirs in header.objective.items() if self._objective.get(part, theirs) != theirs
        ]
        if changed and not self._settings.changed_objective:
            raise refusal(
                self._name,
                f"is from another problem: `{changed[0]}` has changed",
                "if its costs still hold, give --changed-objective or "
                "Checkpoint(path, changed_objective=True); if not, ",
            )
        if (self._max_evals or math.inf) < header.granted:
            raise refusal(
                self._name,
                f"is from a longer run, and needs a budget of at least {header.granted:,} evaluations",
            )
        if not changed:
            self._objective = {
                part: ours for part, ours in self._objective.items() if part in header.objective
            }
        self._saved_nfev = header.nfev

    def announce(self, header: CheckpointHeader) -> None:
        print(f"skerry: resuming {self._name} after {header.nfev:,} evaluations", file=sys.stderr, flush=True)

    def is_due(self, nfev: int) -> bool:
        return nfev > self._saved_nfev and time.perf_counter() >= self._due

    def save(self, local: LocalIslands, began: float, **facts: Any) -> None:
        """`began` is when the run stopped for this. A full disk does not end the run."""
        # What the objective changes as it runs, such as a count of calls or a cache, is not what defines it.
        now = fingerprint(self._subjects)
        self._objective = {part: ours for part, ours in self._objective.items() if now.get(part) == ours}
        states = local.archipelago.states
        for state in states:
            state.book()
        header = CheckpointHeader(
            nfev=local.evaluations(),
            granted=max(state.granted for state in states),
            problem=self._problem,
            objective=self._objective,
            **facts,
        )
        try:
            save(self._path, header, dict(local.archipelago.saved_arrays()))
            self._saved_nfev = header.nfev
        except OSError as error:
            print(f"skerry: {self._name}: cannot save the checkpoint: {error.strerror}", file=sys.stderr)
        ended = time.perf_counter()
        self._due = ended + (self._settings.every or max(_EVERY_SECONDS, (ended - began) / _MOST_OVERHEAD))
