"""Descent under constraints: sequential quadratic programming in a trust region, on finite differences.

It follows Fletcher's Sl1QP with second-order corrections, and takes from Powell (1978) the damped BFGS update
and the weights of the merit function.
"""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Struct, as_floats, clip, copy_into, fill, kernel
from skerry.compiled.algebra import add_scaled, cholesky, dot
from skerry.engine.evaluation import Constraints
from skerry.spaces.box import Box
from skerry.strategies.local.base import PROBING, STARTING, STEPPING, LocalSearchStrategy
from skerry.strategies.local.limits import Limits
from skerry.strategies.local.quadratic import Programme
from skerry.strategies.restarting import ROUNDING

_PLANNING, _CORRECTING = STEPPING + 1, STEPPING + 2  # phases in which a programme is being solved
_FIRST_RADIUS = 0.25
_CAP = 1e4  # on a multiplier, in lengths of the cost's gradient
_INSIDE = 1e-12  # how far inside its constraints a step aims, as they must hold exactly
_STRICTLY_INSIDE, _BEND_MARGIN = 1e-7, 0.05  # the same if every step should be feasible
_MOST_ERROR = 1e-9  # A wider margin for the last step's error would slow the last steps.
_CORRECTIONS = 2
_NOISY_CLAIM = 0.02
_JUMP = 1e3  # A slope of this many times the last gradient is taken for a discontinuity.
_FINEST_SPACING = 1e-8
_HOP_CHANCE = 0.7  # that a later run starts near the best known solution
_ACCEPTED, _GOOD = (
    0.05,
    0.3,
)  # the shares of its promised gain for which a step is taken, and the radius grows
_GROWTH, _SHRINKAGE = 2.0, 0.4  # of the radius, in lengths of the step
_DAMPING = 0.2  # Powell's: the least share of the expected curvature that an update keeps


def sqp_fits(variables: int, constraints: Constraints) -> bool:
    """Return whether a step, which takes cubic time, is done within some seconds."""
    return variables <= 1000 and len(constraints.tolerance) * variables <= 2_000_000


class LinearisedLimits(Limits):
    """The rows with their slopes at the present point, and their part in the merit function."""

    slopes: FloatRows
    bends: Floats  # what the latest trial added to the linear prediction
    errors: Floats  # A step aims further inside by the last step's error, or a run may end just outside.
    weights: Floats  # in the merit function
    is_strict: bool  # Every step should be feasible, and not only the last.

    def __init__(self, constraints: Constraints, variables: int, is_strict: bool) -> None:
        super().__init__(constraints, is_strict=is_strict)
        self.slopes = np.zeros((len(self.source), variables))
        self.bends, self.errors, self.weights = (np.zeros(len(self.source)) for _ in range(3))

    @kernel(inline=True)
    def margin(self, row: int) -> float:
        margin = _INSIDE * self.norms[row] + self.errors[row]
        if self.is_strict:
            margin = _STRICTLY_INSIDE * self.norms[row] + _BEND_MARGIN * abs(self.bends[row])
        return min(margin, 0.5 * self.tolerance[row]) if self.tolerance[row] else margin

    @kernel(inline=True)
    def penalty(self, row: int, value: float) -> float:
        return self.weights[row] * max(0.0, value + self.margin(row))


class Hessian(Struct):
    """The BFGS estimate of the Lagrangian's Hessian, with its Cholesky factor."""

    matrix: FloatRows
    factor: FloatRows
    move: Floats
    change: Floats  # in the Lagrangian's gradient over the move
    image: Floats

    @kernel
    def reset(self, curvature: float) -> None:
        for row in range(len(self.move)):
            fill(self.matrix[row], 0.0)
            self.matrix[row, row] = curvature
        cholesky(self.matrix, self.factor, 0)

    @kernel
    def update(self) -> bool:
        """Take in `move` and `change`. Return False if the matrix is no longer positive definite."""
        move, change, image = self.move, self.change, self.image
        for row in range(len(move)):
            image[row] = dot(move, self.matrix[row])
        expected, found = dot(move, image), dot(move, change)
        if found < _DAMPING * expected:
            share = (1.0 - _DAMPING) * expected / (expected - found)
            for row in range(len(move)):
                change[row] = share * change[row] + (1.0 - share) * image[row]
            found = _DAMPING * expected
        for row in range(len(move)):
            add_scaled(self.matrix[row], change[row] / found, change)
            add_scaled(self.matrix[row], -image[row] / expected, image)
        return cholesky(self.matrix, self.factor, 0)


class SqpStrategy(LocalSearchStrategy):
    rows: LinearisedLimits
    hessian: Hessian
    programme: Programme
    gradient: Floats
    step: Floats
    walls: Ints  # by variable, 1 or -1 if the cost jumps just above or below the point
    steepness: float  # the length of the gradient, or failing that the last that was above 0
    radius: float
    promised: float  # the gain in merit that the linear model expects of the step
    corrections: int
    is_relaxed: bool  # The step could not meet all constraints.

    version = 2

    def __init__(self, box: Box, constraints: Constraints, is_strict: bool = False) -> None:
        count = int((box.scales.levels == 0).sum())
        rows = LinearisedLimits(constraints, count, is_strict)
        hessian = Hessian(
            matrix=np.zeros((count, count)),
            factor=np.zeros((count, count)),
            **{name: np.zeros(count) for name in ("move", "change", "image")},
        )
        super().__init__(
            box,
            rows=rows,
            hop_chance=_HOP_CHANCE,
            hessian=hessian,
            programme=Programme(count, len(rows.source)),
            gradient=np.zeros(count),
            step=np.zeros(count),
            walls=np.zeros(count, np.int64),
        )

    def notice_noise(self, deviations: np.ndarray) -> None:
        """Differences of a noisy constraint say nothing of its slope."""
        super().notice_noise(deviations)
        if deviations[1:].any():
            self.claim = self.claims.most = _NOISY_CLAIM

    @kernel
    def ask(self) -> None:
        if self.phase > STEPPING:
            self._go_on(self._solve())
            self.trials.size = 0
            return
        if self.phase != STEPPING:
            self.ask_starts_or_probes()
            return
        self.trials.size, positions = 1, as_floats(self.trials.genomes[0])
        copy_into(positions, self.point)
        for variable, gene in enumerate(self.reals):
            positions[gene] = clip(positions[gene] + self.step[variable], 0.0, 1.0)

    @kernel
    def tell(self) -> None:
        self.review()
        if self.phase == STARTING:
            goes_on = self.begin_run(_FINEST_SPACING) and self.run_best.violations[0] < math.inf
            self._go_to(self.trials.order[0])
            fill(self.rows.weights, 0.0)
            fill(self.rows.errors, 0.0)
            self.radius, self.steepness = self.first_step(_FIRST_RADIUS), 1.0
            if not goes_on:
                self.finish_run()
                return
        elif self.phase == PROBING:
            self._read_probes()
            goes_on = self.needs_probes()
            if not goes_on:
                self._learn()
                goes_on = self._plan_step()
        else:
            goes_on = self._judge()
        self._go_on(goes_on)

    @kernel
    def _go_on(self, is_promising: bool) -> None:
        goes_on = is_promising or self._refine_gradient()
        if not goes_on or (self.probed == 0 and self.is_retracing()):
            self.finish_run()

    @kernel
    def _go_to(self, trial: int) -> None:
        trials, rows = self.trials, self.rows
        for variable, gene in enumerate(self.reals):
            self.hessian.move[variable] = as_floats(trials.genomes)[trial, gene] - self.point[gene]
        copy_into(self.point, as_floats(trials.genomes[trial]))
        self.cost, self.phase = trials.costs[trial], PROBING
        for row in range(len(rows.excess)):
            rows.excess[row] = rows.excess_of(row, trials.residuals[trial])

    @kernel
    def _read_probes(self) -> None:
        trials, rows = self.trials, self.rows
        for trial in range(0, trials.size, self.sides):
            variable, last = (self.probed + trial) // self.sides, trial + self.sides - 1
            slope = self.slope_at(trial, self.cost, trials.costs[trial], trials.costs[last])
            if self._finds_wall(variable, trials.costs[trial], trials.costs[last]):
                slope = self.gradient[variable]
            change, self.gradient[variable] = slope - self.gradient[variable], slope
            for row in range(len(rows.excess)):
                near, far = (
                    rows.excess_of(row, trials.residuals[trial]),
                    rows.excess_of(row, trials.residuals[last]),
                )
                slope = self.slope_at(trial, rows.excess[row], near, far)
                change += rows.multipliers[row] * (slope - rows.slopes[row, variable])
                rows.slopes[row, variable] = slope
            self.hessian.change[variable] = change

    @kernel
    def _finds_wall(self, variable: int, above: float, below: float) -> bool:
        """Note where the cost jumps up between the point and a probe, and treat that as a bound."""
        limit = self.cost + _JUMP * self.spacing * self.steepness if self.iterations else math.inf
        wall = 1 if above > limit else -1 if below > limit else 0
        if wall and not self.walls[variable]:
            self.radius = max(self.radius, 0.01)  # It has shrunk on the way to the jump.
        self.walls[variable] = wall
        return wall != 0

    @kernel
    def _learn(self) -> None:
        rows, hessian = self.rows, self.hessian
        length = math.sqrt(dot(self.gradient, self.gradient))
        self.steepness = length if length > 0.0 else self.steepness
        for row in range(len(rows.excess)):
            rows.norms[row] = math.sqrt(dot(rows.slopes[row], rows.slopes[row]))
        is_telling = dot(hessian.move, hessian.move) > 1e-18 and not self.is_relaxed
        if self.iterations == 0 or (is_telling and not hessian.update()):
            hessian.reset(self.steepness / _FIRST_RADIUS)

    @kernel
    def _plan_step(self) -> bool:
        """Choose a step. Return False if it is not worth trying."""
        fill(self.rows.bends, 0.0)
        self.phase, self.programme.is_under_way = _PLANNING, False
        return self._solve()

    @kernel
    def _solve(self) -> bool:
        """Work on the step for a while. Return False if it is found, and not worth trying.

        The programme is not saved: a resumed run poses it again, and comes to the same step.
        """
        if not self.programme.is_under_way:
            self._pose()
        if not self.programme.solve(self.hessian.factor, self.gradient, _CAP * self.steepness):
            return True
        copy_into(self.step, self.programme.step)
        is_correction, self.phase = self.phase == _CORRECTING, STEPPING
        return is_correction or self._weigh()

    @kernel
    def _pose(self) -> None:
        rows, programme = self.rows, self.programme
        for row in range(len(rows.excess)):
            scale = 1.0 / rows.norms[row] if rows.norms[row] else 0.0
            for variable in range(len(self.step)):
                programme.normals[row, variable] = scale * rows.slopes[row, variable]
            programme.limits[row] = -scale * (rows.excess[row] + rows.bends[row] + rows.margin(row))
        for variable, gene in enumerate(self.reals):
            upper, wall = len(rows.excess) + 2 * variable, self.walls[variable]
            programme.limits[upper] = 0.0 if wall > 0 else min(self.radius, 1.0 - self.point[gene])
            programme.limits[upper + 1] = 0.0 if wall < 0 else min(self.radius, self.point[gene])

    @kernel
    def _weigh(self) -> bool:
        """Renew the merit function for the step. Return whether the step promises enough."""
        rows, multipliers = self.rows, self.programme.multipliers
        self.corrections, self.is_relaxed = 0, False
        self.promised, penalties = -dot(self.step, self.gradient), 0.0
        for row in range(len(rows.excess)):
            self.is_relaxed |= multipliers[row] == _CAP * self.steepness
            rows.multipliers[row] = multipliers[row] / rows.norms[row] if rows.norms[row] else 0.0
            needed = 1.5 * rows.multipliers[row]
            rows.weights[row] = max(needed, 0.5 * (rows.weights[row] + needed))
            penalty = rows.penalty(row, rows.excess[row])
            self.promised += penalty - rows.penalty(row, rows.excess[row] + dot(self.step, rows.slopes[row]))
            penalties += penalty
        lag = self.cost - self.leader_cost if self.leader_violation == 0.0 else 0.0
        least = max(1e-4 * max(lag, penalties), ROUNDING * abs(self.cost) if penalties == 0.0 else 0.0)
        return self.promised > least and dot(self.step, self.step) > 1e-28

    @kernel
    def _judge(self) -> bool:
        """Take the step, correct it or shorten it. Return whether the run goes on."""
        trials, rows, longest = self.trials, self.rows, 0.0
        gain, bent = self.cost - trials.costs[0], 0.0
        for row in range(len(rows.excess)):
            value = rows.excess_of(row, trials.residuals[0])
            linear = rows.excess[row] + dot(self.step, rows.slopes[row])
            gain += rows.penalty(row, rows.excess[row]) - rows.penalty(row, value)
            bent += rows.penalty(row, value) - rows.penalty(row, linear + rows.bends[row])
            rows.bends[row] = value - linear
        for length in self.step:
            longest = max(longest, abs(length))
        is_known = trials.violations[0] < math.inf and abs(gain) < math.inf
        may_correct = is_known and self.corrections < _CORRECTIONS
        must_correct = may_correct and rows.is_strict and trials.violations[0] > 0.0
        if is_known and gain > _ACCEPTED * self.promised and not must_correct:
            self._go_to(0)
            for row in range(len(rows.excess)):
                rows.errors[row] = min(abs(rows.bends[row]), _MOST_ERROR * rows.norms[row])
            if gain > _GOOD * self.promised:
                self.radius = max(self.radius, _GROWTH * longest)
            self.iterations += 1
            return self.idle < 200 * (len(self.step) + 2)
        if must_correct or (may_correct and gain + bent > _ACCEPTED * self.promised):
            self.corrections += 1
            self.phase, self.programme.is_under_way = _CORRECTING, False
            return self._solve()
        self.radius = _SHRINKAGE * min(self.radius, longest)
        return self.radius > 1e-14 and self._plan_step()

    @kernel
    def _refine_gradient(self) -> bool:
        fill(self.hessian.move, 0.0)
        self.radius = max(self.radius, 1e-3)
        return self.take_both_sides()
