"""Evaluating a saved solution again, to see whether the objective is still the same."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator

import numpy as np

from skerry.checkpoints.saved import Tree

_ROUNDING = 1e-9  # as between two kinds of processor
_ROUNDING_OF_SCALE = 1e-13  # near an optimum of 0, a cost is what is left of much larger numbers
_ALIKE = 3  # this many equal answers show that there is no noise
_MOST_REPEATS = 12
_DEVIATIONS = 3.5


Measure = Callable[[np.ndarray], tuple[float, ...]]  # the cost, the violation and any other objectives


def contradiction(witness: Tree, nfev: int, scale: float, measure: Measure) -> str | None:
    """What has changed in any objective. They share the answers, so that one evaluation mostly does."""
    costs = [witness["cost"], *witness.get("others", ())]
    streams = itertools.tee(map(measure, itertools.repeat(witness["point"])), len(costs))
    for index, (cost, stream) in enumerate(zip(costs, streams)):
        place = index and index + 1
        answers = ((answer[place], answer[1]) for answer in stream)
        if cause := _change(witness | {"cost": cost}, nfev, 0.0 if index else scale, answers):
            return (
                cause.replace("its best solution", f"in objective {index}, a solution")
                if costs[1:]
                else cause
            )
    return None


def _change(witness: Tree, nfev: int, scale: float, measured: Iterator[tuple[float, float]]) -> str | None:
    """What has changed, if the cost or the violation is further from the saved one than noise explains.

    `measured` gives both afresh, or NaN. `scale` is the size of the run's first costs.
    """
    noise = witness.get("noise", 0.0)
    # The least of n draws lies this many deviations below their mean. A measured mean is not so lucky.
    allowance = _DEVIATIONS + math.sqrt(2 * math.log(max(2, nfev)))
    answers: list[tuple[float, float]] = []
    failures = 0
    while len(answers) < _MOST_REPEATS:
        if math.isnan((answer := next(measured))[0]):
            if (failures := failures + 1) >= _MOST_REPEATS or (failures >= 2 * _ALIKE and not answers):
                return f"its best solution cost {witness['cost']:.12g}, and now fails"
            continue
        answers.append(answer)
        costs, violations = zip(*answers)
        # Against a mean of about four draws or more, one draw says too little.
        leeway = (
            _DEVIATIONS * math.sqrt(1 / len(costs) + 1 / 4) * (len(costs) >= _ALIKE) if noise else allowance
        )
        cost_holds = _agrees(witness["cost"], costs, noise, leeway, _ROUNDING_OF_SCALE * scale)
        if cost_holds and _agrees(witness["violation"], violations, 0.0, allowance, _ROUNDING):
            return None
        if len(answers) >= _ALIKE and len(set(answers)) == 1:
            break
    if cost_holds:
        before, now = witness["violation"], violations[-1]
        return f"its best solution missed the constraints by {before:.6g}, and now by {now:.6g}"
    return f"its best solution cost {witness['cost']:.12g}, and now costs {costs[-1]:.12g}"


def _agrees(saved: float, values: tuple[float, ...], noise: float, allowance: float, rounding: float) -> bool:
    if math.isclose(saved, values[-1], rel_tol=_ROUNDING, abs_tol=rounding):
        return True
    if not (finite := [value for value in values if math.isfinite(value)]):
        return False
    deviation = statistics.stdev(finite) if len(finite) > 1 else 0.0
    # What the run knows of the noise counts only while the answers may still be noisy.
    deviation = max(deviation, noise) if deviation or len(finite) == 1 else 0.0
    return abs(statistics.fmean(finite) - saved) <= allowance * deviation
