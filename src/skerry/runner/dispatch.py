"""Which back end runs which objective."""

import contextlib
import dataclasses
import platform
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from skerry.backends import Backend
from skerry.backends.inline import InlineBackend
from skerry.backends.ranks import MpiRanks
from skerry.backends.signals import Signals
from skerry.backends.threads import ThreadBackend
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.failures import FailureTally
from skerry.objectives.programs import Program, ProgramLauncher
from skerry.objectives.python import PythonObjective
from skerry.processes.cores import allowed_cores, usable_cores
from skerry.runner.options import RunOptions
from skerry.runner.program_folders import CandidatePruner
from skerry.runner.session import Session

if TYPE_CHECKING:
    from skerry.backends.mpi.workers import RankWorkers
    from skerry.backends.pool.backend import PoolBackend
    from skerry.backends.pool.tasks import WorkOrder
    from skerry.backends.pool.workers import Workers


class BackendChoice:
    """Starts this process's `backend`, which `stack` closes. All ranks make one together.

    If ranks lend themselves to rank 0 they have a `rank_workers`, and only rank 0 has a back end.
    """

    def __init__(
        self,
        session: Session,
        options: RunOptions,
        signals: Signals,
        stack: contextlib.ExitStack,
    ) -> None:
        self._session, self._options, self._signals, self._stack = session, options, signals, stack
        objective = session.objective
        self._cores = self._own_cores()
        self.failures = FailureTally(causes=session.local.archipelago.record.causes)
        self.rank_workers: RankWorkers | None = None
        self.pool: PoolBackend | None = None
        self.backend: Backend | None = None
        is_pooled = isinstance(objective, PythonObjective) and (
            self._needs_workers(objective) or session.is_central or options.log is not None
        )
        if session.local.states or session.is_central:
            if isinstance(objective, CompiledObjective):
                self.backend = self._threads(objective)
            elif is_pooled:
                self.backend = self.pool = self._pool(objective)
            else:
                failures = self.failures if options.on_failure == "continue" else None
                self.backend = InlineBackend(session.local, objective, failures, signals)
        if self.backend:
            stack.callback(self.backend.close)
        if isinstance(options.ranks, MpiRanks) and options.ranks.size > 1 and not session.is_central:
            from skerry.backends.mpi.backend import MpiBackend

            options.ranks.gather_or_raise()
            self.backend = MpiBackend(
                session.local, self.backend, options.ranks.comm, in_step=session.is_kept, overlap=is_pooled
            )

    def _own_cores(self) -> int:
        """Ranks that may run on the same cores divide them."""
        place = (platform.node(), allowed_cores())
        places = self._options.ranks.gather_or_raise(place)
        working = places if self._session.is_central else places[: len(self._session.local.edges) - 1]
        return max(1, usable_cores() // max(1, working.count(place)))

    def _threads(self, objective: CompiledObjective) -> Backend:
        if isinstance(given := self._options.workers, Executor):
            raise InputError("this objective is compiled and runs on threads; give workers as a count")
        make_evaluator = objective.make_evaluator if objective.python else None
        return ThreadBackend(self._session.local, given or self._cores, make_evaluator)

    def _needs_workers(self, objective: PythonObjective) -> bool:
        return (
            self._options.workers not in (None, 1) or self._options.timeout is not None or objective.external
        )

    def _pool(self, objective: PythonObjective) -> "PoolBackend | None":
        from skerry.backends.pool.backend import PoolBackend
        from skerry.backends.pool.tasks import WorkOrder

        options, session = self._options, self._session
        pruner = None
        if isinstance(program := objective.fun, Program):
            # A launcher ends with its pool, so each pool has its own.
            pruner = CandidatePruner(program, objective, session.problem.constraints)
            launcher = ProgramLauncher(program, objective.folders, options.timeout)
            objective = dataclasses.replace(objective, fun=launcher)
        residuals, go_on = len(session.problem.constraints.tolerance), options.on_failure == "continue"
        work = WorkOrder(objective, residuals, go_on, None if objective.external else options.timeout)
        workers = nearest = self._workers(work, pruner)
        if isinstance(options.ranks, MpiRanks) and session.is_central:
            from skerry.backends.mpi.workers import RankWorkers

            self._stack.callback(workers.close)
            workers = self.rank_workers = RankWorkers(options.ranks, workers)
            nearest = self.rank_workers.here or workers
            if not options.ranks.speaks:
                return None
        return PoolBackend(
            session.local, work, workers, nearest, self.failures, self._signals, session.files.log
        )

    def _workers(self, work: "WorkOrder", pruner: CandidatePruner | None) -> "Workers":
        from skerry.backends.pool.workers import (
            CallingThread,
            ExecutorWorkers,
            ProcessWorkers,
            ProgramThreads,
        )

        if isinstance(given := self._options.workers, Executor):
            return ExecutorWorkers(work, given, pruner)
        if not self._needs_workers(work.objective):
            return CallingThread(work, self._signals)
        if work.objective.external:
            return ProgramThreads(work, given or 1, pruner)
        return ProcessWorkers(work, given or 1, threads=max(1, self._cores // (given or 1)))
