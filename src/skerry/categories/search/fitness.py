"""What every fitness is made of: the ties between groups, and the limits on sizes and the rules."""

import numpy as np

from skerry.categories.search.graph import Graph
from skerry.compiled import IntRows, Ints, Struct, fill, kernel
from skerry.engine.evaluation import Batch, Evaluator, Halt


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
    """The ties between groups, and the variance term."""

    terms: Terms
    loads: Ints

    def __init__(self, terms: Terms, **fields: object) -> None:
        super().__init__(terms=terms, loads=np.zeros(terms.groups, np.int64), **fields)

    @kernel
    def evaluate(self, batch: Batch, halt: Halt) -> None:
        while batch.cursor < batch.end and not halt.is_set():
            groups = batch.points[batch.cursor]
            squares, batch.residuals[batch.cursor, 0] = self.check_limits(groups)
            terms = self.terms
            batch.costs[batch.cursor] = terms.graph.cut(groups) + terms.square_cost * squares + terms.constant
            batch.cursor += 1

    @kernel
    def check_limits(self, groups: Ints) -> tuple[int, float]:
        """The sum of the squared sizes, and by how much the grouping breaks the limits and rules."""
        terms, loads, sizes, squares, broken = self.terms, self.loads, self.terms.graph.sizes, 0, 0
        fill(loads, 0)
        for node in range(len(groups)):
            loads[np.uint64(groups[node])] += sizes[node]
        for load in loads:
            squares += load * load
            broken += terms.lack(load) + terms.surplus(load)
        for rule in range(len(terms.apart)):
            broken += groups[terms.apart[rule, 0]] == groups[terms.apart[rule, 1]]
        return squares, broken + terms.uneven(squares)
