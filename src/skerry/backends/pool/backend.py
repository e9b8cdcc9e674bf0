"""Python objectives on workers. Each island goes on as soon as its own trials are back."""

import heapq
import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skerry.backends.joint import JointBatch
from skerry.backends.local_islands import LocalIslands
from skerry.backends.pickling import PicklableError
from skerry.backends.pool.tasks import Reply, WorkOrder
from skerry.backends.pool.workers import Outcome, Workers
from skerry.backends.signals import Signals
from skerry.engine.archipelago import DONE, NEEDS_COSTS, THINKING
from skerry.engine.island_state import IslandState
from skerry.objectives.failures import FailureTally

_POLL_SECONDS = 0.03
_GRACE_SECONDS = 1.0
_BRIEF_SECONDS = 5e-4  # dividing less work than this costs more than it gains
_MEMORY = 0.99  # from task to task; it is long, so that a rare slow evaluation counts


class _Trials(NamedTuple):
    """Rows of one island. Islands that are behind sort first, as the others will wait for them."""

    epoch: int
    generation: int
    island: int
    first: int
    end: int
    alone: bool = False  # they were in a task that was lost, and go one by one to find which is at fault

    @classmethod
    def of(cls, state: IslandState, first: int, end: int) -> "_Trials":
        return cls(state.epoch, state.generations, state.index, first, end)


class PoolBackend:
    """`nearest` takes work that is too brief to divide. It is `workers`, or one that needs no message."""

    def __init__(
        self,
        local: LocalIslands,
        work: WorkOrder,
        workers: Workers,
        nearest: Workers,
        failures: FailureTally,
        signals: Signals,
    ) -> None:
        self._local, self._work, self._workers = local, work, workers
        self._failures, self._signals = failures, signals
        self._nearest, self._batch = nearest, JointBatch(local.archipelago, local.states)
        self._step = vars(JointBatch.step)["dispatcher"]()
        self._states = local.archipelago.states
        self._idle = {state.index for state in local.states}  # those with no trials out
        self._waiting: list[_Trials] = []
        self._rows_waiting = 0
        self._row_seconds = math.inf
        self._longest, self._is_thinking = 0.0, False
        self._recent_rows, self._recent_seconds = 0.0, _BRIEF_SECONDS
        self._error: BaseException | None = None

    def run(self, seconds: float, horizon: int) -> bool:
        self._local.archipelago.control.horizon = horizon
        deadline = time.perf_counter() + seconds
        completed = True
        while True:
            if completed:
                self._run_jointly(deadline)
                if self._error:
                    self.finish()
                if self._advance():
                    return True
            while self._waiting and self._workers.has_room():
                task = self._next_task()
                self._workers.submit(task, self._points(task))
            if (left := deadline - time.perf_counter()) <= 0:
                return False
            completed = self._collect(0 if self._is_thinking else left) or self._is_thinking
            if self._error:
                self.finish()

    def _is_brief(self, rows: int) -> bool:
        return rows * self._recent_seconds < _BRIEF_SECONDS * self._recent_rows and not self._work.timeout

    def _run_jointly(self, deadline: float) -> None:
        """While all islands' trials together are brief, send them as one task, and keep no books on them."""
        if len(self._idle) < len(self._local.states) or not self._is_brief(1) or self._local.ahead.any():
            return
        if self._collect(0) or self._error:  # Another rank may have failed.
            return
        batch, workers = self._batch, self._nearest
        points: np.ndarray = batch.points.view(self._work.objective.dtype)
        size = self._step(batch, 0)
        while size and self._is_brief(size) and workers.has_room() and time.perf_counter() < deadline:
            task: list[_Trials] = []
            workers.submit(task, points[:size])
            outcomes = list(workers.collect(_POLL_SECONDS))
            reply = outcomes[0][1] if outcomes else None
            if not isinstance(reply, Reply) or reply.raised:
                # It is late or has failed, so it becomes a task like any other.
                for state in self._local.states:
                    if (trials := state.island.trials).cursor < trials.end:
                        task.append(_Trials.of(state, trials.cursor, trials.end))
                        self._idle.remove(state.index)
                self._sort_out(outcomes)
                return
            batch.costs[:size], batch.residuals[:size] = reply.costs, reply.residuals
            self._note_time(size, reply.seconds)
            size = self._step(batch, size)

    def _advance(self) -> bool:
        """Take the idle islands as far as they go. Return whether all are done."""
        archipelago, moved, done = self._local.archipelago, True, 0
        while moved:
            moved, done, self._is_thinking = False, 0, False
            for index in sorted(self._idle):
                state = self._states[index]
                epoch, status = state.epoch, archipelago.advance(state)
                moved |= state.epoch > epoch
                done += status == DONE
                self._is_thinking |= status == THINKING
                if status == NEEDS_COSTS:
                    moved |= not self._release(index)
        return done == len(self._local.states)

    def _release(self, index: int) -> bool:
        """Queue the island's trials that are not evaluated yet, and return whether there are any."""
        state = self._states[index]
        self._local.catch_up(state)
        trials = state.island.trials
        wanted = np.concatenate([[0], 1 - self._local.ahead[index, trials.cursor : trials.end], [0]])
        for first, end in (np.flatnonzero(np.diff(wanted)) + trials.cursor).reshape(-1, 2).tolist():
            self._queue(_Trials.of(state, first, end))
            self._idle.discard(index)
        return index not in self._idle

    def _queue(self, trials: _Trials) -> None:
        heapq.heappush(self._waiting, trials)
        self._rows_waiting += trials.end - trials.first

    def _next_task(self) -> list[_Trials]:
        size = even = math.ceil(self._rows_waiting / self._workers.width)
        if self._work.timeout or self._waiting[0].alone:
            size = 1
        elif self._is_brief(self._rows_waiting):
            size = self._rows_waiting
        elif not self._work.objective.whole_batches:
            size = max(1, min(even, int(self._workers.task_seconds / self._row_seconds)))
        task = []
        while size and self._waiting:
            trials = heapq.heappop(self._waiting)
            self._rows_waiting -= trials.end - trials.first
            end = min(trials.end, trials.first + size)
            if end < trials.end:
                self._queue(trials._replace(first=end))
            task.append(trials._replace(end=end))
            size -= end - trials.first
        return task

    def _points(self, task: list[_Trials]) -> np.ndarray:
        parts = [self._states[part.island].island.trials.points[part.first : part.end] for part in task]
        return np.concatenate(parts).view(self._work.objective.dtype)

    def _collect(self, seconds: float) -> bool:
        """Return whether an island has got all its trials back."""
        idle = len(self._idle)
        self._sort_out(self._workers.collect(seconds))
        return len(self._idle) > idle

    def _sort_out(self, outcomes: Iterable[Outcome]) -> None:
        for task, outcome in outcomes:
            if isinstance(outcome, Reply):
                self._take_in(task, outcome)
            else:
                self._lose(task, outcome)

    def _take_in(self, task: list[_Trials], reply: Reply) -> None:
        source = 0
        for part in task:
            state, count = (
                self._states[part.island],
                min(part.end - part.first, len(reply.costs) - source),
            )
            trials, rows = state.island.trials, slice(part.first, part.first + count)
            trials.costs[rows] = reply.costs[source : source + count]
            trials.residuals[rows] = reply.residuals[source : source + count]
            self._local.ahead[part.island, rows] = 1
            source += count
            if part.first == trials.cursor:
                self._local.catch_up(state)
                state.book()
                if trials.cursor == trials.end:
                    self._idle.add(part.island)
        if reply.raised and self._work.go_on:
            self._failures.add(reply.raised.error, reply.failed)
        elif reply.raised:
            self._error = self._error or reply.raised.error
        self._note_time(source, reply.seconds)

    def _note_time(self, rows: int, seconds: float) -> None:
        self._recent_rows = _MEMORY * self._recent_rows + rows
        self._recent_seconds = _MEMORY * self._recent_seconds + seconds
        # Tasks shrink at once after a slow evaluation, and grow slowly.
        row_seconds = max(seconds / max(1, rows), 1e-8)
        self._row_seconds = max(row_seconds, min(self._row_seconds, self._workers.task_seconds) / 2)
        self._longest = max(self._longest, seconds)

    def _lose(self, task: list[_Trials], error: BaseException) -> None:
        points = self._points(task)
        self._work.objective.blame(error, points)
        if not self._work.go_on or not isinstance(error, Exception):
            self._error = self._error or error
        elif len(points) > 1:
            for part in task:
                self._queue(part._replace(alone=True))
        else:
            residuals = np.full((1, self._work.residuals), math.nan)
            self._take_in(
                task, Reply([math.nan], residuals, self._workers.task_seconds, 1, PicklableError(error))
            )

    def finish(self) -> None:
        """Wait for the evaluations that are under way, unless they take far longer than any before."""
        started = time.perf_counter()
        while self._workers.withdraw():
            has_measure = self._longest or self._error
            if has_measure and time.perf_counter() > started + _GRACE_SECONDS + 2 * self._longest:
                break
            self._signals.check()
            self._collect(_POLL_SECONDS)
        if self._error:
            raise self._error

    def rest(self) -> None:
        pass

    def close(self) -> None:
        self._workers.close()
