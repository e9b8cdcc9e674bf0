"""Python objectives on workers. Each island goes on as soon as its own trials are back."""

import heapq
import itertools
import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from skerry.backends.joint import JointBatch
from skerry.backends.local_islands import LocalIslands
from skerry.backends.pickling import PicklableError
from skerry.backends.pool.tasks import Reply, WorkOrder
from skerry.backends.pool.workers import Outcome, Workers
from skerry.backends.signals import Signals
from skerry.engine.archipelago import DONE, NEEDS_COSTS, THINKING
from skerry.engine.evaluation import EVALUATED, PENDING
from skerry.engine.island_state import IslandState
from skerry.objectives.failures import FailureTally, cause_of

_POLL_SECONDS = 0.03
_GRACE_SECONDS = 1.0
_BRIEF_SECONDS = 5e-4  # dividing less work than this costs more than it gains
_MEMORY = 0.99  # from task to task; it is long, so that a rare slow evaluation counts


class _Trials(NamedTuple):
    """Rows of one island. Those sort first that the others will wait for first."""

    urgency: tuple[int, int]
    island: int
    first: int
    end: int
    alone: bool = False  # they were in a task that was lost, and go one by one to find which is at fault


class EvaluationWatcher(Protocol):
    """Hears of each evaluation as it finishes, and may know the outcome of some beforehand."""

    def replay(self, state: IslandState) -> None:
        """Fill in pending trials, and mark them as evaluated."""

    def append(self, state: IslandState, rows: slice) -> None: ...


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
        watcher: EvaluationWatcher | None = None,
    ) -> None:
        self._local, self._work, self._workers = local, work, workers
        self._failures, self._signals, self._watcher = failures, signals, watcher
        self._releases = itertools.count()
        self._nearest = nearest
        self._batch = JointBatch(local.archipelago, local.states, is_exact=work.objective.whole_batches)
        self._step = vars(JointBatch.step)["dispatcher"]()
        self._states = local.archipelago.states
        self._idle = {state.index for state in local.states}  # those with no trials out
        self._waiting: list[_Trials] = []
        self._rows_waiting = self._tasks_out = 0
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
            while self._has_task() and self._workers.has_room():
                task = self._next_task()
                self._workers.submit(task, self._points(task))
                self._tasks_out += 1
            if (left := deadline - time.perf_counter()) <= 0:
                return False
            completed = self._collect(0 if self._is_thinking else left) or self._is_thinking
            if self._error:
                self.finish()

    @property
    def seconds_each(self) -> float:
        """The time that the objective has lately taken."""
        return self._recent_seconds / self._recent_rows if self._recent_rows else 0.0

    def _has_task(self) -> bool:
        """A batch of a fixed width waits for its rows, unless no more can come."""
        is_full = self._rows_waiting >= self._batch.width
        return bool(self._waiting) and (
            is_full or self._waiting[0].alone or not (self._tasks_out or self._is_thinking)
        )

    def _is_brief(self, rows: int) -> bool:
        is_single = self._work.timeout or self._watcher
        return rows * self._recent_seconds < _BRIEF_SECONDS * self._recent_rows and not is_single

    def _run_jointly(self, deadline: float) -> None:
        """While all islands' trials together are brief, send them as one task, and keep no books on them."""
        if len(self._idle) < len(self._local.states) or not self._is_brief(1):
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
                for place, row in zip(batch.islands[:size].tolist(), batch.rows[:size].tolist()):
                    task.append(_Trials((0, 0), self._local.states[place].index, row, row + 1))
                self._tasks_out += 1
                for index in {part.island for part in task}:
                    self._release(index, but=[part.first for part in task if part.island == index])
                self._sort_out(outcomes)
                return
            batch.costs[:size], batch.residuals[:size] = reply.costs, reply.residuals
            self._note_time(size, reply.seconds)
            size = self._step(batch, size)

    def _advance(self) -> bool:
        """Take the idle islands as far as they go. Return whether all are done."""
        archipelago, moved, done = self._local.archipelago, True, 0
        while moved:
            moved, done, self._is_thinking, turn = False, 0, False, archipelago.turns.count
            first = archipelago.turns.holder[0]
            for index in sorted(self._idle, key=lambda index: (index < first, index)):
                state = self._states[index]
                epoch, status = state.epoch, archipelago.advance(state)
                moved |= state.epoch > epoch
                done += status == DONE
                self._is_thinking |= status == THINKING
                if status == NEEDS_COSTS:
                    moved |= not self._release(index)
            moved |= archipelago.turns.count > turn
        return done == len(self._local.states)

    def _release(self, index: int, but: Sequence[int] = ()) -> bool:
        """Queue the island's pending trials, `but` those that are out. Return whether it must wait."""
        state = self._states[index]
        if self._watcher:
            self._watcher.replay(state)
        trials = state.island.trials
        wanted = np.concatenate([[False], trials.done[: trials.end] == PENDING, [False]])
        wanted[1 : trials.cursor + 1] = wanted[np.array(but, int) + 1] = False
        # In turns the oldest rows are the most urgent, and otherwise those of islands that are behind.
        is_in_turn = self._local.archipelago.turns.are_taken
        urgency = (0, next(self._releases)) if is_in_turn else (state.epoch, state.generations)
        for first, end in np.flatnonzero(np.diff(wanted)).reshape(-1, 2).tolist():
            self._queue(_Trials(urgency, index, first, end))
        if wanted.any() or but:
            self._idle.discard(index)
        return index not in self._idle

    def _queue(self, trials: _Trials) -> None:
        heapq.heappush(self._waiting, trials)
        self._rows_waiting += trials.end - trials.first

    def _next_task(self) -> list[_Trials]:
        size = even = math.ceil(self._rows_waiting / self._workers.width)
        if self._batch.width and not self._waiting[0].alone:
            size = self._batch.width
        elif (
            self._work.timeout
            or self._waiting[0].alone
            or (self._watcher and not self._work.objective.whole_batches)
        ):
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
            self._tasks_out -= 1
            if isinstance(outcome, Reply):
                self._take_in(task, outcome)
            else:
                self._lose(task, outcome)

    def _take_in(self, task: list[_Trials], reply: Reply) -> None:
        source = 0
        if self._work.go_on:
            self._failures.causes.update(reply.causes)
        for part in task:
            state, count = (
                self._states[part.island],
                min(part.end - part.first, len(reply.costs) - source),
            )
            trials, rows = state.island.trials, slice(part.first, part.first + count)
            trials.costs[rows] = reply.costs[source : source + count]
            trials.residuals[rows] = reply.residuals[source : source + count]
            trials.done[rows] = EVALUATED
            source += count
            if self._watcher:
                self._watcher.append(state, rows)
            trials.catch_up()
            if state.booked < trials.cursor:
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
            causes, seconds = {points.tobytes(): cause_of(error)}, self._workers.task_seconds
            self._take_in(task, Reply([math.nan], residuals, seconds, 1, PicklableError(error), causes))

    def measure(self, points: np.ndarray) -> Reply:
        """Evaluate points that belong to no island, before any others. An error is raised."""
        is_submitted = False
        while True:
            if not is_submitted and (is_submitted := self._workers.has_room()):
                self._workers.submit([], points)
            self._signals.check()
            for _, outcome in self._workers.collect(_POLL_SECONDS):
                if not isinstance(outcome, Reply):
                    raise outcome
                if outcome.raised:
                    raise outcome.raised.error
                return outcome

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
