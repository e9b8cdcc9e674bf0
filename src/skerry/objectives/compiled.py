"""Objectives that run inside the compiled loop."""

import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from skerry.compiled import Floats, Ints, as_floats, copy_into, kernel
from skerry.compiled.kernels import native_address
from skerry.engine.coding import Space
from skerry.engine.evaluation import Evaluator
from skerry.errors import Salvage

_REPLAY_SECONDS = 2.0
# The one way to write to a constant that Numba lets through: np.dot(a, b, out), by its mangled name.
_DOT_INTO_CONSTANT = re.compile(r"linalg\d+dot_3\w*8readonly7alignedE\b")
_AS_NUMBA: dict[str, Any] = {"divide": "raise", "invalid": "raise"}


@dataclass(frozen=True)
class CompiledObjective:
    make_evaluator: Callable[[], Evaluator]  # called once for each island
    identity: Any = ""  # tells this problem's checkpoints from another's; a digest of its data, say
    pointwise: bool = (
        False  # any evaluator's `cost` takes any island's points, so threads can share an island
    )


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


def compile_function(fun: Any, space: Space, args: tuple[Any, ...]) -> Callable[[], Evaluator] | None:
    """None if the function cannot run in the compiled loop. Called from Python, it works or shows why not."""
    point_type = numba.from_dtype(np.dtype(space.dtype))[::1]
    fits = (
        not args and (fun._can_compile or (point_type,) in fun.overloads) and fun.py_func.__defaults__ is None
    )
    try:
        if not fits or native_address(fun, (point_type,))[1] != numba.float64:
            fun = _adapt(fun, args)
        if native_address(fun, (point_type,))[1] != numba.float64:
            return None
        if not _suits_threads(fun, point_type, args):
            return None
    except Exception:  # Not all of Numba's refusals, such as to write to `args`, are a NumbaError.
        return None
    evaluator = RealFunction if space.dtype == np.float64 else IntegerFunction
    return lambda: evaluator(function=fun, scratch=np.zeros(space.dimension, np.int64))


def _suits_threads(fun: Any, point_type: Any, args: tuple[Any, ...]) -> bool:
    """False if it writes to `args`, or has parallel loops on the layer that aborts when two threads enter."""
    if args and _DOT_INTO_CONSTANT.search(fun.inspect_llvm((point_type,))):
        return False
    try:
        if numba.threading_layer() != "workqueue":
            return True
    except ValueError:  # No parallel loop has been compiled.
        return True
    caller = _adapt(fun, ())  # A function that came from Numba's cache shows its code only through a caller.
    native_address(caller, (point_type,))
    return "numba_parallel_for" not in caller.inspect_llvm((point_type,))


def _adapt(fun: Any, args: tuple[Any, ...]) -> Any:
    return numba.njit(lambda point: np.float64(fun(point, *args)))


def show_python_line(error: Exception, fun: Any, args: tuple[Any, ...]) -> None:
    """Compiled code leaves no traceback, so the function is tried on the same candidate as plain Python."""
    if not is_jitted(fun) or not isinstance(candidate := Salvage(error).candidate, np.ndarray):
        return
    deadline = time.perf_counter() + _REPLAY_SECONDS
    code = fun.py_func.__code__

    def watch(*_: Any) -> Any:
        if time.perf_counter() > deadline:
            raise SystemExit
        return watch

    def replay() -> None:
        sys.settrace(watch)
        try:
            # Numba raises where NumPy's numbers only warn.
            with np.errstate(all="ignore", **_AS_NUMBA if isinstance(error, ZeroDivisionError) else {}):
                fun.py_func(candidate.copy(), *args)
        except (type(error), FloatingPointError) as again:
            tracebacks.append(again.__traceback__ and again.__traceback__.tb_next)
        except (Exception, SystemExit):
            pass

    tracebacks: list[Any] = []
    thread = threading.Thread(target=replay, daemon=True)
    thread.start()
    thread.join(_REPLAY_SECONDS)
    if tracebacks:
        error.__traceback__ = tracebacks[0]
    else:
        error.add_note(
            f'It was raised in {code.co_name}, file "{code.co_filename}", line {code.co_firstlineno} on.'
        )
