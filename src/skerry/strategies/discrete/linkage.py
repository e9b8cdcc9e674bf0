"""Linkage learning: the parameter-less population pyramid, or P3 (Goldman and Punch, 2014).

A random solution tries each change of one variable once, and then visits each level of a pyramid. There it
takes clusters of variables from that level's solutions, and keeps each that does no harm. If it gains, it
joins the next level. Several solutions can be on their way at once, each with one trial out.
"""

import math
from typing import Any

import numpy as np

from skerry.compiled import Ints, Struct, copy_into, kernel
from skerry.compiled.random import derive
from skerry.engine.coding import Operators
from skerry.engine.individuals import Individuals, precedes
from skerry.engine.strategy import Strategy
from skerry.spaces.bits import Bits
from skerry.spaces.box import Box
from skerry.strategies.discrete.linkage_tree import LinkageTree, PyramidLevel
from skerry.strategies.discrete.values import ValueAccess

_LEVELS = 12
_REMEMBERED = 2**13  # keys of solutions
_REFUSED, _STORED, _HARMFUL = range(3)  # what a key says of its solution or change
_NEW, _CLIMBING, _MIXING = range(3)
_GROWTH = 1.05  # A level is clustered again when it has grown by this factor.
_MOST_DONORS = 32
_SKIP_CHANCE = 0.7  # for a change that has done harm to some solution
_TELLING_GAP = 0.15
_LEAST_CLUSTER_LIMIT = 8


class Lane(Struct):
    """One solution's way through the pyramid."""

    stage: int
    is_out: bool
    variables: Ints  # the order in which it climbs
    cursor: int  # the change of the climb, or the cluster of the level
    level: int
    change: np.uint64  # the key of the change that is out
    has_gained: bool  # at this level


class LinkageStrategy(Strategy):
    operators: Operators
    access: ValueAccess
    tree: LinkageTree
    levels: list[PyramidLevel]
    lanes: list[Lane]
    solutions: Individuals  # by lane
    keys: Ints
    made: int  # evaluations
    climbs: int  # that ended at a feasible solution
    climbed_cost: float  # their mean
    opening: int  # For this many evaluations its claim is `opening_claim`, and then it depends on who leads.
    largest_cluster: int  # To copy most of a donor is only to become it.
    opening_claim: float
    leading_claim: float
    trailing_claim: float

    can_overlap = True
    notes_per_trial = 1  # the lane

    def __init__(self, space: Bits | Box, lanes: int, capacity: int, **fields: Any) -> None:
        coding, access = space.coding(), ValueAccess(space)
        super().__init__(
            coding,
            1,
            lanes,
            operators=space.operators(),
            access=access,
            tree=LinkageTree(capacity, access.count, access.most_values),
            levels=[PyramidLevel(capacity, access.count) for _ in range(_LEVELS)],
            lanes=[Lane(variables=np.arange(access.count, dtype=np.int64)) for _ in range(lanes)],
            solutions=Individuals.empty(lanes, coding.genes),
            keys=np.zeros(_REMEMBERED, np.int64),
            largest_cluster=max(_LEAST_CLUSTER_LIMIT, access.count // 2),
            most_out=lanes,
            is_capped=True,
            **fields,
        )
        self.claim = self.opening_claim

    @kernel
    def ask(self) -> None:
        trials = self.new_trials
        trials.size = 0
        for index, lane in enumerate(self.lanes):
            if lane.is_out or trials.size == self.trials_wanted:
                continue
            trials.notes[trials.size, 0], lane.is_out = index, True
            while not self._propose(lane, index, trials.genomes[trials.size]):
                pass
            trials.size += 1
        self.is_resting = trials.size == 0

    @kernel
    def _propose(self, lane: Lane, row: int, trial: Ints) -> bool:
        """Take the lane's next step, and return whether that gave a trial."""
        access = self.access
        if lane.stage == _NEW:
            self.operators.randomize(trial, self.rng)
            for variable in range(access.count):  # Equal solutions must have equal genomes.
                access.write(trial, variable, access.read(trial, variable))
            return True
        copy_into(trial, self.solutions.genomes[row])
        is_changed = self._climb(lane, row, trial) if lane.stage == _CLIMBING else self._mix(lane, trial)
        return is_changed and not self._recall(trial, _REFUSED, False)

    @kernel
    def _climb(self, lane: Lane, row: int, trial: Ints) -> bool:
        access = self.access
        changes = access.count * (access.most_values - 1)
        if lane.cursor == changes:
            if self.solutions.violations[row] == 0.0 and abs(self.solutions.costs[row]) < math.inf:
                self.climbs += 1
                self.climbed_cost += (self.solutions.costs[row] - self.climbed_cost) / self.climbs
            self._store(trial, 0)
            lane.stage, lane.level, lane.cursor, lane.has_gained = _MIXING, 0, 0, False
            return False
        variable, offset = lane.variables[lane.cursor % access.count], 1 + lane.cursor // access.count
        values, lane.cursor = access.values_of(variable), lane.cursor + 1
        access.write(trial, variable, (access.read(trial, variable) + offset) % values)
        return offset < values

    @kernel
    def _mix(self, lane: Lane, trial: Ints) -> bool:
        level = self.levels[lane.level]
        if lane.cursor == 0 and level.added > _GROWTH * level.clustered_at:
            self.tree.cluster(level, self.rng)
        if lane.cursor >= level.clusters or level.lengths[lane.cursor] > self.largest_cluster:
            if lane.has_gained:
                self._store(trial, min(lane.level + 1, _LEVELS - 1))
            lane.level, lane.cursor, lane.has_gained = lane.level + 1, 0, False
            if lane.level == _LEVELS or not self.levels[lane.level].added:
                lane.stage = _NEW
            return False
        head, length, size = level.heads[lane.cursor], level.lengths[lane.cursor], level.size()
        lane.cursor += 1
        first = self.rng.below(size)
        for step in range(min(size, _MOST_DONORS)):
            donor, variable, is_changed = level.values[(first + step) % size], head, False
            lane.change = np.uint64(0)
            for _ in range(length):
                if self.access.read(trial, variable) != donor[variable]:
                    self.access.write(trial, variable, int(donor[variable]))
                    lane.change += derive(np.uint64(donor[variable]), variable)
                    is_changed = True
                variable = level.following[variable]
            if is_changed:
                return not (self._knows(lane.change, _HARMFUL, False) and self.rng.random() < _SKIP_CHANCE)
        return False

    @kernel
    def _recall(self, genome: Ints, fact: int, is_true: bool) -> bool:
        """Whether a fact about a solution is still remembered. If it `is_true`, it is from now on."""
        key = np.uint64(fact)
        for gene in range(len(genome)):
            key += derive(np.uint64(genome[gene]), gene)
        return self._knows(key, fact, is_true)

    @kernel(inline=True)
    def _knows(self, key: np.uint64, fact: int, is_true: bool) -> bool:
        signed = np.int64(derive(key, fact))
        is_known = self.keys[signed & (_REMEMBERED - 1)] == signed
        if is_true:
            self.keys[signed & (_REMEMBERED - 1)] = signed
        return is_known

    @kernel
    def _store(self, genome: Ints, height: int) -> None:
        if not self._recall(genome, _STORED, True):
            level = self.levels[height]
            level.added += 1
            values = level.values[(level.added - 1) % level.size()]
            for variable in range(len(values)):
                values[variable] = self.access.read(genome, variable)

    @kernel
    def tell(self) -> None:
        trials, solutions, population = self.trials, self.solutions, self.population
        for row in range(trials.size):
            index = trials.notes[row, 0]
            lane = self.lanes[index]
            lane.is_out = False
            if lane.stage == _NEW:
                lane.stage, lane.cursor = _CLIMBING, 0
                self.rng.shuffle(lane.variables)
            elif trials.beats(row, solutions, index):
                lane.has_gained = True
            elif lane.stage == _CLIMBING or solutions.beats(index, trials, row):
                self._recall(trials.genomes[row], _REFUSED, True)
                self._knows(lane.change, _HARMFUL, lane.stage == _MIXING)
                continue
            solutions.put(index, trials, row)
            if not population.size or trials.beats(row, population, 0):
                population.size = 1
                population.put(0, trials, row)
        self.is_resting = False
        self.made += trials.size
        self.claim = self.opening_claim if self.made < self.opening else self._earned_claim()

    @kernel(inline=True)
    def _earned_claim(self) -> float:
        """The claim falls with its gap to the leader, as a share of the gap that plain climbing leaves."""
        best, gap = self.population, 0.0
        if precedes(self.leader_cost, self.leader_violation, best.costs[0], best.violations[0]):
            gap = (best.costs[0] - self.leader_cost) / (self.climbed_cost - self.leader_cost)
            gap = gap if best.violations[0] == 0.0 and 0.0 < gap < 1.0 else 1.0
        return self.trailing_claim + self.leading_claim * math.exp(-((gap / _TELLING_GAP) ** 2))
