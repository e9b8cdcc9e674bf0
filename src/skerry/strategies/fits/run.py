"""One local search of a fit: a trust region on a model of each misfit and each constraint.

As in DFO-LS (Cartis, Fiala, Marteau and Roberts, 2019), every step also serves as a sample, and a probe is
spent only when a step fails and some direction lacks near samples. The models here have curvature too.
"""

import math
from dataclasses import dataclass

import numpy as np

from skerry.engine.python_island import Saveable
from skerry.numerics.taylor import TaylorModel, TaylorPrior, condensed, stiffness
from skerry.strategies.fits.steps import StepLimits, best_step
from skerry.strategies.fits.terrain import FitTerrain
from skerry.strategies.fits.tuning import FIT

_ROUNDING = 1e-15
_TUNINGS_UNDER_NOISE = 4
_BEND_TRIALS = 3
_PENALTY_MARGIN = 2.0
_BLUR = 4.0  # about two deviations of a noisy sum of squares, in the terms that `learn` has


@dataclass
class StepPromise(Saveable):
    """What the model expected of a step that is under way."""

    merit: float  # at the centre
    gain: float
    length: float
    sides: np.ndarray


class FitRun(Saveable):
    """Its first sample is the centre. Offsets from there are in `units`."""

    def __init__(self, terrain: FitTerrain, starts: np.ndarray, radius: float) -> None:
        self.starts = list(starts)  # still to be proposed
        self.genomes, self.residuals = np.zeros((0, terrain.genes)), np.zeros((0, 0))
        self.units, self.radius = terrain.units(starts[0]), radius
        self.pending: dict[bytes, StepPromise | None] = {}
        self.lost: list[np.ndarray] = []  # the latest genomes that gave no numbers
        self.aim = starts[0]  # the latest step's genome
        self.prior, self.shape = tuple(TaylorPrior()), np.eye(terrain.genes)
        self.cost = math.inf  # at the centre; under noise, the model's
        self.trail: list[float] = []  # the centre's merit after each evaluation
        # The merit adds to the cost each constraint's excess, times its weight and the penalty.
        self.weights, self.margins = np.zeros((2, len(terrain.tolerances)))
        self.penalty = self.noise_radius = 0.0
        self.bend = 0.0  # the curvature that the cheap constraints add to the cost along their edge
        self.models = 0
        self.measured_cost = math.inf  # at which it last measured its slopes
        self.has_failed = self.is_over = False

    @property
    def centre(self) -> np.ndarray:
        return self.genomes[0]

    def is_feasible(self, terrain: FitTerrain) -> bool:
        return len(self.genomes) > 0 and not (terrain.sides(self.residuals[0]) > 0.0).any()

    def _merit(self, cost: float, sides: np.ndarray) -> float:
        return cost + self.penalty * self._excess(sides)

    def _excess(self, sides: np.ndarray) -> float:
        return float(self.weights @ np.maximum(sides, 0.0))

    def _merit_of(self, terrain: FitTerrain, residuals: np.ndarray) -> float:
        return self._merit(terrain.cost(residuals[terrain.first_misfit :]), terrain.sides(residuals))

    def learn(self, terrain: FitTerrain, genome: np.ndarray, residuals: np.ndarray, noise: float) -> None:
        """`noise` is the length of the misfits' noise."""
        promise, is_usable = self.pending.pop(genome.tobytes(), None), terrain.is_usable(residuals)
        merit = self._merit_of(terrain, residuals) if is_usable else math.inf
        if promise and is_usable:
            error = np.abs(terrain.sides(residuals) - promise.sides)
            self.margins = np.minimum(error, 0.1 * promise.length / np.maximum(self.weights, 1e-300))
        blur = (
            _BLUR * noise * (noise + math.sqrt(abs(self.cost))) / math.sqrt(len(residuals))
            if promise
            else 0.0
        )
        ratio = (promise.merit - merit + noise**2 + blur) / promise.gain if promise else 0.0
        if promise:
            self._resize(promise, ratio)
        if is_usable:
            is_better = not len(self.genomes) or merit < self._merit_of(terrain, self.residuals[0])
            if noise and self.models:  # The model is believed, unless the evaluation clearly contradicts it.
                is_better = ratio > FIT.poor_ratio
            self._add(terrain, genome, residuals, is_better, bool(noise))
        else:
            self.lost = [*self.lost[-2 * terrain.genes :], genome]
            self.radius *= 1.0 if promise or not len(self.genomes) else FIT.blind_shrinkage
        if len(self.genomes):
            self.trail.append(self._merit(self.cost, terrain.sides(self.residuals[0])))
            del self.trail[: -FIT.noisy_steps_per_gene * (terrain.genes + 1) - 1]

    def _add(
        self, terrain: FitTerrain, genome: np.ndarray, residuals: np.ndarray, is_centre: bool, is_noisy: bool
    ) -> None:
        self.genomes = np.vstack([self.genomes, genome])
        self.residuals = np.vstack([self.residuals.reshape(-1, len(residuals)), residuals])
        if is_centre:
            self.cost = terrain.cost(residuals[terrain.first_misfit :])
        extra = min((FIT.samples_per_gene - 1) * (terrain.genes + 1), FIT.most_extra_samples)
        if not terrain.is_sum:  # The whole curvature must come from the samples.
            extra = min(max(extra, (terrain.genes + 1) * (terrain.genes + 4) // 2), FIT.most_cost_samples)
        self._sort(-1 if is_centre else 0, terrain.genes + 1 + (FIT.noisy_samples if is_noisy else extra))

    def _sort(self, centre: int, most: int) -> None:
        """Keep the samples that lie nearest to this one."""
        distances = np.linalg.norm((self.genomes - self.genomes[centre]) / self.units, axis=1)
        distances[centre] = -1.0
        order = np.argsort(distances, kind="stable")[:most]
        self.genomes, self.residuals = self.genomes[order], self.residuals[order]

    def _resize(self, promise: StepPromise, ratio: float) -> None:
        if ratio > FIT.good_ratio:
            self.radius = max(FIT.shrinkage * self.radius, FIT.growth * promise.length)
        elif ratio > FIT.poor_ratio:
            self.radius = max(FIT.shrinkage * self.radius, promise.length)
        elif promise.merit <= self.trail[-1] or not self.pending:  # No other step has succeeded meanwhile.
            self.radius, self.has_failed = FIT.blind_shrinkage * min(self.radius, promise.length), True
        self.radius = min(max(self.radius, self.noise_radius), FIT.largest_radius)

    def propose(self, terrain: FitTerrain, noise: float, random: np.random.Generator) -> np.ndarray | None:
        """None if it must wait for answers, or is over."""
        promise = None
        if self.starts:
            genome = self.starts.pop(0)
        elif not len(self.genomes):
            self.is_over = not self.pending
            genome = None if self.is_over else self._first_probe(terrain, self.aim, random)
        elif not self.models and (probe := self._first_probe(terrain, self.centre, random)) is not None:
            genome = probe
        elif not self.models and len(self.genomes) <= self._movable(terrain).sum() and self.pending:
            genome = None
        else:
            genome, promise = self._step_or_probe(terrain, noise, random)
        if genome is None or genome.tobytes() in self.pending:
            return None
        self.pending[genome.tobytes()] = promise
        return genome

    def measure(self, terrain: FitTerrain, is_last: bool) -> None:
        """Plan differences along the misfits' principal directions, for the standard errors.

        If they are the last evaluations, none may lead so far that the best leaves the others behind.
        """
        (model, misfits), is_real = self._model(terrain, 0.0), terrain.levels == 0
        slopes, self.measured_cost = model.slopes[:misfits, is_real], self.cost
        curvatures, directions = np.linalg.eigh(slopes.T @ slopes)
        scatter = math.sqrt(self.cost / (self.residuals.shape[1] - terrain.first_misfit))
        lengths = np.clip(scatter / np.sqrt(np.maximum(curvatures, 1e-200)), *FIT.measuring_lengths)
        moves = np.zeros((len(lengths), terrain.genes))
        moves[:, is_real] = lengths[:, None] * directions.T * self.units[is_real]
        # Very near samples are best, unless outputs are rounded. A run that has converged has them already.
        near = np.diag(FIT.converged_radius * self.units * np.where(self.centre < 0.5, 1, -1))[is_real]
        is_converged = self.radius < FIT.measuring_lengths[0]
        first, second = (moves, -moves) if is_converged else (near, -near if is_last else moves)
        probes = (terrain.settled(self.centre + move) for move in (*first, *second))
        self.starts = list(
            {probe.tobytes(): probe for probe in probes if not self._has_tried(probe)}.values()
        )

    def _movable(self, terrain: FitTerrain) -> np.ndarray:
        """An integer stays as it is once the radius is far below its step, and a choice always does."""
        is_fine = terrain.levels * self.units * self.radius >= FIT.first_radius * FIT.shrinkage
        return ((terrain.levels == 0) | is_fine) & ~terrain.is_choice

    def _first_probe(
        self, terrain: FitTerrain, around: np.ndarray, random: np.random.Generator
    ) -> np.ndarray | None:
        if len(self.genomes) + len(self.pending) + len(self.lost) > 2 * terrain.genes + FIT.scouts:
            return None
        return self._probe(terrain, around, FIT.first_probe * self.radius, random)

    def _probe(
        self, terrain: FitTerrain, around: np.ndarray, length: float, random: np.random.Generator
    ) -> np.ndarray | None:
        """A point along the direction that near samples show least, or None if they show all well enough."""
        if not (is_movable := self._movable(terrain)).any():
            return None
        pending = np.frombuffer(b"".join(self.pending)).reshape(-1, terrain.genes)
        cells = np.divide(1.0, terrain.levels, out=np.zeros(terrain.genes), where=terrain.levels > 0)
        reach = np.maximum(length * self.units, cells)
        offsets = (np.vstack([self.genomes, pending]) - around) / reach
        offsets = offsets[~offsets[:, ~is_movable].any(axis=1)][:, is_movable]
        offsets /= np.maximum((offsets**2).sum(axis=1), 1.0)[:, None]
        coverages, directions = np.linalg.eigh(offsets.T @ offsets)
        for direction in directions.T[coverages < FIT.least_coverage]:
            move = np.zeros(terrain.genes)
            move[is_movable] = direction
            if terrain.levels[is_movable].any():  # Rounding would undo a part of a step.
                move /= np.abs(move).max()
            ways = [terrain.settled(around + sign * move * reach) for sign in random.permutation([1, -1])]
            gains = [
                min(abs((way - around) / reach @ move), 0.9) * (not self._has_tried(way)) for way in ways
            ]
            if max(gains) ** 2 > 2.0 * FIT.least_coverage:
                return ways[int(np.argmax(gains))]
        return None

    def _has_tried(self, genome: np.ndarray) -> bool:
        is_lost = any((genome == lost).all() for lost in self.lost)
        return is_lost or genome.tobytes() in self.pending or bool((self.genomes == genome).all(axis=1).any())

    def _step_or_probe(
        self, terrain: FitTerrain, noise: float, random: np.random.Generator
    ) -> tuple[np.ndarray | None, StepPromise | None]:
        steps_out = sum(promise is not None for promise in self.pending.values())
        if steps_out and (steps_out >= len(FIT.steps_out) or 2 * steps_out > len(self.pending)):
            # Should the step succeed, these samples give the slopes there.
            length = FIT.first_probe * FIT.probe_share * self.radius
            return self._probe(terrain, self.aim, max(length, self.noise_radius), random), None
        if self.has_failed:
            self.has_failed = False
            if (
                probe := self._probe(terrain, self.centre, FIT.probe_share * self.radius, random)
            ) is not None:
                return probe, None
            self.radius = max(self.noise_radius, self.radius * FIT.shrinkage / FIT.blind_shrinkage)
        model, misfits = self._model(terrain, noise)
        if noise and len(self.trail) % 2:
            return self._scatter(terrain, model.slopes[:misfits], noise, random), None
        genome, promise = self._step(terrain, model, misfits, FIT.steps_out[steps_out] * self.radius)
        is_worthwhile = (
            promise.gain > FIT.converged_gain * abs(promise.merit) and promise.length > FIT.least_radius
        )
        if is_worthwhile and not self._has_tried(genome):
            self.aim = genome
            return genome, promise
        if noise:
            return self._scatter(terrain, model.slopes[:misfits], noise, random), None
        return self._confirm(terrain, promise.length, random), None

    def _confirm(self, terrain: FitTerrain, length: float, random: np.random.Generator) -> np.ndarray | None:
        """The model sees no gain. Nearer samples either show one, or give the slopes for standard errors."""
        if any(self.pending.values()):
            return self._probe(terrain, self.aim, FIT.probe_share * self.radius, random)
        finest = FIT.converged_radius
        self.radius = min(self.radius, max(length, finest, FIT.first_radius * FIT.first_radius * self.radius))
        probe = self._probe(terrain, self.centre, FIT.probe_share * self.radius, random)
        if probe is None and not self.pending:
            self.is_over = self.radius <= finest
            self.radius *= FIT.shrinkage
        return probe

    def _scatter(
        self, terrain: FitTerrain, slopes: np.ndarray, noise: float, random: np.random.Generator
    ) -> np.ndarray:
        """Under noise, a sample at which the misfits differ from the centre's by well more than that."""
        curvatures, directions = np.linalg.eigh(slopes.T @ slopes)
        lengths = FIT.signal_to_noise * noise / np.sqrt(np.maximum(curvatures, 1e-200))
        lengths = np.minimum(lengths, FIT.first_radius)
        self.noise_radius = float(lengths.mean())
        move = directions @ (lengths * random.normal(size=len(lengths))) / math.sqrt(len(lengths))
        return terrain.settled(self.centre + move * self.units * ~terrain.is_choice)

    def _model(self, terrain: FitTerrain, noise: float) -> tuple[TaylorModel, int]:
        """The model, and how many of its functions are misfits."""
        offsets = (self.genomes - self.centre) / self.units
        misfits = condensed(self.residuals[:, terrain.first_misfit :])
        rises = np.linalg.norm(misfits - misfits[0], axis=1)
        steepness = rises / np.maximum(np.linalg.norm(offsets, axis=1), 1e-300)
        is_outlying = (steepness > FIT.outlying_slope * np.median(steepness)) & (
            rises**2 > terrain.is_sum * (self.cost + noise**2)
        )
        is_outlying &= len(offsets) - is_outlying.sum() > 2 * terrain.genes
        rows = ~(is_outlying | offsets[:, terrain.is_choice].any(axis=1))
        values, count = np.hstack([misfits, terrain.sides(self.residuals)])[rows], misfits.shape[1]
        model = TaylorModel(offsets[rows], values, self.shape, TaylorPrior(*self.prior), count)
        for _ in range(_TUNINGS_UNDER_NOISE if noise else FIT.tunings):
            model, self.models = model.tuned(self.models), self.models + 1
        self.prior = tuple(model.prior)
        if terrain.is_sum and not len(terrain.tolerances):  # Constraints may curve in any direction.
            self.shape = stiffness(model.slopes, FIT.stiffness_exponent, FIT.least_stiffness)
        norms = np.linalg.norm(model.slopes[count:], axis=1)
        self.weights = np.divide(1.0, norms, out=np.ones(len(norms)), where=norms > 0.0)
        if noise:
            self.cost = float(model.value[:count] @ model.value[:count])
        return model, count

    def _step(
        self, terrain: FitTerrain, model: TaylorModel, misfits: int, radius: float
    ) -> tuple[np.ndarray, StepPromise]:
        is_movable, (rows, limits) = self._movable(terrain), terrain.kept_rows(self.centre)
        low, high = -self.centre / self.units * is_movable, (1.0 - self.centre) / self.units * is_movable
        if terrain.is_sum and not (len(rows) or len(terrain.tolerances) or self.noise_radius):
            # While the cost falls quickly, small gains in weakly determined directions are not trusted.
            self.bend = FIT.caution * max(0.0, self.trail[-FIT.caution_steps :][0] - self.trail[-1])
        elif not len(rows):
            self.bend = 0.0
        bounds = StepLimits(radius, low, high, rows * self.units, limits)
        # Constraints must hold exactly, so a step aims inside them by the last one's error.
        margins = np.where(
            terrain.tolerances > 0.0, 0.5 * terrain.tolerances, self.margins + _ROUNDING / self.weights
        )
        before = model.value.copy()
        model.value[misfits:] += margins
        for _ in range(_BEND_TRIALS):
            step = best_step(model, misfits, bounds, np.zeros(terrain.genes), terrain.is_sum, self.bend)
            genome = terrain.settled(self.centre + step * self.units)
            if not (len(rows) and step.any() and self._rebends(terrain, model, misfits, step, genome)):
                break
        if terrain.levels[is_movable].any():  # The reals make up for the rounding of the integers.
            step, is_whole = (genome - self.centre) / self.units, terrain.levels > 0
            bounds = bounds._replace(low=np.where(is_whole, step, low), high=np.where(is_whole, step, high))
            genome = terrain.settled(
                self.centre + best_step(model, misfits, bounds, step, terrain.is_sum, self.bend) * self.units
            )
        model.value, step = before, (genome - self.centre) / self.units
        after = model.at(step)[0]
        costs = [terrain.cost(values[:misfits]) for values in (before, after)]
        if (relief := self._excess(before[misfits:]) - self._excess(after[misfits:])) > 0.0:
            least = max(costs[1] - costs[0], FIT.poor_ratio * abs(costs[0]) * relief, 1e-300)
            self.penalty = max(self.penalty, _PENALTY_MARGIN * least / relief)
        merit, expected = self._merit(costs[0], before[misfits:]), self._merit(costs[1], after[misfits:])
        self.trail[-1] = merit
        length = float(np.linalg.norm(step[terrain.levels == 0] if step[terrain.levels == 0].any() else step))
        return genome, StepPromise(merit, merit - expected, length, after[misfits:])

    def _rebends(
        self, terrain: FitTerrain, model: TaylorModel, misfits: int, step: np.ndarray, genome: np.ndarray
    ) -> bool:
        """Learn what it costs to bring a step back to the region. Return whether to step anew."""
        kept = np.where(terrain.levels > 0, step, (genome - self.centre) / self.units)
        here, free, mended = (terrain.cost(model.at(each)[0][:misfits]) for each in (0.0 * step, step, kept))
        before, self.bend = self.bend, max(0.0, 2.0 * (mended - free) / (step @ step))
        return bool(abs(self.bend - before) * (step @ step) > FIT.shrinkage * abs(here - free))
