"""Simulated annealing on any space: the default for bits, permutations and partitions.

The schedule sets the share of uphill moves that are taken, and the temperature follows, so the objective's
scale does not matter. Kinds of move are drawn in proportion to how often they lead downhill.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.compiled import Floats, Ints, copy_into, kernel
from skerry.engine.coding import Operators
from skerry.engine.island import Island
from skerry.engine.migration.policies import Migration, SomMigration
from skerry.engine.plan import MAX_ISLANDS, Plan, Problem, check_size
from skerry.errors import check_number, check_part, settle_count
from skerry.spaces.custom import with_user_operators

_MOST_TRIALS = 32
_EPOCH = 256  # evaluations, for each island
_QUENCH = 0.93  # from this share of the run on, only the best solution is improved
_MEMORY = 0.002  # the weight of the newest trial in a running share
_LEAST_SHARE = 0.04  # of the most successful kind's weight, which every kind keeps


class AnnealingIsland(Island):
    """The population is the current solution. A batch is several moves from it, of which one may be taken."""

    operators: Operators
    first_acceptance: float
    last_acceptance: float
    temperature: float
    taken: float  # the running share of trials that are taken
    successes: Floats  # by kind of move, the running share that lead downhill
    kinds: Ints  # by trial

    @kernel
    def ask(self) -> None:
        current, trials = self.population, self.trials
        if current.size == 0:
            trials.size = 1
            self.operators.randomize(trials.genomes[0], self.rng)
            return
        for guest in range(self.guests.size):
            if self.guests.beats(guest, current, 0):
                current.put(0, self.guests, guest)
        if self.progress >= _QUENCH and self.archive.beats(0, current, 0):
            current.put(0, self.archive, 0)
        # Few enough that a batch seldom holds two moves that would have been taken.
        trials.size = int(min(2.0 + 0.25 / self.taken, len(self.kinds)))
        for row in range(trials.size):
            self.kinds[row] = self._draw_kind()
            copy_into(trials.genomes[row], current.genomes[0])
            self.operators.move(trials.genomes[row], self.kinds[row], self.rng)

    @kernel
    def _draw_kind(self) -> int:
        most = total = 0.0
        for success in self.successes:
            most, total = max(most, success), total + success
        floor = _LEAST_SHARE * most
        mark = self.rng.random() * (total + floor * len(self.successes))
        for kind in range(len(self.successes)):
            mark -= self.successes[kind] + floor
            if mark < 0.0:
                return kind
        return self.rng.below(len(self.successes))

    @kernel
    def tell(self) -> None:
        current, trials, best = self.population, self.trials, self.archive
        chosen = self._choose() if current.size else 0
        if chosen < 0:
            return
        if current.size:
            self.operators.learn(current.genomes[0], trials.genomes[chosen])
        current.size = 1
        current.put(0, trials, chosen)
        if best.size == 0 or current.beats(0, best, 0):
            best.size = 1
            best.put(0, current, 0)

    @kernel
    def _choose(self) -> int:
        """The best trial that passes Metropolis's test with another cost, else a neutral one, or -1."""
        current, trials = self.population, self.trials
        wanted = self.first_acceptance * (self.last_acceptance / self.first_acceptance) ** self.progress
        chosen = neutral = -1
        for row in range(trials.size):
            passes = trials.beats(row, current, 0)
            kind = self.kinds[row]
            self.successes[kind] += _MEMORY * (passes - self.successes[kind])
            if not passes and not current.beats(0, trials, row):
                neutral = row
            elif not passes and trials.violations[row] == current.violations[0] and self.progress < _QUENCH:
                passes = self._climbs(trials.costs[row] - current.costs[0], wanted)
            self.taken += _MEMORY * (passes - self.taken)
            if passes and (chosen < 0 or trials.beats(row, trials, chosen)):
                chosen = row
        return chosen if chosen >= 0 else neutral

    @kernel
    def _climbs(self, rise: float, wanted: float) -> bool:
        """Metropolis's test. It also moves the temperature toward the one that gives the wanted share."""
        if rise == np.inf:
            return False
        if self.temperature == 0.0:
            self.temperature = rise / -math.log(wanted)
        chance = math.exp(-rise / self.temperature)
        self.temperature *= 1.0 + 0.02 * (wanted - chance) / math.sqrt(wanted + 0.01)
        return self.rng.random() < chance


def _batch_size(genes: int) -> int:
    return _MOST_TRIALS if genes <= 2**22 else 2


@dataclass(frozen=True, kw_only=True)
class Annealing:
    """Islands that anneal, and take over a visitor that is better than their current solution.

    acceptance: the share of uphill moves taken at the start. It falls geometrically to almost none.
    mutation:   a move of your own, `mutation(genome, rng)`, which competes with the built-in ones.
    """

    islands: int = 2
    acceptance: float = 0.2
    migration: Migration = SomMigration()  # noqa: RUF009
    mutation: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        check_part("migration", self.migration, Migration)
        settle_count(self, "islands", most=MAX_ISLANDS)
        check_number("acceptance", self.acceptance, 1e-9, 0.9)

    def plan(self, problem: Problem) -> Plan:
        space = problem.space
        check_size(2 * self.islands * _batch_size(space.dimension), space.dimension)
        cycle = min(max(5 * space.dimension**2, 2000), 2_000_000)
        epoch = min(_EPOCH * self.islands, max(self.islands, (problem.max_evals or cycle) // 50))
        return Plan(
            space=space,
            islands=[self._island(problem) for _ in range(self.islands)],
            opening=epoch,
            per_epoch=epoch * self.migration.interval,
            patience=5 * cycle // 2,
            cycle=cycle,
            migration=self.migration,
        )

    def _island(self, problem: Problem) -> Island:
        operators = with_user_operators(problem.space, None, self.mutation)
        return AnnealingIsland(
            problem.space.coding(),
            1,
            _batch_size(problem.space.dimension),
            operators=operators,
            first_acceptance=self.acceptance,
            last_acceptance=min(self.acceptance, 0.1 / problem.space.dimension),
            taken=0.5,
            successes=np.full(operators.kinds(), 0.1),
            kinds=np.zeros(_batch_size(problem.space.dimension), np.int64),
        )
