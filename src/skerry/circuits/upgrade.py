"""Carry a partition over from the netlist that an earlier release read to today's of the same files."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from skerry.circuits.netlist import Netlist

NOWHERE = -1


def carry_over(
    earlier: Netlist, latches: np.ndarray, outputs: np.ndarray, netlist: Netlist
) -> tuple[np.ndarray, np.ndarray]:
    """Each latch and output keeps its block. A new one goes where the logic that feeds it already is."""

    def by_name(names: list[str], positions: dict[str, list[int]], blocks: np.ndarray) -> list[int]:
        return [int(blocks[positions[name][0]]) if name in positions else NOWHERE for name in names]

    own_names = {name: [position] for position, name in enumerate(earlier.latch_names)}
    registers = {name: bits for name, bits in earlier.words.registers.items() if bits[0] >= 0}
    blocks = by_name(netlist.latch_names, registers | own_names, latches)
    return placed(blocks + by_name(netlist.output_names, earlier.words.outputs, outputs), netlist)


def placed(blocks: list[int], netlist: Netlist) -> tuple[np.ndarray, np.ndarray]:
    """Take the blocks of the latches and then of the outputs, and fill in those that are `NOWHERE`."""
    roots = np.concatenate([netlist.latch_inputs, netlist.output_nodes]).tolist()
    start, fanins = netlist.fanin_start.tolist(), netlist.fanins.tolist()
    home = [NOWHERE] * netlist.node_count
    for node, block in [*zip(roots, blocks), *zip(netlist.latch_values.tolist(), blocks)]:
        home[node] = max(home[node], block)
    for node in reversed(range(netlist.node_count)):
        for fanin in fanins[start[node] : start[node + 1]]:
            if home[fanin] == NOWHERE:
                home[fanin] = home[node]
    for node in range(netlist.node_count):
        if home[node] == NOWHERE:
            homed = [fanin for fanin in fanins[start[node] : start[node + 1]] if home[fanin] != NOWHERE]
            home[node] = home[max(homed)] if homed else NOWHERE
    result = np.array(
        [max(home[root], 0) if block == NOWHERE else block for root, block in zip(roots, blocks)]
    )
    return result[: len(netlist.latch_names)], result[len(netlist.latch_names) :]


def renumbered(content: Any, earlier: Netlist) -> Any:
    """The file's content with its unnamed latches numbered as in `earlier`.

    The number of a latch in an unnamed bus depended on the order of the buses, which varied between runs.
    """
    if not earlier.files or not isinstance(content, dict) or not isinstance(content.get("latches"), dict):
        return content
    theirs, ours = _unnamed_runs(content["latches"]), _unnamed_runs(earlier.latch_names)
    moved = (sorted(runs, key=lambda run: (len(run), run)) for runs in (theirs - ours, ours - theirs))
    names = {f"l{old}": f"l{new}" for old, new in zip(*map(itertools.chain.from_iterable, moved))}
    return content | {"latches": {names.get(name, name): block for name, block in content["latches"].items()}}


def _unnamed_runs(names: Iterable[str]) -> set[tuple[int, ...]]:
    numbers = sorted(int(name[1:]) for name in names if re.fullmatch(r"l\d{1,9}", name))
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return {tuple(number for _, number in run) for _, run in runs}
