"""Simulate a partitioned circuit on threads, check it against the whole circuit, and time its blocks."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.circuits.blocks import split
from skerry.circuits.netlist import Netlist
from skerry.circuits.partition_file import check_partition, read_partition
from skerry.circuits.readers import Files, read_netlist
from skerry.circuits.search.partition import DEFAULT_COMM_COST
from skerry.circuits.search.result import Partitioning
from skerry.circuits.simulation.logic import Logic
from skerry.circuits.simulation.machine import Machine
from skerry.circuits.simulation.programs import LOAD, RECEIVE, SEND, ByteRows
from skerry.circuits.simulation.result import Simulation
from skerry.errors import InputError, check_count, check_number
from skerry.runner import make_seed, usable_cores

__all__ = ["MismatchError", "Simulation", "simulate"]

_CYCLES = 2000
# A batch of cycles runs between two checks. These bound its memory, and the wait after Ctrl-C.
_BATCH_BYTES = 2**23
_BATCH_GATES = 2**26
_BATCH_CYCLES = (8, 1024)
_CHANCES = np.array([4, 128, 128, 252], np.uint8)  # of an input being 1, out of 256
_CYCLES_PER_CHANCE = 128


class MismatchError(RuntimeError):
    """The blocks computed something other than the whole circuit did."""


def simulate(
    netlist: Netlist | Files,
    partition: Partitioning | Mapping[str, Any] | str | os.PathLike[str],
    *,
    top: str | None = None,
    cycles: int | None = None,
    stimulus: ArrayLike | None = None,
    comm_cost: float | None = None,
    workers: int | None = None,
    rng: int | np.random.Generator | None = None,
) -> Simulation:
    """Run a partition's blocks, and compare each latch and output in each cycle with the whole circuit.

    partition: what `partition` returned, a partition file, or a mapping with "latches" and "outputs".
    cycles:    how many cycles of random inputs to run; 2,000 by default.
    stimulus:  in place of random inputs, a row of 0s and 1s for each cycle, with a column for each input in
               the file's order. The result's `outputs` then has a row for each cycle.
    comm_cost: for the predicted costs; by default the result's own, or else that of `partition`.
    workers:   the most threads to use, up to one for each core, which is the default.

    A latch whose initial value the file leaves open starts at 0.
    """
    if cycles is not None and stimulus is not None:
        raise InputError("give cycles or a stimulus, not both")
    cycles = check_count("cycles", _CYCLES if cycles is None else cycles)
    # A thread without a core of its own would hold up all the others in every cycle.
    workers = usable_cores() if workers is None else min(check_count("workers", workers), usable_cores())
    if comm_cost is None:
        comm_cost = partition.costs.comm_cost if isinstance(partition, Partitioning) else DEFAULT_COMM_COST
    comm_cost = check_number("the communication cost", comm_cost, 0, 1e6)
    seed = make_seed(rng)
    netlist = netlist if isinstance(netlist, Netlist) else read_netlist(netlist, top)
    if not netlist.has_logic:
        raise InputError(
            f"{netlist.source}: RepCut's graph has weights but no logic, so it cannot be simulated"
        )
    given = None if stimulus is None else _checked_stimulus(stimulus, netlist)
    cycles = cycles if given is None else len(given)

    latches, outputs, k = _placement(partition, netlist)
    blocks, whole = split(netlist, latches, outputs, k), split(netlist, 0 * latches, 0 * outputs)
    *loads, whole_load = (netlist.weights[block.nodes].sum() + len(block.latches) for block in blocks + whole)
    reads = [block.reads for block in blocks]
    transfers = np.bincount(latches[np.concatenate(reads)], minlength=k) + list(map(len, reads))
    signals = len(latches) + len(outputs) + len(netlist.input_nodes)
    batch = int(np.clip(min(_BATCH_BYTES // signals, _BATCH_GATES // (sum(loads) + 1)), *_BATCH_CYCLES))
    batch = min(batch, cycles)

    logic = Logic(netlist)
    threads = min(workers, sum(len(block.nodes) > 0 for block in blocks))
    parallel = Machine(netlist, logic, blocks, (loads + comm_cost * transfers).tolist(), threads, batch)
    serial = Machine(netlist, logic, whole, [0.0], 1, batch)
    random = _random_inputs(len(netlist.input_nodes), cycles, batch, np.random.default_rng(seed))
    recorded = []
    with ThreadPoolExecutor(threads, "skerry") as pool:
        for first in range(0, cycles, batch):
            inputs = next(random) if given is None else given[first : first + batch]
            expected, found = serial.run(inputs, pool), parallel.run(inputs, pool)
            _compare(netlist, expected, found, first)
            if given is not None:
                recorded.append(found[:, len(latches) :].copy())

    times = parallel.nanoseconds()
    return Simulation(
        netlist=netlist,
        cycles=cycles,
        threads=threads,
        seed=seed,
        comm_cost=comm_cost,
        loads=np.array(loads),
        transfers=transfers,
        load_ns=times[:, LOAD],
        exchange_ns=times[:, RECEIVE] + times[:, SEND],
        whole_load=int(whole_load),
        whole_ns=float(serial.nanoseconds()[0, LOAD]),
        seconds=parallel.seconds,
        whole_seconds=serial.seconds,
        outputs=np.concatenate(recorded) if recorded else None,
    )


def _placement(partition: Any, netlist: Netlist) -> tuple[np.ndarray, np.ndarray, int]:
    if isinstance(partition, str | os.PathLike):
        return read_partition(partition, netlist)
    if isinstance(partition, Partitioning):
        partition = {
            "k": partition.k,
            "latches": dict(zip(partition.netlist.latch_names, partition.latches)),
            "outputs": dict(zip(partition.netlist.output_names, partition.outputs)),
        }
    return check_partition(dict(partition) if isinstance(partition, Mapping) else partition, netlist)


def _checked_stimulus(stimulus: ArrayLike, netlist: Netlist) -> ByteRows:
    width = len(netlist.input_nodes)
    wanted = f"the stimulus needs a row for each cycle, with a 0 or 1 for each of the {width:,} inputs"
    try:
        rows = np.asarray(stimulus, np.float64)
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows) or not np.isin(rows, (0, 1)).all():
        raise InputError(wanted)
    return np.ascontiguousarray(rows, np.uint8)


def _random_inputs(width: int, cycles: int, batch: int, rng: np.random.Generator) -> Iterator[ByteRows]:
    """Each input leans to 0 or 1 for a while, as a reset that toggled evenly would keep the circuit still."""
    for first in range(0, cycles, batch):
        count = min(batch, cycles - first)
        rows = np.frombuffer(bytearray(rng.bytes(count * width)), np.uint8).reshape(count, width)
        for offset in range(count):
            if (first + offset) % _CYCLES_PER_CHANCE == 0:
                chances = rng.choice(_CHANCES, width)
            np.less(rows[offset], chances, out=rows[offset].view(np.bool_))
        yield rows


def _compare(netlist: Netlist, expected: ByteRows, found: ByteRows, first_cycle: int) -> None:
    if not np.array_equal(expected, found):
        cycle, sink = np.argwhere(expected != found)[0]
        names = [f"latch {name}" for name in netlist.latch_names]
        names += [f"output {name}" for name in netlist.output_names]
        raise MismatchError(
            f"in cycle {first_cycle + cycle}, {names[sink]} is {found[cycle, sink]} in its block "
            f"but {expected[cycle, sink]} in the whole circuit"
        )
