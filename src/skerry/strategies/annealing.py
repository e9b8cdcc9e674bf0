"""Plain simulated annealing on any space, which can take a move that the user writes.

The schedule sets the share of uphill moves that are taken, and the temperature follows, so the objective's
scale does not matter. Kinds of move are drawn in proportion to how far they lead downhill.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.compiled import Flags, Floats, copy_into, kernel
from skerry.engine.budget import UNLIMITED
from skerry.engine.coding import Operators
from skerry.engine.island import Island
from skerry.engine.plan import LazyIslands, Plan, Problem, check_size
from skerry.engine.settings import IslandSettings
from skerry.errors import check_number
from skerry.spaces.custom import with_user_operators

_KIND, _TOPIC = range(2)  # the notes of a trial
_NO_MOVE = -1
_MOST_TRIALS = 32
_BATCH_GENES = 2**18  # more in a batch would leave the processor's cache
_EPOCH = 256  # evaluations, for each island
_QUENCH = 0.96  # from this share of the run on, only the best solution is improved
_MEMORY = 0.002  # the weight of the newest trial in a running share
_LARGEST_FALL = 10.0  # in temperatures; no more is credited to a kind of move
_LEAST_SHARE = 0.04  # of the most successful kind's weight, which every kind keeps


class AnnealingIsland(Island):
    """The population is the current solution. A batch is several moves from it, of which one may be taken."""

    operators: Operators
    first_acceptance: float
    last_acceptance: float
    temperature: float
    taken: float  # the running share of trials that could be taken
    successes: Floats  # by kind of move, the running mean of the squared fall in cost, in temperatures
    gauging: Flags  # by kind of move, whether the shares of uphill moves are counted on it
    least_trials: int

    can_overlap = True
    notes_per_trial = 2

    @kernel
    def ask(self) -> None:
        current, trials = self.population, self.new_trials
        if current.size == 0:
            trials.size = 1
            trials.notes[0, _KIND] = _NO_MOVE
            self.operators.randomize(trials.genomes[0], self.rng)
            return
        for guest in range(self.guests.size):
            if self.guests.beats(guest, current, 0):
                current.put(0, self.guests, guest)
        if self.progress >= _QUENCH and self.archive.beats(0, current, 0):
            current.put(0, self.archive, 0)
        # Few enough that a batch seldom holds two moves that would have been taken.
        self.answer_quorum = int(min(max(1.5 + 0.25 / self.taken, self.least_trials), len(trials.costs)))
        trials.size = self.share_of(self.answer_quorum)
        for row in range(trials.size):
            kind = trials.notes[row, _KIND] = self._draw_kind()
            copy_into(trials.genomes[row], current.genomes[0])
            self.operators.move(trials.genomes[row], kind, self.rng)
            trials.notes[row, _TOPIC] = self.operators.topic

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
        if current.size == 0:
            trials.rank()
        chosen = self._choose() if current.size else trials.order[0]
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
            passes, rise = trials.beats(row, current, 0), trials.costs[row] - current.costs[0]
            is_comparable = trials.violations[row] == current.violations[0] and abs(rise) < np.inf
            kind = trials.notes[row, _KIND]
            if kind == _NO_MOVE:  # It was drawn at random before there was a solution.
                chosen = row if passes else chosen
                continue
            self._credit(kind, rise if is_comparable else -self.temperature * passes)
            if is_comparable:
                self.operators.note_rise(trials.notes[row, _TOPIC], rise)
            if not passes and not current.beats(0, trials, row):
                neutral = row
            elif not passes and is_comparable and self.progress < _QUENCH:
                passes = self._climbs(rise, wanted, self.gauging[kind])
            self.taken += _MEMORY * ((passes or neutral == row) - self.taken)
            if passes and (chosen < 0 or trials.beats(row, trials, chosen)):
                chosen = row
        return chosen if chosen >= 0 else neutral

    @kernel(inline=True)
    def _credit(self, kind: int, rise: float) -> None:
        fall = min(-rise / self.temperature, _LARGEST_FALL) if rise < 0.0 else 0.0
        self.successes[kind] += 0.5 * _MEMORY * (fall * fall - self.successes[kind])

    @kernel
    def _climbs(self, rise: float, wanted: float, is_gauging: bool) -> bool:
        """Metropolis's test. It also moves the temperature toward the one that gives the wanted share."""
        if self.temperature == 0.0:
            self.temperature = rise / -math.log(wanted)
        chance = math.exp(-rise / self.temperature)
        if is_gauging:
            self.temperature *= 1.0 + 0.015 * (wanted - chance) / math.sqrt(wanted + 0.01)
        return self.rng.random() < chance


@dataclass(frozen=True, kw_only=True)
class Annealing(IslandSettings):
    """Islands that anneal, and take over a visitor that is better than their current solution.

    acceptance: the share of uphill moves taken at the start. It falls geometrically to almost none. In an
        order of n elements it is 5 / n of this, as only blind moves are counted, and few of those are good.
    mutation:   a move of your own, `mutation(genome, rng)`, which competes with the built-in ones.
    """

    islands: int = 2
    acceptance: float = 0.2
    mutation: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("acceptance", self.acceptance, 1e-9, 0.9)

    def plan(self, problem: Problem) -> Plan:
        space = problem.space
        least_trials = max(2, math.ceil(problem.width / self.islands))
        batch_size = max(least_trials, min(_MOST_TRIALS, _BATCH_GENES // space.variable_count))
        check_size(2 * self.islands * batch_size, space.variable_count)
        cycle = min(max(5 * space.variable_count**2, 2000), 2_000_000)
        epoch = min(_EPOCH * self.islands, max(self.islands, (problem.max_evals or cycle) // 50))
        epoch = max(epoch, 2 * problem.width)
        return self.connect(
            space=space,
            islands=LazyIslands(self.islands, lambda _: self._island(problem, least_trials, batch_size)),
            opening=epoch,
            per_epoch=epoch * self.migration.interval,
            patience=5 * cycle // 2,
            cycle=cycle,
        )

    def _island(self, problem: Problem, least_trials: int, batch_size: int) -> Island:
        operators, size = (
            with_user_operators(problem.space, None, self.mutation),
            problem.space.variable_count,
        )
        # Moves that have been learnt are often undone at once, so their share says little of the temperature.
        gauging = np.array(operators.blind_kinds())
        first, last = (1.0, 0.1 / size) if gauging.all() else (min(1.0, 5.0 / size), 0.03 / size)
        return AnnealingIsland(
            problem.space.coding(),
            1,
            batch_size,
            operators=operators,
            first_acceptance=first * self.acceptance,
            last_acceptance=min(first * self.acceptance, last),
            taken=0.5,
            successes=np.full(len(gauging), 0.1),
            gauging=gauging,
            least_trials=least_trials,
            most_out=UNLIMITED if problem.width > 1 else 1,
        )
