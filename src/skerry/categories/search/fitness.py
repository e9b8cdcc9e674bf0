"""What every fitness is made of: the ties between groups, and the limits on sizes and the rules."""

import numpy as np

from skerry.categories.search.graph import Graph
from skerry.compiled import IntRows, Ints, Struct, copy_into, fill, kernel
from skerry.engine.evaluation import Batch, Evaluator, Halt

_MANY_EDGES = 4000
_BLOCK = 16


class Terms(Struct, saved=False):
    """The fitness as kernels see it. A node is a unit: categories that must stay together."""

    graph: Graph
    sketch: Graph
    apart: IntRows  # pairs of units that must be in different groups
    groups: int
    least: int
    most: int
    squares: int  # the limit on the sum of squared sizes
    square_cost: float  # the variance term is this times that sum, plus a constant
    square_excess: float  # what each step past the limit counts for, in categories
    constant: float
    scale: float  # more than any move can gain

    @kernel(inline=True)
    def lack(self, load: int) -> int:
        return max(0, self.least - load)

    @kernel(inline=True)
    def surplus(self, load: int) -> int:
        return max(0, load - self.most)

    @kernel(inline=True)
    def uneven(self, squares: int) -> float:
        return max(0, squares - self.squares) * self.square_excess


class CutFitness(Evaluator):
    """The ties between groups, and the variance term.

    The children of a brood are much alike. So on a large graph each one's cut follows from the first's.
    """

    terms: Terms
    first: Ints  # the batch's first grouping
    first_loads: Ints
    first_cut: float
    loads: Ints
    changed: Ints  # the nodes in which a grouping differs from the first
    homes: Ints  # their groups in the first

    def __init__(self, terms: Terms, **fields: object) -> None:
        super().__init__(terms=terms, **fields)
        self.first, self.changed, self.homes = np.zeros((3, terms.graph.nodes), np.int64)
        self.first_loads, self.loads = np.zeros((2, terms.groups), np.int64)

    @kernel
    def evaluate(self, batch: Batch, halt: Halt) -> None:
        terms = self.terms
        self.begin(batch.points[0])
        while batch.cursor < batch.end and not halt.is_set():
            cut, squares, batch.residuals[batch.cursor, 0] = self.measure(batch.points[batch.cursor])
            batch.costs[batch.cursor] = cut + terms.square_cost * squares + terms.constant
            batch.cursor += 1

    @kernel
    def begin(self, first: Ints) -> None:
        copy_into(self.first, first)
        self.first_cut = self.terms.graph.cut(first)
        fill(self.first_loads, 0)
        for node, group in enumerate(first):
            self.first_loads[group] += self.terms.graph.sizes[node]

    @kernel
    def measure(self, groups: Ints) -> tuple[float, int, float]:
        """The cut, the sum of the squared sizes, and by how much the limits and rules are broken."""
        terms, loads, squares, broken = self.terms, self.loads, 0, 0
        changed = self.changed[: _list_differences(groups, self.first, self.changed)]
        copy_into(loads, self.first_loads)
        for node in changed:
            loads[self.first[node]] -= terms.graph.sizes[node]
            loads[groups[node]] += terms.graph.sizes[node]
        for group in range(len(loads)):
            squares += loads[group] * loads[group]
            broken += terms.lack(loads[group]) + terms.surplus(loads[group])
        for rule in range(len(terms.apart)):
            broken += groups[terms.apart[rule, 0]] == groups[terms.apart[rule, 1]]
        return self._cut(groups, changed), squares, broken + terms.uneven(squares)

    @kernel(inline=True)
    def _cut(self, groups: Ints, changed: Ints) -> float:
        graph, first, cut = self.terms.graph, self.first, self.first_cut
        if len(changed) and (graph.starts[graph.nodes] < _MANY_EDGES or 2 * len(changed) > len(groups)):
            return graph.cut(groups)
        for place, node in enumerate(changed):
            cut += graph.loss(first, node, groups[node])
            self.homes[place], first[node] = first[node], groups[node]
        for place, node in enumerate(changed):
            first[node] = self.homes[place]
        return cut


@kernel
def _list_differences(one: Ints, other: Ints, places: Ints) -> int:
    """Return their number. Blocks are compared whole first, which vectorises."""
    count, whole = 0, len(one) - len(one) % _BLOCK
    for start in range(0, len(one), _BLOCK):
        differs = start == whole
        if not differs:
            for place in range(_BLOCK):
                differs |= one[np.uint64(start + place)] != other[np.uint64(start + place)]
        for place in range(start, min(start + _BLOCK, len(one)) if differs else start):
            places[count] = place
            count += one[place] != other[place]
    return count
