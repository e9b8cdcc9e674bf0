"""The front door for any function."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from skerry.api.problem import make_problem
from skerry.backends.ranks import Ranks
from skerry.benchmarks import Benchmark
from skerry.engine.evaluation import Constraints
from skerry.engine.plan import Method, width_for
from skerry.engine.record import COMPILED_RECORD, PYTHON_RECORD
from skerry.methods import resolve
from skerry.objectives.choice import make_objective
from skerry.objectives.compiled import show_python_line
from skerry.objectives.constraints import EQUALITY_TOLERANCE
from skerry.objectives.python import PythonObjective
from skerry.results.result import Result
from skerry.runner import RunKeywords, RunOptions, run


def minimize(
    fun: Callable[..., Any],
    space: Any,
    *,
    x0: Any = None,
    args: tuple[Any, ...] = (),
    method: str | Method = "auto",
    max_evals: int | None = None,
    target: float | None = None,
    batch: bool = False,
    constraints: Any = (),
    equality_tolerance: float = EQUALITY_TOLERANCE,
    integrality: ArrayLike | None = None,
    **run_keywords: Unpack[RunKeywords],
) -> Result:
    """Find the solution in `space` for which `fun` is least.

    >>> result = minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(-5, 5), (-5, 5)], rng=1)
    >>> round(result.fun, 6)
    0.0

    Parameters
    ----------
    fun
        Called as `fun(x, *args)`, and returns a number. NaN ranks worst. A `numba.njit` function runs
        inside the compiled loop, on all cores. It may change or keep `x`. A `Program` is a command.
    space
        A `(low, high)` pair for each variable, SciPy's `Bounds`, a dictionary of `Real`, `Integer` and
        `Choice` variables, or a `Box`, `Bits`, `Permutation` or `Partition`.
    x0
        A solution to start from. It is evaluated first, so the result is never worse.
    method
        "auto", "de", "cma", "som", "pga", "fasga", "faspga", "dm-faspga", or settings from `skerry.methods`.
    max_evals, max_time, target
        Stop after this many evaluations, which is never exceeded, or seconds, or at a cost this low.
        With no limit on evaluations or time, the run ends when it has stopped improving.
    rng
        A seed or a NumPy generator. Unless time runs out, the seed alone decides the result.
    workers
        Threads for a compiled objective, by default one per core. For a Python objective, a number of
        processes or a `concurrent.futures.Executor`; by default it runs in this process. -1 is one per core.
    batch
        `fun` takes one candidate per row, and returns a vector.
    constraints
        One or a list of SciPy's `NonlinearConstraint`, `LinearConstraint`, `Bounds` and dictionaries. Their
        functions take one candidate. Inequalities must hold exactly, equalities to `equality_tolerance`.
    integrality
        For each of plain bounds, whether the variable takes whole values only.
    callback
        Receives a `Snapshot` after each epoch, and stops the run by returning True.
    checkpoint
        A file that the run is saved to, and resumed from if it exists; or a `Checkpoint`, for its settings.
    progress
        Whether to show a bar. By default it shows on a terminal and in a notebook.
    comm
        An MPI communicator, over whose ranks the islands are spread. All ranks make the same call.
    on_failure
        With "continue", an exception, a time-out or a dead worker ranks worst and counts in `failures`.
    timeout
        The most seconds that one evaluation may take.

    An exception from `fun`, and Ctrl-C, reach the caller with the best so far as the exception's `result`.
    """
    with Ranks.of(run_keywords.get("comm")).errors_on_all_ranks():
        method = resolve(method)
        options = RunOptions(target=target, **run_keywords)
        problem, constraint_set = make_problem(
            space, x0, max_evals, constraints, equality_tolerance, integrality
        )
        args = tuple(args) if isinstance(args, tuple | list) else () if args is None else (args,)
        objective = make_objective(fun, problem.space, args, batch, constraint_set, options.needs_python)
        if isinstance(objective, PythonObjective) and objective.measures:
            problem = replace(
                problem, constraints=_with_inequalities(problem.constraints, objective.measures)
            )
        is_compiled = is_jitted(fun) or isinstance(fun, Benchmark)
        problem = replace(
            problem,
            record_limit=COMPILED_RECORD if is_compiled else PYTHON_RECORD,
            width=width_for(method, 1 if is_compiled else options.worker_count()),
        )
        try:
            return run(problem, method, objective, options)
        except Exception as error:
            show_python_line(error, fun, args)
            raise


def _with_inequalities(constraints: Constraints, count: int) -> Constraints:
    return Constraints(
        equality=np.pad(constraints.equality, (0, count)), tolerance=np.pad(constraints.tolerance, (0, count))
    )
