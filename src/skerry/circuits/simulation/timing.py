"""Time a machine's blocks. This is a short run of its own, as the clock and the check take time."""

import time
from typing import NamedTuple

import numpy as np

from skerry.circuits.simulation.cycles import EXCHANGE, IDLE, LOAD
from skerry.circuits.simulation.machine import Machine

_WORK = 2**22  # steps in a pass
_CYCLES = (4, 256)
_PASSES = 5


class BlockTimes(NamedTuple):
    """Nanoseconds a cycle."""

    load: np.ndarray  # by block
    exchange: np.ndarray
    wall: float


def time_blocks(machine: Machine) -> BlockTimes:
    """Runs on past any stop, so the machine's state is of no use afterwards."""
    loop, cycles = machine.loop, int(np.clip(_WORK // (machine.work + 1), *_CYCLES))
    loop.stops, loop.holds_lanes = np.zeros((2, 0), np.int32), False
    loop.advance(0)
    first_tick, started, passes = loop.now(), time.perf_counter(), []
    for _ in range(_PASSES):
        machine.wake_helpers()
        before = time.perf_counter()
        loop.advance(cycles)
        passes.append(time.perf_counter() - before)
    for block in machine.blocks:
        block.ticks, block.timed_cycles = np.zeros((cycles, 3), np.int64), 0
    machine.wake_helpers()
    loop.timed = True
    loop.advance(cycles)
    loop.timed = False
    tick = 1e9 * (time.perf_counter() - started) / max(loop.now() - first_tick, 1)
    # The middle half leaves out the cycles in which a thread lost its core. Its mean is finer than a tick.
    ticks = np.sort([block.ticks for block in machine.blocks], axis=1)[:, cycles // 4 : -(cycles // 4)].mean(
        axis=1
    )
    times = tick * np.maximum(ticks - ticks[:, IDLE, None], 0)
    return BlockTimes(times[:, LOAD], times[:, EXCHANGE], 1e9 * float(np.median(passes)) / cycles)
