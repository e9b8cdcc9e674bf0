"""The island that fills the front: steps from the members with most room, of the kinds that have paid."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, IntRows, Ints, copy_into, kernel, virtual
from skerry.engine.coding import Operators, Space
from skerry.engine.front.archive import FrontArchive
from skerry.strategies.pareto.island import FrontIsland
from skerry.strategies.pareto.odds import MoveOdds

_SCOUT = -1
_CROSS_NEAR, _CROSS_FAR, _MOVES = range(3)  # the space's own moves follow
_END_CHANCE, _ANY_CHANCE = 0.05, 0.07  # of a parent that is not the most promising
_TRY = 0.3  # what a step from a member adds to its tries
_LAST_GREED = 1.5
_FEWEST_TRIALS, _MOST_TRIALS = 3, 64


class FillingIsland(FrontIsland):
    """For any space, with that space's moves and crossover."""

    operators: Operators
    odds: MoveOdds
    scouts: int  # it tries random solutions until it has made this many
    width: int  # above 1, it fills each round of turns to this many evaluations
    made: int
    kinds: Ints  # by trial
    tries: Floats  # by trial, those of its parent
    parents: IntRows

    def __init__(self, space: Space, front: FrontArchive, width: int, kinds: int = 0, **fields: Any) -> None:
        operators, coding, batch_size = space.operators(), space.coding(), max(width, _MOST_TRIALS)
        super().__init__(
            coding,
            front,
            1,
            batch_size,
            operators=operators,
            odds=MoveOdds(kinds or _MOVES + operators.kinds()),
            width=width,
            kinds=np.zeros(batch_size, np.int64),
            tries=np.zeros(batch_size),
            parents=np.zeros((batch_size, coding.genes), np.int64),
            **fields,
        )

    @kernel
    def ask(self) -> None:
        trials, front, record = self.trials, self.front, self.record
        self.read_record()
        self.odds.greed = _LAST_GREED * self.progress**2
        trials.size = min(max(_FEWEST_TRIALS, self.made // 500), _MOST_TRIALS)
        if self.width > 1:
            trials.size = self.width - record.released % self.width
        for trial in range(trials.size):
            if record.known + self.made + trial < self.scouts or front.size == 0:
                self.kinds[trial] = _SCOUT
                self.operators.randomize(trials.genomes[trial], self.rng)
                continue
            parent = self._choose_parent()
            front.count_tries(parent, _TRY)
            self.kinds[trial], self.tries[trial] = self.odds.draw(self.rng), front.tries[parent]
            copy_into(self.parents[trial], front.genomes[parent])
            copy_into(trials.genomes[trial], front.genomes[parent])
            self.vary(trial, parent)

    @kernel(inline=True)
    def _choose_parent(self) -> int:
        front, chance = self.front, self.rng.random()
        if chance < _END_CHANCE:
            return front.ends[self.rng.below(len(front.ends))]
        return front.any_member(self.rng) if chance < _END_CHANCE + _ANY_CHANCE else front.promise.top()

    @kernel
    def mate(self, parent: int) -> int:
        """A neighbour, as likely to be among the nearest ten as among the next ninety."""
        reach = math.exp(self.rng.random() * math.log(self.front.size))
        return self.front.neighbour(parent, int(reach) + 1, self.rng)

    @virtual
    def vary(self, trial: int, parent: int) -> None:
        """Change a trial, which is a copy of its parent."""
        front, child, kind = self.front, self.trials.genomes[trial], self.kinds[trial]
        if kind >= _MOVES:
            self.operators.move(child, kind - _MOVES, self.rng)
            return
        mate = front.genomes[
            self.mate(parent) if kind == _CROSS_FAR else front.neighbour(parent, 2, self.rng)
        ]
        if len(child) > 1:
            self.operators.cross(self.parents[trial], mate, child, self.rng)
        if (
            self.coding.distance(child, self.parents[trial]) == 0.0
            or self.coding.distance(child, mate) == 0.0
        ):
            self.operators.mutate(child, self.rng)

    @virtual
    def note_success(self, trial: int, is_advance: bool) -> None:
        """The trial has become the newest member. In an advance, it has beaten others."""
        self.operators.learn(self.parents[trial], self.trials.genomes[trial])

    @kernel
    def tell(self) -> None:
        front = self.front
        self.read_values()
        self.made += self.trials.size
        for trial in range(self.trials.size):
            size = front.size
            gain = self.submit(trial)
            if self.kinds[trial] == _SCOUT:
                continue
            self.odds.learn(self.kinds[trial], gain)
            if gain > 0.0:
                # One that gains little on its parent has no better prospects.
                front.count_tries(front.newest, min(self.tries[trial], 0.1 * front.room[front.newest] / gain))
                self.note_success(trial, front.size <= size)
