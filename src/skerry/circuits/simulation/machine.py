"""A compiled circuit with its state: what `Simulator` and `simulate` drive."""

import numpy as np

from skerry.circuits.blocks import Assignment
from skerry.circuits.netlist import Netlist, WritePort
from skerry.circuits.simulation.buses import Bus, word_count
from skerry.circuits.simulation.compiler.code import Processor
from skerry.circuits.simulation.compiler.layout import CACHE_LINE, WORD_BITS, SlotLayout, slot_words
from skerry.circuits.simulation.compiler.mapping import MappedLogic
from skerry.circuits.simulation.compiler.native import MachineCode
from skerry.circuits.simulation.compiler.ordering import order_blocks
from skerry.circuits.simulation.compiler.steps import BlockSteps, MemoryRead, StepPlanner
from skerry.circuits.simulation.cycles import SIGNALS, BlockRunner, CycleLoop, ThreadShare
from skerry.circuits.simulation.memories import Contents, MemoryReader, MemoryWriter, initial_contents
from skerry.circuits.simulation.stops import DesignError, StopEvent
from skerry.circuits.simulation.threads import HelperThread, share_out
from skerry.circuits.simulation.tracing import Tracer
from skerry.errors import InputError

ALL_LANES = 2**WORD_BITS - 1
_BATCH_WORK = 2**26  # steps between two looks at Ctrl-C
_CYCLE_WORK = 100  # what a cycle costs beyond its steps


class Machine:
    """With more blocks than threads, a thread runs several in turn."""

    def __init__(
        self,
        netlist: Netlist,
        logic: MappedLogic,
        processor: Processor,
        assignment: Assignment,
        lanes: int,
        threads: int,
    ) -> None:
        self.netlist, self.assignment, self.lanes = netlist, assignment, lanes
        orders = order_blocks(logic, assignment)
        self.layout = layout = SlotLayout(logic, orders, slot_words(lanes), _acting_latches(netlist))
        plans = list(map(StepPlanner(logic, layout).plan, orders))
        routines = [[part for part in plan.parts if not isinstance(part, MemoryRead)] for plan in plans]
        self._code = MachineCode(
            [each for block in routines for each in block], processor, layout.words, layout.frame
        )
        costs = [sum(map(len, block)) for block in routines]
        self.work = sum(costs)
        self.threads = max(1, min(threads, int(np.count_nonzero(costs))))

        self.values = _aligned(layout.size * layout.words, np.uint32).reshape(-1, layout.words)
        self.memories = [initial_contents(memory, lanes) for memory in netlist.memories]
        self.values[layout.one] = self.values[layout.latches[netlist.latch_initial == 1]] = ALL_LANES
        addresses = iter(self._code.addresses)
        self.blocks = [
            self._runner(block, plan, [next(addresses) for _ in routines[block]])
            for block, plan in enumerate(plans)
        ]
        shares = [
            ThreadShare(blocks=[self.blocks[block] for block in share], signals=_aligned(SIGNALS, np.int64))
            for share in share_out(costs, self.threads)
        ]
        firsts = np.flatnonzero(np.diff(layout.outputs, prepend=-2) != 1)
        self.loop = CycleLoop(
            values=self.values,
            frame=layout.frame,
            shares=shares,
            writers=[
                self._writer(contents, port)
                for contents, memory in zip(self.memories, netlist.memories)
                for port in memory.writes
            ],
            stops=layout.by_parity(layout.latches[[stop.latch for stop in netlist.stops]]),
            running=_words_of((1 << lanes) - 1, layout.words),
            first_input=layout.first_input,
            output_runs=np.stack(
                (layout.outputs[firsts], np.diff(firsts, append=len(layout.outputs))), axis=1
            ),
        )
        self.stops: list[StopEvent] = []
        self.finished = False  # every lane has stopped
        self._batch = max(1, _BATCH_WORK // (self.work + _CYCLE_WORK))
        self.tracer = Tracer(self.loop, layout)
        self._helpers = [HelperThread(share) for share in shares[1:]]

    def advance(self, cycles: int) -> None:
        """`$finish` in the last running lane ends the cycles early, and a failure raises `DesignError`."""
        self._begin()
        loop = self.loop
        end = loop.cycle + cycles
        while (left := end - loop.cycle) and not self.finished:
            if loop.advance(self._next_batch(left)):
                self._halt_lanes()

    def replay(self, stimulus: np.ndarray, outputs: np.ndarray) -> None:
        """As `advance`, with rows that `RowFormat` has made."""
        self._begin()
        first = self.loop.cycle
        while (done := self.loop.cycle - first) < len(stimulus) and not self.finished:
            batch = slice(done, done + self._next_batch(len(stimulus) - done))
            if self.loop.replay(stimulus[batch], outputs[batch]):
                self._halt_lanes()

    def wake_helpers(self) -> None:
        for helper in self._helpers:
            helper.wake()

    def bus(self, slots: np.ndarray) -> Bus:
        return Bus(self.values, self.layout.by_parity(slots), self.lanes)

    def _begin(self) -> None:
        if self.finished:
            raise InputError(f"the run has ended: {self.stops[-1].describe(self.lanes > 1)}")

    def _next_batch(self, left: int) -> int:
        self.wake_helpers()
        return min(left, self._batch, self.tracer.make_room())

    def _halt_lanes(self) -> None:
        """From now on, hold still the lanes that stopped in the last cycle."""
        loop = self.loop
        fired = self.values[loop.stops[loop.cycle & 1]] & loop.running
        loop.running &= ~np.bitwise_or.reduce(fired)
        loop.holds_lanes, self.finished = True, not loop.running.any()
        lanes = np.unpackbits(fired.view(np.uint8), axis=1, bitorder="little")
        events = [
            StopEvent(stop.kind, stop.place, loop.cycle - 1, tuple(np.flatnonzero(row).tolist()))
            for stop, row in zip(self.netlist.stops, lanes)
            if row.any()
        ]
        self.stops += events
        for event in events:
            if event.failed:
                error = DesignError(event.describe(self.lanes > 1))
                error.stop = event
                raise error

    def _runner(self, block: int, plan: BlockSteps, addresses: list[int]) -> BlockRunner:
        layout, parts, readers, remaining = self.layout, [], [], iter(addresses)
        for part in plan.parts:
            if isinstance(part, MemoryRead):
                parts.append(~len(readers))
                address, data = self.bus(part.address), self.bus(part.data)
                readers.append(MemoryReader(contents=self.memories[part.memory], address=address, data=data))
            else:
                parts.append(next(remaining))
        return BlockRunner(
            values=self.values,
            areas=self.values.ctypes.data + 4 * layout.words * layout.frame * np.arange(3),
            parts=np.array(parts, np.int64),
            output_parts=plan.output_parts,
            readers=readers,
            received=layout.by_parity(layout.received[block]),
            sent=layout.by_parity(layout.frame + layout.sent[block]),
        )

    def _writer(self, contents: Contents, port: WritePort) -> MemoryWriter:
        latches, (first_word, shift) = self.layout.latches, divmod(port.first_bit, WORD_BITS)
        return MemoryWriter(
            contents=contents,
            enable=self.layout.by_parity(latches[port.enable]),
            address=self.bus(latches[port.address]),
            data=self.bus(np.append(np.full(shift, self.layout.zero), latches[port.data])),
            first_word=first_word,
            masks=_words_of((1 << len(port.data)) - 1 << shift, word_count(shift + len(port.data))),
        )


def _acting_latches(netlist: Netlist) -> np.ndarray:
    """The latches that write memories or stop the run."""
    ports = [port for memory in netlist.memories for port in memory.writes]
    writing = [latch for port in ports for latch in (port.enable, *port.address, *port.data)]
    return np.array(writing + [stop.latch for stop in netlist.stops], np.int64)


def _words_of(number: int, count: int) -> np.ndarray:
    return np.frombuffer(number.to_bytes(4 * count, "little"), np.uint32).copy()


def _aligned(count: int, kind: type) -> np.ndarray:
    """Zeros that share no cache line with anything else."""
    size = count * np.dtype(kind).itemsize
    memory = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(kind)
