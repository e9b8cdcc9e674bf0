"""The local search: annealing, on a soft maximum of the blocks' loads."""

import math

import numpy as np

from skerry.circuits.search.hypergraph import Hypergraph
from skerry.circuits.search.placement import Placement
from skerry.compiled import Floats, Ints, Rng, Struct, fill, kernel

_THRIFT = 0.06  # what a gate costs even in a block with time to spare
_LEAST_PRICE = -4.0
_HUNCH = 1 / 16  # with latches, the share of vertices that try a neighbour's block whatever the gains say


class PlacementAnnealer(Struct, saved=False):
    """A block's energy is `softness * exp(load / softness)`, scaled so that the mean slope is 1.

    So energy and temperature are in the unit of the loads, and a small softness leaves only the maximum.
    """

    placement: Placement
    has_latches: bool
    slopes: Floats
    log_slopes: Floats  # which do not underflow
    softness: float
    temperature: float

    def __init__(self, graph: Hypergraph, k: int) -> None:
        has_latches = bool((graph.owner[: graph.edges] >= 0).any())
        super().__init__(
            placement=Placement(graph, k), has_latches=has_latches, slopes=np.zeros(k), log_slopes=np.zeros(k)
        )

    @kernel
    def set_climate(self, softness: float, temperature: float, prices: Floats, haste: float) -> None:
        """Softness and temperature are given as shares of the heaviest load.

        A soft maximum alone leaves the blocks that are hard to relieve above the others. So each block has
        a price, here its logarithm, which moves the share `haste` of the way to the block's slope.
        """
        loads, heaviest, total = self.placement.loads, 1, 0.0
        for load in loads:
            heaviest = max(heaviest, load)
        self.softness, self.temperature = softness * heaviest, temperature * heaviest
        for block in range(len(loads)):
            self.log_slopes[block] = prices[block] + (loads[block] - heaviest) / self.softness
            total += self._slope_after(block, 0)
        scale = math.log(len(loads) / total)
        for block in range(len(loads)):
            self.log_slopes[block] += scale
            self.slopes[block] = self._slope_after(block, 0)
            prices[block] += haste * (max(self.log_slopes[block], _LEAST_PRICE) - prices[block])

    @kernel
    def sweep(self, graph: Hypergraph, blocks: Ints, first: int, count: int, rng: Rng) -> int:
        """Offer a move to `count` vertices from `first` on, going round. Return a measure of the work."""
        placement, slopes, k = self.placement, self.slopes, len(self.slopes)
        vertex, work = first, count * (8 + k // 2)
        for _ in range(count):
            vertex = vertex + 1 if vertex + 1 < graph.vertices else 0
            source, entry = blocks[vertex], placement.entry[vertex]
            allowance = -self.temperature * math.log(1.0 - rng.random())
            # The energy is convex, so the slopes alone rule out most blocks.
            limit = allowance + (slopes[source] + _THRIFT) * placement.saving[vertex]
            hopeful = -int((slopes[source] + _THRIFT) * entry[source] < limit)
            for block in range(k):
                hopeful += (slopes[block] + _THRIFT) * entry[block] < limit
            target = self._choose(vertex, source, allowance, rng) if hopeful else source
            if target == source and self.has_latches and rng.random() < _HUNCH:
                target = blocks[_neighbour(graph, vertex, rng)]
            if target != source:
                work += self._attempt(graph, blocks, vertex, target, allowance)
        return work

    @kernel(inline=True)
    def _slope_after(self, block: int, change: int) -> float:
        return math.exp(max(-60.0, min(self.log_slopes[block] + change / self.softness, 60.0)))

    @kernel(inline=True)
    def _rise(self, block: int, change: int) -> float:
        return self.softness * (self._slope_after(block, change) - self.slopes[block]) + _THRIFT * change

    @kernel(inline=True)
    def _choose(self, vertex: int, source: int, allowance: float, rng: Rng) -> int:
        """Any block that the gains allow, or else the source."""
        entry, k = self.placement.entry[vertex], len(self.slopes)
        allowance -= self._rise(source, -self.placement.saving[vertex])
        block = rng.below(k)
        for _ in range(k):
            block = block + 1 if block + 1 < k else 0
            hopeful = (self.slopes[block] + _THRIFT) * entry[block] < allowance and block != source
            if hopeful and self._rise(block, entry[block]) < allowance:
                return block
        return source

    @kernel(inline=True)
    def _attempt(self, graph: Hypergraph, blocks: Ints, vertex: int, target: int, allowance: float) -> int:
        placement, change, work = self.placement, self.placement.change, 40
        if self.has_latches:
            placement.foresee(graph, blocks, vertex, target)
            work += len(graph.edges_of(vertex))
            for block in range(len(change)):
                if change[block]:
                    allowance -= self._rise(block, change[block])
            if allowance <= 0.0:
                return work
        else:
            fill(change, 0)
            change[blocks[vertex]], change[target] = (
                -placement.saving[vertex],
                placement.entry[vertex, target],
            )
        for block in range(len(change)):
            if change[block]:
                self.log_slopes[block] += change[block] / self.softness
                self.slopes[block] = self._slope_after(block, 0)
        return work + placement.move(graph, blocks, vertex, target)


@kernel(inline=True)
def _neighbour(graph: Hypergraph, vertex: int, rng: Rng) -> int:
    edges = graph.edges_of(vertex)
    if len(edges) == 0:
        return vertex
    pins = graph.pins_of(edges[rng.below(len(edges))])
    return pins[rng.below(len(pins))]
