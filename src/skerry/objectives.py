"""The user's objective, in the form that a back end calls."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from skerry.backends.inline import HostObjective
from skerry.benchmarks import Benchmark
from skerry.compiled import Floats, Ints, as_floats, copy_into, kernel
from skerry.compiled.kernels import native_address
from skerry.constraints import ConstraintSet
from skerry.engine.coding import Space
from skerry.engine.evaluation import Evaluator
from skerry.errors import InputError
from skerry.runner import CompiledObjective


class RealFunction(Evaluator):
    function: Callable[[Floats], float]
    scratch: Ints  # the function gets a copy, which it may change

    @kernel
    def cost(self, point: Ints) -> float:
        copy_into(self.scratch, point)
        return self.function(as_floats(self.scratch))


class IntegerFunction(Evaluator):
    function: Callable[[Ints], float]
    scratch: Ints

    @kernel
    def cost(self, point: Ints) -> float:
        copy_into(self.scratch, point)
        return self.function(self.scratch)


def _compile(fun: Any, space: Space, args: tuple[Any, ...]) -> CompiledObjective:
    point_type = numba.from_dtype(np.dtype(space.dtype))[::1]
    fits = (
        not args and (fun._can_compile or (point_type,) in fun.overloads) and fun.py_func.__defaults__ is None
    )
    if not fits or native_address(fun, (point_type,))[1] != numba.float64:
        fun = _adapt(fun, args)
    evaluator = RealFunction if space.dtype == np.float64 else IntegerFunction
    return CompiledObjective(lambda: evaluator(function=fun, scratch=np.zeros(space.dimension, np.int64)))


def _adapt(fun: Any, args: tuple[Any, ...]) -> Any:
    return numba.njit(lambda point: np.float64(fun(point, *args)))


@dataclass(frozen=True)
class PythonObjective:
    fun: Callable[..., Any]
    args: tuple[Any, ...]
    space: Space
    whole_batches: bool
    constraints: ConstraintSet

    @property
    def dtype(self) -> type:
        return self.space.dtype

    @functools.cached_property
    def _call(self) -> Callable[[np.ndarray], Any]:
        fun, args, space = self.fun, self.args, self.space
        if type(space).solution is not Space.solution:
            convert = space.solutions if self.whole_batches else space.solution
            return lambda point: fun(convert(point), *args)
        return (lambda point: fun(point, *args)) if args else fun

    def evaluate(self, points: np.ndarray, costs: list[float], residuals: np.ndarray) -> None:
        # The function gets a fresh copy, so it may change or keep its argument.
        before = len(costs)
        try:
            if self.whole_batches:
                values = self._batch_costs(points)
                self.constraints.fill_rows(points, residuals)
                costs.extend(values)
            elif self.constraints:
                for point, row in zip(points, residuals):
                    self.constraints.fill(point, row)
                    costs.append(_to_cost(self._call(point.copy())))
            else:
                for value in map(self._call, points.copy()):
                    costs.append(value if isinstance(value, float) else _to_cost(value))
                if len(costs) - before < len(points):
                    raise RuntimeError("the objective raised StopIteration")
        except Exception as error:
            failed = self.space.solutions if self.whole_batches else self.space.solution
            vars(error)["candidate"] = failed(
                (points if self.whole_batches else points[len(costs) - before]).copy()
            )
            raise

    def _batch_costs(self, points: np.ndarray) -> list[float]:
        values = np.asarray(self._call(points.copy()))
        if values.shape != (len(points),) or values.dtype.kind not in "fiub":
            raise InputError(
                f"with batch=True the objective must return one number for each of its {len(points)} rows, "
                f"but it returned shape {values.shape} of {values.dtype}"
            )
        return values.tolist()


def _to_cost(value: Any) -> float:
    if isinstance(value, Real):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "fiub":
        raise InputError(f"the objective must return one real number, not {value!r}")
    return float(array.item())


def make_objective(
    fun: Callable[..., Any], space: Space, args: tuple[Any, ...], batch: bool, constraints: ConstraintSet
) -> CompiledObjective | HostObjective:
    if not callable(fun):
        raise InputError(f"the objective must be a function, not {fun!r}")
    if not constraints and type(space).solution is Space.solution:
        if isinstance(fun, Benchmark) and space.dtype == np.float64 and not args:
            return CompiledObjective(lambda: fun.evaluator(space.dimension))
        if is_jitted(fun) and not batch:
            return _compile(fun, space, args)
    return PythonObjective(fun, args, space, batch, constraints)
