"""Ask and tell, for those who own the loop."""

import copy
import dataclasses
import math
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.api.problem import make_problem
from skerry.backends.joint import JointBatch
from skerry.engine.assembly import assemble
from skerry.engine.plan import Method, width_for
from skerry.errors import InputError, check_number
from skerry.methods import resolve
from skerry.objectives.constraints import EQUALITY_TOLERANCE
from skerry.objectives.values import as_numbers
from skerry.results.findings import Findings
from skerry.results.result import Result
from skerry.runner import make_seed


class Optimizer:
    """`skerry.minimize` with the loop turned inside out. The same seed gives the same result.

    >>> optimizer = Optimizer([(-5, 5)] * 2, max_evals=500, rng=1)
    >>> while not optimizer.done:
    ...     candidates = optimizer.ask()
    ...     optimizer.tell([sum(x**2) for x in candidates])
    >>> optimizer.result().nfev
    500

    Give `max_evals` if you know it: methods size themselves by it. It can be pickled at any point.
    """

    def __init__(
        self,
        space: Any,
        *,
        x0: Any = None,
        method: str | Method = "auto",
        max_evals: int | None = None,
        target: float | None = None,
        rng: int | np.random.Generator | None = None,
        constraints: Any = (),
        equality_tolerance: float = EQUALITY_TOLERANCE,
        integrality: ArrayLike | None = None,
    ) -> None:
        self._posed = (space, x0, max_evals, constraints, equality_tolerance, integrality)
        self._method, self._seed = resolve(method), make_seed(rng)
        self._target = None if target is None else check_number("target", target, -math.inf)
        self._asked = False
        self._build({})
        # A pickle must not follow later changes to the caller's arrays.
        constraints = self._constraints.given
        self._posed = (self._space, copy.copy(x0), max_evals, constraints, equality_tolerance, None)

    def _build(self, saved: dict[str, np.ndarray]) -> None:
        problem, self._constraints = make_problem(*self._posed)
        problem = dataclasses.replace(problem, width=width_for(self._method, 1))
        self._problem, self._space = problem, problem.space
        self._archipelago = assemble(
            problem,
            self._method.plan(problem),
            seed=self._seed,
            target=self._target,
            stop_when_stalled=problem.max_evals is None,
        )
        for name, array in self._archipelago.saved_arrays() if saved else ():
            array[...] = saved[name]
        self._batch = JointBatch(self._archipelago, self._archipelago.states)
        self._size = self._step(0)
        self._started = time.perf_counter()

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {name: vars(self)[name] for name in ("_posed", "_method", "_seed", "_target", "_asked")}
        return settings, dict(self._archipelago.saved_arrays())

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, np.ndarray]]) -> None:
        vars(self).update(state[0])
        self._build(state[1])

    @property
    def done(self) -> bool:
        """Whether the evaluations are used up, the target is reached, or nothing improves any more."""
        return self._size == 0

    @property
    def _points(self) -> np.ndarray:
        return self._batch.points[: self._size].view(self._space.dtype)

    def ask(self) -> Any:
        """The next candidates: rows of an array, or a list of dictionaries for named variables."""
        if self._asked:
            raise RuntimeError("ask() was called twice; tell() the costs of the last candidates first")
        if self.done:
            raise RuntimeError(f"there is nothing more to ask: the run {self.result().message}")
        self._asked = True
        return self._space.solutions(self._points.copy())

    def tell(self, costs: ArrayLike) -> None:
        """Give the cost of each candidate, in their order. Use NaN for one that failed."""
        if not self._asked:
            raise RuntimeError("tell() was called without candidates; call ask() first")
        values = as_numbers(costs)
        if values.shape != (self._size,) or values.dtype.kind not in "fiub":
            raise InputError(f"tell() needs {self._size} numbers, not shape {values.shape} of {values.dtype}")
        self._constraints.fill_rows(self._points, self._batch.residuals)
        self._batch.costs[: self._size] = values
        self._size, self._asked = self._step(self._size), False

    def _step(self, evaluated: int) -> int:
        size = self._batch.step(evaluated)
        while self._batch.is_thinking:
            size = self._batch.step(0)
        return size

    def result(self) -> Result:
        """The best so far. It may be called at any time."""
        seconds = time.perf_counter() - self._started
        findings = Findings.of(self._archipelago, self._space)
        return findings.result(
            self._problem, None, True, seed=self._seed, seconds=seconds, method=self._method
        )
