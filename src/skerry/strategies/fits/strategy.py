"""Local searches of a fit from one start after another, and several at once if there are many workers."""

import math

import numpy as np

from skerry.engine.noise.terms import final_reserve
from skerry.engine.plan import Problem, window_for
from skerry.engine.python_island import Evaluated, PythonIsland
from skerry.engine.record import GIVEN
from skerry.spaces.box import Box
from skerry.strategies.fits.run import FitRun
from skerry.strategies.fits.terrain import FitTerrain
from skerry.strategies.fits.tuning import FIT

_MOST_AT_ONCE = 32  # proposals in one call, so that the run can mind the clock
_REPEATS = 3  # about how many of the last evaluations go to repeats of the best
_ROUNDING = 1e-15
_IDLE_TURNS = 100  # Each halves the radius of a run that has nothing to propose.


def _is_below(cost: float, other: float) -> bool:
    return cost + FIT.stalled_gain * abs(cost) < other


class FitStrategy(PythonIsland):
    can_overlap = True

    def __init__(self, problem: Problem, box: Box, is_first: bool) -> None:
        """Only the first island's starts from the user's point, or from the middle of the box."""
        self._terrain = FitTerrain(problem, box)
        self._budget = (
            problem.max_evals - problem.spent - final_reserve(problem.max_evals) if problem.max_evals else 0
        )
        self._per_run = min(problem.width, self._terrain.genes + len(FIT.steps_out))
        most_out = min(window_for(problem, problem.width), FIT.most_runs * self._per_run)
        rows = min(most_out, _MOST_AT_ONCE)
        super().__init__(box, rows, most_out=most_out, is_capped=problem.width > 1)
        self.claim = self._claims()[0]
        start = np.full(self._terrain.genes, 0.5) if problem.start is None else box.genome(problem.start)
        self._start = start
        self.starts = [start] * is_first  # where runs are still to begin
        self.has_start = problem.start is not None
        self.runs: list[FitRun] = []
        self.begun = self.in_vain = 0  # the runs so far, and those that have ended since the best improved
        self.best: np.ndarray | None = None  # where the best of them ended
        self.best_cost = math.inf
        self.best_samples: list[np.ndarray] = []  # that run's genomes and residuals
        self.read = 0  # rows of the record

    @property
    def _noise(self) -> float:
        return float(np.linalg.norm(self.residual_noise[self._terrain.first_misfit :]))

    def propose(self) -> np.ndarray:
        wanted = min(self.trials_wanted if self.overlaps_batches else 1, len(self.new_trials.costs))
        genomes: list[np.ndarray] = []
        with np.errstate(all="ignore"):
            self._read_record()
            self._meet_guests()
            while len(genomes) < max(1, wanted):
                genomes.append(self._next_genome())
        return np.array(genomes)

    def _next_genome(self) -> np.ndarray:
        """From the best run that can use another evaluation, or else from a new one."""
        for run in sorted(self.runs, key=lambda run: run.cost):
            if (
                len(run.pending) < max(self._per_run, 1 + self.trials_out)
                and (genome := self._ask_run(run)) is not None
            ):
                return genome
        if len(self.runs) < 2 * FIT.most_runs and (genome := self._ask_run(self._begin_run())) is not None:
            return genome
        return self.random.random(self._terrain.genes)

    def _ask_run(self, run: FitRun) -> np.ndarray | None:
        for _ in range(_IDLE_TURNS):
            has_ended = run.is_over or self._has_stalled(run)
            if (has_ended or self._is_last_chance()) and self._needs_measuring(run):
                run.measure(self._terrain, self._is_last_chance())
            if has_ended and not run.starts:
                break
            if (genome := run.propose(self._terrain, self._noise, self.random)) is not None or run.pending:
                return genome
        self._end_run(run)
        return None

    def _is_last_chance(self) -> bool:
        """Whether the budget has just enough left to measure the slopes."""
        left, needed = self._budget - self.record.size + self.record.known, self._terrain.genes + _REPEATS
        return (
            self._budget >= FIT.measuring_budget_per_gene * (self._terrain.genes + 1) and 0 < left <= needed
        )

    def _needs_measuring(self, run: FitRun) -> bool:
        # Along a flat valley, a run that is better only by rounding holds the result all the same.
        is_best = run.cost < self.best_cost or run.cost <= (1.0 + _ROUNDING) * self.leader_cost
        is_best &= run.cost <= min(other.cost for other in self.runs) and run.is_feasible(self._terrain)
        is_new = run.cost < (1.0 - FIT.hopeless_gain) * run.measured_cost
        return self._terrain.is_sum and run.models > 0 and is_best and is_new and not self.is_noisy

    def learn(self, trials: Evaluated) -> None:
        for genome, cost, residuals in zip(trials.genomes, trials.costs, trials.residuals):
            key, residuals = genome.tobytes(), self._terrain.row(cost, residuals)
            owners = [run for run in self.runs if key in run.pending]
            for run in owners:
                run.learn(self._terrain, genome, residuals, self._noise)
        if not self.trials_out:  # The search has put other points in place of any that are left.
            for run in self.runs:
                for key in list(run.pending):
                    run.learn(
                        self._terrain,
                        np.frombuffer(key),
                        self._terrain.row(math.inf, trials.residuals[0]),
                        0.0,
                    )
        self._review()

    def _review(self) -> None:
        feasible = [run for run in self.runs if run.is_feasible(self._terrain)]
        leader = min(feasible, key=lambda run: run.cost, default=None)
        is_leading = leader is not None and self._improves(leader.cost)
        if self._noise and leader and is_leading:
            self.recommend(leader.centre, leader.cost + self._noise**2)
        leading, usual = self._claims()
        usual /= (1.0 + self.in_vain / FIT.claim_halving_runs) ** 2
        self.claim = leading if is_leading or self.begun <= len(self.runs) else usual

    def _claims(self) -> tuple[float, float]:
        """While it leads, and otherwise."""
        return FIT.leading_claim, FIT.claim

    def _improves(self, cost: float) -> bool:
        return _is_below(cost, self.best_cost)

    def _read_record(self) -> None:
        """Begin a run at a point that the user gave or another strategy found, if it beats all of its own."""
        record = self.record
        rows, self.read = record.arrivals[self.read : record.arrived], record.arrived
        rows = rows[record.violations[rows] < math.inf]
        is_first = not (self.begun or self.has_start)
        if not len(rows) or (self.is_noisy and self.begun):
            return
        best = rows[np.lexsort((record.costs[rows], record.violations[rows]))[0]]
        least = min([self.best_cost, *(run.cost for run in self.runs)])
        is_better = record.violations[best] == 0.0 and _is_below(record.costs[best], least)
        is_foreign = record.islands[best] == GIVEN or not any(run.pending for run in self.runs)
        genome = record.genomes[best].view(float).copy()
        if is_first:
            self.starts = [genome]
        elif is_better and is_foreign:
            self._follow(genome, self._terrain.row(record.costs[best], record.residuals[best]))

    def _follow(self, genome: np.ndarray, values: np.ndarray) -> None:
        """A better point becomes the centre of a run that it lies near, or else the start of a new one."""
        terrain, settled = self._terrain, self._terrain.settled(genome)
        for run in self.runs if terrain.is_usable(values) else ():
            offset = (settled - run.centre) / run.units if run.models else np.full(terrain.genes, math.inf)
            if np.linalg.norm(offset) <= FIT.first_radius and not offset[terrain.levels > 0].any():
                run.learn(terrain, settled, values, 0.0)
                return
        self.starts = [genome, *self.starts[: len(self.starts) * (self.begun > 0)]]
        if self.runs and all(run.models for run in self.runs) and len(self.runs) < FIT.most_runs:
            self._begin_run()

    def _meet_guests(self) -> None:
        """Once the record's index is full, only migrants tell of what other strategies find."""
        guests, least = self.guests, min([self.best_cost, *(run.cost for run in self.runs)])
        for row in range(guests.size * (self.record.size >= len(self.record.genomes) and not self.is_noisy)):
            if guests.violations[row] == 0.0 and _is_below(guests.costs[row], least) and not self.starts:
                self.starts = [guests.genomes[row].view(float).copy()]

    def samples_near_best(self) -> list[list[np.ndarray]]:
        """The points and residuals of its best run, and of one under way that has passed it."""
        runs = [[run.genomes, run.residuals] for run in self.runs if run.cost < self.best_cost]
        found = filter(None, [self.best_samples, *runs[:1]] if self._terrain.is_sum else [])
        return [[self._terrain.points(genomes), residuals] for genomes, residuals in found]

    def _begin_run(self) -> FitRun:
        terrain, radius = (
            self._terrain,
            FIT.start_radius if self.has_start and not self.begun else FIT.first_radius,
        )
        if self.starts:
            starts = self.starts.pop(0)[None]
        elif self.best is not None and self.random.random() < FIT.hop_chance:
            starts = self._hop(self.best)[None]
        else:
            starts = self.random.random((FIT.scouts, terrain.genes))
            if self.has_start and self.random.random() > FIT.hop_chance:
                spread = (
                    FIT.open_spread * terrain.units(self._start) * self.random.standard_t(3, starts.shape)
                )
                starts = np.where(terrain.box.scales.is_warped, self._start + spread, starts)
        run = FitRun(terrain, np.array([terrain.settled(start) for start in starts]), radius)
        if len(starts) == 1:
            self._recall_near(run, starts[0])
        self.runs.append(run)
        self.begun += 1
        return run

    def _hop(self, genome: np.ndarray) -> np.ndarray:
        """Move all genes a little, or one anywhere."""
        if self.random.random() < 0.5:
            return genome + FIT.hop_radius * self._terrain.units(genome) * self.random.normal(
                size=len(genome)
            )
        is_moved = np.arange(len(genome)) == self.random.integers(len(genome))
        return np.where(is_moved, self.random.random(), genome)

    def _recall_near(self, run: FitRun, start: np.ndarray) -> None:
        """If the record has the start, it is not asked for again. Known points near it are samples too."""
        record, terrain = self.record, self._terrain
        rows = record.arrivals[: record.arrived]
        distances = np.linalg.norm((record.genomes[rows].view(float) - start) / run.units, axis=1)
        order = np.argsort(distances, kind="stable")[: FIT.samples_per_gene * (terrain.genes + 1)]
        if len(order) and distances[order[0]] == 0.0:
            for row in rows[order[distances[order] <= run.radius]]:
                if terrain.is_usable(values := terrain.row(record.costs[row], record.residuals[row])):
                    run.learn(terrain, terrain.settled(record.genomes[row].view(float)), values, 0.0)
            run.starts, run.trail = run.starts * (not len(run.genomes)), run.trail[-1:]

    def _has_stalled(self, run: FitRun) -> bool:
        """Whether its recent gains are negligible, or will not close the gap to the best."""
        terrain, trail, size = self._terrain, run.trail, self._terrain.genes + 1
        if not run.models:
            return False
        others = [other.cost for other in self.runs if other.is_feasible(terrain)]
        gap = trail[-1] - min([self.best_cost, *others])
        if self._noise:
            steps, least = FIT.noisy_steps_per_gene * size, max(FIT.hopeless_gain * gap, 0.0)
        elif gap > 0.0 or not self._improves(trail[-1]):
            steps, least = FIT.hopeless_steps_per_gene * size, FIT.hopeless_gain * gap
            distance = math.inf if self.best is None else np.linalg.norm((run.centre - self.best) / run.units)
            if gap > 0.0 and distance < FIT.retracing_distance:
                return True
        else:
            steps, least = FIT.stalled_steps_per_gene * size, FIT.stalled_gain * abs(trail[-1])
        return len(trail) > steps and abs(trail[-1 - steps] - trail[-1]) <= least

    def _end_run(self, run: FitRun) -> None:
        self.runs.remove(run)
        self.in_vain += 1
        if run.is_feasible(self._terrain):
            ended = self.trials.empty(1, self._terrain.genes)
            ended.genomes[0], ended.costs[0] = run.centre.view(np.int64), run.cost
            if not self.is_noisy:
                self.remember(ended, 0)
            if run.cost < self.best_cost:
                self.best_samples = [run.genomes, run.residuals]
            if self._improves(run.cost):
                self.best, self.best_cost, self.in_vain = run.centre.copy(), run.cost, 0
                self.starts = self._neighbours(run.centre)

    def _neighbours(self, genome: np.ndarray) -> list[np.ndarray]:
        """With one integer a step higher or lower, or one choice changed."""
        terrain, neighbours = self._terrain, []
        for gene in np.flatnonzero(terrain.levels > 1):
            levels = terrain.levels[gene]
            for step in range(1, min(int(levels), FIT.most_runs)) if terrain.is_choice[gene] else (-1, 1):
                neighbour = genome.copy()
                neighbour[gene] += step / levels
                if terrain.is_choice[gene] or 0.0 < neighbour[gene] < 1.0:
                    neighbour[gene] %= 1.0
                    neighbours.append(neighbour)
        return [neighbours[index] for index in self.random.permutation(len(neighbours))]


class KeptStrategy(FitStrategy):
    """The same search on a model of the cost itself, for a problem with cheap constraints.

    Other strategies see a region's edge only as a kink in the cost. This one knows where it lies.
    """

    def _claims(self) -> tuple[float, float]:
        if self.is_noisy:
            return FIT.noisy_cost_claim, FIT.noisy_cost_claim
        return FIT.mixed_cost_claims if self._terrain.levels.any() else FIT.cost_claims
