"""Which back end runs which objective."""

import contextlib
import dataclasses
import os
import platform
import sys
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from skerry.backends import Backend
from skerry.backends.host import Failures, HostObjective
from skerry.backends.inline import Inline
from skerry.backends.signals import Signals
from skerry.backends.team import meet
from skerry.backends.threads import Threads
from skerry.errors import InputError
from skerry.programs import Launcher, Program
from skerry.runner.options import CompiledObjective, RunOptions, usable_cores
from skerry.runner.state import State

if TYPE_CHECKING:
    from skerry.backends.lending import Loan
    from skerry.backends.pool import Pool
    from skerry.backends.tasks import Work
    from skerry.backends.workers import Workers

_MANY_WORKERS = 8


class Dispatch:
    """Starts this process's `backend`, which `stack` closes. All ranks make one together.

    If ranks lend themselves to rank 0 they have a `loan`, and only rank 0 has a back end.
    """

    def __init__(
        self,
        state: State,
        objective: CompiledObjective | HostObjective,
        options: RunOptions,
        signals: Signals,
        stack: contextlib.ExitStack,
    ) -> None:
        self._state, self._options, self._signals, self._stack = state, options, signals, stack
        self._cores = self._own_cores()
        self.failures = Failures()
        self.loan: Loan | None = None
        self.pool: Pool | None = None
        self.backend: Backend | None = None
        is_pooled = isinstance(objective, HostObjective) and (
            self._needs_workers(objective) or state.is_central
        )
        if state.share.stations or state.is_central:
            if isinstance(objective, CompiledObjective):
                self.backend = self._threads(objective)
            elif is_pooled:
                self.backend = self.pool = self._pool(objective)
            else:
                failures = self.failures if options.on_failure == "continue" else None
                self.backend = Inline(state.share, objective, failures, signals)
        if self.backend:
            stack.callback(self.backend.close)
        if options.comm is not None and not state.is_central:
            from skerry.backends.mpi import Ranks

            meet(options.comm)
            self.backend = Ranks(
                state.share, self.backend, options.comm, in_step=state.is_kept, overlap=is_pooled
            )

    def _own_cores(self) -> int:
        """Ranks that may run on the same cores divide them."""
        if self._options.comm is None:
            return usable_cores()
        place = (platform.node(), os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None)
        places = meet(self._options.comm, place)
        working = places if self._state.is_central else places[: len(self._state.share.edges) - 1]
        return max(1, usable_cores() // max(1, working.count(place)))

    def _threads(self, objective: CompiledObjective) -> Backend:
        if isinstance(given := self._options.workers, Executor):
            raise InputError("this objective is compiled and runs on threads; give workers as a count")
        make_evaluator = objective.make_evaluator if objective.pointwise else None
        return Threads(self._state.share, given or self._cores, make_evaluator)

    def _needs_workers(self, objective: HostObjective) -> bool:
        return (
            self._options.workers not in (None, 1) or self._options.timeout is not None or objective.external
        )

    def _pool(self, objective: HostObjective) -> "Pool | None":
        from skerry.backends.pool import Pool
        from skerry.backends.tasks import Work

        options, state = self._options, self._state
        if isinstance(objective.fun, Program):  # A launcher ends with its pool, so each pool has its own.
            objective = dataclasses.replace(objective, fun=Launcher(objective.fun, options.timeout))
        residuals, go_on = len(state.problem.constraints.tolerance), options.on_failure == "continue"
        work = Work(objective, residuals, go_on, None if objective.external else options.timeout)
        workers = nearest = self._workers(work)
        if state.is_central:
            from skerry.backends.lending import Loan

            self._stack.callback(workers.close)
            workers = self.loan = Loan(options.comm, workers)
            nearest = self.loan.here or workers
            if not options.speaks:
                return None
        if not isinstance(options.workers, Executor) and options.speaks:
            _advise_on_width(state.method, workers.width)
        return Pool(state.share, work, workers, nearest, self.failures, self._signals)

    def _workers(self, work: "Work") -> "Workers":
        from skerry.backends.workers import Delegated, Here, Processes, Waiters

        if isinstance(given := self._options.workers, Executor):
            return Delegated(work, given)
        if not self._needs_workers(work.objective):
            return Here(work, self._signals)
        if work.objective.external:
            return Waiters(work, given or 1)
        return Processes(work, given or 1, threads=max(1, self._cores // (given or 1)))


def _advise_on_width(method: object, workers: int) -> None:
    """The method is never widened unasked, as the result would then depend on the number of workers."""
    if workers >= _MANY_WORKERS and getattr(method, "parallel", None) == 1:
        print(
            f"skerry: auto asks for too few evaluations at a time to fill {workers} workers; "
            f"to spend them faster, give --parallel {workers} or "
            f"method=skerry.methods.Auto(parallel={workers})",
            file=sys.stderr,
        )
