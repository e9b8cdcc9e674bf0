"""The fitness of Villmann et al. (section 4.1): the cut, the variance of the sizes, and expert knowledge."""

import hashlib
from dataclasses import dataclass

import numpy as np

from skerry.categories.pairs import Pairs
from skerry.categories.rules import Knowledge
from skerry.categories.search.graph import Coarsener, Graph
from skerry.categories.search.sizes import Sizes
from skerry.compiled import Floats, Indices, IntRows, Ints, Struct, fill, kernel
from skerry.engine.evaluation import Batch, Evaluator, Halt


def cut_weights(pairs: Pairs) -> np.ndarray:
    """What each kind of pair adds to the cut if its categories are in different groups."""
    first, second, size = pairs.first, pairs.second, len(pairs.labels)
    counts = np.where(first == second, 0.0, pairs.counts)
    rows, columns = np.bincount(first, counts, size), np.bincount(second, counts, size)
    return counts * counts / np.maximum(np.minimum(rows[first], columns[second]), 1.0)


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
    scale: float  # more than any grouping can gain over another

    @kernel(inline=True)
    def lack(self, load: int) -> int:
        return max(0, self.least - load)

    @kernel(inline=True)
    def surplus(self, load: int) -> int:
        return max(0, load - self.most)

    @kernel(inline=True)
    def uneven(self, squares: int) -> float:
        return max(0, squares - self.squares) * self.square_excess


@kernel(reorder=True)
def _leaving(groups: Ints, group: int, neighbours: Indices, weights: Floats) -> float:
    total = 0.0
    for edge in range(len(neighbours)):
        # An unsigned index spares Numba's test for a negative one.
        total += weights[edge] * (groups[np.uint32(neighbours[edge])] != group)
    return total


class Fitness(Evaluator):
    terms: Terms
    loads: Ints

    @kernel(reorder=True)
    def evaluate(self, batch: Batch, halt: Halt) -> None:
        terms, graph, loads = self.terms, self.terms.graph, self.loads
        while batch.cursor < batch.end and not halt.is_set():
            groups, cut, squares, broken = batch.points[batch.cursor], 0.0, 0, 0
            fill(loads, 0)
            for node in range(graph.nodes):
                loads[groups[node]] += graph.sizes[node]
                first, last = graph.starts[node], graph.starts[node + 1]
                cut += _leaving(groups, groups[node], graph.neighbours[first:last], graph.weights[first:last])
            for load in loads:
                squares += load * load
                broken += terms.lack(load) + terms.surplus(load)
            for rule in range(len(terms.apart)):
                broken += groups[terms.apart[rule, 0]] == groups[terms.apart[rule, 1]]
            batch.costs[batch.cursor] = cut / 2 + terms.square_cost * squares + terms.constant
            batch.residuals[batch.cursor, 0] = broken + terms.uneven(squares)
            batch.cursor += 1


@dataclass(frozen=True)
class Score:
    fitness: float
    cut: float


class Task:
    """One search: these pairs, sizes and rules."""

    def __init__(self, pairs: Pairs, sizes: Sizes, knowledge: Knowledge) -> None:
        self.pairs, self.sizes, self.knowledge = pairs, sizes, knowledge
        self.weights = cut_weights(pairs)
        categories, k, total = sizes.categories, sizes.k, float(self.weights.sum()) or 1.0
        # The variance is taken relative to the squared mean size, and weighed against the largest cut.
        self.variance_cost = sizes.balance * total * (k / categories) ** 2
        preferred, square_cost = knowledge.weights, self.variance_cost / k
        scale = total + np.abs(preferred).sum() + 2 * square_cost * categories * sizes.most
        forbidden = np.full(len(knowledge.apart), -4 * scale)
        pushing = np.concatenate([np.minimum(preferred, 0), forbidden])
        graph = self._graph(np.concatenate([self.weights, preferred, forbidden]))
        self.terms = Terms(
            graph=graph,
            sketch=graph.sketch(),
            apart=knowledge.units[knowledge.apart],
            groups=k,
            least=sizes.least,
            most=sizes.most,
            squares=sizes.squares,
            square_cost=square_cost,
            square_excess=k / (2 * categories),
            constant=-pushing.sum() - sizes.balance * total,
            scale=scale,
        )

    def _graph(self, weights: np.ndarray) -> Graph:
        pairs, knowledge = self.pairs, self.knowledge
        first, second = (
            np.concatenate([column, knowledge.preferred[:, end], knowledge.apart[:, end]], dtype=np.int32)
            for end, column in enumerate((pairs.first, pairs.second))
        )
        listed = Graph.linking(len(pairs.labels), first, second, weights)
        coarsener = Coarsener(listed.nodes, listed.edges)
        coarsener.contract(listed, knowledge.units, knowledge.unit_count)
        graph = coarsener.coarse
        graph.starts, graph.sizes = graph.starts[: graph.nodes + 1], graph.sizes[: graph.nodes]
        return graph

    def evaluator(self) -> Fitness:
        return Fitness(terms=self.terms, loads=np.zeros(self.sizes.k, np.int64))

    def digest(self) -> str:
        graph = self.terms.graph
        digest = hashlib.sha256(repr(self.sizes).encode())
        for array in (graph.starts, graph.neighbours[: graph.edges], graph.weights[: graph.edges]):
            digest.update(array.data)
        digest.update(self.knowledge.units.data)
        return digest.hexdigest()

    def score(self, groups: np.ndarray) -> Score:
        """Of any grouping of the categories. Those in group -1 are left out."""
        first, second = groups[self.pairs.first], groups[self.pairs.second]
        cut = float(self.weights[(first != second) & (first >= 0) & (second >= 0)].sum())
        variance = float(np.bincount(groups[groups >= 0]).var())
        return Score(cut + self.variance_cost * variance + self.knowledge.penalty(groups), cut)
