"""The arguments that say what is searched, checked and made into a `Problem`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.engine.coding import Space
from skerry.engine.evaluation import Constraints
from skerry.engine.plan import Problem
from skerry.errors import InputError, check_count, check_number
from skerry.objectives.constraints import ConstraintSet
from skerry.spaces.box import Box
from skerry.spaces.named import Named


def as_space(space: Any, integrality: ArrayLike | None = None) -> Space:
    if isinstance(space, Mapping):
        space = Named(space)
    if isinstance(space, Space):
        if integrality is not None:
            raise InputError("integrality goes with plain bounds; a skerry space says itself what is whole")
        return space
    try:
        is_scipy = hasattr(space, "lb") and hasattr(space, "ub")
        pairs = (
            np.column_stack(np.broadcast_arrays(space.lb, space.ub)) if is_scipy else np.array(space, float)
        )
    except (TypeError, ValueError):
        pairs = np.zeros(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError("the bounds must be a (low, high) pair for each variable, such as [(0, 1), (-5, 5)]")
    return Box(pairs[:, 0], pairs[:, 1], integer=False if integrality is None else integrality)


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
    start = None if x0 is None else space.point(x0)
    tolerance = check_number("equality_tolerance", equality_tolerance, 0)
    constraint_set = ConstraintSet(constraints, space, start)
    max_evals = None if max_evals is None else check_count("max_evals", max_evals)
    limits = Constraints(equality=constraint_set.equality, tolerance=constraint_set.equality * tolerance)
    return Problem(space, max_evals, start, limits), constraint_set
