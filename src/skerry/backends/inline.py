"""Python objectives, called on the calling thread."""

import functools
import time

import numpy as np

from skerry.backends.joint import JointBatch
from skerry.backends.local_islands import LocalIslands
from skerry.backends.signals import Signals
from skerry.objectives.failures import FailureTally
from skerry.objectives.python import PythonObjective

_CHUNK_SECONDS = 0.02  # how often the clock is read, unless one evaluation takes longer


class InlineBackend:
    def __init__(
        self, local: LocalIslands, objective: PythonObjective, failures: FailureTally | None, signals: Signals
    ) -> None:
        self._local, self._objective, self._signals = local, objective, signals
        self._batch = JointBatch(local.archipelago, local.states, is_exact=objective.whole_batches)
        self._step = vars(JointBatch.step)["dispatcher"]()
        self._chunk = len(self._batch.costs) if objective.whole_batches else 1
        self._evaluate = (
            functools.partial(objective.evaluate_all, failures=failures) if failures else objective.evaluate
        )

    def run(self, seconds: float, horizon: int) -> bool:
        self._local.archipelago.control.horizon = horizon
        signals = self._signals
        batch, step, evaluate, clock = self._batch, self._step, self._evaluate, time.perf_counter
        points: np.ndarray = batch.points.view(self._objective.dtype)
        residuals = batch.residuals
        size = step(batch, 0)
        now = clock()
        deadline = now + seconds
        done = 0
        costs: list[float] = []
        try:
            while size and now <= deadline:
                end = min(size, done + self._chunk)
                signals.is_urgent = True  # only now, as a strategy in Python must not be cut short
                if not signals.caught:
                    evaluate(points[done:end], costs, residuals[done:end])
                signals.is_urgent = False
                if signals.caught:  # by the objective too, whose answer to that is no cost
                    del costs[done:]
                    break
                before, now = now, clock()
                self._resize_chunk(end - done, now - before)
                done = end
                if done == size:
                    batch.costs[:size] = costs
                    costs = []
                    size, done = step(batch, size), 0
        finally:
            signals.is_urgent = False
            if costs:
                batch.costs[: len(costs)] = costs
                batch.hand_back(len(costs))
                for state in self._local.states:
                    state.book()
        return size == 0 and not batch.is_thinking

    def _resize_chunk(self, count: int, seconds: float) -> None:
        if seconds > _CHUNK_SECONDS and not self._objective.whole_batches:
            self._chunk = max(1, int(count * _CHUNK_SECONDS / seconds))
        elif count == self._chunk and seconds < _CHUNK_SECONDS / 2:
            self._chunk *= 2

    def rest(self) -> None:
        pass

    def close(self) -> None:
        pass
