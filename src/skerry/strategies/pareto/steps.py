"""The model of the objectives and constraints at a point, and the step that it recommends."""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Struct, copy_into, fill, kernel
from skerry.compiled.algebra import add_scaled, cholesky, dot
from skerry.engine.evaluation import Constraints
from skerry.strategies.local.quadratic import Programme
from skerry.strategies.pareto.aim import Aim
from skerry.strategies.pareto.curvature import KeptCurvature

_CAP = 1e4  # on a multiplier, in lengths of the gradient
_LONGEST = 0.4  # of a step in one variable
_INSIDE = 1e-7  # how far inside its constraints a step aims, as they must hold exactly


class StepModel(Struct):
    """Its measures are the objectives, and then the sides of the constraints, which must not exceed 0."""

    objectives: int
    sources: Ints  # by side, its residual; an equality has two sides
    signs: Floats
    tolerances: Floats

    measures: Floats
    slopes: FloatRows  # by measure
    multipliers: Floats  # by measure, its weight in the Lagrangian
    penalties: Floats  # by side, its weight in the merit
    bends: Floats  # by side, what a trial added to the linear prediction
    curvature: KeptCurvature
    gradient: Floats  # of the aim's cost
    factor: FloatRows
    programme: Programme
    step: Floats

    def __init__(self, variables: int, objectives: int, constraints: Constraints) -> None:
        limited, equalities = (
            np.flatnonzero(constraints.tolerance < np.inf),
            np.flatnonzero(constraints.equality),
        )
        sources = np.concatenate([limited, equalities])
        measures = objectives + len(sources)
        super().__init__(
            objectives=objectives,
            sources=sources,
            signs=np.repeat([1.0, -1.0], [len(limited), len(equalities)]),
            tolerances=constraints.tolerance[sources],
            slopes=np.zeros((measures, variables)),
            curvature=KeptCurvature(variables, measures),
            factor=np.zeros((variables, variables)),
            programme=Programme(variables, len(sources)),
            **{name: np.zeros(measures) for name in ("measures", "multipliers")},
            **{name: np.zeros(len(sources)) for name in ("penalties", "bends")},
            **{name: np.zeros(variables) for name in ("gradient", "step")},
        )

    @kernel
    def read(self, values: Floats, residuals: Floats, measures: Floats) -> None:
        copy_into(measures, values)
        for side, source in enumerate(self.sources):
            measures[self.objectives + side] = self.signs[side] * residuals[source] - self.tolerances[side]

    @kernel
    def merit(self, aim: Aim, measures: Floats) -> float:
        merit = aim.cost(measures)
        for side, penalty in enumerate(self.penalties):
            merit += penalty * max(0.0, measures[self.objectives + side])
        return merit if abs(merit) < math.inf else math.inf

    @kernel
    def set_slope(self, measure: int, variable: int, slope: float) -> None:
        slope = slope if abs(slope) < math.inf else 0.0
        changes = self.curvature.changes[self.curvature.next_slot()]
        changes[measure * len(self.step) + variable] = slope - self.slopes[measure, variable]
        self.slopes[measure, variable] = slope

    @kernel(inline=True)
    def steepness(self, measure: int) -> float:
        return math.sqrt(dot(self.slopes[measure], self.slopes[measure]))

    @kernel
    def learn(self, aim: Aim, iterations: int) -> bool:
        """Take in new slopes, after this many moves with the aim. False if no step can be found."""
        curvature, factor, apart = self.curvature, self.factor, self.curvature.image
        aim.cost(self.measures)
        fill(self.gradient, 0.0)
        for objective in range(self.objectives):
            self.multipliers[objective] = aim.shares[objective] * aim.weights[objective]
            add_scaled(self.gradient, self.multipliers[objective], self.slopes[objective])
        curvature.count += iterations > 0
        if iterations <= 1 or not curvature.learn(curvature.count - 1, self.multipliers):
            curvature.rebuild(
                self.multipliers, math.sqrt(dot(self.gradient, self.gradient)) / _LONGEST + 1e-100
            )
        for row in range(len(factor)):
            copy_into(factor[row], curvature.hessian[row])
        for objective in range(self.objectives):  # The aim's own curvature is known exactly.
            for variable in range(len(apart)):
                apart[variable] = (
                    aim.weights[objective] * self.slopes[objective, variable] - self.gradient[variable]
                )
            for row in range(len(factor)):
                add_scaled(factor[row], aim.shares[objective] / aim.softness * apart[row], apart)
        fill(self.bends, 0.0)
        is_sound = cholesky(factor, factor, 0)
        curvature.count *= is_sound
        return is_sound

    @kernel
    def solve(self, point: Floats, reals: Ints) -> None:
        """Fill `step`."""
        programme, sides = self.programme, len(self.sources)
        for side in range(sides):
            measure = self.objectives + side
            steepness = self.steepness(measure)
            scale = 1.0 / steepness if steepness else 0.0
            for variable in range(len(reals)):
                programme.normals[side, variable] = scale * self.slopes[measure, variable]
            margin = _INSIDE * steepness + 0.05 * abs(self.bends[side])
            margin = min(margin, 0.5 * self.tolerances[side]) if self.tolerances[side] else margin
            programme.limits[side] = -scale * (self.measures[measure] + self.bends[side] + margin)
        for variable, gene in enumerate(reals):
            programme.limits[sides + 2 * variable] = min(_LONGEST, 1.0 - point[gene])
            programme.limits[sides + 2 * variable + 1] = min(_LONGEST, point[gene])
        cap = _CAP * (math.sqrt(dot(self.gradient, self.gradient)) + 1e-6)
        while not programme.solve(self.factor, self.gradient, cap):
            pass
        copy_into(self.step, programme.step)

    @kernel
    def weigh_constraints(self) -> float:
        """Renew the merit's weights after a step has been solved, and return its slope along that."""
        slope = dot(self.step, self.gradient)
        for side in range(len(self.sources)):
            measure = self.objectives + side
            steepness, excess = self.steepness(measure), self.measures[measure]
            multiplier = self.multipliers[measure] = (
                self.programme.multipliers[side] / steepness if steepness else 0.0
            )
            self.penalties[side] = max(2.0 * multiplier, 0.5 * self.penalties[side] + multiplier)
            slope += self.penalties[side] * (max(0.0, self._predict(measure)) - max(0.0, excess))
        return slope

    @kernel(inline=True)
    def _predict(self, measure: int) -> float:
        return self.measures[measure] + dot(self.step, self.slopes[measure])

    @kernel
    def note_bends(self, measures: Floats) -> None:
        """Given those at the end of the step."""
        for side in range(len(self.sources)):
            self.bends[side] = measures[self.objectives + side] - self._predict(self.objectives + side)

    @kernel
    def is_held(self) -> bool:
        """Whether a constraint limits the step."""
        for multiplier in self.programme.multipliers[: len(self.sources)]:
            if multiplier > 0.0:
                return True
        return False
