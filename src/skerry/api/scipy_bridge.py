"""skerry as a method of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from skerry.api.minimize import Keywords, minimize
from skerry.api.problem import lows_and_highs
from skerry.errors import InputError
from skerry.runner import Snapshot
from skerry.spaces.box import Box

_SCIPY_NAMES = {"maxfev": "max_evals", "maxfun": "max_evals", "seed": "rng", "disp": "progress"}
_STOPPED_BY_CALLBACK = 99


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
    """Use as `scipy.optimize.minimize(f, x0, method=skerry.scipy_method, options={...})`.

    The options are the keywords of `skerry.minimize`, or SciPy's `maxfev`, `seed` and `disp`. Derivatives
    and `tol` are not used. As in SciPy's own methods, `x0` is moved inside the bounds, and rounded
    where it must be whole. Bounds may be left out, or be None on either side.
    """
    lows, highs = lows_and_highs([(None, None)] if bounds is None else bounds)
    if len(lows) not in (1, len(x0)):
        raise InputError(f"x0 has {len(x0)} variables, so the bounds need {len(x0)} pairs")
    options = {_SCIPY_NAMES.get(name, name): value for name, value in options.items()}
    if unknown := options.keys() - inspect.signature(minimize).parameters.keys() - Keywords.__optional_keys__:
        raise InputError(f"skerry has no option {min(unknown)!r}; limit a run with maxfev or max_time")
    integrality = options.pop("integrality", None)
    box = Box(np.broadcast_to(lows, len(x0)), highs, integer=False if integrality is None else integrality)
    relay = _CallbackRelay(callback) if callback else None
    result = minimize(fun, box, x0=np.clip(x0, box.low, box.high), args=args, callback=relay, **options)
    status = _STOPPED_BY_CALLBACK if relay and relay.has_stopped else int(not result.success)
    return OptimizeResult(vars(result), status=status)


class _CallbackRelay:
    """SciPy tells its two kinds of callback by the parameter's name. Both stop by raising StopIteration."""

    def __init__(self, callback: Callable[..., Any]) -> None:
        self._callback, self.has_stopped = callback, False
        self._wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def __call__(self, snapshot: Snapshot) -> None:
        try:
            if self._wants_result:
                self._callback(intermediate_result=OptimizeResult(vars(snapshot)))
            else:
                self._callback(snapshot.x)
        except StopIteration:
            self.has_stopped = True
            raise
