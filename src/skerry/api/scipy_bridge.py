"""skerry as a method of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeResult

from skerry.api.minimize import minimize
from skerry.errors import InputError
from skerry.runner import RunKeywords, Snapshot
from skerry.spaces.box import Box

_SCIPY_NAMES = {"maxfev": "max_evals", "maxfun": "max_evals", "seed": "rng", "disp": "progress"}


def scipy_method(
    fun: Callable[..., Any],
    x0: np.ndarray,
    args: tuple[Any, ...] = (),
    *,
    bounds: Any = None,
    callback: Callable[..., Any] | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    tol: float | None = None,
    **options: Any,
) -> OptimizeResult:
    """Use as `scipy.optimize.minimize(f, x0, bounds=..., method=skerry.scipy_method, options={...})`.

    The options are the keywords of `skerry.minimize`, or SciPy's `maxfev`, `seed` and `disp`. Derivatives
    and `tol` are not used. As in SciPy's own methods, `x0` is moved inside the bounds, and rounded
    where it must be whole.
    """
    if bounds is None:
        raise InputError("skerry searches a whole region, so it needs finite bounds for each variable")
    limits = np.array([bounds.lb, bounds.ub]).T if isinstance(bounds, Bounds) else np.array(bounds, float)
    if limits.shape not in ((1, 2), (len(x0), 2)):
        raise InputError(f"x0 has {len(x0)} variables, so the bounds need {len(x0)} pairs")
    limits = np.broadcast_to(limits, (len(x0), 2))
    options = {_SCIPY_NAMES.get(name, name): value for name, value in options.items()}
    if (
        unknown := options.keys()
        - inspect.signature(minimize).parameters.keys()
        - RunKeywords.__optional_keys__
    ):
        raise InputError(f"skerry has no option {min(unknown)!r}; limit a run with maxfev or max_time")
    box = Box(*limits.T, integer=False if options.get("integrality") is None else options["integrality"])
    result = minimize(
        fun,
        limits,
        x0=np.clip(np.where(box.integer, np.round(x0), x0), box.low, box.high),
        args=args,
        callback=_adapt(callback) if callback else None,
        **options,
    )
    return OptimizeResult(vars(result), status=int(not result.success))


def _adapt(callback: Callable[..., Any]) -> Callable[[Snapshot], None]:
    """SciPy tells its two kinds of callback by the parameter's name. Both stop by raising StopIteration."""
    wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def call(snapshot: Snapshot) -> None:
        if wants_result:
            callback(intermediate_result=OptimizeResult(vars(snapshot)))
        else:
            callback(snapshot.x)

    return call
