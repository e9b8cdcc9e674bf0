"""Work in slices, and between them mind the clock, signals, failures, the callback and the checkpoint."""

import contextlib
import dataclasses
import math
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skerry.backends import Backend
from skerry.backends.ranks import PATIENCE_SECONDS, Ranks
from skerry.backends.signals import Abandoned, Signals, Terminated
from skerry.engine.budget import RUNNING, UNLIMITED
from skerry.engine.plan import Method, Problem
from skerry.engine.python_island import strategy_errors
from skerry.engine.record import LEAN_RECORD
from skerry.engine.standing import Best, best_of, errands_of, members_of
from skerry.errors import Salvage
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.python import PythonObjective
from skerry.processes.cores import usable_cores
from skerry.results.result import Result
from skerry.runner.clock import SearchClock
from skerry.runner.dispatch import BackendChoice
from skerry.runner.options import RunOptions, Snapshot, make_seed
from skerry.runner.program_folders import search_in_folders
from skerry.runner.progress import ProgressBar
from skerry.runner.run_files import RunFiles
from skerry.runner.session import Session

_SLICE_SECONDS = 0.1
_LAST_SHARE = 0.12  # of the time, in which the best of a noisy objective is measured
_COSTLY_SECONDS = 2e-5  # evaluations that take this long are all recorded, however many there are
_EVIDENCE_SECONDS, _EVIDENCE_EVALUATIONS = 0.5, 500
_HOPELESS = 50  # a run that goes on after failures ends when it has had this many and nothing else
_STOP_ITERATION = "the callback raised StopIteration"  # which, as in SciPy, is no success
_CAUSES = {KeyboardInterrupt: "interrupted", Terminated: "terminated"}


def run(
    problem: Problem, method: Method, objective: CompiledObjective | PythonObjective, options: RunOptions
) -> Result:
    """Search until a limit is reached or, with none on evaluations or time, until nothing improves.

    Any exception, Ctrl-C included, passes through with the best so far as its `result`.
    """
    with options.ranks.errors_on_all_ranks():
        return search_in_folders(lambda placed: _run(problem, method, placed, options), objective, options)


def _run(
    problem: Problem, method: Method, objective: CompiledObjective | PythonObjective, options: RunOptions
) -> Result:
    if options.rng is not None:  # A generator gives another seed each time that it is asked.
        options = dataclasses.replace(options, rng=make_seed(options.rng))
    with options.ranks.errors_on_all_ranks(), contextlib.ExitStack() as stack:
        files = RunFiles(problem, method, objective.identity, options, stack)
        first = _Run(Session(problem, method, objective, options, files, extending=False), options)
        result = first.complete()
        if first.session.problem.max_evals == problem.max_evals or not first.is_finished:
            return result
        left = options.max_time and max(1e-9, options.max_time - first.elapsed)
        options = dataclasses.replace(options, max_time=left)
        return _Run(Session(problem, method, objective, options, files, extending=True), options).complete()


class _Status(NamedTuple):
    """What a rank tells the others after each slice of work, or all ranks' together."""

    working: float
    unfinished: float  # it has islands without a verdict
    has_error: float
    out_of_time: float
    wants_to_save: float
    nfev: float
    raised: float  # evaluations that failed, after which the run went on
    violation: float
    cost: float

    @classmethod
    def of_all(cls, statuses: list[Any]) -> "_Status":
        sums = [sum(column) for column in zip(*statuses)]
        return cls(*sums[:-2], *min(status[-2:] for status in statuses))

    @property
    def all_failed(self) -> bool:
        return self.raised >= self.nfev > 0


class _Run:
    def __init__(self, session: Session, options: RunOptions) -> None:
        self.session, self.options = session, options
        self.local, self.signals, self.clock = session.local, Signals(), SearchClock()
        self.ranks = Ranks() if session.is_central else options.ranks  # those that have islands to agree on
        self.errands = errands_of(self.local.states)
        self.error: BaseException | None = None
        self.record_is_lean, self.first_nfev = (
            session.problem.record_limit == LEAN_RECORD,
            self.local.evaluations(),
        )
        self.may_save = False  # until a checkpoint is known to be this run's
        self.is_finished, self.known_nfev = False, 0
        self.patience = PATIENCE_SECONDS  # with other ranks, which may be in a long evaluation

    @property
    def elapsed(self) -> float:
        return self.clock.seconds

    def complete(self) -> Result:
        with self.signals:  # A signal may come twice, or reach one rank later than the others.
            return self._complete()

    def _complete(self) -> Result:
        message = None
        with self.clock.without_compiling():
            with contextlib.ExitStack() as stack:
                dispatch = BackendChoice(self.session, self.options, self.signals, stack)
                self.failures, self.pool = dispatch.failures, dispatch.pool
                if dispatch.backend:
                    message = self._search(dispatch.backend)
                elif dispatch.rank_workers:
                    dispatch.rank_workers.serve(self.signals)
            with self._noting_errors():
                self.signals.check()
        with self._noting_errors():
            message, self.is_finished = self.options.ranks.gather_or_raise(
                (message, self.is_finished), self.error
            )[0]
        if dispatch.rank_workers:
            dispatch.rank_workers.settle()
        result = self._result(message)
        self.error = self.error or self.signals.caught
        if self.error:
            _attach(result, self.error)
            raise self.error
        return result

    def _result(self, message: str | None) -> Result:
        if self.error:
            message = _CAUSES.get(type(self.error), f"stopped by {type(self.error).__name__}")
        return self.session.result(
            self.elapsed, message, success=not self.error and message != _STOP_ITERATION
        )

    def _search(self, backend: Backend) -> str | None:
        self.backend = backend
        self.poll = self.ranks.poll()
        with self._noting_errors():
            self._begin()
        with contextlib.closing(self._progress_bar()) as bar:
            status, message = self._drive(bar)
        self._stop(status)
        if status.all_failed and self.error is None and self.failures.first:
            self.error = self.failures.first
            self.error.add_note(f"All {int(status.nfev):,} evaluations failed, and this was the first cause.")
        return message

    def _begin(self) -> None:
        session, files = self.session, self.session.files
        if session.is_resumed:
            is_measured = isinstance(session.objective, PythonObjective) or session.objective.python
            files.confirm(session.assembly, self._measure if is_measured else None)
        self.may_save = True
        self.clock.restart()
        if files.log:
            files.log.begin(session.assembly)
            session.save(0.0, time.perf_counter())  # so that a kill at any moment leaves a run to resume

    def _measure(self, point: np.ndarray) -> tuple[float, ...]:
        """A cost, a violation and any other objectives, outside the budget. Allowed failures give NaN."""
        problem, objective = self.session.problem, self.session.objective
        python = objective if isinstance(objective, PythonObjective) else objective.python
        assert python
        points: np.ndarray = np.tile(point, (problem.width if python.whole_batches else 1, 1)).view(
            python.dtype
        )
        costs: Any = []
        residuals = np.zeros((len(points), len(problem.constraints.tolerance)))
        try:
            if self.pool:
                costs, residuals = (reply := self.pool.measure(points)).costs, reply.residuals
            else:
                with self.signals.at_once():
                    python.evaluate(points, costs, residuals)
        except Exception:
            if self.options.on_failure == "stop":
                raise
            return (math.nan,) * (2 + len(problem.objectives))
        violation = problem.constraints.judge(np.array(costs[:1]), residuals[:1])[1][0]
        others = residuals[0, 1 - len(problem.objectives) :].tolist() if problem.objectives else ()
        return float(costs[0]), float(violation), *others

    def _progress_bar(self) -> ProgressBar:
        show = self.options.progress if self.options.ranks.speaks else False
        return ProgressBar(show, self.session.problem.max_evals, self.options.max_time)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """An error waits until the other ranks know of it and the state is saved."""
        try:
            with strategy_errors(state.island for state in self.local.states):
                yield
        except Abandoned:
            raise
        except BaseException as error:
            self.error = self.error or error

    def _drive(self, bar: ProgressBar) -> tuple[_Status, str | None]:
        """Work until all ranks agree to stop. Return their status, and any reason of our own."""
        is_stepwise = self.ranks.gather_or_raise(self.options.callback is not None)[0]
        horizon = int(self.local.archipelago.mailboxes.posted.min()) + 1 if is_stepwise else UNLIMITED
        at_rest = False
        while True:
            began = time.perf_counter()
            at_rest = at_rest or self._work(horizon)
            if self.record_is_lean:
                self._enlarge_record_if_costly()
            self.patience = max(self.patience, PATIENCE_SECONDS + 3 * (time.perf_counter() - began))
            if (status := self._agree(self._status(at_rest))) is None:
                continue
            self.known_nfev = int(status.nfev)
            bar.update(self.known_nfev, math.inf if self.session.problem.objectives else status.cost)
            self.is_finished = not status.unfinished
            if self.is_finished or status.has_error or (status.all_failed and status.raised >= _HOPELESS):
                return status, None
            if status.out_of_time:
                return self._finish_evaluations(), "used all the time"
            if status.wants_to_save and not status.all_failed:
                self._save_and_go_on()
            if not status.working:
                if message := self._callback_stops():
                    return status, message
                horizon, at_rest = horizon + 1, False

    def _work(self, horizon: int) -> bool:
        left = (self.options.max_time or math.inf) - self.elapsed
        checkpointer, had_failure, at_rest = self.session.files.checkpointer, self.failures.first, False
        if left < _LAST_SHARE * (self.options.max_time or 0) and self.errands:
            self.errands.hurry()
            self.errands = None
        if self.error is None and left > 0:
            with self._noting_errors():
                at_rest = self.backend.run(
                    min(left, _SLICE_SECONDS, checkpointer.every if checkpointer else left), horizon
                )
        if (first := self.failures.first) and not had_failure and self.options.ranks.speaks:
            cause = f"{type(first).__name__}: {first}"
            print(f"skerry: the first failed evaluation, which ranks worst: {cause}", file=sys.stderr)
        return at_rest

    def _enlarge_record_if_costly(self) -> None:
        archipelago, made = self.local.archipelago, self.local.evaluations() - self.first_nfev
        if not made or (self.elapsed < _EVIDENCE_SECONDS and made < _EVIDENCE_EVALUATIONS):
            return
        threads = usable_cores() if isinstance(self.session.objective, CompiledObjective) else 1
        seconds = self.pool.seconds_each if self.pool else threads * self.elapsed / made
        if seconds >= _COSTLY_SECONDS:
            self.record_is_lean = False
            with self._noting_errors():
                self.backend.rest()
                archipelago.record.enlarge(archipelago.budget.most)

    def _finish_evaluations(self) -> _Status:
        if self.pool:
            with self._noting_errors():
                self.pool.finish()
        return _Status.of_all(self.ranks.gather_or_raise(self._status(at_rest=False)))

    def _status(self, at_rest: bool) -> _Status:
        with self._noting_errors():
            self.signals.check()
        nfev, checkpointer = self.local.evaluations(), self.session.files.checkpointer
        return _Status(
            not at_rest,
            not at_rest or any(state.verdict == RUNNING for state in self.local.states),
            self.error is not None,
            self.elapsed >= (self.options.max_time or math.inf),
            checkpointer is not None and checkpointer.is_due(max(nfev, self.known_nfev)),
            nfev,
            self.failures.count,
            *best_of(self.local.states, at_rest=False)[:2],
        )

    def _agree(self, status: _Status) -> _Status | None:
        """All ranks' status, or None if this rank should work on until the others have given theirs."""
        has_work = status.working and not status.out_of_time
        seconds = self.patience if self.error else 0 if has_work else _SLICE_SECONDS
        statuses = self.poll.vote(status, seconds, self.error)
        return _Status.of_all(statuses) if statuses else None

    def _callback_stops(self) -> str | None:
        local, space, stops = self.local, self.session.problem.space, None
        generations = max((state.generations for state in local.states), default=0)
        bests, counts, ages = zip(
            *self.ranks.gather_or_raise((best_of(local.states), local.evaluations(), generations))
        )
        violation, cost, point, _ = Best.among(list(bests))
        if self.options.ranks.speaks and self.options.callback and point is not None:
            x, seconds = (
                space.solution(point.view(space.dtype).copy()),
                self.session.earlier_seconds + self.elapsed,
            )
            snapshot = Snapshot(x, cost, violation, sum(counts), max(ages), seconds)
            if objectives := self.session.problem.objectives:
                members = members_of(local.archipelago)
                x = space.solutions(members.points.view(space.dtype))
                snapshot = dataclasses.replace(snapshot, x=x, fun=members.values(len(objectives)))
            with self._noting_errors(), self.signals.at_once():
                try:
                    stops = "stopped by the callback" if self.options.callback(snapshot) else None
                except StopIteration:
                    stops = _STOP_ITERATION
        return self.ranks.gather_or_raise(stops)[0]

    def _save_and_go_on(self) -> None:
        paused_at = time.perf_counter()
        with self._noting_errors():
            self.backend.rest()
        if self.ranks.size > 1:
            self.local.gather(self.ranks, everywhere=False)
        with self._noting_errors():
            self.session.save(self.elapsed, paused_at)

    def _stop(self, status: _Status) -> None:
        """Bring all ranks' islands together and save them, unless they hold nothing but failures."""
        with self._noting_errors():
            self.backend.rest()
        self.ranks.arrive(self.error, self.patience)
        self.poll.close()
        if self.ranks.size > 1:
            self.backend.close()
            self.local.gather(self.ranks, everywhere=True)
        files = self.session.files
        with self._noting_errors():
            if self.may_save and status.nfev and not status.all_failed:
                self.session.save(self.elapsed, time.perf_counter())
            elif self.may_save and files.checkpointer:
                files.checkpointer.discard_if_empty()


def _attach(result: Result, error: BaseException) -> None:
    salvage = Salvage(error)
    if salvage.failed_point is not None:
        salvage.candidate = result.space.solution(salvage.failed_point.view(result.space.dtype))
    if salvage.candidate is not None:
        error.add_note(f"skerry was evaluating this exception's `candidate`: {salvage.candidate!r}")
    salvage.hand_over(result, result.headline())
