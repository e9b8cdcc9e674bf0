"""The step that a model of the misfits and the constraints recommends, within a trust region."""

from typing import NamedTuple

import numpy as np

from skerry.numerics.shortest import shortest_vector
from skerry.numerics.taylor import TaylorModel
from skerry.strategies.fits.tuning import FIT

_LEAST_DAMPING = 1e-22  # as a share of the largest curvature
_LEAST_CONSTRAINED_DAMPING = 1e-10
_DAMPING_ITERATIONS, _RADIUS_SLACK = 20, 1.05
_RELAXATIONS = (1.0, 0.5, 0.2, 0.05, 0.01, 0.0)  # the shares of a violation that a step tries to remove
_CONSTRAINED_SLACK = 1.5
_BACKTRACKS = (1.0, 0.5, 0.2)


class StepLimits(NamedTuple):
    """Where a step may go. The model's functions after its misfits must not exceed 0."""

    radius: float
    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray  # It must also meet `rows @ step <= limits`.
    limits: np.ndarray


def best_step(model: TaylorModel, misfits: int, bounds: StepLimits, start: np.ndarray) -> np.ndarray:
    """Gauss-Newton on the model, which is not linear."""
    step, (values, slopes) = start, model.at(start)
    is_constrained = len(values) > misfits
    for iteration in range(FIT.model_iterations):
        target = _linear_step(values - slopes @ step, slopes, misfits, bounds)
        for share in _BACKTRACKS:
            trial = step + share * (target - step)
            new_values, new_slopes = model.at(trial)
            if is_constrained or new_values @ new_values < values @ values:
                step, values, slopes = trial, new_values, new_slopes
                break
        else:
            return step if iteration else trial
    return step


def _linear_step(values: np.ndarray, slopes: np.ndarray, misfits: int, bounds: StepLimits) -> np.ndarray:
    """Levenberg and Marquardt's step. A variable that it would take beyond a bound stays on that bound."""
    is_free = bounds.low < bounds.high
    step = np.where(is_free, 0.0, bounds.low)
    rows = np.vstack([slopes[misfits:], bounds.rows])
    limits = np.concatenate([-values[misfits:], bounds.limits])
    values, slopes = values[:misfits], slopes[:misfits]
    if len(rows) and is_free.any():
        values, limits = values + slopes @ step, limits - rows @ step
        free = StepLimits(bounds.radius, bounds.low[is_free], bounds.high[is_free], rows[:, is_free], limits)
        step[is_free] = _constrained_step(values, slopes[:, is_free], free)
        return step
    descent = -(values @ slopes)
    is_free &= ~(((bounds.low == 0.0) & (descent < 0.0)) | ((bounds.high == 0.0) & (descent > 0.0)))
    while is_free.any():
        target = np.where(is_free, 0.0, step)
        target[is_free] = _damped(
            values + slopes @ target, slopes[:, is_free], bounds.radius, _LEAST_DAMPING
        )[0]
        inside = np.clip(target, bounds.low, bounds.high)
        if not len(beyond := np.flatnonzero(inside != target)):
            return target
        shares = (inside - step)[beyond] / (target - step)[beyond]
        step, first = step + shares.min() * (target - step), beyond[shares.argmin()]
        step[first], is_free[first] = inside[first], False
    return step


def _damped(
    values: np.ndarray, slopes: np.ndarray, radius: float, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The step within the radius, and a root of the inverse of its damped Hessian."""
    missing = max(0, slopes.shape[1] - len(slopes))
    left, singular, right = np.linalg.svd(np.vstack([slopes, np.zeros((missing, slopes.shape[1]))]), False)
    unit = singular[0] or 1.0
    singular = singular / unit
    pull, curvatures, damping = singular * (values @ left[: len(values)]) / unit, singular**2, least
    for _ in range(_DAMPING_ITERATIONS):  # Newton's method on the reciprocal of the length (Hebden, 1973).
        parts = pull / (curvatures + damping)
        if (length := np.sqrt(parts @ parts)) <= _RADIUS_SLACK * radius:
            break
        damping += (length / radius - 1.0) * length**2 / (parts @ (parts / (curvatures + damping)))
    return -parts @ right, right.T / np.sqrt(curvatures + damping)


def _constrained_step(values: np.ndarray, slopes: np.ndarray, bounds: StepLimits) -> np.ndarray:
    """The damped step, moved as little as its Hessian allows to meet the rows, or else to come nearer."""
    step, root = _damped(values, slopes, bounds.radius, _LEAST_CONSTRAINED_DAMPING)
    identity = np.eye(len(step))
    rows = np.vstack([bounds.rows, identity, -identity])
    for share in _RELAXATIONS:
        limits = np.concatenate([np.maximum(bounds.limits, share * bounds.limits), bounds.high, -bounds.low])
        nearest = shortest_vector(rows, limits)
        if nearest is None or np.linalg.norm(nearest) > bounds.radius:
            continue
        change = shortest_vector(rows @ root, limits - rows @ step)
        onward = (nearest if change is None else step + root @ change) - nearest
        reach = _CONSTRAINED_SLACK * bounds.radius / max(float(np.linalg.norm(onward)), 1e-300)
        return np.clip(nearest + min(1.0, reach) * onward, bounds.low, bounds.high)
    return np.zeros(len(step))
