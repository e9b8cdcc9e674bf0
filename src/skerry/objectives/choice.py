"""Which form an objective takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numba.extending import is_jitted

from skerry.benchmarks import Benchmark
from skerry.engine.coding import Space
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective, compile_function
from skerry.objectives.constraints import ConstraintSet
from skerry.objectives.misfits import ReturnedMisfits
from skerry.objectives.programs import Program
from skerry.objectives.python import PythonObjective, Returned
from skerry.objectives.several import ReturnedObjectives


def kind_of(fun: object) -> Literal["compiled", "python", "program"]:
    """It goes by the function alone, so that options such as a log never change a result."""
    if isinstance(fun, Program):
        return "program"
    return "compiled" if isinstance(fun, Benchmark) or is_jitted(fun) else "python"


def make_objective(
    fun: Callable[..., Any],
    space: Space,
    args: tuple[Any, ...],
    batch: bool,
    constraints: ConstraintSet,
    returned: Returned = None,
    needs_python: bool = False,
) -> CompiledObjective | PythonObjective:
    if not callable(fun):
        raise InputError(f"the objective must be a function, not {fun!r}")
    convert = space.converter(batch)
    host = PythonObjective(fun, args, space.dtype, convert, batch, constraints or None)
    fit = returned if isinstance(returned, ReturnedMisfits) else None
    if isinstance(fun, Program):
        if batch or args:
            raise InputError("a program takes one candidate at a time, and no args")
        if returned and (not fit or fit.limited):
            raise InputError("give a program's limits as Program(..., constraints=...)")
        fun.check_variables(space.whole_solution(space.example()))
        return replace(
            host,
            convert=convert and space.whole_solution,
            measures=fit.columns if fit else len(fun.limits) + len(fun.objectives[1:]),
            returned=fit,
            external=True,
        )
    may_compile = space.is_plain and not constraints and not needs_python
    if fit:
        host = replace(host, measures=fit.columns, returned=fit)
        may_compile &= is_jitted(fun) and not batch and not fit.limited and fit.count > 0
        make_evaluator = compile_function(fun, space, args, misfits=fit.count) if may_compile else None
        return CompiledObjective(make_evaluator, host.identity, host) if make_evaluator else host
    objectives = (
        len(returned.names) if isinstance(returned, ReturnedObjectives) and not returned.limited else 1
    )
    if returned:
        host = replace(host, measures=len(returned.limits), returned=returned)
    if may_compile and (objectives > 1 or not returned):
        if isinstance(fun, Benchmark) and space.dtype == np.float64 and not args and objectives == 1:
            return CompiledObjective(lambda: fun.evaluator(space.dimension), host.identity, host)
        if (
            is_jitted(fun)
            and not batch
            and (make_evaluator := compile_function(fun, space, args, objectives))
        ):
            return CompiledObjective(make_evaluator, host.identity, host)
    return host
