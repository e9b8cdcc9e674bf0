"""A partition of a hypergraph, with the loads and the gains of all moves kept up to date."""

import numpy as np

from skerry.circuits.search.costs import TouchedBlocks
from skerry.circuits.search.hypergraph import NO_OWNER, Hypergraph
from skerry.compiled import IndexRows, Indices, IntRows, Ints, Struct, fill, kernel

# A tally holds a count of pins in its low half and the sum of their numbers in its high half,
# so the last pin that an edge has in a block is known without a search.
_HALF = 32
_COUNT = 2**_HALF - 1


@kernel(inline=True)
def _stake(graph: Hypergraph, edge: int) -> int:
    """What touching an edge costs. For a latch, the reader's and the owner's payments count together."""
    return graph.weight[edge] * (1 + (graph.owner[edge] != NO_OWNER))


class Placement(Struct, saved=False):
    """The loads are exact. So are the gains, but for latches, for which `foresee` gives the exact change."""

    loads: Ints
    entry: IndexRows  # by vertex and block, what the vertex would add there; in its own block, `private`
    saving: Indices  # by vertex, what its block would save without it
    tallies: IntRows  # by block and edge
    spread: Indices  # by edge, the number of blocks that it touches
    change: Ints  # by block, after foresee()
    touched: TouchedBlocks

    def __init__(self, graph: Hypergraph, k: int) -> None:
        super().__init__(
            loads=np.zeros(k, np.int64),
            entry=np.zeros((graph.vertices, k), np.int32),
            saving=np.zeros(graph.vertices, np.int32),
            tallies=np.zeros((k, graph.edges), np.int64),
            spread=np.zeros(graph.edges, np.int32),
            change=np.zeros(k, np.int64),
            touched=TouchedBlocks(k),
        )

    @kernel
    def load(self, graph: Hypergraph, blocks: Ints) -> None:
        loads, entry, tallies = self.loads, self.entry, self.tallies
        for block in range(len(loads)):
            loads[block] = 0
            fill(tallies[block, : graph.edges], 0)
        for vertex in range(graph.vertices):
            whole = self.saving[vertex] = graph.private[vertex]
            loads[blocks[vertex]] += whole
            for edge in graph.edges_of(vertex):
                whole += _stake(graph, edge)
                tallies[blocks[vertex], edge] += (vertex << _HALF) + 1
            fill(entry[vertex], whole)
        for edge in range(graph.edges):
            pins, stake = graph.pins_of(edge), _stake(graph, edge)
            spread = self.spread[edge] = self.touched.by(pins, blocks)
            if graph.owner[edge] != NO_OWNER:
                loads[blocks[graph.owner[edge]]] += graph.weight[edge] * (spread - 2)
            found = self.touched.found[:spread]
            for block in found:
                loads[block] += graph.weight[edge]
                if tallies[block, edge] & _COUNT == 1:
                    self.saving[tallies[block, edge] >> _HALF] += stake
            for pin in pins:
                for block in found:
                    entry[pin, block] -= stake

    @kernel
    def foresee(self, graph: Hypergraph, blocks: Ints, vertex: int, target: int) -> None:
        """Fill `change` with what moving the vertex would do to each load."""
        source, change = blocks[vertex], self.change
        left, entered = self.tallies[source], self.tallies[target]
        fill(change, 0)
        saved = added = graph.private[vertex]
        for edge in graph.edges_of(vertex):
            leaves, enters = int(left[edge] & _COUNT == 1), int(entered[edge] == 0)
            weight, owner = graph.weight[edge], graph.owner[edge]
            saved += weight * leaves
            added += weight * enters
            if owner == vertex:
                saved += weight * (self.spread[edge] - 2)
                added += weight * (self.spread[edge] + enters - leaves - 2)
            elif owner != NO_OWNER:
                change[blocks[owner]] += weight * (enters - leaves)
        change[source] -= saved
        change[target] += added

    @kernel
    def move(self, graph: Hypergraph, blocks: Ints, vertex: int, target: int) -> int:
        """Make the move whose `change` is filled in. Return the number of pins visited."""
        source, entry, saving, mark = blocks[vertex], self.entry, self.saving, (vertex << _HALF) + 1
        left, entered = self.tallies[source], self.tallies[target]
        for block in range(len(self.loads)):
            self.loads[block] += self.change[block]
        blocks[vertex], saving[vertex] = target, entry[vertex, target]
        edges = graph.edges_of(vertex)
        visited = len(edges)
        for edge in edges:
            remaining, present = left[edge] - mark, entered[edge]
            left[edge], entered[edge] = remaining, present + mark
            if remaining & _COUNT > 1 and present & _COUNT > 1:
                continue
            pins, stake = graph.pins_of(edge), _stake(graph, edge)
            if remaining == 0:
                self.spread[edge] -= 1
                visited += len(pins)
                for pin in pins:
                    entry[pin, source] += stake
            elif remaining & _COUNT == 1:
                saving[remaining >> _HALF] += stake
            if present == 0:
                self.spread[edge] += 1
                visited += len(pins)
                for pin in pins:
                    entry[pin, target] -= stake
            elif present & _COUNT == 1:
                saving[present >> _HALF] -= stake
        return visited
