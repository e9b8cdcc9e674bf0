"""One search: these ratings, sizes and rules, under one objective."""

import abc
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.categories.rules import Knowledge
from skerry.categories.search.fitness import Terms
from skerry.categories.search.graph import Coarsener, Graph
from skerry.categories.search.sizes import Sizes
from skerry.engine.evaluation import Evaluator


@dataclass(frozen=True)
class CutQuestion:
    """Do the cut, the cost of the squared sizes and a constant add up to below 0 in any allowed grouping?"""

    ties: np.ndarray  # between every two units
    constant: float
    square_cost: float
    scale: float  # of the costs, for the solvers
    tolerance: float  # so little below 0 counts as 0
    leverage: float = 1.0  # the fitness falls by at most this times the depth below 0


class Task(abc.ABC):
    """A fitness is lower for better groupings."""

    objective: str
    terms: Terms
    tolerance: float  # a proof may leave this much of the fitness open
    share_limits = (0.0, 1.0)  # the least and the most of the ratings that a group may hold

    def __init__(self, sizes: Sizes, knowledge: Knowledge, start: np.ndarray | None) -> None:
        """`start` gives each unit its group in an allowed grouping, if one is known."""
        self.sizes, self.knowledge, self.start = sizes, knowledge, start
        self.shares = np.zeros(knowledge.unit_count)  # of the ratings, where they are limited

    @abc.abstractmethod
    def fitness(self, groups: np.ndarray) -> float:
        """Of any grouping of the categories. Those in group -1 are left out."""

    @abc.abstractmethod
    def similar_limit(self, fitness: float) -> float:
        """The highest fitness of a grouping that is worth listing beside the best."""

    @abc.abstractmethod
    def evaluator(self) -> Evaluator: ...

    @abc.abstractmethod
    def identity(self) -> dict[str, str]:
        """What tells this search's checkpoints from another's."""

    @abc.abstractmethod
    def quick_bound(self) -> float:
        """No allowed grouping has a lower fitness."""

    @abc.abstractmethod
    def questions(self, fitness: float, bound: float) -> Iterator[CutQuestion]:
        """A grouping has a lower fitness only if it answers yes to one of these. None is below `bound`."""

    def _graph(self, first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> Graph:
        """Of the units, from edges between categories."""
        first, second = np.ascontiguousarray(first, np.int32), np.ascontiguousarray(second, np.int32)
        listed = Graph.linking(self.sizes.categories, first, second, weights)
        coarsener = Coarsener(listed.nodes, listed.edges)
        coarsener.contract(listed, self.knowledge.units, self.knowledge.unit_count)
        graph = coarsener.coarse
        graph.starts, graph.sizes = graph.starts[: graph.nodes + 1], graph.sizes[: graph.nodes]
        return graph

    def _limits(self) -> dict[str, Any]:
        """The fields of `Terms` that every objective has alike."""
        sizes = self.sizes
        return {
            "apart": self.knowledge.units[self.knowledge.apart],
            "groups": sizes.k,
            "least": sizes.least,
            "most": sizes.most,
            "squares": sizes.squares,
            "square_excess": sizes.k / (2 * sizes.categories),
        }

    def _digest(self, *graphs: Graph) -> "hashlib._Hash":
        digest = hashlib.sha256(repr(self.sizes).encode())
        for graph in graphs:
            for array in (graph.starts, graph.neighbours[: graph.edges], graph.weights[: graph.edges]):
                digest.update(array.data)
        digest.update(self.knowledge.units.data)
        return digest
