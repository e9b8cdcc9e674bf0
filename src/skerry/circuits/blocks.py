"""What each block of a partition evaluates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skerry.circuits.netlist import Netlist
from skerry.compiled import Indices, Ints, kernel
from skerry.errors import InputError

MAX_BLOCKS = 65_536


@dataclass(frozen=True)
class Block:
    nodes: Indices  # its cones with their sources, ascending
    latches: Ints  # positions in the netlist's lists, like the next two
    outputs: Ints
    reads: Ints  # the other blocks' latches that it takes


class Assignment(NamedTuple):
    """The block of each latch and of each output. The last of the `k` blocks may be empty."""

    latches: Ints
    outputs: Ints
    k: int

    @classmethod
    def checked(
        cls, netlist: Netlist, latches: ArrayLike, outputs: ArrayLike, least: int = 1
    ) -> "Assignment":
        owners = _checked(latches, len(netlist.latch_values), "latches")
        homes = _checked(outputs, len(netlist.output_nodes), "outputs")
        return cls(owners, homes, max(int(owners.max(initial=0)) + 1, int(homes.max(initial=0)) + 1, least))

    @classmethod
    def whole(cls, netlist: Netlist) -> "Assignment":
        return cls(
            np.zeros(len(netlist.latch_values), np.int64), np.zeros(len(netlist.output_nodes), np.int64), 1
        )

    def members(self) -> list[tuple[Ints, Ints]]:
        """By block, its latches and its outputs."""
        return list(zip(_members(self.latches, self.k), _members(self.outputs, self.k)))


def split(netlist: Netlist, assignment: Assignment) -> list[Block]:
    owners = assignment.latches
    latch_of = np.full(netlist.node_count, -1)
    latch_of[netlist.latch_values] = np.arange(len(owners))
    seen_by, found = np.full(netlist.node_count, -1, np.int32), np.empty(netlist.node_count, np.int32)
    blocks = []
    for index, (latches, outputs) in enumerate(assignment.members()):
        roots = np.concatenate((netlist.latch_inputs[latches], netlist.output_nodes[outputs]))
        nodes = np.sort(found[: _walk(netlist.fanin_start, netlist.fanins, roots, index, seen_by, found)])
        reads = latch_of[nodes][latch_of[nodes] >= 0]
        blocks.append(Block(nodes, latches, outputs, np.sort(reads[owners[reads] != index])))
    return blocks


def _checked(blocks: ArrayLike, count: int, what: str) -> Ints:
    given = np.asarray(blocks)
    if given.shape != (count,):
        raise InputError(f"the circuit has {count:,} {what}, but the partition places {given.size:,}")
    if count and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= MAX_BLOCKS):
        raise InputError(f"the blocks of the {what} must be whole numbers from 0 to {MAX_BLOCKS - 1:,}")
    return given.astype(np.int64)


def _members(blocks: Ints, count: int) -> list[Ints]:
    return np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks, minlength=count))[:-1])


@kernel
def _walk(start: Ints, fanins: Indices, roots: Indices, block: int, seen_by: Indices, found: Indices) -> int:
    count = visited = 0
    nodes = roots
    while True:
        for node in nodes:
            if seen_by[node] != block:
                seen_by[node], found[count] = block, node
                count += 1
        if visited == count:
            return count
        nodes = fanins[start[found[visited]] : start[found[visited] + 1]]
        visited += 1
