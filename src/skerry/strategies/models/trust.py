"""A trust region on Gaussian processes, from one start after another.

The region is an ellipsoid in the metric that the cost's model learns. A step goes where the cost may be
lowest, given the model's doubt, so the same steps that descend also keep the samples well spread.
"""

import math

import numpy as np

from skerry.engine.plan import Problem
from skerry.engine.python_island import Evaluated
from skerry.spaces.box import Box
from skerry.strategies.models.features import feature_count
from skerry.strategies.models.island import ModelIsland
from skerry.strategies.models.region import Promise, Region
from skerry.strategies.models.steps import Limits, StepSearch
from skerry.strategies.models.tuning import LOCAL_MODEL, TRUST

_ITERATIONS = 4  # of the search for a step
_RIVALS = 12  # the latest samples that may take the place of the centre on the word of the model
_MOST_KEPT = 4000  # samples, beyond which those of earlier runs are forgotten
_SHY = 0.9  # the share of the way that a step may go to a bound on which the objective has failed


class TrustRegionIsland(ModelIsland):
    def __init__(self, problem: Problem, box: Box) -> None:
        variables = self._variables = feature_count(box)
        usual = max(10, TRUST.samples_per_variable * variables * (variables / 5) ** TRUST.samples_exponent)
        self._usual_samples = int(usual + TRUST.samples_per_width * (problem.width - 1))
        capacity = int(min(TRUST.most_samples, TRUST.noisy_samples * self._usual_samples))
        super().__init__(problem, box, LOCAL_MODEL.priors(variables), capacity)
        self._breadth = TRUST.choice_design if self._features.is_choice.any() else 1.0
        self._limits = Limits(problem.constraints)
        self._search = StepSearch(self._surrogate.processes, self._limits)
        self._start = None if problem.start is None else self._features.of(box.genome(problem.start)[None])[0]
        self.start = -1  # the sample of the user's starting point, until a run has set out from it
        self.region: Region | None = None
        self.runs = 0
        self.first_claim = self.claim = TRUST.leading_claim
        self.last_evaluation = 0  # if not 0, it has nearly all the budget until then, and none after
        self.leader = -1  # the best sample of the runs that have ended
        self.promises: dict[str, tuple[float, ...]] = {}  # by the genome of a step that is under way
        self.believed_cost = math.inf  # at the centre
        self.grain = 0.0  # the noise, or the gap between costs where several near the centre are equal
        self.is_shy = np.zeros((2, variables), bool)  # of the lower and the upper bound

    def propose(self) -> np.ndarray:
        foreign = self.samples.read_record(self.record, self._features)
        region = self.region or self._begin_run()
        if foreign:
            self._meet(region, foreign)
        if not len(self.design) and region.centre >= 0 and self._has_stalled(region):
            best = self.samples.best_of([region.centre, *region.members])
            self.leader = self.samples.best_of([best, self.leader] if self.runs else [best])
            self.runs += 1
            if len(self.samples) > _MOST_KEPT:
                self.samples.keep(self.leader)
                self.leader, self.start = 0, -1
            region = self._begin_run()
        if len(self.design):
            return self.next_of_design()
        if region.centre < 0 or len(self.samples) < 3:
            return self.spread(1)
        if self._start is not None and not self.runs and not region.trail and not self.promises:
            self.start = self.samples.find(self._start)
        if self.start >= 0 and region.centre == self.start and not region.trail:
            region.radius, self.start = TRUST.start_radius * region.radius, -1
        return self._steps(region)

    def _begin_run(self) -> Region:
        variables, width = self._variables, self._width
        per_variable = min((self.horizon() - self.spent()) / variables, 300)
        shrinkage = TRUST.shrinkage * 5 / variables * (20 / per_variable) ** TRUST.shrinkage_by_budget
        span = int((TRUST.patience * variables + 5) / width**0.7) + (width > 1)
        self.region = Region(
            variables, len(self._limits.source), shrinkage * width**TRUST.shrinkage_by_width, span
        )
        self.promises, self.grain = {}, 0.0
        for settings in self.settings:
            settings.reset(self._priors)
        genes = len(self._features.levels)
        if self.runs == 0:
            count = min(
                2 + int(TRUST.design_per_variable * self._breadth * genes),
                max(genes + 1, self.horizon() // 3),
            )
            self.design = self.spread(max(0, count - len(self.samples)), is_centred=True)
        elif self.start >= 0:
            self.region.admit(self.samples, self._limits, [self.start])
            self.region.radius, self.start = TRUST.basin_radius * self.region.radius, -1
        elif self.runs % 2 and len(
            hops := self._new(self._features.stepped(self.samples.genomes[self.leader]))
        ):
            hops = self.random.permutation(hops)[: genes + 1]
            self.design = np.vstack([hops, self.spread(1)[: -len(hops) % width]])
        else:
            self.design = self.spread(genes + 1)
        return self.region

    def _new(self, genomes: np.ndarray) -> np.ndarray:
        return genomes[[self.samples.find(features) < 0 for features in self._features.of(genomes)]]

    def _has_stalled(self, region: Region) -> bool:
        if self.noise:
            return len(region.trail) * self._width > 2 * _MOST_KEPT
        is_feasible = self.runs > 0 and self.samples.violations[self.leader] == 0.0
        to_beat = self.samples.values[self.leader, 0] if is_feasible else math.inf
        return region.has_stalled(self.samples, self._limits, to_beat)

    def _meet(self, region: Region, rows: range) -> None:
        """Move to a new record that came from elsewhere: from the user, or from another island."""
        samples, before = self.samples, region.centre
        best = samples.best_of(range(len(samples)))
        if best not in rows or (self.noise and region.trail):
            return
        region.admit(samples, self._limits, [best])
        if before >= 0 and region.centre == best:
            distance = np.abs(samples.features[best] - samples.features[before]).max()
            region.radius, region.is_spent = max(region.radius, min(0.1, 0.5 * distance)), False

    def learn(self, trials: Evaluated) -> None:
        samples, region = self.samples, self.region
        rows = samples.add(trials, self._features)
        if (has_failed := samples.values[rows, 0] == math.inf).any():
            self.is_shy |= self._on_bounds(samples.features[rows][has_failed]).any(axis=1)
        keys = [genome.tobytes().hex() for genome in trials.genomes]
        promises = {
            row: Promise(*self.promises.pop(key)) for row, key in zip(rows, keys) if key in self.promises
        }
        if region is None or (region.trail and not promises):
            return
        before = region.centre
        region.admit(samples, self._limits, list(promises) or rows)
        if promises:
            self._judge(region, before, promises)
        if self.last_evaluation:
            self.claim = self.first_claim if self.spent() < self.last_evaluation else 0.0

    def open_for(self, evaluations: int) -> None:
        """Make the first evaluations of a run that other islands then take over."""
        self.last_evaluation, self.first_claim, self.claim = evaluations, 1e6, 1e6

    def _judge(self, region: Region, before: int, promises: dict[int, Promise]) -> None:
        costs = self.samples.values[:, 0]
        if self.noise:
            best = min(promises, key=costs.__getitem__)
            region.centre = best if costs[best] < self.believed_cost - 2.0 * self.noise else before
        middle = len(promises) // 2
        length = sorted(promise.length for promise in promises.values())[middle]
        rise = sorted(costs[row] for row in promises)[middle] - self.believed_cost
        if region.centre != before and region.centre in promises:
            region.grow(promises[region.centre], costs[region.centre])
        elif abs(rise) < (TRUST.signal if self.noise else TRUST.rounded_signal) * self.grain and not len(region.penalties):
            region.widen(length)
        else:
            region.shrink(length, self.spent_share())
        region.trail.append(region.centre)
        is_new = region.centre not in region.trail[: -region.span]
        self.claim = TRUST.leading_claim if is_new and costs[region.centre] <= self.leader_cost else 1.0

    def _on_bounds(self, features: np.ndarray) -> np.ndarray:
        return (
            np.array([features == 0.0, features == 1.0]) & (self._features.levels == 0)[self._features.genes]
        )

    def _nearest(self, region: Region) -> np.ndarray:
        """The rows that the models are fitted to. It sets `grain` from them."""
        samples = self.samples
        offsets, squares = samples.features - samples.features[region.centre], np.empty(len(samples))
        if len(region.penalties):
            squares = (offsets * offsets).sum(axis=1)
        else:
            self.settings[0].measure(offsets, squares)
        if self.is_shy.any():
            # A failure on a bound says nothing of the points just inside.
            failed = np.flatnonzero(samples.values[:, 0] == math.inf)
            squares[failed[self._on_bounds(samples.features[failed]).any(axis=(0, 2))]] = 1e300
        squares[region.centre] = math.inf
        count = min(self._surrogate.capacity, max(2, int((squares < 1e300).sum())))
        rows = np.argpartition(squares, count - 1)[:count]
        rows = rows[np.argsort(squares[rows], kind="stable")]
        changes = np.sort(
            np.abs(samples.values[rows[: self._usual_samples], 0] - samples.values[region.centre, 0])
        )
        if self.noise:
            self.grain = self.noise
            is_faint = changes[len(changes) // 2] < 3.0 * TRUST.signal * self.noise
            return rows if is_faint else rows[: self._usual_samples]
        gaps = changes[(changes > 0.0) & (changes < math.inf)]
        if len(gaps) and (changes[0] == 0.0 or self.grain) and not len(region.penalties):
            self.grain = min(self.grain or math.inf, gaps[0])
        return rows[: self._usual_samples]

    def _fit(self, region: Region) -> np.ndarray:
        samples, rows = self.samples, self._nearest(region)
        offsets = (samples.features[rows] - samples.features[region.centre]) / region.radius
        noise = self.noise or self.grain / math.sqrt(12.0)
        self._surrogate.fit(offsets, samples.values[rows], samples.values[region.centre], noise)
        self.believed_cost = (
            self._surrogate.cost.believed_centre() if self.noise else samples.values[region.centre, 0]
        )
        return rows

    def _recentre(self, region: Region, rows: np.ndarray) -> None:
        """Where costs cannot tell the best sample, the model does."""
        samples, centre = self.samples, region.centre
        costs = samples.values[rows, 0]
        is_rival = samples.violations[rows] <= samples.violations[centre]
        is_rival &= costs <= self.believed_cost + 3.0 * self.noise
        rows = np.sort(rows[is_rival])[-_RIVALS:]
        means, deviations = self._surrogate.predict(
            (samples.features[rows] - samples.features[centre]) / region.radius
        )
        if len(rows) and (means + 0.5 * deviations).min() < 0.0:
            region.centre = int(rows[(means + 0.5 * deviations).argmin()])
            self._fit(region)
        if self.noise or not self.runs or self.believed_cost < samples.values[self.leader, 0]:
            self.recommend(samples.genomes[region.centre], self.believed_cost)

    def _steps(self, region: Region) -> np.ndarray:
        search, surrogate = self._search, self._surrogate
        for _ in range(round(self._width**TRUST.refits_exponent)):
            factor = np.eye(self._variables) if len(region.penalties) else self.settings[0].factor.copy()
            rows = self._fit(region)
        if self.grain:
            self._recentre(region, rows)
        centre = self.samples.features[region.centre]
        for features in self._features.of(self.pending()) if self._width > 1 else ():
            surrogate.expect((features - centre) / region.radius)
        shape = self._enclose(region, factor)
        likeliest = np.zeros(self._variables)
        search.boldness, search.margin, self._limits.multipliers[:] = 0.0, TRUST.margin, 0.0
        search.improve(likeliest, _ITERATIONS)
        if len(region.penalties):
            steepness = np.array([process.steepness() for process in surrogate.processes])
            region.weigh(self._limits.multipliers * steepness[self._limits.source] / steepness[0])
        genomes = []
        for boldness in self._boldness(region):
            step = likeliest.copy()
            if boldness:
                search.boldness, search.margin = boldness, 0.0
                if self._width > 1:
                    search.region[:] = shape * math.exp(2.0 * TRUST.batch_radii * self.random.uniform(-1, 1))
                search.jitter(step, self.random.normal(size=len(step)), TRUST.jitter, TRUST.least_jitter)
                search.improve(step, _ITERATIONS)
            genomes.append(self._genome(region, step))
            gain = -TRUST.kept_promise * search.mean / surrogate.cost.steepness()
            length = math.sqrt(abs(step @ shape @ step))
            self.promises[genomes[-1].tobytes().hex()] = length, self.believed_cost, gain
            if self._width > 1:
                surrogate.expect(step)
        if region.radius > 100.0 * TRUST.widest:
            region.radius = 100.0 * TRUST.widest
        return np.array(genomes)

    def _enclose(self, region: Region, factor: np.ndarray) -> np.ndarray:
        """Set the search's bounds and its ellipsoid, which reaches little beyond them. Return that."""
        search, features = self._search, self._features
        centre, shape = self.samples.features[region.centre], factor @ factor.T
        shape.flat[:: len(centre) + 1] += (region.radius / TRUST.widest) ** 2 / len(centre)
        reach = np.where(self.is_shy, _SHY, 1.0) / region.radius
        if not features.is_smooth:
            is_active = features.active(self.samples.genomes[region.centre][None])[0]
            reach *= (is_active & ~features.is_choice)[features.genes]
        search.region[:], search.low[:], search.high[:] = shape, -centre * reach[0], (1.0 - centre) * reach[1]
        return shape

    def _boldness(self, region: Region) -> list[float]:
        """For each step of a batch. 0 is the likeliest step, which keeps inside the constraints."""
        most = TRUST.boldness_after_failure * self._breadth if region.has_failed else TRUST.boldness
        most *= (1.0 - self.spent_share()) ** TRUST.boldness_fade + 1e-3
        if self._width > 1:
            return [most * TRUST.batch_boldness * row / self._width for row in range(self._width)]
        share = TRUST.careful_share if len(region.penalties) else TRUST.rounded_share * (self.grain > self.noise)
        is_careful = share > 0.0 and self.random.random() < share
        return [0.0 if is_careful or self.spent() + 1 == self.horizon() else most]

    def _genome(self, region: Region, step: np.ndarray) -> np.ndarray:
        """Round the integers, and search the reals again. The step is changed to match."""
        search, features, centre = self._search, self._features, self.samples.features[region.centre]
        genome = self._moved(region, step)
        if features.is_smooth:
            return genome
        is_whole, bounds = (features.levels > 0)[features.genes], (search.low.copy(), search.high.copy())
        step[:] = (features.of(genome[None])[0] - centre) / region.radius
        if not is_whole.all():
            search.low[is_whole] = search.high[is_whole] = step[is_whole]
            search.improve(step, _ITERATIONS)
            search.low[:], search.high[:] = bounds
            genome = self._moved(region, step)
        genome = features.snapped(genome[None])[0]
        if features.is_choice.any() and self.random.random() < TRUST.choice_share:
            genome = self._best_choice(region, genome)
            step[:] = (features.of(genome[None])[0] - centre) / region.radius
        if not len(self._new(genome[None])) or genome.tobytes().hex() in self.promises:
            others = self._new(features.stepped(genome))
            others = others[[other.tobytes().hex() not in self.promises for other in others]]
            region.is_spent = len(others) == 0
            steps = (features.of(others) - centre) / region.radius
            if len(others):
                best = int(np.argmin([search.merit(other) for other in steps]))
                genome, step[:] = others[best], steps[best]
        search.assess(step)
        return genome

    def _best_choice(self, region: Region, genome: np.ndarray) -> np.ndarray:
        """Of this genome and those with one other option. All options are equally far, so none is outside."""
        features, search = self._features, self._search
        others = features.stepped(genome)
        others = np.vstack([genome, self._new(others[(others != genome)[:, features.is_choice].any(axis=1)])])
        steps = (features.of(others) - self.samples.features[region.centre]) / region.radius
        search.boldness *= TRUST.choice_boldness
        return others[np.argmin([search.merit(step) for step in steps])]

    def _moved(self, region: Region, step: np.ndarray) -> np.ndarray:
        positions = self.samples.features[region.centre] + region.radius * step
        # Rounding must not leave a step just short of a bound.
        positions = np.where(positions < 1e-15, 0.0, np.where(positions > 1.0 - 1e-15, 1.0, positions))
        return np.where(
            self._features.is_choice, self.samples.genomes[region.centre], positions[self._features.columns]
        )
