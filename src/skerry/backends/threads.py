"""Compiled objectives: whole epochs run inside one kernel, on each of several threads."""

import itertools
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np

from skerry.compiled import Ints, Struct, kernel, virtual
from skerry.compiled.atomics import exchange, store_release
from skerry.engine.archipelago import DONE, NEEDS_COSTS, Archipelago
from skerry.engine.station import Station

_LOCK_SPACING = 16  # words, so that each lock has a cache line to itself
_PATIENT_ROUNDS = 2000  # a thread looks for work this often before it sleeps
_SLEEP_SECONDS = 5e-5
_TRIAL_SECONDS = 0.002  # one thread works alone for this long, which is all that a small job takes
_SHARED_EPOCH_SECONDS = 2e-5  # threads cost more than they gain on shorter epochs


class Crew(Struct):
    archipelago: Archipelago
    stations: list[Station]
    locks: Ints

    @virtual  # so that it is compiled by the calling thread, before the clock starts
    def work(self, first: int, last: int) -> bool:
        """Run stations `first` to `last` - 1, and others when these must wait. True if all are done."""
        count, idle_rounds = len(self.stations), 0
        while idle_rounds < _PATIENT_ROUNDS:
            done, worked = 0, False
            for offset in range(count):
                if worked and offset >= last - first:
                    break
                index = (first + offset) % count
                if self.locks[index * _LOCK_SPACING] or exchange(self.locks, index * _LOCK_SPACING, 1):
                    continue
                station = self.stations[index]
                epoch = station.epoch
                done += _run_station(self.archipelago, station) == DONE
                worked |= station.epoch > epoch
                store_release(self.locks, index * _LOCK_SPACING, 0)
            if done == count or self.archipelago.helm.halt.is_set():
                return True
            idle_rounds = 0 if worked else idle_rounds + 1
        return False


@kernel
def _run_station(archipelago: Archipelago, station: Station) -> int:
    while True:
        status = archipelago.advance(station)
        if status != NEEDS_COSTS:
            return status
        station.evaluator.evaluate(station.island.trials, archipelago.helm.halt)


class Threads:
    """The calling thread only waits, so that it sees Ctrl-C and the clock."""

    def __init__(self, archipelago: Archipelago, stations: list[Station], threads: int) -> None:
        locks = np.zeros(_LOCK_SPACING * len(stations), np.int64)
        self._crew = Crew(archipelago=archipelago, stations=stations, locks=locks)
        self._threads = min(threads, len(stations))
        self._pool = ThreadPoolExecutor(self._threads, "skerry")
        self._in_use = 1
        self._seconds_alone = 0.0
        self._first_epoch = stations[0].epoch

    def run(self, seconds: float) -> bool:
        on_trial = self._in_use < self._threads and self._seconds_alone < _TRIAL_SECONDS
        started = time.perf_counter()
        finished = self._run_threads(min(seconds, _TRIAL_SECONDS) if on_trial else seconds)
        if self._in_use < self._threads:
            self._seconds_alone += time.perf_counter() - started
            epochs = self._crew.stations[0].epoch - self._first_epoch
            if self._seconds_alone >= max(_TRIAL_SECONDS, _SHARED_EPOCH_SECONDS * epochs):
                self._in_use = self._threads
        return finished

    def _run_threads(self, seconds: float) -> bool:
        halt, count = self._crew.archipelago.helm.halt, len(self._crew.stations)
        edges = [count * thread // self._in_use for thread in range(self._in_use + 1)]
        futures = []
        try:
            for first, last in itertools.pairwise(edges):
                futures.append(self._pool.submit(self._work, first, last))
            unfinished = wait(futures, seconds, FIRST_EXCEPTION).not_done
        finally:
            halt.set()
            wait(futures)
            halt.set(False)
        for future in futures:
            if error := future.exception():
                self._blame(error)
                raise error
        return not unfinished

    def _blame(self, error: BaseException) -> None:
        """A thread that raised still holds its station's lock, with the cursor on the point that failed."""
        held = self._crew.locks[::_LOCK_SPACING]
        trials = self._crew.stations[int(held.argmax())].island.trials
        if trials.cursor < trials.end:
            vars(error)["failed_point"] = trials.points[trials.cursor].copy()

    def _work(self, first: int, last: int) -> None:
        while not self._crew.work(first, last):
            time.sleep(_SLEEP_SECONDS)

    def close(self) -> None:
        self._pool.shutdown()
