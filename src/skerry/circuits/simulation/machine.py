"""Run the blocks of a partition in step, on threads."""

import contextlib
import heapq
import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor, wait

import numpy as np

from skerry.circuits.blocks import Block
from skerry.circuits.netlist import Netlist
from skerry.circuits.simulation.logic import Logic
from skerry.circuits.simulation.programs import IDLE, ByteRows, Program, make_programs, ticks
from skerry.compiled import FloatRows, Ints, Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire, store_release

_TIMED_EVERY = 8  # reading the clock takes time, so most cycles go without
_SPACING = 16  # words, so that each thread's count of cycles has a cache line to itself
_PATIENT_LOOKS = 200_000  # after these, the awaited thread has probably lost its core
_SLEEP_SECONDS = 5e-5


class _Clockwork(Struct, saved=False):
    programs: list[Program]  # those of each thread together
    first_program: Ints  # by thread
    board: ByteRows
    stimulus: ByteRows  # by cycle of the batch
    first_cycle: int  # of the batch
    done: Ints  # by thread: the cycles that it has finished

    @virtual  # so that it is compiled by the calling thread, before the clock starts
    def work(self, thread: int) -> bool:
        """Run this thread's blocks to the end of the batch. False if it should sleep and come back."""
        while True:
            cycle = self.done[thread * _SPACING]
            if not self._all_have_reached(cycle):
                return False
            row = cycle - self.first_cycle
            if row == len(self.stimulus):
                return True
            received, posted = self.board[cycle % 2], self.board[1 - cycle % 2]
            timed = (len(self.stimulus) - 1 - row) % _TIMED_EVERY == 0
            for index in range(self.first_program[thread], self.first_program[thread + 1]):
                self.programs[index].step(row, self.stimulus[row], received, posted, timed)
            store_release(self.done, thread * _SPACING, cycle + 1)

    @kernel(inline=True)
    def _all_have_reached(self, cycle: int) -> bool:
        looks = 0
        for thread in range(len(self.first_program) - 1):
            while load_acquire(self.done, thread * _SPACING) < cycle:
                looks += 1
                if looks > _PATIENT_LOOKS:
                    return False
        return True

    @virtual
    def now(self) -> int:
        return ticks()


class Machine:
    """With more blocks than threads, a thread runs several in turn; they still talk through the board."""

    def __init__(
        self,
        netlist: Netlist,
        logic: Logic,
        blocks: list[Block],
        costs: list[float],
        threads: int,
        batch: int,
    ) -> None:
        self.threads = threads
        self.seconds = 0.0
        self._programs, board = make_programs(netlist, logic, blocks, batch)
        latch_count = len(netlist.latch_values)
        sinks = np.concatenate([np.append(block.latches, latch_count + block.outputs) for block in blocks])
        self._column_of_sink = np.argsort(sinks)
        shares = _share_out(costs, threads)
        self._clockwork = _Clockwork(
            programs=[self._programs[block] for share in shares for block in share],
            first_program=np.cumsum([0, *map(len, shares)]),
            board=board,
            done=np.zeros(threads * _SPACING, np.int64),
        )
        self._samples: list[np.ndarray] = []
        self._started = time.perf_counter(), self._clockwork.now()
        self._stopped = False

    def run(self, stimulus: ByteRows, pool: Executor) -> ByteRows:
        """For each cycle, the latches' next states and then the outputs, in the netlist's order."""
        self._clockwork.stimulus = stimulus
        started = time.perf_counter()
        futures = []
        try:
            for thread in range(1, self.threads):
                futures.append(pool.submit(self._work, thread))
            self._work(0)
            self.seconds += time.perf_counter() - started
        finally:
            self._stopped = True
            wait(futures)
            self._stopped = False
        for future in futures:
            future.result()
        cycles = len(stimulus)
        self._clockwork.first_cycle += cycles
        timed = [program.timings[cycles - 1 :: -_TIMED_EVERY] for program in self._programs]
        self._samples.append(np.median(timed, axis=1))
        return np.hstack([program.trace[:cycles] for program in self._programs])[:, self._column_of_sink]

    def _work(self, thread: int) -> None:
        try:
            with _own_core(thread, self.threads):
                while not self._clockwork.work(thread) and not self._stopped:
                    time.sleep(_SLEEP_SECONDS)
        except BaseException:
            self._stopped = True  # or the others would wait for this thread for ever
            raise

    def nanoseconds(self) -> FloatRows:
        """By block and phase. Medians leave out the cycles in which a thread lost its core."""
        seconds, count = self._started
        tick = 1e9 * (time.perf_counter() - seconds) / max(self._clockwork.now() - count, 1)
        medians = np.median(self._samples, axis=0)
        return tick * np.maximum(medians - medians[:, IDLE, None], 0)


@contextlib.contextmanager
def _own_core(thread: int, threads: int) -> Iterator[None]:
    """With no core to spare, the system tends to put threads that wait for each other on the same one."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if threads != len(cores):
        yield
        return
    try:
        os.sched_setaffinity(0, {cores[thread]})
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _share_out(costs: list[float], threads: int) -> list[list[int]]:
    """Give each block, the dearest first, to the thread that has least."""
    shares: list[list[int]] = [[] for _ in range(threads)]
    totals = [(0.0, thread) for thread in range(threads)]
    for block in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        total, thread = totals[0]
        shares[thread].append(block)
        heapq.heapreplace(totals, (total + costs[block], thread))
    return shares
