"""Quasi-Newton descent towards one part of the front after another: its middle, its ends, and its gaps."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, Ints, as_floats, clip, copy_into, fill, kernel
from skerry.compiled.algebra import dot
from skerry.engine.evaluation import Constraints
from skerry.engine.front.archive import FrontArchive
from skerry.spaces.box import Box
from skerry.strategies.local.descent import LineSearch
from skerry.strategies.pareto.aim import ALMOST_LINEAR, AimedStrategy
from skerry.strategies.pareto.steps import StepModel

_STARTING, _PROBING, _STEPPING = range(3)
_FINEST, _WIDER, _WIDEST = 1e-8, 3e-4, 1e-2  # differences, for exact, rounded and noisy values
_END_CHANCE = 0.15  # of a later run
_CORRECTIONS = 2
_LEAST_SHARE, _MOST_SHARE = 0.008, 0.4  # of its first claim, which later runs keep


class AimedDescentStrategy(AimedStrategy):
    """Moves one point along its real genes. One gradient's probes give the slopes of all objectives."""

    reals: Ints
    model: StepModel
    line: LineSearch
    usual_claim: float

    runs: int
    failures: int  # the runs in a row that could not move
    finest: float
    spacing: float  # of the probes
    worth: float  # a running mean of what runs gained, beside what filling would have

    phase: int
    iterations: int
    corrections: int
    spent: int
    to_beat: float
    pace: float  # a running mean of the gain in an iteration
    point: Floats
    merit: float
    tried: Floats  # the measures of the latest trial
    found: Floats  # and of the best on the line

    def __init__(self, box: Box, front: FrontArchive, constraints: Constraints, **fields: Any) -> None:
        reals = np.flatnonzero(box.scales.levels == 0)
        model = StepModel(len(reals), len(front.ideal), constraints)
        super().__init__(
            box.coding(),
            front,
            len(reals),
            reals=reals,
            model=model,
            line=LineSearch(),
            finest=_FINEST,
            spacing=_FINEST,
            point=np.full(len(box.scales.levels), 0.5),
            tried=np.zeros(len(model.measures)),
            found=np.zeros(len(model.measures)),
            **fields,
        )

    @kernel
    def ask(self) -> None:
        trials, positions = self.trials, as_floats(self.trials.genomes)
        if self.phase == _STARTING:
            self._choose_aim()
        trials.size = len(self.reals) if self.phase == _PROBING else 1
        for trial in range(trials.size):
            copy_into(positions[trial], self.point)
        for variable, gene in enumerate(self.reals):
            if self.phase == _PROBING:
                positions[variable, gene] += self._offset(gene)
            elif self.phase == _STEPPING:
                positions[0, gene] = clip(
                    self.point[gene] + self.line.length * self.model.step[variable], 0.0, 1.0
                )

    @kernel(inline=True)
    def _offset(self, gene: int) -> float:
        return self.spacing if self.point[gene] + self.spacing <= 1.0 else -self.spacing

    @kernel
    def _choose_aim(self) -> None:
        front, aim, rng, objectives = self.front, self.aim, self.rng, len(self.aim.direction)
        if self.runs > objectives and front.size > 2 and rng.random() >= _END_CHANCE:
            self._aim_at_gap()
            return
        if self.runs:
            is_first = self.runs <= objectives
            fill(aim.direction, 1e-3 if is_first else 0.1 * 1e-3 ** rng.random())
            aim.direction[self.runs - 1 if is_first else rng.below(objectives)] = 1.0
        aim.point(front, ALMOST_LINEAR)
        start = aim.best_member(front)
        self.to_beat = aim.cost_of(front, start)
        if front.size:
            copy_into(self.point, as_floats(front.genomes[start]))
        for gene in range(len(self.point) if self.runs and front.size == 0 else 0):
            self.point[gene] = rng.random()

    @kernel
    def _aim_at_gap(self) -> None:
        """Start between two neighbours. On a curve, aim at right angles to the line between them."""
        front, aim, members = self.front, self.aim, as_floats(self.front.genomes)
        start = front.promise.top()
        other, is_curve, total = front.neighbour(start, 1, self.rng), len(aim.direction) == 2, 0.0
        front.count_tries(start, 1.0)
        for objective, values in enumerate(front.values):
            apart = abs(values[start] - values[other]) / front.span[objective]
            aim.direction[objective] = 1.0 / (apart + 1e-9) if is_curve else 1.0
            total += aim.direction[objective]
        for objective in range(len(aim.direction)):
            aim.direction[objective] /= total
        aim.point(front, max(1.0 / total if is_curve else front.spacing, 0.05))
        for objective, values in enumerate(front.values):
            aim.origin[objective] = 0.5 * (values[start] + values[other])
        self.to_beat = aim.cost_of(front, start)
        copy_into(self.point, members[start])
        for gene in self.reals:
            self.point[gene] = 0.5 * (members[start, gene] + members[other, gene])

    @kernel
    def tell(self) -> None:
        self.read_values()
        self.spent += self.trials.size
        if self.phase == _PROBING:
            goes_on = not self._read_probes() or self._plan_step()
        else:
            # Probes stay out of the archive, where they would crowd the very points that matter.
            self.submit(0)
            self.model.read(self.values[0], self.trials.residuals[0], self.tried)
            goes_on = self._begin_run() if self.phase == _STARTING else self._judge()
        if not goes_on:
            self._finish_run()

    @kernel
    def _begin_run(self) -> bool:
        copy_into(self.point, as_floats(self.trials.genomes[0]))
        copy_into(self.model.measures, self.tried)
        fill(self.model.penalties, 0.0)
        self.phase, self.iterations = _PROBING, 0
        if self.trials.violations[0] == 0.0:
            self.to_beat = min(self.to_beat, self.aim.cost(self.tried))
        return self.trials.violations[0] < math.inf

    @kernel
    def _read_probes(self) -> bool:
        """Return False if they must be made again, further apart."""
        model = self.model
        if self.spacing < _WIDER and self._looks_rounded():
            self.finest = self.spacing = _WIDER
            return False
        for variable, gene in enumerate(self.reals):
            model.read(self.values[variable], self.trials.residuals[variable], self.tried)
            for measure, value in enumerate(self.tried):
                model.set_slope(measure, variable, (value - model.measures[measure]) / self._offset(gene))
        if self.runs == self.iterations == 0:  # The front's scale is unknown, so the slopes stand in for it.
            self.to_beat = 0.0
            for objective in range(model.objectives):
                self.aim.origin[objective] = model.measures[objective]
                if model.steepness(objective) > 0.0:
                    self.aim.weights[objective] = 1.0 / model.steepness(objective)
        return True

    @kernel
    def _looks_rounded(self) -> bool:
        """Whether no probe of a first gradient changed an objective that is not a whole number."""
        for objective in range(self.model.objectives if self.iterations == 0 and self.runs < 2 else 0):
            value, changed = self.model.measures[objective], 0
            for probe in range(self.trials.size):
                changed += self.values[probe, objective] != value
            if changed == 0 and (value != np.floor(value) or abs(value) > 1e4):
                return True
        return False

    @kernel
    def _plan_step(self) -> bool:
        """Begin a line search. Return whether there is a way down."""
        model = self.model
        if not model.learn(self.aim, self.iterations):
            return False
        model.solve(self.point, self.reals)
        self.line.begin(model.weigh_constraints(), 1.0)
        self.merit, self.phase, self.corrections = model.merit(self.aim, model.measures), _STEPPING, 0
        return self.line.slope < 0.0 and dot(model.step, model.step) > 1e-24

    @kernel
    def _judge(self) -> bool:
        """Correct the step, try another length, or move. Return whether the run goes on."""
        model, line = self.model, self.line
        if line.tries == 0 and self.corrections < _CORRECTIONS and 0.0 < self.trials.violations[0] < math.inf:
            self.corrections += 1
            model.note_bends(self.tried)
            model.solve(self.point, self.reals)
            return True
        rise = model.merit(self.aim, self.tried) - self.merit
        if rise < line.best_rise:
            copy_into(self.found, self.tried)
            move = model.curvature.moves[model.curvature.next_slot()]
            for variable, gene in enumerate(self.reals):
                move[variable] = as_floats(self.trials.genomes)[0, gene] - self.point[gene]
        is_stuck = line.best > 0.0 and rise == line.best_rise
        if line.advance(rise) and not is_stuck and not (line.best and model.is_held()):
            return True
        return line.best > 0.0 and self._move()

    @kernel
    def _move(self) -> bool:
        """Go to the best point on the line. Return whether the run is worth more steps."""
        model, gain = self.model, -self.line.best_rise
        move = model.curvature.moves[model.curvature.next_slot()]
        for variable, gene in enumerate(self.reals):
            self.point[gene] = clip(self.point[gene] + move[variable], 0.0, 1.0)
        copy_into(model.measures, self.found)
        self.merit -= gain
        self.pace = gain + (0.15 * self.pace if self.iterations else 0.0)
        self.phase, self.iterations = _PROBING, self.iterations + 1
        if self.iterations < (10 if self.trials.violations[0] > 0.0 else 2):
            return True
        lag, gained = self.aim.lag(self.merit, self.front), self.to_beat - self.merit
        least = self.precision * min(0.6, 20.0 * math.sqrt(self.precision))
        return self.pace > max(least, 0.15 * lag, 0.003 * gained) and self.iterations < 1000

    @kernel
    def _finish_run(self) -> None:
        """Filling gains about the front's spacing for as many evaluations again as there have been."""
        front = self.front
        gain = (self.to_beat - self.merit) / front.spacing if self.iterations else 0.0
        # On a surface, a point that is ahead is of use to few neighbours.
        excess = gain - 0.1 if len(front.ideal) == 2 else 0.5 * (gain - 1.0)
        worth = clip(0.075 * excess * front.offers / self.spent, 0.0, _MOST_SHARE)
        self.worth += (0.5 if self.runs else 1.0) * (worth - self.worth)
        if self.runs >= len(self.aim.direction):
            self.claim = self.usual_claim * max(self.worth, _LEAST_SHARE)
        self.failures = 0 if self.iterations else self.failures + 1
        if self.failures > 1:  # as on noise and steps, which wider differences see past
            self.failures = 0
            self.spacing = (
                _WIDER if self.spacing < _WIDER else _WIDEST if self.spacing < _WIDEST else self.finest
            )
        self.phase, self.spent, self.runs = _STARTING, 0, self.runs + 1
