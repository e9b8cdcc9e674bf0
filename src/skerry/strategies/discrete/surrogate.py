"""For a few hundred costly evaluations: a Gaussian process chooses among solutions near the best.

Two solutions' costs are the more alike the less far apart the solutions are. Each trial is the candidate
with the least lower confidence bound.
"""

import math
from typing import Any

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Struct, copy_into, kernel
from skerry.compiled.algebra import cholesky, dot, solve_factored
from skerry.engine.coding import Operators, Space
from skerry.engine.individuals import Individuals
from skerry.engine.strategy import Strategy
from skerry.strategies.discrete.neighbourhood import Neighbourhood

_CANDIDATES, _FINALISTS = 200, 24  # Only the finalists have their uncertainty worked out.
_EXACT_NUGGET, _NOISY_NUGGET = 0.02, 0.3
_SCALING_PAIRS = 16
_MOST_CHANGES = 4
_BUILDING = 0.5  # the chance that a later candidate builds on the best so far, and not on the centre
_BLIND_SHARE = 0.5  # With several parts, the process alone would keep refining the safest one.
_BOLDNESS = 1.0  # deviations


class SurrogateFit(Struct, saved=False):
    """All of this follows from the samples, so a resumed run works it out again."""

    covariance: FloatRows
    factor: FloatRows
    factored: int
    nugget: float
    scores: Floats  # the costs, made comparable and standardised
    weights: Floats
    solved: Floats
    candidates: Individuals  # with their expected scores
    likeness: FloatRows  # of each candidate to each sample


class SurrogateStrategy(Strategy):
    operators: Operators
    parts: list[Neighbourhood]
    reaches: Floats  # by part, the distance over which likeness falls by the factor e
    shares: Floats  # by part, of the variables
    fit: SurrogateFit
    samples: Individuals
    read: int  # the record's arrivals that it has taken in
    scouts: int  # It draws solutions at random until the record has this many.
    allowance: int  # It rests when the record has this many.

    can_overlap = True

    def __init__(self, space: Space, batch_size: int, capacity: int, **fields: Any) -> None:
        coding = space.coding()
        fit = SurrogateFit(
            covariance=np.zeros((capacity, capacity)),
            factor=np.zeros((capacity, capacity)),
            scores=np.zeros(capacity),
            weights=np.zeros(capacity),
            solved=np.zeros(capacity),
            candidates=Individuals.empty(_CANDIDATES, coding.genes),
            likeness=np.zeros((_CANDIDATES, capacity)),
        )
        samples = Individuals.empty(capacity, coding.genes)
        super().__init__(
            coding, 4, batch_size, operators=space.operators(), fit=fit, samples=samples, **fields
        )
        self.reaches = np.zeros(len(self.parts))

    @property
    def result_label(self) -> str:
        return "models"

    @kernel
    def ask(self) -> None:
        trials = self.new_trials
        trials.size = min(self.trials_wanted, len(trials.costs)) if self.overlaps_batches else 1
        self._read_record()
        is_scouting = self.record.size < self.scouts or self.samples.size < 2
        centre = -1 if is_scouting else self._refit()
        for row in range(trials.size):
            if is_scouting:
                self.operators.randomize(trials.genomes[row], self.rng)
            else:
                copy_into(trials.genomes[row], self.fit.candidates.genomes[self._choose(centre)])
        self.is_resting = self.record.size + trials.size >= self.allowance

    @kernel
    def tell(self) -> None:
        self.population.absorb(self.trials, len(self.population.costs))

    @kernel
    def _read_record(self) -> None:
        record, samples = self.record, self.samples
        while self.read < record.arrived and samples.size < len(samples.costs):
            slot, row = record.arrivals[self.read], samples.size
            copy_into(samples.genomes[row], record.genomes[slot])
            samples.costs[row], samples.violations[row] = record.costs[slot], record.violations[slot]
            self.read, samples.size = self.read + 1, row + 1

    @kernel
    def _measure_reaches(self) -> None:
        """A part's reach is the mean distance between random solutions, over its share of the variables."""
        pair = self.fit.candidates.genomes
        for _ in range(_SCALING_PAIRS):
            self.operators.randomize(pair[0], self.rng)
            self.operators.randomize(pair[1], self.rng)
            for index, part in enumerate(self.parts):
                distance = part.distance(pair[0][part.span()], pair[1][part.span()])
                self.reaches[index] += (distance + 1e-3) / (_SCALING_PAIRS * self.shares[index])

    @kernel
    def _compare(self, genome: Ints, likeness: Floats) -> float:
        """Write its likeness to the first samples, and return the greatest."""
        greatest = 0.0
        for row in range(len(likeness)):
            distance, sample = 0.0, self.samples.genomes[row]
            for index, part in enumerate(self.parts):
                distance += part.distance(genome[part.span()], sample[part.span()]) / self.reaches[index]
            likeness[row] = math.exp(-distance)
            greatest = max(greatest, likeness[row])
        return greatest

    @kernel
    def _refit(self) -> int:
        """Bring the process up to date, and return the sample that it believes best."""
        fit, samples, size = self.fit, self.samples, self.samples.size
        if self.reaches[0] == 0.0:
            self._measure_reaches()
        nugget = _NOISY_NUGGET if self.is_noisy else _EXACT_NUGGET
        done, fit.nugget = fit.factored if nugget == fit.nugget else 0, nugget
        for row in range(done, size):
            self._compare(samples.genomes[row], fit.covariance[row, :row])
            fit.covariance[row, row] = 1.0 + nugget
        # A user's own distance may be no covariance. The samples from the first that fails on are left out.
        while not cholesky(fit.covariance[:size], fit.factor[:size], done):
            size -= 1
        fit.factored = size
        self._score()
        weights = fit.weights[:size]
        copy_into(weights, fit.scores[:size])
        solve_factored(fit.factor, weights)
        centre = samples.order[0]
        if self.is_noisy:
            centre = 0
            for row in range(size):
                if fit.scores[row] - nugget * weights[row] < fit.scores[centre] - nugget * weights[centre]:
                    centre = row
            self.recommended.size = 1
            self.recommended.put(0, samples, centre)
        return centre

    @kernel
    def _score(self) -> None:
        """An infeasible or failed sample counts as worse than all feasible ones, by its rank."""
        samples, scores = self.samples, self.fit.scores[: self.samples.size]
        samples.rank()
        order, good = samples.order[: samples.size], 0
        for row in order:
            good += samples.violations[row] == 0.0 and samples.costs[row] < math.inf
        least = max(samples.costs[order[0]], -1e300)
        # A few huge costs would flatten the differences among the rest.
        span = min(samples.costs[order[max(0, good - 1) * 49 // 50]], 1e300) - least
        rank = 0
        for place, row in enumerate(order):
            rank = place if samples.beats(order[rank], samples, row) else rank
            share = (
                min(max(samples.costs[row] - least, 0.0) / span, 1.0)
                if place < good and span > 0.0
                else 1.0 * (place >= good)
            )
            scores[row] = share + (place >= good) * rank / len(order)
        mean = squares = 0.0
        for score in scores:
            mean, squares = mean + score / len(scores), squares + score * score / len(scores)
        for row in range(len(scores)):
            scores[row] = (scores[row] - mean) / math.sqrt(max(squares - mean * mean, 1e-12))

    @kernel
    def _choose(self, centre: int) -> int:
        """Draw candidates around a sample, and return the most promising."""
        fit, rng, size = self.fit, self.rng, self.fit.factored
        candidates, leader = fit.candidates, 0
        for row in range(_CANDIDATES):
            genome, likeness = candidates.genomes[row], fit.likeness[row, :size]
            builds = row > _CANDIDATES // 2 and rng.random() < _BUILDING
            copy_into(genome, candidates.genomes[leader] if builds else self.samples.genomes[centre])
            for _ in range(1 + rng.below(1 + rng.below(_MOST_CHANGES + 1))):
                self.operators.mutate(genome, rng)
            is_new = self._compare(genome, likeness) < 1.0
            candidates.costs[row] = dot(likeness, fit.weights) if is_new else math.inf
            leader = row if candidates.costs[row] < candidates.costs[leader] else leader
        if len(self.parts) > 1 and candidates.costs[0] < math.inf and rng.random() < _BLIND_SHARE:
            return 0
        candidates.size = _CANDIDATES
        candidates.rank()
        chosen, least = candidates.order[0], math.inf
        for row in candidates.order[:_FINALISTS]:
            likeness = fit.likeness[row, :size]
            copy_into(fit.solved, likeness)
            solve_factored(fit.factor, fit.solved[:size])
            bound = candidates.costs[row] - _BOLDNESS * math.sqrt(max(0.0, 1.0 - dot(likeness, fit.solved)))
            if bound < least:
                chosen, least = row, bound
        return chosen
