"""The arguments that say what is searched, checked and made into a `Problem`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.engine.coding import Space
from skerry.engine.evaluation import Constraints
from skerry.engine.plan import Problem
from skerry.engine.record import PYTHON_RECORD
from skerry.errors import InputError, check_count, check_number
from skerry.objectives.constraints import ConstraintSet
from skerry.spaces.box import Box
from skerry.spaces.named import Named

_FORMS = "write [(0, 1), (-5, 5)] or, for the lows and the highs, skerry.Box([0, -5], [1, 5])"


def as_space(space: Any, integrality: ArrayLike | None = None) -> Space:
    if isinstance(space, Mapping):
        space = Named(space)
    if isinstance(space, Space):
        if integrality is not None:
            raise InputError("integrality goes with plain bounds; a skerry space says itself what is whole")
        return space
    space = list(space) if isinstance(space, Iterator) else space
    _refuse_lows_and_highs(space)
    return Box(*lows_and_highs(space), integer=False if integrality is None else integrality)


def lows_and_highs(bounds: Any) -> tuple[np.ndarray, np.ndarray]:
    """From SciPy's `Bounds`, or from pairs. None is kept."""
    try:
        if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
            pairs = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        else:
            pairs = np.array(bounds if hasattr(bounds, "__array__") else list(bounds))
    except (TypeError, ValueError):
        pairs = np.zeros(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"the bounds must be a (low, high) pair for each variable: {_FORMS}")
    return pairs[:, 0], pairs[:, 1]


def _refuse_lows_and_highs(bounds: Any) -> None:
    """With two variables, the `(lows, highs)` of pygmo and `least_squares` has the shape of two pairs."""
    try:
        rows = np.array(bounds, float) if len(bounds) == 2 else np.zeros(0)
    except (TypeError, ValueError):
        return
    if rows.shape != (2, 2) or not (rows[0] < rows[1]).all() or (rows == rows.T).all():
        return
    are_tuples = [isinstance(row, tuple) for row in bounds]
    has_their_form = isinstance(bounds, tuple) and not any(are_tuples)
    has_our_form = isinstance(bounds, list) and all(are_tuples)
    is_fixed = rows[:, 0] == rows[:, 1]
    if has_their_form or is_fixed.all() or (is_fixed.any() and not has_our_form):
        (first, second), (third, fourth) = (map("{:g}".format, row) for row in rows)
        raise InputError(
            f"these bounds can be read in two ways: if they are the lows and the highs, write "
            f"[({first}, {third}), ({second}, {fourth})]; if they are a pair for each variable, write "
            f"skerry.Box([{first}, {third}], [{second}, {fourth}])"
        )


def make_problem(
    space: Any,
    x0: Any,
    max_evals: int | None,
    constraints: Any,
    equality_tolerance: float,
    integrality: ArrayLike | None,
) -> tuple[Problem, ConstraintSet]:
    """Check the arguments of `minimize` that say what is searched."""
    space = as_space(space, integrality)
    x0 = space.default_x0 if x0 is None else x0
    start = None if x0 is None else space.point(x0)
    space = space.around(start)
    tolerance = check_number("equality_tolerance", equality_tolerance, 0)
    constraint_set = ConstraintSet(constraints, space, start)
    max_evals = None if max_evals is None else check_count("max_evals", max_evals)
    limits = Constraints(equality=constraint_set.equality, tolerance=constraint_set.equality * tolerance)
    return Problem(space, max_evals, start, limits, record_limit=PYTHON_RECORD), constraint_set
