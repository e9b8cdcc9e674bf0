"""Find the netlist that a checkpoint was searching, if release 0.1 read the files otherwise than we do."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skerry.checkpoints.files import load
from skerry.circuits.netlist import Netlist
from skerry.circuits.search.cones import Cones
from skerry.circuits.search.costs import TIE_BREAK, Costs
from skerry.circuits.search.space import step
from skerry.errors import InputError

_MOST_BUSES = 7  # whose orders are all tried


class EarlierRun(NamedTuple):
    netlist: Netlist
    best: np.ndarray  # the block of each of that netlist's cones
    nfev: int
    can_resume: bool  # whether the latches are known to be in the checkpoint's order


def earlier_run(path: Path, netlist: Netlist, cones: Cones, k: int, comm_cost: float) -> EarlierRun | None:
    """None if the file needs no help, or is past it.

    A netlist is taken for the checkpoint's if its best partition costs there what it did.
    """
    if netlist.as_first_released is None or (saved := load(path)) is None:
        return None
    witness, nfev = saved.record.get("witness"), saved.header.nfev
    if not witness or not 0 <= (point := witness["point"].view(np.int64)).min() <= point.max() < k:
        return None

    def spread(count: int) -> np.ndarray:
        return point[step(count, len(point))]

    def fits(cones: Cones, blocks: np.ndarray) -> bool:
        return abs(Costs.of(cones, blocks, k, comm_cost).cycle_time - witness["cost"]) <= TIE_BREAK

    if saved.source_format > 1 and len(point) <= cones.count and fits(cones, spread(cones.count)):
        return None
    try:
        earlier = netlist.as_first_released()
    except InputError:
        return None
    cones = Cones.of(earlier)
    if len(point) > cones.count:
        return None
    best = spread(cones.count)
    for order in _orders(earlier) if netlist.files else [np.arange(len(earlier.latch_names))]:
        blocks = best.copy()
        blocks[order] = best[: len(order)]
        if fits(cones, blocks):
            return EarlierRun(_reordered(earlier, order), best, nfev, can_resume=True)
    is_verilog_of_0_1 = netlist.files and saved.source_format == 1
    return EarlierRun(earlier, best, nfev, can_resume=False) if is_verilog_of_0_1 else None


def _orders(netlist: Netlist) -> Iterator[np.ndarray]:
    """Yosys put whole buses last, in an order that depended on their addresses in its memory."""
    stems = [name.split()[0].rpartition("[")[0] for name in netlist.latch_names]
    runs = [list(run) for _, run in itertools.groupby(range(len(stems)), stems.__getitem__)]
    first = next((index for index, run in enumerate(runs) if stems[run[0]]), len(runs))
    fixed, buses = runs[:first], runs[first:]
    for order in itertools.permutations(buses) if len(buses) <= _MOST_BUSES else [tuple(buses)]:
        yield np.fromiter(itertools.chain(*fixed, *order), np.int64)


def _reordered(netlist: Netlist, order: np.ndarray) -> Netlist:
    position = np.argsort(order).tolist()
    registers = {name: [position[bit] for bit in bits] for name, bits in netlist.words.registers.items()}
    return dataclasses.replace(
        netlist,
        latch_values=netlist.latch_values[order],
        latch_inputs=netlist.latch_inputs[order],
        latch_inverted=netlist.latch_inverted[order],
        latch_initial=netlist.latch_initial[order],
        latch_names=[netlist.latch_names[latch] for latch in order],
        declared_words=netlist.words._replace(registers=registers),
    )
