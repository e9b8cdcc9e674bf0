"""The default search. Each child is one trip through the levels: coarsen, then anneal down to single cones.

Clusters never cross a boundary of either parent, so the coarsest level is their superposition.
"""

from dataclasses import dataclass

import numpy as np

from skerry.circuits.annealing import Annealer
from skerry.circuits.coarsening import Clusterer
from skerry.circuits.hypergraph import Builder, Hypergraph
from skerry.circuits.space import CircuitSpace
from skerry.compiled import Floats, IndexRows, Ints, Struct, copy_into, fill, kernel
from skerry.engine.coding import Coding
from skerry.engine.fuzzy import FuzzyControl
from skerry.engine.island import Island, Rates
from skerry.engine.migration import Migration, SomMigration
from skerry.engine.plan import MAX_ISLANDS, Plan, Problem
from skerry.engine.topology import Topology
from skerry.errors import check_count, check_number

_LEVELS = 10
_SPARE_PINS = 100_000
_SLICE_WORK = 3_000_000
_CHUNK = 256  # vertices that are offered a move at one temperature
_LEAST_SHRINKAGE = 0.8

KNOBS = {
    "first": 12.0,
    "growth": 1.0,
    "cap": 60.0,
    "grain": 4.0,
    "hot": 0.03,
    "cold": 0.003,
    "fresh": 2.0,
    "soft": 10.0,
    "hard": 0.001,
    "span": 4.0,
    "power": 0.6,
    "tail": 0.2,
    "firm": 3.0,
    "haste": 7.0,
    "sspan": 3.0,
    "spow": 1.05,
    "tpow": 1.0,
    "late": 0.01,
    "topmost": 0.1,
    "gspan": 4.0,
    "thrift": 0.05,
    "floor": 4.0,
    "look": 120.0,
    "noise": 1.0,
    "hunch": 0.06,
    "wait": 0.0,
}
(
    FIRST,
    GROWTH,
    CAP,
    GRAIN,
    HOT,
    COLD,
    FRESH,
    SOFT,
    HARD,
    SPAN,
    POWER,
    TAIL,
    FIRM,
    HASTE,
    SSPAN,
    SPOW,
    TPOW,
    LATE,
    TOPMOST,
    GSPAN,
    THRIFT,
    FLOOR,
    LOOK,
    NOISE,
    HUNCH,
    WAIT,
) = range(26)


class Workshop(Struct, saved=False):
    """Scratch space. It follows from the island's saved fields, and is built again after a checkpoint."""

    levels: list[Hypergraph]  # the first is the problem's
    built: int  # the deepest level that is up to date
    loaded: bool  # the annealer holds the present level
    builder: Builder
    clusterer: Clusterer
    annealer: Annealer
    start: Ints  # the user's partition, if any
    knobs: Floats

    def __init__(self, graph: Hypergraph, k: int, start: np.ndarray | None) -> None:
        vertices, edges, pins = graph.shape
        coarse = [Hypergraph.empty(vertices, edges, 0) for _ in range(_LEVELS - 1)]
        room = np.zeros((2, 2 * pins + _SPARE_PINS), np.int32)
        for level in coarse:
            level.pins, level.incident = room
        super().__init__(
            levels=[graph, *coarse],
            builder=Builder(vertices, edges),
            clusterer=Clusterer(vertices),
            annealer=Annealer(graph, k),
            start=np.zeros(0, np.int64) if start is None else start,
            knobs=np.array(list(KNOBS.values())),
        )


_IDLE, _COARSENING, _ANNEALING = range(3)


class MemeticIsland(Island):
    workshop: Workshop
    k: int
    born: int  # the children so far

    # The child that is being made:
    phase: int
    orphan: bool  # it has no parents
    blocks: Ints  # by vertex of the present level
    groups: Ints  # likewise: vertices may be clustered only within a group
    clusters: IndexRows  # by level, each vertex's vertex in the next
    sizes: Ints  # by level, its vertices
    depth: int
    deepest: int
    step: int  # the vertices that have been offered a move at this level
    effort: float
    heat: float
    give: float
    prices: Floats
    grain: float  # the largest cluster, as a share of the circuit

    def __init__(
        self,
        coding: Coding,
        population: int,
        graph: Hypergraph,
        k: int,
        start: np.ndarray | None,
        rates: Rates,
    ) -> None:
        super().__init__(
            coding,
            population,
            1,
            workshop=Workshop(graph, k, start),
            k=k,
            rates=rates,
            blocks=np.zeros(graph.vertices, np.int64),
            groups=np.zeros(graph.vertices, np.int64),
            clusters=np.zeros((_LEVELS - 1, graph.vertices), np.int32),
            prices=np.zeros(k),
            sizes=np.full(_LEVELS, graph.vertices),
        )

    @kernel
    def ask(self) -> None:
        shop = self.workshop
        if self.phase == _IDLE:
            self._conceive()
        elif shop.built < self.depth:
            level = shop.built
            fine, coarse = shop.levels[level], shop.levels[level + 1]
            coarse.start[0] = fine.start[fine.edges] if level else 0
            shop.builder.contract(fine, self.clusters[level], self.sizes[level + 1], coarse)
            shop.built += 1
        elif self.phase == _COARSENING:
            self._coarsen()
        elif not shop.loaded:
            shop.annealer.placement.load(shop.levels[self.depth], self.blocks)
            shop.loaded = True
        elif self._anneal():
            self._descend()

    @kernel(inline=True)
    def _conceive(self) -> None:
        population, guests, rng, shop = self.population, self.guests, self.rng, self.workshop
        knobs = shop.knobs
        shop.annealer.thrift, shop.annealer.floor, shop.annealer.hunch = (
            knobs[THRIFT],
            knobs[FLOOR],
            knobs[HUNCH],
        )
        shop.clusterer.look, shop.clusterer.noise = int(knobs[LOOK]), knobs[NOISE]
        self.orphan = (
            population.size < len(population.costs) and self.born >= knobs[WAIT] * population.size**2
        )
        mother = father = population.genomes[rng.below(population.size)]
        if self.born == 0 and len(shop.start):
            self.orphan, mother, father = False, shop.start, shop.start
        elif not self.orphan and rng.random() < self.rates.crossover:
            mate = rng.below(population.size + guests.size)
            father = (
                population.genomes[mate] if mate < population.size else guests.genomes[mate - population.size]
            )
        for vertex in range(len(mother)):
            self.blocks[vertex] = mother[vertex]
            self.groups[vertex] = 0 if self.orphan else mother[vertex] * self.k + father[vertex]
        self.effort = min(knobs[CAP], knobs[FIRST] + knobs[GROWTH] * self.born)
        self.heat = self.rates.mutation * knobs[SPAN] ** (rng.random() - 0.5)
        self.give = knobs[SSPAN] ** (rng.random() - 0.5)
        fill(self.prices, 0.0)
        self.grain = knobs[GSPAN] ** (rng.random() - 0.5) / (knobs[GRAIN] * self.k)
        self.phase, self.depth, self.step = _COARSENING, 0, 0
        shop.built, shop.loaded = 0, False

    @kernel(inline=True)
    def _coarsen(self) -> None:
        graph = self.workshop.levels[self.depth]
        fits = self.depth == 0 or graph.start[graph.edges] + graph.pin_count() < len(graph.pins)
        if fits and self.depth < _LEVELS - 1:
            cluster = self.clusters[self.depth]
            count = self.workshop.clusterer.gather(graph, self.groups, self.grain, cluster, self.rng)
            if 2 * self.k <= count <= _LEAST_SHRINKAGE * graph.vertices:
                for vertex in range(graph.vertices):
                    self.blocks[cluster[vertex]] = self.blocks[vertex]
                    self.groups[cluster[vertex]] = self.groups[vertex]
                self.depth += 1
                self.sizes[self.depth] = count
                return
        if self.orphan:
            for vertex in range(graph.vertices):
                self.blocks[vertex] = self.rng.below(self.k)
        self.phase, self.deepest = _ANNEALING, self.depth

    @kernel(inline=True)
    def _anneal(self) -> bool:
        """Go on for one slice. Return whether this level is finished."""
        shop, knobs = self.workshop, self.workshop.knobs
        graph, base, work = shop.levels[self.depth], shop.levels[0], 0
        smallness = (base.pin_count() + base.vertices * self.k) / (
            graph.pin_count() + graph.vertices * self.k
        )
        steps = int(graph.vertices * self.effort * smallness ** knobs[POWER])
        share = min(self.k / graph.vertices, knobs[TOPMOST])
        unit = self.heat * 0.03 * (share / 0.03) ** knobs[TPOW]
        hot, cold = knobs[HOT] * unit, knobs[COLD] * unit
        unit = self.give * 0.03 * (share / 0.03) ** knobs[SPOW]
        soft, firm = knobs[SOFT] * unit, knobs[FIRM] * unit
        if self.orphan and self.depth == self.deepest:
            hot *= knobs[FRESH]
        tail = int(knobs[TAIL] * steps) + 3 * graph.vertices if self.depth == 0 else 0
        chunk = min(_CHUNK, graph.vertices)
        haste = min(0.3 * chunk / graph.vertices, knobs[HASTE] * chunk / steps)
        while self.step < steps + tail and work < _SLICE_WORK:
            done = min(1.0, self.step / steps)
            temperature, softness = hot * (cold / hot) ** done, soft * (firm / soft) ** done
            if self.step > steps:
                late = (self.step - steps) / tail
                softness *= min(1.0, knobs[HARD] * 0.1 / softness) ** late
                temperature *= knobs[LATE] ** late
            shop.annealer.set_climate(softness, temperature, self.prices, haste)
            work += shop.annealer.sweep(graph, self.blocks, self.step % graph.vertices, chunk, self.rng)
            self.step += chunk
        return self.step >= steps + tail

    @kernel(inline=True)
    def _descend(self) -> None:
        if self.depth == 0:
            copy_into(self.trials.genomes[0], self.blocks)
            self.trials.size, self.phase = 1, _IDLE
            self.born += 1
            return
        self.depth -= 1
        for vertex in range(self.sizes[self.depth] - 1, -1, -1):
            self.blocks[vertex] = self.blocks[self.clusters[self.depth, vertex]]
        self.step, self.workshop.loaded = 0, False

    @kernel
    def tell(self) -> None:
        """The child replaces the most similar of those that it beats."""
        population, trials, capacity = self.population, self.trials, len(self.population.costs)
        if population.size and not self.orphan:
            rival, nearest = -1, np.inf
            for row in range(population.size):
                if not population.beats(row, trials, 0):
                    distance = self.coding.distance(population.genomes[row], trials.genomes[0])
                    if distance < nearest:
                        rival, nearest = row, distance
            if rival < 0:
                return
            for row in range(rival, population.size - 1):
                population.put(row, population, row + 1)
            population.size -= 1
        population.absorb(trials, capacity)


@dataclass(frozen=True, kw_only=True)
class Memetic:
    """The default search of `partition`. An evaluation is one child, with all its local search.

    crossover_rate: the share of children that have two parents.
    control:        a fuzzy controller for the rates. The mutation rate scales the annealing's temperature.
    """

    islands: int = 4
    population: int = 2
    topology: Topology = "ring"
    migration: Migration = SomMigration()  # noqa: RUF009
    control: FuzzyControl | None = None
    crossover_rate: float = 0.7

    def __post_init__(self) -> None:
        check_count("islands", self.islands, most=MAX_ISLANDS)
        check_count("population", self.population, most=1000)
        check_number("crossover_rate", self.crossover_rate, 0, 1)

    def plan(self, problem: Problem) -> Plan:
        space = problem.space
        assert isinstance(space, CircuitSpace)
        islands: list[Island] = [
            MemeticIsland(
                space.coding(),
                self.population,
                space.graph,
                space.groups,
                space.start,
                Rates(crossover=self.crossover_rate, mutation=1.0),
            )
            for _ in range(self.islands)
        ]
        return Plan(
            space=space,
            islands=islands,
            opening=1,
            per_epoch=self.islands * self.migration.interval,
            patience=100 * self.islands,
            migration=self.migration,
            topology=self.topology,
            control=self.control,
        )


def usual_children(graph: Hypergraph, k: int) -> int:
    """How many children to make when the user sets no limit: about a second's work, or less."""
    return min(64, max(2, 10**7 // (graph.shape[2] + k * graph.vertices)))
