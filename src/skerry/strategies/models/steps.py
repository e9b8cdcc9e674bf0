"""The best point that the models promise within an ellipsoid and the bounds, by SQP on the models."""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Struct, clip, copy_into, fill, flat, kernel, virtual
from skerry.compiled.algebra import add_scaled, cholesky, dot, solve_transposed
from skerry.strategies.local.limits import Limits
from skerry.strategies.local.quadratic import Programme
from skerry.strategies.models.process import GaussianProcess

_CAP = 100.0  # on a multiplier, in lengths of the cost's gradient
_SHIFTS = 14  # the tries at a shift of the Hessian that takes the step to the region's edge
_CORRECTIONS = 2
_EQUALITY_SHARE = 0.999  # of its tolerance, so that a step to the edge still meets an equality


class StepSearch(Struct, saved=False):
    """Points are offsets from the models' centre."""

    processes: list[GaussianProcess]  # the cost's, and then each constraint's
    limits: Limits  # Their excesses are at the point that was looked at last, in each process's units.
    accepted: Floats  # the excesses at the point that the search has reached
    region: FloatRows  # a point is inside if its square by this matrix is at most 1
    low: Floats
    high: Floats
    boldness: float  # The cost is taken to be this many standard deviations below its mean,
    margin: float  # and each constraint this many above.

    mean: float  # of the cost, at the point that was looked at last
    deviation: float
    gradient: Floats
    hessian: FloatRows  # of the Lagrangian
    programme: Programme
    shifted: FloatRows
    factor: FloatRows
    slope: Floats
    trial: Floats

    def __init__(self, processes: list[GaussianProcess], limits: Limits) -> None:
        variables = len(processes[0].point)
        super().__init__(
            processes=processes,
            limits=limits,
            accepted=np.zeros(len(limits.source)),
            programme=Programme(variables, len(limits.source)),
            **{name: np.zeros(variables) for name in ("low", "high", "gradient", "slope", "trial")},
            **{name: np.zeros((variables, variables)) for name in ("region", "hessian", "shifted", "factor")},
        )

    @virtual
    def improve(self, point: Floats, iterations: int) -> None:
        """Move the point downhill. `mean` and `deviation` are then those at its new place."""
        limits, trial = self.limits, self.trial
        value = self._correct(point)
        for _ in range(iterations):
            copy_into(self.accepted, limits.excess)
            self._linearise()
            self._stiffen(point)
            self._solve_in_region(point)
            merit, trial_value, is_better = value + self._penalty(self.accepted), value, False
            for _ in range(3):
                trial_value = self._correct(trial)
                is_better = trial_value + self._penalty(limits.excess) < merit
                if is_better:
                    break
                for variable in range(len(point)):
                    trial[variable] += 0.65 * (point[variable] - trial[variable])
            if not is_better:
                self.assess(point)
                return
            for variable in range(len(point)):
                self.slope[variable] = trial[variable] - point[variable]
            copy_into(point, trial)
            value = trial_value
            if self.square(self.slope) < 0.003 * self.square(point):
                return

    @virtual
    def jitter(self, point: Floats, normals: Floats, share: float, least: float) -> None:
        """Move the point at random, by a share of its length, or of `least` if that is more."""
        if not cholesky(self.region, self.factor, 0):
            return
        solve_transposed(self.factor, normals)
        add_scaled(point, share * max(math.sqrt(self.square(point)), least) / math.sqrt(len(point)), normals)
        scale = 1.0 / math.sqrt(max(1.0, self.square(point)))
        for variable in range(len(point)):
            point[variable] = clip(scale * point[variable], self.low[variable], self.high[variable])

    @kernel
    def square(self, offset: Floats) -> float:
        total = 0.0
        for variable in range(len(offset)):
            total += offset[variable] * dot(offset, self.region[variable])
        return total

    @virtual
    def assess(self, point: Floats) -> float:
        """Return the hoped-for cost, and fill the limits' excesses."""
        limits, cost = self.limits, self.processes[0]
        self.mean = cost.look_at(point)
        self.deviation = cost.deviation() if self.boldness else 0.0
        for row in range(len(limits.source)):
            process, sign = self.processes[1 + limits.source[row]], limits.sign[row]
            is_equality = limits.is_equality[row]
            allowed = process.level(sign * limits.tolerance[row] * (_EQUALITY_SHARE if is_equality else 1.0))
            excess, margin = sign * (process.look_at(point) - allowed), 0.0 if is_equality else self.margin
            limits.excess[row] = excess + (margin * process.deviation() if margin else 0.0)
        return self.mean - self.boldness * self.deviation

    @virtual
    def merit(self, point: Floats) -> float:
        return self.assess(point) + self._penalty(self.limits.excess)

    @kernel
    def _penalty(self, excess: Floats) -> float:
        total = 0.0
        for row in range(len(excess)):
            total += 2.0 * self.limits.multipliers[row] * max(0.0, excess[row])
        return total

    @kernel
    def _correct(self, point: Floats) -> float:
        """Take the point back inside the constraints, if they are near, and assess it."""
        value = self.assess(point)
        for _ in range(_CORRECTIONS):
            worst = 0.0
            for excess in self.limits.excess:
                worst = max(worst, excess)
            if worst == 0.0 or not cholesky(self.region, self.factor, 0):
                break
            self._linearise_limits()
            self._set_programme(point, 0.0)
            fill(self.slope, 0.0)
            self._solve(0.3 * self.factor[0, 0])
            for variable in range(len(point)):
                moved = point[variable] + self.programme.step[variable]
                point[variable] = clip(moved, self.low[variable], self.high[variable])
            value = self.assess(point)
        return value

    @kernel
    def _linearise(self) -> None:
        limits, cost = self.limits, self.processes[0]
        cost.gradient(-0.5 * self.boldness / self.deviation if self.boldness else 0.0, self.gradient)
        fill(flat(self.hessian), 0.0)
        cost.add_hessian(self.hessian, 1.0)
        self._linearise_limits()
        for row in range(len(limits.source)):
            if limits.multipliers[row]:
                self.processes[1 + limits.source[row]].add_hessian(
                    self.hessian, limits.sign[row] * limits.multipliers[row]
                )

    @kernel
    def _stiffen(self, point: Floats) -> None:
        """Add curvature across the active constraints and bounds, so that only that along them matters."""
        limits, hessian, pull = self.limits, self.hessian, self.slope
        stiffness = 3.0 * math.sqrt(dot(flat(hessian), flat(hessian)))
        copy_into(pull, self.gradient)
        for row in range(len(limits.source)):
            normal = self.programme.normals[row]
            add_scaled(pull, limits.multipliers[row] * limits.norms[row], normal)
            if limits.multipliers[row] and abs(limits.excess[row]) < 1e-3 * limits.norms[row]:
                for variable in range(len(point)):
                    add_scaled(hessian[variable], stiffness * normal[variable], normal)
        for variable in range(len(point)):
            if point[variable] == (self.low[variable] if pull[variable] > 0.0 else self.high[variable]):
                hessian[variable, variable] += stiffness

    @kernel
    def _linearise_limits(self) -> None:
        limits = self.limits
        for row in range(len(limits.source)):
            normal = self.programme.normals[row]
            self.processes[1 + limits.source[row]].gradient(0.0, normal)
            limits.norms[row] = math.sqrt(dot(normal, normal)) + 1e-150
            for variable in range(len(normal)):
                normal[variable] *= limits.sign[row] / limits.norms[row]

    @kernel
    def _set_programme(self, point: Floats, from_centre: float) -> None:
        """Pose the limits for a step from the point, or, if `from_centre` is 1, from the centre."""
        limits, programme = self.limits, self.programme
        for row in range(len(limits.source)):
            reached = from_centre * dot(point, programme.normals[row])
            programme.limits[row] = reached - limits.excess[row] / limits.norms[row]
        for variable in range(len(point)):
            upper, start = len(limits.source) + 2 * variable, (1.0 - from_centre) * point[variable]
            programme.limits[upper] = self.high[variable] - start
            programme.limits[upper + 1] = start - self.low[variable]

    @kernel
    def _solve(self, cap: float) -> None:
        while not self.programme.solve(self.factor, self.slope, cap):
            pass

    @kernel
    def _solve_in_region(self, point: Floats) -> None:
        """Fill `trial`. The Hessian gets the least multiple of `region` that keeps the step inside."""
        self._set_programme(point, 1.0)
        copy_into(self.trial, point)
        for variable in range(len(point)):
            self.slope[variable] = self.gradient[variable] - dot(point, self.hessian[variable])
        steepness = math.sqrt(dot(self.gradient, self.gradient)) + 1e-3 * math.sqrt(self.region[0, 0])
        shift = 1e-8
        too_small, too_large = 0.0, math.inf
        for _ in range(_SHIFTS):
            copy_into(flat(self.shifted), flat(self.hessian))
            add_scaled(flat(self.shifted), shift, flat(self.region))
            length = math.inf
            if cholesky(self.shifted, self.factor, 0):
                self._solve(_CAP * steepness)
                length = math.sqrt(self.square(self.programme.step))
            if length <= 1.1:
                self._take_step()
                if length > 0.85 or too_small == 0.0:
                    return
                too_large = shift
            else:
                too_small = shift
            if too_large == math.inf:
                shift = max(1.0, 8.0 * shift)
            else:
                shift = max(math.sqrt(too_small * too_large), 0.03 * too_large)

    @kernel
    def _take_step(self) -> None:
        limits, programme = self.limits, self.programme
        for variable in range(len(self.trial)):
            upper = len(limits.source) + 2 * variable
            step = math.inf if programme.multipliers[upper] else programme.step[variable]
            step = -math.inf if programme.multipliers[upper + 1] else step
            self.trial[variable] = clip(step, self.low[variable], self.high[variable])
        for row in range(len(limits.source)):
            limits.multipliers[row] = programme.multipliers[row] / limits.norms[row]
