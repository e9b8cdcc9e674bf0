"""Run a method on a problem: choose the back end, watch the clock, and return the result."""

import contextlib
import dataclasses
import math
import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.backends import Backend
from skerry.backends.inline import HostObjective, Inline
from skerry.backends.threads import Threads
from skerry.engine.archipelago import Archipelago
from skerry.engine.budget import OUT_OF_EVALUATIONS, REACHED_TARGET, RUNNING, STALLED
from skerry.engine.evaluation import Evaluator
from skerry.engine.plan import Method, Problem, assemble
from skerry.errors import InputError, check_count, check_number
from skerry.progress import ProgressBar
from skerry.results import Result, best_station, summarise

_SLICE_SECONDS = 0.1
_VERDICTS = {
    OUT_OF_EVALUATIONS: "used all evaluations",
    REACHED_TARGET: "reached the target",
    STALLED: "stopped improving: the later half of the run found nothing better",
}


@dataclass(frozen=True)
class CompiledObjective:
    make_evaluator: Callable[[], Evaluator]  # called once for each island
    identity: str = ""  # tells this problem's checkpoints from another's; a digest of its data, say


@dataclass(frozen=True)
class Snapshot:
    """What a callback receives after each epoch. It stops the run by returning True."""

    x: Any
    fun: float
    violation: float
    nfev: int
    nit: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run. Every front door takes these, with the meanings that `skerry.minimize` documents."""

    max_time: float | None = None
    target: float | None = None
    rng: int | np.random.Generator | None = None
    workers: int | Executor | None = None
    callback: Callable[[Snapshot], object] | None = None
    progress: bool | None = None
    checkpoint: str | os.PathLike[str] | None = None
    comm: Any = None

    def __post_init__(self) -> None:
        if self.max_time is not None:
            check_number("max_time", self.max_time, 1e-9)
        if self.target is not None:
            check_number("target", self.target, -math.inf)
        if self.workers is not None and not isinstance(self.workers, Executor):
            check_count("workers", self.workers, most=4096)
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function, not {self.callback!r}")


def make_seed(rng: int | np.random.Generator | None) -> int:
    """The seed that repeats the run."""
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**53))
    return secrets.randbits(32) if rng is None else check_count("the seed", rng, least=0, most=2**128)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(
    problem: Problem, method: Method, objective: CompiledObjective | HostObjective, options: RunOptions
) -> Result:
    """Search until a limit is reached or, with none on evaluations or time, until nothing improves.

    Any exception, Ctrl-C included, passes through with the best so far as its `result`.
    """
    return _Run(problem, method, objective, options).complete()


class _Run:
    def __init__(
        self,
        problem: Problem,
        method: Method,
        objective: CompiledObjective | HostObjective,
        options: RunOptions,
    ) -> None:
        self.problem, self.method, self.options = problem, method, options
        self.seed = make_seed(options.rng)
        self.archipelago = assemble(
            problem,
            method.plan(problem),
            seed=self.seed,
            target=options.target,
            stop_when_stalled=problem.max_evals is None and options.max_time is None,
            make_evaluator=objective.make_evaluator if isinstance(objective, CompiledObjective) else None,
        )
        self.backend = _choose_backend(self.archipelago, objective, options)
        self.started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def complete(self) -> Result:
        bar = ProgressBar(self.options.progress, self.problem.max_evals, self.options.max_time)
        try:
            with contextlib.closing(self.backend), contextlib.closing(bar):
                message = self._drive(bar)
        except BaseException as error:
            self._attach_result(error)
            raise
        return self._result(message)

    def _drive(self, bar: ProgressBar) -> str:
        helm, options, first = self.archipelago.helm, self.options, self.archipelago.stations[0]
        if options.callback:
            helm.horizon = first.epoch + 1
        while (left := (options.max_time or math.inf) - self.seconds) > 0:
            at_rest = self.backend.run(min(left, _SLICE_SECONDS))
            bar.update(self.archipelago)
            if at_rest and first.verdict != RUNNING:
                return _VERDICTS[first.verdict]
            if at_rest:
                if self._callback_stops():
                    return "stopped by the callback"
                helm.horizon += 1
        return "used all the time"

    def _callback_stops(self) -> bool:
        stations, space, leader = (
            self.archipelago.stations,
            self.problem.space,
            best_station(self.archipelago),
        )
        if leader is None or self.options.callback is None:
            return False
        snapshot = Snapshot(
            x=space.solution(leader.best_point.view(space.dtype).copy()),
            fun=float(leader.best.costs[0]),
            violation=float(leader.best.violations[0]),
            nfev=sum(station.evaluations for station in stations),
            nit=max(station.generations for station in stations),
            seconds=self.seconds,
        )
        try:
            return bool(self.options.callback(snapshot))
        except StopIteration:
            return True

    def _result(self, message: str, success: bool = True) -> Result:
        facts = {"seed": self.seed, "seconds": self.seconds, "method": self.method}
        result = summarise(self.archipelago, self.problem.space, success=success, message=message, **facts)
        if self.options.target is None or not result.success:
            return result
        if result.fun <= self.options.target:
            return dataclasses.replace(result, message=_VERDICTS[REACHED_TARGET])
        return dataclasses.replace(result, success=False, message=f"{message}; the target was not reached")

    def _attach_result(self, error: BaseException) -> None:
        cause = (
            "interrupted" if isinstance(error, KeyboardInterrupt) else f"stopped by {type(error).__name__}"
        )
        result = vars(error)["result"] = self._result(cause, success=False)
        if (point := vars(error).pop("failed_point", None)) is not None:
            vars(error)["candidate"] = self.problem.space.solution(point.view(self.problem.space.dtype))
        if "candidate" in vars(error):
            error.add_note(
                f"skerry was evaluating this exception's `candidate`: {vars(error)['candidate']!r}"
            )
        error.add_note(f"The best so far is this exception's `result`: {result.fun!r} at {result.x!r}")


def _choose_backend(
    archipelago: Archipelago, objective: CompiledObjective | HostObjective, options: RunOptions
) -> Backend:
    if isinstance(objective, CompiledObjective):
        if isinstance(options.workers, Executor):
            raise InputError("this objective is compiled and runs on threads; give workers as a count")
        return Threads(archipelago, archipelago.stations, options.workers or usable_cores())
    return Inline(archipelago, archipelago.stations, objective)
