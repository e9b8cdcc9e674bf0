"""The order in which each block evaluates its nodes: depth first, so that few values are alive at a time."""

from dataclasses import dataclass

import numpy as np

from skerry.circuits.blocks import Assignment
from skerry.circuits.simulation.compiler.mapping import MappedLogic
from skerry.compiled import Indices, Ints, Struct, kernel


@dataclass(frozen=True)
class BlockOrder:
    nodes: Indices  # with their sources; the cones of the outputs come first
    output_nodes: int  # how many nodes those cones have
    latches: Ints  # positions in the netlist's lists, like the next
    outputs: Ints
    latch_turns: Indices  # where in `nodes` each latch's next state is


class _DepthFirst(Struct, saved=False):
    start: Ints
    fanins: Indices
    seen_by: Indices  # by node: the last block that took it
    path: Indices
    next_pin: Ints  # by node of the path
    found: Indices
    count: int

    @kernel
    def visit(self, roots: Indices, block: int) -> None:
        for root in roots:
            depth = self._enter(root, block, 0)
            while depth:
                node, pin = self.path[depth - 1], self.next_pin[depth - 1]
                if pin < self.start[node + 1]:
                    self.next_pin[depth - 1] += 1
                    depth = self._enter(self.fanins[pin], block, depth)
                else:
                    self.found[self.count] = node
                    self.count += 1
                    depth -= 1

    @kernel(inline=True)
    def _enter(self, node: int, block: int, depth: int) -> int:
        if self.seen_by[node] == block:
            return depth
        self.seen_by[node], self.path[depth], self.next_pin[depth] = block, node, self.start[node]
        return depth + 1


def order_blocks(logic: MappedLogic, assignment: Assignment) -> list[BlockOrder]:
    size = len(logic.tables)
    start, fanins = logic.fanins()
    search = _DepthFirst(
        start=start,
        fanins=fanins,
        seen_by=np.full(size, -1, np.int32),
        path=np.empty(size, np.int32),
        next_pin=np.empty(size, np.int64),
        found=np.empty(size, np.int32),
    )
    turns, orders = np.empty(size, np.int32), []
    for block, (latches, outputs) in enumerate(assignment.members()):
        search.count = 0
        search.visit(logic.outputs[outputs] >> 1, block)
        output_nodes = search.count
        search.visit(logic.next_states[latches] >> 1, block)
        nodes = search.found[: search.count].copy()
        turns[nodes] = np.arange(len(nodes))
        orders.append(
            BlockOrder(nodes, output_nodes, latches, outputs, turns[logic.next_states[latches] >> 1])
        )
    return orders
