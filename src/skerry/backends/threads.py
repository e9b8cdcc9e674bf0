"""Compiled objectives, on threads."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

import numpy as np

from skerry.backends.local_islands import LocalIslands
from skerry.backends.thread_loops import FINISHED, SPACING, WORKED, ThreadLoop, TrialLoop
from skerry.compiled.callbacks import CallbackFailed
from skerry.engine.evaluation import Evaluator
from skerry.errors import Salvage

_SLEEP_SECONDS = (5e-5, 2e-3)  # a thread without work sleeps ever longer, between these
_PATIENT_ROUNDS = 2000
_TRIAL_SECONDS = 0.002  # one thread works alone for this long, which is all that a small job takes
_SHARED_EPOCH_SECONDS = 2e-5  # threads cost more than they gain on shorter epochs
_COSTLY_SECONDS = 3e-6  # from this time for an evaluation on, threads share the trials of an island
_EVIDENCE_SECONDS = 0.05  # the work after which that time is believed


class ThreadBackend:
    """The calling thread only waits, so that it sees Ctrl-C and the clock.

    With `make_evaluator`, whose evaluators' `cost` must take any island's points, threads may share one.
    """

    def __init__(
        self, local: LocalIslands, threads: int, make_evaluator: Callable[[], Evaluator] | None = None
    ) -> None:
        self._local, self._threads, self._make_evaluator = local, threads, make_evaluator
        self._locks = np.zeros(SPACING * len(local.states), np.int64)
        self._loop = ThreadLoop(
            archipelago=local.archipelago, states=local.states, locks=self._locks, patience=_PATIENT_ROUNDS
        )
        self._pool = ThreadPoolExecutor(threads, "skerry")
        self._futures: list[Future[None]] = []
        self._in_use = 1
        self._brief = False
        self._seconds = 0.0
        self._first_epoch, self._first_count = local.states[0].epoch, local.evaluations()

    def run(self, seconds: float, horizon: int) -> bool:
        self._local.archipelago.control.horizon = horizon
        started = time.perf_counter()
        if self._in_use < self._threads and self._seconds < _TRIAL_SECONDS:
            seconds = min(seconds, _TRIAL_SECONDS)
        near = horizon <= self._local.states[0].epoch + 1
        finished = (
            self._run_here() if near and self._brief and self._in_use == 1 else self._run_threads(seconds)
        )
        elapsed = time.perf_counter() - started
        self._brief = finished and elapsed < 10 * _TRIAL_SECONDS
        self._seconds += elapsed
        if self._threads > 1 and not isinstance(self._loop, TrialLoop):
            self._reconsider()
        return finished

    def _reconsider(self) -> None:
        local = self._local
        epochs, count = local.states[0].epoch - self._first_epoch, local.evaluations() - self._first_count
        useful = 1 if local.archipelago.turns.are_taken else min(self._threads, len(local.states))
        is_costly = self._seconds > max(_EVIDENCE_SECONDS, _COSTLY_SECONDS * count)
        if is_costly and self._make_evaluator:
            self.rest()
            self._share_trials()
        elif self._in_use < useful and self._seconds >= max(_TRIAL_SECONDS, _SHARED_EPOCH_SECONDS * epochs):
            self.rest()
            self._in_use = useful

    def _share_trials(self) -> None:
        assert self._make_evaluator
        local, self._in_use = self._local, self._threads
        rows = max(len(state.island.trials.costs) for state in local.states)
        self._loop = TrialLoop(
            archipelago=local.archipelago,
            states=local.states,
            locks=self._locks,
            patience=_PATIENT_ROUNDS // 10,
            evaluators=[self._make_evaluator() for _ in range(self._threads)],
            on_offer=np.zeros((len(local.states), rows), np.int64),
            offered=np.zeros(len(local.states), np.int64),
            generations=np.zeros(len(local.states), np.int64),
            in_hand=np.full((self._threads, SPACING), -1, np.int64),
        )

    def _run_threads(self, seconds: float) -> bool:
        if not self._futures:
            edges = [len(self._local.states) * edge // self._in_use for edge in range(self._in_use + 1)]
            for thread, (first, last) in enumerate(itertools.pairwise(edges)):
                self._futures.append(self._pool.submit(self._work, thread, first, max(last, first + 1)))
        done, running = wait(self._futures, seconds, FIRST_EXCEPTION)
        if not running or any(future.exception() for future in done):
            self.rest()
        return not running

    def _work(self, thread: int, first: int, last: int) -> None:
        shortest, longest = _SLEEP_SECONDS
        pause = shortest
        while (outcome := self._loop.work(thread, first, last)) != FINISHED:
            pause = shortest if outcome == WORKED else min(1.2 * pause, longest)
            time.sleep(pause)

    def _run_here(self) -> bool:
        """For an epoch so brief that waking a thread would take as long."""
        try:
            self._work(0, 0, len(self._local.states))
        except Exception as error:
            self._blame(error, 0)
            raise
        return True

    def _blame(self, error: BaseException, thread: int) -> None:
        """Say which point failed, if the objective is what raised. No thread may be running."""
        if isinstance(self._loop, TrialLoop):
            index, row = self._loop.in_hand[thread, :2]
            trials = self._local.states[index].island.trials
        else:
            # A thread that raised still holds its island's lock, with the cursor on the point that failed.
            index = int(self._locks[::SPACING].argmax())
            trials = self._local.states[index].island.trials
            row = trials.cursor
        if index >= 0 and row < trials.end and not isinstance(error, CallbackFailed):
            Salvage(error).failed_point = trials.points[row].copy()

    def rest(self) -> None:
        if not self._futures:
            return
        halt = self._local.archipelago.control.halt
        halt.set()
        wait(self._futures)
        halt.set(False)
        futures, self._futures = self._futures, []
        for thread, future in enumerate(futures):
            if error := future.exception():
                self._blame(error, thread)
                raise error

    def close(self) -> None:
        if self._futures:
            self._local.archipelago.control.halt.set()
        self._pool.shutdown()
