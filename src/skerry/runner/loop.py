"""Work in slices, and between them mind the clock, signals, failures, the callback and the checkpoint."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator

from skerry.backends import Backend
from skerry.backends.ranks import PATIENCE_SECONDS, Ranks
from skerry.backends.signals import Abandoned, Signals, Terminated
from skerry.engine.budget import RUNNING, UNLIMITED
from skerry.engine.conclusion import conclude, standings_of
from skerry.engine.plan import Method, Problem
from skerry.engine.python_island import strategy_errors
from skerry.errors import Salvage, needing_memory
from skerry.notices import logger
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.python import PythonObjective
from skerry.results.result import Result
from skerry.runner.checks import Checks
from skerry.runner.clock import SearchClock
from skerry.runner.dispatch import BackendChoice
from skerry.runner.monitor import RunMonitor
from skerry.runner.options import RunOptions, make_seed
from skerry.runner.program_folders import search_in_folders
from skerry.runner.progress import ProgressDisplay
from skerry.runner.run_files import RunFiles
from skerry.runner.session import Session
from skerry.runner.status import Status, least_cost, snapshot_of

_SLICE_SECONDS = 0.1
_LAST_SHARE = 0.12  # The best of a noisy objective is measured in this last share of the time.
_LAST_ROUNDS = 2.5  # The best of an exact one is repeated once those that are under way have finished.
_LEAST_LAST_SECONDS = 0.25
_HOPELESS = 50  # A run that goes on after failures ends when it has had this many and nothing else.
_OUT_OF_TIME = "used all the time"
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


class _Run:
    """Drives one session from its checks to its result. All ranks make one together."""

    def __init__(self, session: Session, options: RunOptions) -> None:
        self.session, self.options, self.signals, self.clock = session, options, Signals(), SearchClock()
        self.error: BaseException | None = None
        self.first_nfev = session.assembly.earlier_nfev + session.assembly.nfev()
        self.may_save = False  # until a checkpoint is known to be this run's
        self.is_finished, self.nfev = False, self.first_nfev
        self.patience = PATIENCE_SECONDS  # with other ranks, which may be in a long evaluation
        self.deadline = options.max_time or math.inf

    @property
    def elapsed(self) -> float:
        return self.clock.seconds

    def complete(self) -> Result:
        with self.signals:  # A signal may come twice, or reach one rank later than the others.
            return self._complete()

    def _complete(self) -> Result:
        message, ranks = None, self.options.ranks
        with self.clock.without_compiling(), self.session.grouped():
            with contextlib.ExitStack() as stack:
                with needing_memory("the candidates of this search"):
                    dispatch = BackendChoice(self.session, self.options, self.signals, stack)
                self.failures, self.pool = dispatch.failures, dispatch.pool
                self.session.pool = self.pool
                if dispatch.backend and dispatch.own:
                    message = self._search(dispatch.backend, dispatch.own)
                elif dispatch.rank_workers:
                    dispatch.rank_workers.serve(self.signals)
            with self._noting_errors():
                self.signals.check()
            with self._noting_errors():
                ranks.meet(self.error)
            if dispatch.rank_workers:
                dispatch.rank_workers.complete_messages()
        message, self.is_finished, has_begun = ranks.first((message, self.is_finished, self.may_save))
        if self.error:
            message = _CAUSES.get(type(self.error), f"stopped by {type(self.error).__name__}")
        findings = self.session.findings(self.elapsed, is_timeless=message != _OUT_OF_TIME)
        result = findings.result(message, success=not self.error and message != _STOP_ITERATION)
        self.error = self.error or self.signals.caught
        if self.error:
            if has_begun:  # The evaluations of a run that was refused are no result.
                _attach(result, self.error)
            try:
                raise self.error
            finally:
                self.error = None  # The run is then freed with the exception, whose traceback holds it.
        return result

    def _search(self, backend: Backend, own: Backend) -> str | None:
        """Search, measure the result and save. `own` is the back end without messages to other hosts."""
        session, hosts = self.session, self.session.hosts
        self.backend, self.poll = backend, hosts.poll()
        self.monitor = RunMonitor(session, self.options, self.pool)
        with self._noting_errors():
            self._begin()
        with contextlib.closing(self._progress_display()) as self.progress:
            status, message = self._drive(hosts.first(self.options.callback is not None))
            self._leave_hosts(own)
            if hosts.first(self._will_measure(status)):
                status = self._measure_result(status)
        with self._noting_errors():
            self._save_at_end(status)
        if status.all_failed and self.error is None and self.failures.first:
            self.error = self.failures.first
            self.error.add_note(f"All {int(status.nfev):,} evaluations failed, and this was the first cause.")
        self.failures.first = None  # Its traceback would keep the whole run in memory.
        return message

    def _begin(self) -> None:
        session, files, repeats = self.session, self.session.files, None
        checks = Checks(session, self.pool, self.signals, self.options.on_failure == "continue")
        if self.options.ranks.speaks and not session.is_resumed:
            repeats = checks.check_known()
        elif self.options.ranks.speaks and not session.is_extension:
            checks.check_checkpoint()
        self.may_save = True
        self.clock.restart()
        if files.log:
            files.log.begin(session.assembly, will_ask_again=session.pace.repeats and session.is_as_saved)
        if repeats:
            session.assembly.adopt(0, repeats.points, repeats.outcomes())
        if files.log:
            if repeats:
                files.log.append(repeats)
            session.save(0.0, time.perf_counter())  # so that a kill at any moment leaves a run to resume

    def _progress_display(self) -> ProgressDisplay:
        show = self.options.progress if self.options.ranks.speaks else False
        return ProgressDisplay(show, self.session.problem.max_evals, self.options.max_time)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """Hold back an error until the other ranks know of it and the state is saved."""
        try:
            with strategy_errors(self.session.assembly.strategies()):
                yield
        except Abandoned:
            raise
        except BaseException as error:
            self.error = self.error or error

    def _drive(self, is_stepwise: bool) -> tuple[Status, str | None]:
        """Work until all hosts agree to stop. Return their status, and any reason of our own."""
        at_rest, message, posted = False, None, self.session.assembly.archipelago.mailboxes.posted
        self.horizon = self.session.hosts.least(int(posted.min())) + 1 if is_stepwise else UNLIMITED
        while True:
            began = time.perf_counter()
            at_rest = at_rest or self._work()
            self.patience = max(self.patience, PATIENCE_SECONDS + 3 * (time.perf_counter() - began))
            if (status := self._agree(self._status(at_rest))) is None:
                continue
            self.progress.update(self.nfev, status.cost, int(status.raised))
            self.is_finished = not status.unfinished
            if self.is_finished or status.has_error or (status.all_failed and status.raised >= _HOPELESS):
                return status, message
            if status.out_of_time or (message and not status.working):
                return self._finish_evaluations(), message or _OUT_OF_TIME
            if status.wants_to_save and not status.all_failed:
                self._save_and_go_on()
            if not status.working:
                message, at_rest = self._callback_stops(), False
                # What is under way is finished first, so that a run that is stopped repeats too.
                self.session.assembly.archipelago.drains = bool(message) and self.session.pace.repeats
                self.horizon += 0 if message else 1

    def _work(self) -> bool:
        """Run the back end for one slice. Return whether its islands have nothing more to do for now."""
        checkpointer, had_failure, at_rest = self.session.files.checkpointer, self.failures.first, False
        if self.error is None and (left := self._time_left()) > 0:
            with self._noting_errors():
                seconds = min(left, _SLICE_SECONDS, checkpointer.every if checkpointer else left)
                at_rest = self.backend.run(seconds, self.horizon)
                self.monitor.review(self.backend, self.elapsed, self._made())
                if self.monitor.follow_workers():  # The new islands count their epochs afresh.
                    at_rest, self.horizon = False, UNLIMITED if self.horizon == UNLIMITED else 1
        if self.failures.first and not had_failure and self.options.ranks.speaks:
            cause = f"{type(self.failures.first).__name__}: {self.failures.first}"
            logger.warning(f"the first failed evaluation, which ranks worst: {cause}")
        return at_rest

    def _made(self) -> int:
        """Return the evaluations that this host has made since this start."""
        return self.session.assembly.earlier_nfev + self.session.assembly.nfev() - self.first_nfev

    def _seconds_each(self) -> float:
        return self.pool.seconds_each if self.pool else self.elapsed / max(1, self._made())

    def _is_noisy(self) -> bool:
        return any(search.watch.is_noisy for search in self.session.assembly.searches)

    def _time_left(self) -> float:
        """Return the seconds that the search has left, less those that measuring its result will take."""
        session, left = self.session, self.deadline - self.elapsed
        if not (self.options.max_time and session.assembly.archipelago.will_conclude and self._made()):
            return left
        most, needed = _LAST_SHARE * self.options.max_time, _LAST_ROUNDS * self._seconds_each()
        if self._is_noisy():
            return left - most
        return left - needed if _LEAST_LAST_SECONDS < needed <= most and not session.is_kept else left

    def _finish_evaluations(self) -> Status:
        if self.pool:
            with self._noting_errors():
                self.pool.finish()
        while (status := self._agree(self._status(at_rest=False))) is None:
            pass
        return status

    def _status(self, at_rest: bool) -> Status:
        with self._noting_errors():
            self.signals.check()
        assembly, checkpointer = self.session.assembly, self.session.files.checkpointer
        nfev = assembly.nfev() + (assembly.earlier_nfev if self.options.ranks.speaks else 0)
        is_running = any(island.verdict == RUNNING for island in assembly.archipelago.islands)
        return Status(
            working=not at_rest,
            unfinished=is_running or not at_rest,
            has_error=self.error is not None,
            out_of_time=self._time_left() <= 0,
            wants_to_save=checkpointer is not None and checkpointer.is_due(max(nfev, self.nfev)),
            is_noisy=self._is_noisy(),
            nfev=nfev,
            raised=self.failures.count,
            cost=least_cost(self.session),
        )

    def _agree(self, status: Status) -> Status | None:
        """Return all hosts' status, or None if this one should work on until the others have given theirs."""
        has_work = status.working and not status.out_of_time
        seconds = self.patience if self.error else 0 if has_work else _SLICE_SECONDS
        if not (totals := self.poll.vote(status[:-1], status[-1:], seconds, self.error)):
            return None
        self.nfev = int((status := Status(*totals)).nfev)
        return status

    def _callback_stops(self) -> str | None:
        snapshot, stops = snapshot_of(self.session, self.session.earlier_seconds + self.elapsed), None
        if snapshot and self.options.callback:
            with self._noting_errors(), self.signals.at_once():
                try:
                    stops = "stopped by the callback" if self.options.callback(snapshot) else None
                except StopIteration:
                    stops = _STOP_ITERATION
        return self.session.hosts.first(stops)

    def _save_and_go_on(self) -> None:
        paused_at = time.perf_counter()
        with self._noting_errors():
            self.backend.rest()
        with self._noting_errors():
            self.session.save(self.elapsed, paused_at)

    def _leave_hosts(self, own: Backend) -> None:
        with self._noting_errors():
            self.backend.rest()
        self.session.hosts.arrive(self.error, self.patience)
        self.poll.close()
        if self.backend is not own:
            self.backend.close()
        self.backend, self.poll = own, Ranks().poll()

    def _will_measure(self, status: Status) -> bool:
        """Return whether to measure the result. An exact run that a checkpoint will continue is not."""
        is_sound = not status.has_error and not status.all_failed and status.nfev > 0
        is_over = self.is_finished or bool(status.is_noisy) or not self.session.is_kept
        return is_sound and is_over and self.session.assembly.archipelago.will_conclude

    def _measure_result(self, status: Status) -> Status:
        """Measure the result on rank 0 and its own workers, from the standings of all islands."""
        session, is_finished, room = self.session, self.is_finished, None
        if not is_finished:
            session.assembly.archipelago.stop()
        standings = [each for part in session.hosts.collect(standings_of(session.assembly)) for each in part]
        session.part_from_hosts()
        if not standings:
            return status
        self.deadline = max(self.deadline, self.elapsed + _LEAST_LAST_SECONDS)
        if status.out_of_time and not is_finished:
            rounds = int((self.deadline - self.elapsed) / max(self._seconds_each(), 1e-9))
            room = rounds * (self.pool.workers.width if self.pool else 1)
        with self._noting_errors():
            conclude(session.assembly, standings, room)
        self._drive(is_stepwise=False)
        with self._noting_errors():
            self.backend.rest()
        self.is_finished &= is_finished
        return status

    def _save_at_end(self, status: Status) -> None:
        """Save the run, unless it holds nothing but failures."""
        checkpointer = self.session.files.checkpointer
        has_content = bool(status.nfev) and not status.all_failed
        self.session.save(self.elapsed, time.perf_counter(), is_wanted=self.may_save and has_content)
        if self.may_save and checkpointer and not has_content:
            checkpointer.discard_if_empty()


def _attach(result: Result, error: BaseException) -> None:
    salvage = Salvage(error)
    if salvage.failed_point is not None:
        salvage.candidate = result.space.solution(salvage.failed_point.view(result.space.dtype))
    if salvage.candidate is not None:
        error.add_note(f"skerry was evaluating this exception's `candidate`: {salvage.candidate!r}")
    salvage.hand_over(result, result.headline())
