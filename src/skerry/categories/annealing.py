"""Local search: annealing by moves and swaps, with a price on breaking the limits on sizes.

The price rises while the limits are broken and falls while they hold, so the search runs along their edge.
"""

import math
from typing import Any

import numpy as np

from skerry.categories.fitness import Terms
from skerry.categories.graph import Graph
from skerry.compiled import FloatRows, Floats, IndexRows, Ints, Rng, Struct, copy_into, fill, kernel, virtual

_LUCK = -np.log((np.arange(256) + 0.5) / 256)  # the quantiles of an exponential variable
_COOLING = 0.08  # the last temperature over the first
_PRICE_STEP = 1.2
_CLOSING_SWEEPS = 60
_MOST_WORK = 40_000_000  # edges visited in one call, which keeps it under a tenth of a second or so
_PROPOSAL_WORK = 12


class Annealer(Struct, saved=False):
    terms: Terms
    groups: Ints  # by node: the start, and after anneal() the result
    best: Ints
    ties: FloatRows  # the weight from each node to each group
    members: IndexRows  # by group, its first `counts` places hold its nodes
    counts: Ints
    places: Ints
    loads: Ints  # by group, its categories
    luck: Floats
    squares: int
    outside: int
    cut: float  # relative to the start
    price: float
    work: int

    def __init__(self, terms: Terms) -> None:
        nodes, k = terms.graph.nodes, terms.groups
        super().__init__(
            terms=terms,
            ties=np.zeros((nodes, k)),
            members=np.zeros((k, nodes), np.int32),
            luck=_LUCK,
            **dict(zip(("groups", "best", "places"), np.zeros((3, nodes), np.int64))),
            **dict(zip(("counts", "loads"), np.zeros((2, k), np.int64))),
        )

    @virtual
    def anneal(self, graph: Graph, heat: float, sweeps: int, slack: float, rng: Rng) -> None:
        """Improve `groups`. The sizes may miss their limits by `slack` categories in all.

        The first temperature is `heat` times a typical node's ties.
        """
        terms, nodes = self.terms, graph.nodes
        temperature, lowest, stage = heat * self._prepare(graph), np.inf, 0
        for sweep in range(sweeps + _CLOSING_SWEEPS):
            stage = max(sweep, sweeps * self.work // _MOST_WORK)
            closing = stage >= sweeps
            changes = self._sweep(graph, 0.0 if closing else temperature * _COOLING ** (stage / sweeps), rng)
            if self.outside + terms.uneven(self.squares) > slack:
                self.price = min(2 * terms.scale, self.price * (2.0 if closing else _PRICE_STEP))
                if closing and (lowest < np.inf or slack > 0) and stage >= sweeps + 3:
                    break
                continue
            cost = self.cut + terms.square_cost * self.squares
            if cost < lowest:
                lowest = cost
                copy_into(self.best, self.groups[:nodes])
            if not closing:
                self.price = max(1e-9 * terms.scale, self.price / _PRICE_STEP)
            elif changes == 0 or self.work > 2 * _MOST_WORK:
                break
        if lowest < np.inf:
            copy_into(self.groups, self.best[:nodes])

    @kernel
    def _prepare(self, graph: Graph) -> float:
        """Count everything afresh. Return the typical weight of a node's edges, between mean and median."""
        fill(self.counts, 0)
        fill(self.loads, 0)
        roots = 0.0
        for node in range(graph.nodes):
            ties, strength = self.ties[node], 0.0
            fill(ties, 0.0)
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                ties[self.groups[graph.neighbours[edge]]] += graph.weights[edge]
                strength += max(0.0, graph.weights[edge])
            roots += math.sqrt(strength)
            self._enter(graph, node, self.groups[node])
        self.squares = self.outside = self.work = 0
        self.cut = 0.0
        for load in self.loads:
            self.squares += load * load
            self.outside += self.terms.outside(load)
        return (roots / graph.nodes) ** 2

    @kernel
    def _sweep(self, graph: Graph, temperature: float, rng: Rng) -> int:
        """Offer each node a few groups: to move there or, failing that, to swap with a member."""
        groups, ties, k = self.groups, self.ties, self.terms.groups
        offers, changes, noise = min(k, 8), 0, 1e-13 * self.terms.scale
        for _ in range(offers):
            for node in range(graph.nodes):
                # One draw serves for all choices: 8 bits of luck, 1 for the kind, and 27 for each pick.
                bits: Any = np.int64(rng.word() >> np.uint64(1))
                pick, second_pick = bits >> 9 & 0x7FFFFFF, bits >> 36
                home, start = groups[node], graph.starts[node]
                degree, target = graph.starts[node + 1] - start, pick * k >> 27
                if bits & 256 and degree:
                    target = groups[graph.neighbours[start + (pick * degree >> 27)]]
                if target == home:
                    continue
                allowed = temperature * self.luck[bits & 255] - noise
                loss, size = ties[node, home] - ties[node, target], graph.sizes[node]
                if loss + self._size_cost(home, target, size) < allowed:
                    self._move(graph, node, target)
                    changes += 1
                elif self.counts[target]:
                    other: Any = np.int64(self.members[target, second_pick * self.counts[target] >> 27])
                    loss += ties[other, target] - ties[other, home]
                    if size != graph.sizes[other]:
                        loss += self._size_cost(home, target, size - graph.sizes[other])
                    if loss < allowed:
                        self.work += degree // 4
                        if loss + 2 * graph.bond(node, other) < allowed:
                            self._move(graph, node, target)
                            self._move(graph, other, home)
                            changes += 1
        self.work += _PROPOSAL_WORK * offers * graph.nodes
        return changes

    @kernel(inline=True)
    def _size_changes(self, home: int, target: int, size: int) -> tuple[int, int]:
        """What `squares` and `outside` gain if `size` categories go from one group to the other."""
        terms, giver, taker = self.terms, self.loads[home], self.loads[target]
        before = terms.outside(giver) + terms.outside(taker)
        after = terms.outside(giver - size) + terms.outside(taker + size)
        return 2 * size * (taker - giver + size), after - before

    @kernel(inline=True)
    def _size_cost(self, home: int, target: int, size: int) -> float:
        terms = self.terms
        squares, outside = self._size_changes(home, target, size)
        uneven = terms.uneven(self.squares + squares) - terms.uneven(self.squares)
        return terms.square_cost * squares + self.price * (outside + uneven)

    @kernel(inline=True)
    def _enter(self, graph: Graph, node: int, group: int) -> None:
        self.groups[node], self.places[node] = group, self.counts[group]
        self.members[group, self.counts[group]] = node
        self.counts[group] += 1
        self.loads[group] += graph.sizes[node]

    @kernel
    def _move(self, graph: Graph, node: int, target: int) -> None:
        home, ties = self.groups[node], self.ties
        squares, outside = self._size_changes(home, target, graph.sizes[node])
        self.squares += squares
        self.outside += outside
        self.cut += ties[node, home] - ties[node, target]
        self.counts[home] -= 1
        self.loads[home] -= graph.sizes[node]
        last = self.members[home, self.counts[home]]
        self.members[home, self.places[node]], self.places[last] = last, self.places[node]
        self._enter(graph, node, target)
        # Unsigned indices spare the checks for negative ones.
        leaves, joins = np.uint64(home), np.uint64(target)
        start, end = graph.starts[node], graph.starts[node + 1]
        neighbours, weights = graph.neighbours[start:end], graph.weights[start:end]
        for edge in range(len(neighbours)):
            ties[np.uint32(neighbours[edge]), leaves] -= weights[edge]
            ties[np.uint32(neighbours[edge]), joins] += weights[edge]
        self.work += 2 * len(neighbours)
