"""One cycle of one block: take the latches that it reads, evaluate, and post the latches that others read."""

from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from skerry.circuits.blocks import Block
from skerry.circuits.netlist import Netlist
from skerry.circuits.simulation.logic import Gates, Logic
from skerry.compiled import Bytes, Indices, IntRows, Ints, Struct, copy_into, kernel

ByteRows = Annotated[NDArray[np.uint8], np.uint8, 2]

# The columns of a block's timings. IDLE is what reading the clock takes, which each of the others includes.
IDLE, RECEIVE, LOAD, SEND = range(4)
_CACHE_LINE = 64


@intrinsic
def ticks(_: Any) -> Any:
    """In a kernel, the processor's counter, once all earlier loads and stores are done."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")
        counter = ir.FunctionType(ir.IntType(64), [])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, counter, "llvm.readcyclecounter"), []
        )

    return types.int64(), generate


class Program(Struct, saved=False):
    """Its slots hold, in order: its latches, its inputs, its inbox, its constants and its gates."""

    values: Bytes
    latch_count: int
    inputs: Indices  # columns of the stimulus
    inbox: int  # where its part of the board starts
    inbox_size: int
    gates: Gates
    sinks: Indices  # the slots of its latches' next states, and then of its outputs
    inverted: Bytes  # by sink
    sent: Indices  # slots, in the order of the mailboxes
    mailboxes: IntRows  # for each block that reads it: a place on the board, and a count
    trace: ByteRows  # by cycle of the batch and sink
    timings: IntRows  # by cycle of the batch

    @kernel
    def step(self, cycle: int, stimulus: Bytes, received: Bytes, posted: Bytes, timed: bool) -> None:
        values, row = self.values, self.trace[cycle]
        before = ticks() if timed else 0
        start = ticks() if timed else 0
        inbox = received[self.inbox : self.inbox + self.inbox_size]
        copy_into(values[self.latch_count + len(self.inputs) :], inbox)
        has_received = ticks() if timed else 0
        _gather(values[self.latch_count :], stimulus, self.inputs)
        self.gates.evaluate(values)
        _gather(row, values, self.sinks)
        for sink in range(len(row)):
            row[sink] ^= self.inverted[sink]
        copy_into(values, row[: self.latch_count])
        has_evaluated = ticks() if timed else 0
        first = 0
        for mailbox in range(len(self.mailboxes)):
            place, count = self.mailboxes[mailbox, 0], self.mailboxes[mailbox, 1]
            _gather(posted[place:], values, self.sent[first : first + count])
            first += count
        if timed:
            timings = self.timings[cycle]
            timings[SEND] = ticks() - has_evaluated
            timings[LOAD] = has_evaluated - has_received
            timings[RECEIVE] = has_received - start
            timings[IDLE] = start - before


@kernel(inline=True)
def _gather(target: Bytes, source: Bytes, indices: Indices) -> None:
    for index in range(len(indices)):
        target[index] = source[np.uint32(indices[index])]


def make_programs(
    netlist: Netlist, logic: Logic, blocks: list[Block], batch: int
) -> tuple[list[Program], ByteRows]:
    """The blocks' programs, and the board that they share: one row is read while the other is written.

    Each pair of owner and reader has a mailbox on cache lines of its own, so no line has two writers.
    """
    owner, own_slot = np.empty((2, len(netlist.latch_values)), np.int32)
    for index, block in enumerate(blocks):
        owner[block.latches], own_slot[block.latches] = index, np.arange(len(block.latches))
    initial = (netlist.latch_initial == 1).astype(np.uint8)
    input_of = np.full(netlist.node_count, -1, np.int32)
    input_of[netlist.input_nodes] = np.arange(len(netlist.input_nodes))
    slot_of = np.empty(netlist.node_count, np.int32)
    sent: list[list[Indices]] = [[np.empty(0, np.int32)] for _ in blocks]
    mailboxes: list[list[tuple[int, int]]] = [[] for _ in blocks]
    programs, inboxes, board_size = [], [], 0

    for block in blocks:
        inputs = block.nodes[input_of[block.nodes] >= 0]
        local = np.concatenate((netlist.latch_values[block.latches], inputs))
        slot_of[local] = np.arange(len(local))
        inbox_size = 0
        for sender, latches in _by_owner(block.reads, owner):
            slot_of[netlist.latch_values[latches]] = len(local) + inbox_size + np.arange(len(latches))
            sent[sender].append(own_slot[latches])
            mailboxes[sender].append((board_size + inbox_size, len(latches)))
            inboxes.append((board_size + inbox_size, initial[latches]))
            inbox_size += len(latches) + -len(latches) % _CACHE_LINE
        constants, constant_values = logic.constants(block.nodes)
        slot_of[constants] = len(local) + inbox_size + np.arange(len(constants))
        gates = logic.gates(block.nodes, slot_of, len(local) + inbox_size + len(constants))
        values = _aligned(gates.first_slot + len(gates.tables))
        values[: len(block.latches)] = initial[block.latches]
        values[slot_of[constants]] = constant_values
        sinks = np.concatenate((netlist.latch_inputs[block.latches], netlist.output_nodes[block.outputs]))
        inverted = netlist.latch_inverted[block.latches], netlist.output_inverted[block.outputs]
        programs.append(
            Program(
                values=values,
                latch_count=len(block.latches),
                inputs=input_of[inputs],
                inbox=board_size,
                inbox_size=inbox_size,
                gates=gates,
                sinks=slot_of[sinks],
                inverted=np.concatenate(inverted).astype(np.uint8),
                trace=_aligned(batch * len(sinks)).reshape(batch, len(sinks)),
                timings=np.zeros((batch, 4), np.int64),
            )
        )
        board_size += inbox_size

    for program, slots, places in zip(programs, sent, mailboxes):
        program.sent = np.concatenate(slots)
        program.mailboxes = np.array(places, np.int64).reshape(-1, 2)
    board = _aligned(2 * board_size).reshape(2, board_size)
    for place, first_values in inboxes:
        board[0, place : place + len(first_values)] = first_values
    return programs, board


def _by_owner(latches: Ints, owner: Indices) -> list[tuple[int, Ints]]:
    latches = latches[np.argsort(owner[latches], kind="stable")]
    senders, firsts = np.unique(owner[latches], return_index=True)
    return list(zip(senders.tolist(), np.split(latches, firsts[1:])))


def _aligned(size: int) -> Bytes:
    """Zeros that share no cache line with anything else."""
    memory = np.zeros(size + 2 * _CACHE_LINE, np.uint8)
    memory.fill(0)  # takes the page faults now, rather than in a timed cycle
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]
