"""Run a method on a problem: watch the clock, signals and failures, and keep the checkpoint."""

import contextlib
import dataclasses
import math
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from skerry.backends import Backend
from skerry.backends.host import Failures, HostObjective
from skerry.backends.share import Share
from skerry.dispatch import is_pooled, local_backend, own_cores
from skerry.engine.budget import RUNNING, UNLIMITED
from skerry.engine.plan import Method, Problem, assemble
from skerry.errors import InputError
from skerry.options import CompiledObjective, RunOptions, Snapshot, make_seed, usable_cores
from skerry.progress import ProgressBar
from skerry.results import Result, summarise
from skerry.signals import Abandoned, Signals, Terminated
from skerry.team import PATIENCE_SECONDS, abort, meet, together

if TYPE_CHECKING:
    from skerry.checkpoints import Saved
    from skerry.keeper import Keeper

__all__ = ["CompiledObjective", "RunOptions", "Snapshot", "make_seed", "run", "usable_cores"]

_SLICE_SECONDS = 0.1
_HOPELESS = 50  # a run that goes on after failures ends when it has had this many and nothing else
_CAUSES = {KeyboardInterrupt: "interrupted", Terminated: "terminated"}


def run(
    problem: Problem, method: Method, objective: CompiledObjective | HostObjective, options: RunOptions
) -> Result:
    """Search until a limit is reached or, with none on evaluations or time, until nothing improves.

    Any exception, Ctrl-C included, passes through with the best so far as its `result`.
    """
    with together(options.comm):
        first = _Run(problem, method, objective, options)
        result = first.complete()
        if first.problem.max_evals == problem.max_evals or not first.is_finished:
            return result
        # The checkpoint's own budget is now used up, and the larger one follows.
        left = options.max_time and max(1e-9, options.max_time - first.elapsed)
        options = dataclasses.replace(options, rng=first.seed, max_time=left)
        return _Run(problem, method, objective, options, extending=True).complete()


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
    def __init__(
        self,
        problem: Problem,
        method: Method,
        objective: CompiledObjective | HostObjective,
        options: RunOptions,
        extending: bool = False,
    ) -> None:
        self.method, self.objective, self.options, self.comm = method, objective, options, options.comm
        self.seed = make_seed(options.rng)
        self.keeper = _keeper(problem, method, objective, options)
        saved = self.keeper.open(None if options.rng is None else self.seed) if self.keeper else None
        self.seed, self.stepwise, self.kept = meet(
            self.comm, (saved.header.seed if saved else self.seed, bool(options.callback), bool(self.keeper))
        )[0]
        saved = self.comm.bcast(saved) if self.comm is not None and self.kept else saved
        self.problem = problem if extending else _first_stage(problem, saved)
        self.sized_for = saved.header.sized_for if saved else problem.max_evals
        self.earlier_seconds = saved.header.seconds if saved else 0.0
        self.share = self._assemble(saved)
        if saved and self.keeper and not extending:
            self.keeper.announce(saved.header)
        self.failures, self.signals = Failures(), Signals()
        self.error: BaseException | None = None
        self.is_finished, self.known_nfev = False, 0

    def _assemble(self, saved: "Saved | None") -> Share:
        problem, options, objective = self.problem, self.options, self.objective
        archipelago = assemble(
            problem,
            self.method.plan(dataclasses.replace(problem, max_evals=self.sized_for)),
            seed=self.seed,
            target=options.target,
            stop_when_stalled=problem.max_evals is None and options.max_time is None,
            make_evaluator=objective.make_evaluator if isinstance(objective, CompiledObjective) else None,
        )
        if self.comm is None:
            share = Share(archipelago)
        else:
            share, budget = Share(archipelago, self.comm.rank, self.comm.size), archipelago.budget
            shapes = (archipelago.post.offers.genomes.shape, share.ahead.shape)
            if len(set(meet(self.comm, (shapes, budget.total, budget.target, budget.patience)))) > 1:
                raise InputError("all ranks must be given the same space, method and limits")
        if saved:
            saved.restore(share.state())
            for station in archipelago.stations:
                station.verdict = RUNNING  # It is reached again at once, unless the limits have changed.
        return share

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def complete(self) -> Result:
        options = self.options
        bar = ProgressBar(
            options.progress if options.speaks else False, self.problem.max_evals, options.max_time
        )
        with self.signals:
            with contextlib.ExitStack() as stack:
                self._start_backend(stack)
                stack.callback(bar.close)
                self.started = time.perf_counter()
                status, message = self._drive(bar)
                with self._noting_errors():
                    self.backend.rest()
                self._finish_state(status)
            self.share.close_gaps()
            if status.all_failed:
                self._give_up(status)
            with self._noting_errors():
                self.signals.check()
        try:
            meet(self.comm, error=self.error)
        except BaseException as error:
            self._attach_result(error)
            raise
        return self._result(message)

    def _start_backend(self, stack: contextlib.ExitStack) -> None:
        share, comm, local = self.share, self.comm, None
        cores = own_cores(share, comm)
        if share.stations:
            parts: dict[str, Any] = {"cores": cores, "failures": self.failures, "signals": self.signals}
            local = local_backend(share, self.objective, self.options, **parts)
            stack.callback(local.close)
        if comm is None:
            assert local
            self.backend: Backend = local
            return
        from skerry.backends.mpi import Poll, Ranks

        meet(comm)
        overlap = is_pooled(self.objective, self.options)
        self.backend = Ranks(share, local, comm, in_step=self.kept, overlap=overlap)
        self.poll = Poll(comm)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """An error waits until the other ranks know of it and the state is saved."""
        try:
            yield
        except Abandoned:
            raise
        except BaseException as error:
            self.error = self.error or error

    def _drive(self, bar: ProgressBar) -> tuple[_Status, str | None]:
        """Work in slices until all ranks agree to stop. Return their status, and any reason of ours."""
        horizon = int(self.share.archipelago.post.posted.min()) + 1 if self.stepwise else UNLIMITED
        longest, at_rest = 0.0, False
        while True:
            began = time.perf_counter()
            at_rest = at_rest or self._work(horizon)
            longest = max(longest, time.perf_counter() - began)
            if (status := self._agree(self._status(at_rest), 3 * longest)) is None:
                continue
            self.known_nfev = int(status.nfev)
            bar.update(self.known_nfev, status.cost)
            self.is_finished = not status.working and not status.unfinished
            if self.is_finished or status.has_error or (status.all_failed and status.raised >= _HOPELESS):
                return status, None
            if status.out_of_time:
                return status, "used all the time"
            if status.wants_to_save and not status.all_failed:
                self._save_and_go_on()
            if not status.working:
                if self._callback_stops():
                    return status, "stopped by the callback"
                horizon, at_rest = horizon + 1, False

    def _work(self, horizon: int) -> bool:
        left = (self.options.max_time or math.inf) - self.elapsed
        had_failure, at_rest = self.failures.first, False
        if self.error is None and left > 0:
            with self._noting_errors():
                seconds = min(left, _SLICE_SECONDS, self.keeper.every if self.keeper else math.inf)
                at_rest = self.backend.run(seconds, horizon)
        if (first := self.failures.first) and not had_failure and self.options.speaks:
            print(f"skerry: an evaluation failed, and ranks worst: {first!r}", file=sys.stderr, flush=True)
        return at_rest

    def _status(self, at_rest: bool) -> _Status:
        with self._noting_errors():
            self.signals.check()
        stations, share = self.share.stations, self.share
        nfev = sum(each.evaluations for each in stations) + int(
            share.ahead[share.islands_of(share.rank)].sum()
        )
        return _Status(
            not at_rest,
            not at_rest or any(station.verdict == RUNNING for station in stations),
            self.error is not None,
            self.elapsed >= (self.options.max_time or math.inf),
            self.keeper is not None and self.keeper.is_due(max(nfev, self.known_nfev)),
            nfev,
            self.failures.count,
            *self._best()[:2],
        )

    def _best(self) -> tuple[float, float, Any]:
        """The violation, cost and point of this rank's best."""
        found = [
            (float(station.best.violations[0]), float(station.best.costs[0]), station.best_point)
            for station in self.share.stations
            if station.best.size
        ]
        return min(found, key=lambda best: best[:2], default=(math.inf, math.inf, None))

    def _agree(self, status: _Status, evaluation_seconds: float) -> _Status | None:
        """All ranks' status, or None if this rank should work on until the others have given theirs."""
        if self.comm is None:
            return status
        if self.error:
            statuses = self.poll.vote(status, PATIENCE_SECONDS + evaluation_seconds)
            if statuses is None:
                abort(self.comm, self.error)
        else:
            statuses = self.poll.vote(
                status, 0 if status.working and not status.out_of_time else _SLICE_SECONDS
            )
        return _Status.of_all(statuses) if statuses else None

    def _callback_stops(self) -> bool:
        stations, space, stops = self.share.stations, self.problem.space, False
        counts = [(station.evaluations, station.generations) for station in stations]
        bests, counts_by_rank = zip(*meet(self.comm, (self._best(), counts)))
        violation, cost, point = min(
            (best for best in bests if best[2] is not None), key=lambda best: best[:2], default=bests[0]
        )
        if self.options.speaks and self.options.callback and point is not None:
            nfev, nit = zip(*(count for counts in counts_by_rank for count in counts))
            x = space.solution(point.view(space.dtype).copy())
            snapshot = Snapshot(x, cost, violation, sum(nfev), max(nit), self.earlier_seconds + self.elapsed)
            with self._noting_errors(), self.signals.at_once():
                try:
                    stops = bool(self.options.callback(snapshot))
                except StopIteration:
                    stops = True
        return meet(self.comm, stops)[0]

    def _save_and_go_on(self) -> None:
        began = time.perf_counter()
        with self._noting_errors():
            self.backend.rest()
        self._gather(everywhere=False)
        with self._noting_errors():
            self._save(began)

    def _finish_state(self, status: _Status) -> None:
        """Bring all ranks' islands together and save them, unless they hold nothing but failures."""
        if self.comm is not None:
            meet(self.comm)
            self.backend.close()
            self.poll.close()
        self._gather(everywhere=True)
        if not status.all_failed:
            self._save(time.perf_counter())

    def _gather(self, everywhere: bool) -> None:
        if self.comm is None:
            return
        share = self.share
        meet(self.comm)
        states = (self.comm.allgather if everywhere else self.comm.gather)(list(share.state_of(share.rank)))
        for rank, arrays in enumerate(states or ()):
            for ours, theirs in zip(share.state_of(rank), arrays):
                ours[...] = theirs

    def _save(self, began: float) -> None:
        if self.keeper:
            facts = {"seed": self.seed, "max_evals": self.problem.max_evals, "sized_for": self.sized_for}
            self.keeper.save(self.share, began, seconds=self.earlier_seconds + self.elapsed, **facts)

    def _give_up(self, status: _Status) -> None:
        if self.error is None and self.failures.first:
            self.error = self.failures.first
            self.error.add_note(f"All {int(status.nfev):,} evaluations failed, and this was the first cause.")

    def _result(self, message: str | None, success: bool = True) -> Result:
        facts = {"seed": self.seed, "seconds": self.earlier_seconds + self.elapsed, "method": self.method}
        return summarise(
            self.share.archipelago, self.problem.space, success=success, message=message, **facts
        )

    def _attach_result(self, error: BaseException) -> None:
        cause = _CAUSES.get(type(error), f"stopped by {type(error).__name__}")
        result = vars(error)["result"] = self._result(cause, success=False)
        if (point := vars(error).pop("failed_point", None)) is not None:
            vars(error)["candidate"] = self.problem.space.solution(point.view(self.problem.space.dtype))
        if "candidate" in vars(error):
            error.add_note(
                f"skerry was evaluating this exception's `candidate`: {vars(error)['candidate']!r}"
            )
        error.add_note(f"The best so far is this exception's `result`: {result.fun!r} at {result.x!r}")


def _keeper(
    problem: Problem, method: Method, objective: CompiledObjective | HostObjective, options: RunOptions
) -> "Keeper | None":
    if options.checkpoint is None or not options.speaks:
        return None
    from skerry.keeper import Keeper

    identity = objective.identity
    return Keeper(
        options.checkpoint, problem, method, identity if isinstance(identity, dict) else {"data": identity}
    )


def _first_stage(problem: Problem, saved: "Saved | None") -> Problem:
    """A run that is given a larger budget first ends its own, which all its islands must do alike."""
    budget = saved.header.max_evals if saved else None
    if budget is not None and budget < (problem.max_evals or math.inf):
        return dataclasses.replace(problem, max_evals=budget)
    return problem
