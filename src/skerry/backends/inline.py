"""Python objectives, called on the calling thread."""

import time
from typing import Protocol

import numpy as np

from skerry.backends.joint import JointBatch
from skerry.engine.archipelago import Archipelago
from skerry.engine.station import Station

_CHUNK_SECONDS = 0.02  # how often the clock is read, unless one evaluation takes longer


class HostObjective(Protocol):
    """An objective that Python calls."""

    @property
    def dtype(self) -> type:
        """Of a point."""

    @property
    def whole_batches(self) -> bool:
        """Whether it gains from many points at once, so that batches are never split."""

    def evaluate(self, points: np.ndarray, costs: list[float], residuals: np.ndarray) -> None:
        """Append a cost for each point and fill its row of residuals. What precedes an error is kept."""


class Inline:
    def __init__(self, archipelago: Archipelago, stations: list[Station], objective: HostObjective) -> None:
        self._batch = JointBatch(archipelago, stations)
        self._objective = objective
        self._chunk = len(self._batch.costs) if objective.whole_batches else 1

    def run(self, seconds: float) -> bool:
        batch, objective, clock = self._batch, self._objective, time.perf_counter
        step = vars(JointBatch.step)["dispatcher"]()
        points: np.ndarray = batch.points.view(objective.dtype)
        size = step(batch, 0)
        now = clock()
        deadline = now + seconds
        done = 0
        costs: list[float] = []
        try:
            while size and now <= deadline:
                end = min(size, done + self._chunk)
                objective.evaluate(points[done:end], costs, batch.residuals[done:end])
                before, now = now, clock()
                self._resize_chunk(end - done, now - before)
                done = end
                if done == size:
                    batch.costs[:size] = costs
                    costs = []
                    size, done = step(batch, size), 0
        finally:
            batch.costs[: len(costs)] = costs
            batch.hand_back(len(costs))
        return size == 0

    def _resize_chunk(self, count: int, seconds: float) -> None:
        if seconds > _CHUNK_SECONDS and not self._objective.whole_batches:
            self._chunk = max(1, int(count * _CHUNK_SECONDS / seconds))
        elif count == self._chunk and seconds < _CHUNK_SECONDS / 2:
            self._chunk *= 2

    def close(self) -> None:
        pass
