"""The compiled loop over cycles.

The calling thread leads. In each cycle it offers each other thread's share of the blocks, runs its own, and
then runs any share that nobody has taken. So a thread that is asleep or has no core holds nobody up.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from skerry.circuits.simulation.buses import WordRows, Words
from skerry.circuits.simulation.memories import MemoryReader, MemoryWriter
from skerry.compiled import IndexRows, IntRows, Ints, Struct, copy_into, flat, kernel, virtual
from skerry.compiled.atomics import exchange, load_acquire, store_release

# A job is a sum of these. Its lowest bit is the parity of the cycle.
_EVALUATE, _OUTPUTS_ONLY, _TIMED = 2, 4, 8
# The columns of a block's ticks. IDLE is what reading the clock takes, which each of the others includes.
IDLE, EXCHANGE, LOAD = range(3)
OFFER, BUSY, ASLEEP = 0, 1, 16  # a share's signals; the last has a cache line of its own
SIGNALS = 32


@intrinsic
def _call_routine(_: Any, address: Any, current: Any, following: Any, fixed: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        routine = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(args[0], routine.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(*[types.int64] * 4), generate


@intrinsic
def _ticks(_: Any) -> Any:
    """The processor's counter, once all earlier loads and stores are done."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")
        counter = ir.FunctionType(ir.IntType(64), [])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, counter, "llvm.readcyclecounter"), []
        )

    return types.int64(), generate


class BlockRunner(Struct, saved=False):
    values: WordRows
    areas: Ints  # the addresses of the two frames, and of the slots after them
    parts: Ints  # a routine's address, or the complement of an index into `readers`
    output_parts: int
    readers: list[MemoryReader]
    received: IndexRows  # by parity: a slot in each cache line that holds other blocks' latches
    sent: IndexRows  # the same for its next states that others read
    ticks: IntRows  # by timed cycle
    timed_cycles: int
    sum_received: int  # only so that the loads are not dropped

    @kernel
    def run(self, job: int) -> None:
        parity, timed = job & 1, job & _TIMED
        before = _ticks() if timed else 0
        start = _ticks() if timed else 0
        if not job & _OUTPUTS_ONLY:
            self._claim_lines(parity)
        exchanged = _ticks() if timed else 0
        for part in self.parts[: self.output_parts if job & _OUTPUTS_ONLY else len(self.parts)]:
            if part < 0:
                self.readers[~part].read()
            else:
                _call_routine(part, self.areas[parity], self.areas[1 - parity], self.areas[2])
        if timed:
            row = self.ticks[self.timed_cycles]
            row[LOAD], row[EXCHANGE], row[IDLE] = _ticks() - exchanged, exchanged - start, start - before
            self.timed_cycles += 1

    @kernel(inline=True)
    def _claim_lines(self, parity: int) -> None:
        """Fetch the lines that other cores have all at once. The routines would wait for each in turn."""
        total = 0
        for slot in self.received[parity]:
            total += self.values[np.uint32(slot), 0]
        for slot in self.sent[parity]:
            self.values[np.uint32(slot), 0] = 0
        self.sum_received = total


class ThreadShare(Struct, saved=False):
    blocks: list[BlockRunner]
    signals: Ints

    @virtual
    def run(self, job: int) -> None:
        for block in self.blocks:
            block.run(job)

    @kernel(inline=True)
    def run_if_offered(self) -> bool:
        if not load_acquire(self.signals, OFFER):
            return False
        job = exchange(self.signals, OFFER, 0)
        if job:
            self.run(job)
            store_release(self.signals, BUSY, 0)
        return True

    @kernel
    def serve(self, patience: int) -> None:
        """Run what is offered, until so many looks have found nothing."""
        looks = 0
        while looks < patience:
            looks = 0 if self.run_if_offered() else looks + 1


class CycleLoop(Struct, saved=False):
    values: WordRows
    frame: int  # slots in each
    shares: list[ThreadShare]
    cycle: int
    timed: bool
    writers: list[MemoryWriter]
    stops: IndexRows  # slots, by parity
    running: Words  # a bit for each lane that has not stopped
    holds_lanes: bool  # some have stopped
    first_input: int
    output_runs: IntRows  # consecutive outputs in consecutive slots: the first slot, and their number
    watched: IndexRows  # by parity: words of the slots, counted through all of them
    trace: WordRows  # by cycle, the watched words just before the clock's edge
    traced: int

    @kernel
    def settle(self) -> None:
        """Bring the outputs up to date with the inputs and latches."""
        self._evaluate(_EVALUATE | _OUTPUTS_ONLY | self.cycle & 1)

    @kernel
    def advance(self, cycles: int) -> bool:
        """Run so many cycles, or up to the one in which a lane stops. Tell whether one did."""
        for _ in range(cycles):
            if self._run_cycle():
                return True
        return False

    @kernel
    def replay(self, stimulus: NDArray[Any], outputs: NDArray[Any]) -> bool:
        """As `advance`, with a row for each cycle. Rows hold slots, or with one lane a byte for each."""
        words, width = flat(self.values), self.values.shape[1]
        for cycle in range(len(stimulus)):
            copy_into(words[self.first_input * width :], stimulus[cycle])
            stopped = self._run_cycle()
            column = 0
            for run in range(len(self.output_runs)):
                first, count = self.output_runs[run, 0] * width, self.output_runs[run, 1] * width
                copy_into(outputs[cycle, column:], words[first : first + count])
                column += count
            if stopped:
                return True
        return False

    @kernel
    def now(self) -> int:
        return _ticks()

    @virtual
    def _evaluate(self, job: int) -> None:
        shares = self.shares
        for index in range(1, len(shares)):
            shares[index].signals[BUSY] = 1
            store_release(shares[index].signals, OFFER, job)
        shares[0].run(job)
        for index in range(1, len(shares)):
            shares[index].run_if_offered()
        for index in range(1, len(shares)):
            while load_acquire(shares[index].signals, BUSY):
                pass

    @virtual
    def _run_cycle(self) -> bool:
        values, parity = self.values, self.cycle & 1
        self._evaluate(_EVALUATE | _TIMED * self.timed | parity)
        if self.holds_lanes:
            self._hold_stopped_lanes(parity)
        if len(self.trace):
            words, watched, row = flat(values), self.watched[parity], self.trace[self.traced]
            for index in range(len(row)):
                row[index] = words[np.uint32(watched[index])]
            self.traced += 1
        self.cycle += 1
        for writer in self.writers:
            writer.write(1 - parity, self.running)
        stopped = False
        for slot in self.stops[1 - parity]:
            for word in range(values.shape[1]):
                stopped |= values[slot, word] & self.running[word] != 0
        return stopped

    @kernel(inline=True)
    def _hold_stopped_lanes(self, parity: int) -> None:
        current, following = self.values[parity * self.frame :], self.values[(1 - parity) * self.frame :]
        for slot in range(self.frame):
            for word in range(len(self.running)):
                running = self.running[word]
                following[slot, word] = following[slot, word] & running | current[slot, word] & ~running
