"""Screened annealing with restarts and crossover.

The schedule sets the share of uphill moves that are taken, and the temperature follows, so the objective's
scale does not matter. With several trials out, a move may pass after the chain has gone on from where it was
drawn. Such moves are banked, and made again one upon another, so that a wide search takes many in a round.
"""

import math
from typing import Any

import numpy as np

from skerry.compiled import IntRows, Ints, as_floats, clip, copy_into, kernel
from skerry.engine.budget import UNLIMITED
from skerry.engine.coding import Operators, Space
from skerry.engine.individuals import Individuals, precedes
from skerry.engine.ranking import Ranking
from skerry.engine.record import Record
from skerry.engine.strategy import Strategy
from skerry.strategies.discrete.neighbourhood import MOVE_WORDS, Neighbourhood
from skerry.strategies.discrete.odds import KindOdds
from skerry.strategies.discrete.schedule import CHILD, DESCENT, LONG, RunSchedule
from skerry.strategies.discrete.screen import Sieve

# The notes of a trial. The cost, violation and load are those of the solution from which its move was drawn.
_KIND, _STEP, _COST, _VIOLATION, _LOAD, _BAR, _WORTH, _MOVE = range(8)
_START, _REPEAT = -1, -2  # in place of a kind
_REVIEW_EVERY = 16  # evaluations
_MEMORY = 0.01  # the weight of the newest trial in the running share that is taken
_ROUNDING = 1e-14  # A smaller share of the cost is no change, and must not become the unit.
_LARGEST_RISE = 1e25  # in units; the screens hold single precision
_SPECULATION = 0.1  # A batch holds one trial, and more with this many moves between them that would be taken.
_RESPONSIVENESS = 20.0  # The temperature can change by the factor e about this often in a run.
_LEAST_GAIN, _MOST_GAIN = 0.003, 0.1
_LONG_AGO = 4.0  # moves for each variable, after which no forecast is fresh
_ROUNDED_UP = 1.000001
_TEMPERATURES = (1e-30, 1e30)


class ChainStrategy(Strategy):
    """Its population is the best of the present run, and its archive holds the results of earlier ones."""

    operators: Operators
    parts: list[Neighbourhood]
    odds: KindOdds
    sieve: Sieve
    schedule: RunSchedule
    first_acceptance: float
    last_acceptance: float
    quench: float  # From this share of a run on, it only descends from the run's best.
    most_draws: int
    descent_claim: float  # Easy problems end with the opening descent, so other strategies wait for it.
    warm_stage: float  # the stage at which the first run begins, if it is given a solution to start from

    long_ago: float
    opener: Strategy  # When this one rests, the chain takes over its best.
    has_opener: bool

    current: Individuals
    load: float  # of the current solution; NaN if it is unknown, or there is no inequality
    run_load: float  # of the population
    has_current: bool
    step: int  # It counts the changes of the current solution.
    first_step: int  # of this run
    unit: float  # Rises and temperatures count in the first change of cost that was seen.
    temperature: float
    child_temperature: float
    acceptance: float
    gain: float  # how strongly one trial moves the temperature
    is_descending: bool
    least_rise: float  # from the best of the descent, and a little more for rounding
    taken: float
    review_in: int
    last_progress: float
    run_cost: float  # of the population, as the chain left it
    rival: int  # the row of the archive that this run's result may replace, or -1 for the worst
    bank: IntRows  # the notes of moves that passed too late
    banked: int

    can_overlap = True
    notes_per_trial = _MOVE + MOVE_WORDS

    def __init__(self, space: Space, batch_size: int, **fields: Any) -> None:
        coding = space.coding()
        super().__init__(
            coding,
            1,
            batch_size,
            operators=space.operators(),
            current=Individuals.empty(1, coding.genes),
            bank=np.zeros((batch_size, self.notes_per_trial), np.int64),
            long_ago=_LONG_AGO * space.variable_count,
            taken=0.5,
            rival=-1,
            last_progress=-1.0,
            **fields,
        )
        self.sieve.clock = self.long_ago

    def join(self, record: Record, ranking: Ranking, may_overlap: bool) -> None:
        super().join(record, ranking, may_overlap)
        self.sieve.rng = self.rng

    @property
    def result_label(self) -> str:
        return "annealing"

    @kernel
    def ask(self) -> None:
        if self.has_opener and self.opener.is_resting and self.opener.population.size:
            self.has_opener = False
            self._move_to(self.opener.population, 0, math.nan)
        if self.review_in <= 0:
            self._review()
        trials, current = self.new_trials, self.current
        # Alone, it proposes so few that a batch seldom holds two moves that would be taken.
        usual = int(1.0 + _SPECULATION / (self.taken + 1e-3)) if self.has_current else 1
        trials.size = min(usual if self.trials_wanted == UNLIMITED else self.trials_wanted, len(trials.costs))
        if not self.has_current:
            for row in range(trials.size):
                trials.notes[row, _KIND], trials.notes[row, _STEP] = _START, self.step
                self._draw_start(trials.genomes[row])
            return
        repeats = min(self.banked, trials.size)
        for row in range(repeats):
            self._repeat(row)
        self.banked -= repeats
        for row in range(repeats, trials.size):
            copy_into(trials.genomes[row], current.genomes[0])
            self._propose(trials.genomes[row], trials.notes[row])

    @kernel
    def _draw_start(self, genome: Ints) -> None:
        archive, rng, run = self.archive, self.rng, self.schedule.run
        if run != CHILD or archive.size < 2:
            self.operators.randomize(genome, rng)
            return
        mother = self._extreme(True) if rng.below(2) else rng.below(archive.size)
        father = (mother + 1 + rng.below(archive.size - 1)) % archive.size
        self.rival = father if archive.beats(mother, archive, father) else mother
        copy_into(genome, archive.genomes[mother])
        for index, part in enumerate(self.parts):
            parents = archive.genomes[mother][part.span()], archive.genomes[father][part.span()]
            part.cross(parents[0], parents[1], genome[part.span()], self.odds.best_of(index), rng)

    @kernel
    def _extreme(self, is_best: bool) -> int:
        """The archive's best row, or its worst."""
        chosen = 0
        for row in range(1, self.archive.size):
            if self.archive.beats(row, self.archive, chosen) == is_best:
                chosen = row
        return chosen

    @kernel(inline=True)
    def _propose(self, genome: Ints, notes: Ints) -> None:
        # The descent makes only the smallest moves, so the screens blame no variable for another's harm.
        kind = 0 if self.schedule.run == DESCENT else self.odds.draw(self.rng)
        sieve, reals = self.sieve, as_floats(notes)
        part, own_kind = self.parts[self.odds.parts[kind]], self.odds.own_kinds[kind]
        sieve.temperature, sieve.skipped = 0.0 if self.is_descending else self.temperature, 0.0
        # The screens know only the cost, which matters little until the constraints are met.
        sieve.draws_left = self.most_draws if self.current.violations[0] == 0.0 else 1
        sieve.slack, sieve.leeway = -self.load, 0.0
        if self.schedule.has_leeway and self.least_rise < math.inf:
            sieve.leeway = max(0.0, self.least_rise - (self.current.costs[0] - self.run_cost) / self.unit)
        part.propose(genome[part.span()], own_kind, notes[_MOVE:], sieve)
        notes[_KIND], notes[_STEP], reals[_BAR], reals[_LOAD] = kind, self.step, sieve.bar, self.load
        reals[_COST], reals[_VIOLATION] = self.current.costs[0], self.current.violations[0]
        reals[_WORTH] = (sieve.worth + sieve.skipped) * part.gauges[own_kind]

    @kernel
    def _repeat(self, row: int) -> None:
        """Make a banked move on top of those in the rows before."""
        trials, banked = self.new_trials, self.bank[self.banked - 1 - row]
        genome, kind = trials.genomes[row], banked[_KIND]
        copy_into(genome, trials.genomes[row - 1] if row else self.current.genomes[0])
        part = self.parts[self.odds.parts[kind]]
        part.repeat(genome[part.span()], self.odds.own_kinds[kind], banked[_MOVE:])
        copy_into(trials.notes[row], banked)
        trials.notes[row, _KIND], trials.notes[row, _STEP] = _REPEAT, self.step

    @kernel
    def tell(self) -> None:
        trials, current = self.trials, self.current
        self.review_in -= trials.size
        self.schedule.made += trials.size
        for row in range(trials.size):
            notes = trials.notes[row]
            if notes[_STEP] < self.first_step:
                continue
            has_passed = notes[_KIND] >= 0 and self._learn(row)
            if not self.has_current or trials.beats(row, current, 0) or self._may_climb(row):
                self._move_to(trials, row, self._load_of(row))
            elif has_passed and self.banked < len(self.bank):
                copy_into(self.bank[self.banked], notes)
                self.banked += self.parts[self.odds.parts[notes[_KIND]]].can_repeat

    @kernel(inline=True)
    def _may_climb(self, row: int) -> bool:
        """Metropolis's test of a trial that is no better than the current solution."""
        trials, current, notes = self.trials, self.current, self.trials.notes[row]
        if notes[_KIND] == _START or (notes[_KIND] != _REPEAT and notes[_STEP] != self.step):
            return False
        rise = trials.costs[row] - current.costs[0]
        return (
            trials.violations[row] == current.violations[0] and not rise > as_floats(notes)[_BAR] * self.unit
        )

    @kernel(inline=True)
    def _load_of(self, row: int) -> float:
        """The residual of a trial's tightest inequality, in units of that one's size."""
        ranking, residuals, load = self.trial_ranking, self.trials.residuals[row], -math.inf
        for index in range(len(residuals)):
            if not ranking.constraints.equality[index] and ranking.sizes[index] > 0.0:
                load = max(load, residuals[index] / ranking.sizes[index])
        return load if abs(load) < _LARGEST_RISE else math.nan

    @kernel(inline=True)
    def _learn(self, row: int) -> bool:
        """Learn from a move's outcome. Return whether it changed the cost and passed Metropolis's test."""
        trials, notes, reals = self.trials, self.trials.notes[row], as_floats(self.trials.notes[row])
        kind, cost, violation = notes[_KIND], trials.costs[row], trials.violations[row]
        rise, sieve, part = cost - reals[_COST], self.sieve, self.parts[self.odds.parts[kind]]
        if violation == reals[_VIOLATION] and abs(rise) < math.inf:
            rise = rise if abs(rise) > _ROUNDING * abs(cost) else 0.0
            self.unit = self.unit or abs(rise)
            rise = clip(rise / self.unit, -_LARGEST_RISE, _LARGEST_RISE) if rise else 0.0
            passes = rise <= reals[_BAR]
            if rise > 0.0 and not self.schedule.has_leeway:
                self.least_rise = min(self.least_rise, _ROUNDED_UP * rise)
            self._adjust_temperature(rise, passes, reals[_WORTH], self.odds.voices[kind])
            # In a descent any gain counts, or real numbers would never be refined.
            fall = 1.0 * (rise < 0.0) if self.is_descending else -rise / (self.temperature or 1.0)
        else:
            rise, passes = math.nan, precedes(cost, violation, reals[_COST], reals[_VIOLATION])
            fall = 1.0 * passes
        sieve.bar, sieve.load_rise = reals[_BAR], self._load_of(row) - reals[_LOAD]
        part.teach(trials.genomes[row][part.span()], self.odds.own_kinds[kind], notes[_MOVE:], rise, sieve)
        self.taken += _MEMORY * (passes - self.taken)
        if self.schedule.run != DESCENT:
            self.odds.credit(kind, fall)
        return passes and rise != 0.0

    @kernel(inline=True)
    def _adjust_temperature(self, rise: float, passes: bool, worth: float, voice: float) -> None:
        """A trial stands for `worth` blind moves, of which all others were skipped as too far uphill."""
        if not worth:
            return
        if self.temperature == 0.0:
            self.temperature = max(rise, 0.0) / -math.log(self.acceptance)
        elif not self.is_descending:
            wanted = clip(self.acceptance * (worth - (rise <= 0.0)), 0.0, 2.0)
            factor = 1.0 + voice * self.gain * (wanted - (passes and rise > 0.0))
            self.temperature = clip(self.temperature * factor, _TEMPERATURES[0], _TEMPERATURES[1])

    @kernel
    def _move_to(self, source: Individuals, row: int, load: float) -> None:
        current, best = self.current, self.population
        for part in self.parts:
            part.follow(current.genomes[0][part.span()], source.genomes[row][part.span()])
        current.put(0, source, row)
        self.load = load
        self.step += 1
        self.sieve.clock += 1.0
        if not self.has_current or current.beats(0, best, 0):
            best.put(0, current, 0)
            self.run_load = load
            self.least_rise = self.least_rise if self.schedule.has_leeway else math.inf
            best.size, self.run_cost, self.schedule.gained_at = 1, current.costs[0], self.schedule.made
        self.has_current = True

    @kernel
    def _review(self) -> None:
        """Follow the schedule: begin a new run if one is due, and set the share of moves to take."""
        schedule, progress = self.schedule, self.progress
        if (
            self.has_current and self.population.costs[0] != self.run_cost
        ):  # The search was given a better one.
            self._move_to(self.population, 0, math.nan)
            self.run_cost, self.run_load = self.population.costs[0], math.nan
        if self.last_progress < 0.0:
            schedule.begin(progress)
            schedule.first_stage = max(schedule.first_stage, self.warm_stage)
        elif progress < self.last_progress:
            schedule.lengthen()
            schedule.begin(progress)
            self._restart()
        elif self.has_current and schedule.share_done(progress) >= 1.0:
            schedule.advance(self.run_cost if self.population.violations[0] == 0.0 else math.inf, progress)
            self._restart()
        self.last_progress, self.review_in = progress, _REVIEW_EVERY
        share = schedule.share_done(progress)
        stage = schedule.first_stage + (1.0 - schedule.first_stage) * share
        self.acceptance = self.first_acceptance * (self.last_acceptance / self.first_acceptance) ** stage
        self.gain = clip(
            _RESPONSIVENESS / (self.acceptance * (1.0 + schedule.made / max(share, 0.01))),
            _LEAST_GAIN,
            _MOST_GAIN,
        )
        if schedule.run != CHILD and stage < schedule.child_stage and self.temperature:
            self.child_temperature = self.temperature
        was_descending, self.is_descending = (
            self.is_descending,
            share >= self.quench or schedule.run == DESCENT,
        )
        if self.is_descending and not was_descending and self.has_current:
            self._move_to(self.population, 0, self.run_load)
        self.odds.update(self.is_descending)
        self.claim = self.descent_claim if schedule.review_descent() else 1.0

    @kernel
    def _restart(self) -> None:
        """Keep the run's result, and make ready for the run that the schedule has begun."""
        archive, result, run = self.archive, self.population, self.schedule.run
        is_new = self.has_current
        for row in range(archive.size):
            is_new &= archive.costs[row] != result.costs[0] or archive.violations[row] != result.violations[0]
        if is_new and (self.rival < 0 or archive.size < len(archive.costs)):
            self.remember(result, 0)
        elif is_new and result.beats(0, archive, self.rival):
            archive.put(self.rival, result, 0)
        self.step += 1
        self.first_step, self.has_current, self.banked, self.rival = self.step, False, 0, -1
        self.temperature = self.child_temperature if run == CHILD else 0.0
        self.sieve.clock += self.long_ago
        if run == LONG and archive.size:
            self._move_to(archive, self._extreme(True), math.nan)
