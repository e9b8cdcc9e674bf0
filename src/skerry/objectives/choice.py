"""Which form an objective takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numba.extending import is_jitted

from skerry.benchmarks import Benchmark
from skerry.engine.coding import Space
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective, compile_function
from skerry.objectives.constraints import ConstraintSet
from skerry.objectives.limits import ReturnedValues
from skerry.objectives.programs import Program
from skerry.objectives.python import PythonObjective
from skerry.objectives.several import ReturnedObjectives


def make_objective(
    fun: Callable[..., Any],
    space: Space,
    args: tuple[Any, ...],
    batch: bool,
    constraints: ConstraintSet,
    returned: ReturnedValues | ReturnedObjectives | None = None,
    needs_python: bool = False,
) -> CompiledObjective | PythonObjective:
    if not callable(fun):
        raise InputError(f"the objective must be a function, not {fun!r}")
    convert = space.converter(batch)
    host = PythonObjective(fun, args, space.dtype, convert, batch, constraints or None)
    if isinstance(fun, Program):
        if batch or args:
            raise InputError("a program takes one candidate at a time, and no args")
        if returned:
            raise InputError("give a program's limits as Program(..., constraints=...)")
        fun.check_variables(space.whole_solution(space.example()))
        return replace(
            host,
            convert=convert and space.whole_solution,
            measures=len(fun.limits) + len(fun.objectives[1:]),
            external=True,
        )
    objectives = (
        len(returned.names) if isinstance(returned, ReturnedObjectives) and not returned.limited else 1
    )
    if returned:
        host = replace(host, measures=len(returned.limits), returned=returned)
    if space.is_plain and not constraints and not needs_python and (objectives > 1 or not returned):
        if isinstance(fun, Benchmark) and space.dtype == np.float64 and not args and objectives == 1:
            return CompiledObjective(lambda: fun.evaluator(space.dimension), host.identity, host)
        if (
            is_jitted(fun)
            and not batch
            and (make_evaluator := compile_function(fun, space, args, objectives))
        ):
            return CompiledObjective(make_evaluator, host.identity, host)
    return host
