"""A run's islands: assembled or resumed, spread over the ranks, and saved."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from skerry.backends.layout import RankLayout
from skerry.backends.ranks import Ranks
from skerry.checkpoints.description import describe
from skerry.checkpoints.resuming import Builder, Outline
from skerry.checkpoints.saved import SavedRun
from skerry.checkpoints.state import IslandParts, capture_islands, layout_of, saved_run
from skerry.compiled.together import compiling_together
from skerry.engine.assembly import engine_calls
from skerry.engine.construction import Stops
from skerry.engine.plan import Method, Plan, Problem
from skerry.errors import InputError
from skerry.objectives.compiled import CompiledObjective
from skerry.objectives.python import PythonObjective
from skerry.results.findings import RunFindings
from skerry.results.stored import WorkerTime
from skerry.runner.options import RunOptions, make_seed
from skerry.runner.pace import Pace
from skerry.runner.run_files import RunFiles

if TYPE_CHECKING:
    from skerry.backends.pool.backend import PoolBackend


def _place(plan: Plan, ranks: int, allows_workers: bool, is_central: bool) -> RankLayout:
    return RankLayout(plan.weights, ranks, allows_workers, is_central)


class Session:
    """This rank's islands under one budget. All ranks make one together.

    A checkpoint that is given a larger budget first ends its own, so that it does not matter when the run was
    interrupted. A second session, which is `extending`, then takes the larger budget.
    """

    def __init__(
        self,
        problem: Problem,
        method: Method,
        objective: CompiledObjective | PythonObjective,
        options: RunOptions,
        files: RunFiles,
        extending: bool,
    ) -> None:
        self.files, self._options, ranks, saved = files, options, options.ranks, files.saved
        facts = make_seed(options.rng), bool(files.checkpointer), saved and Outline.of(saved)
        seed, self.is_kept, outline = ranks.first(facts)
        self.earlier_seconds, self.is_resumed = outline.header.seconds if outline else 0.0, bool(outline)
        if outline:
            problem = outline.applied_to(problem)
            if not extending and (outline.header.max_evals or math.inf) < (problem.max_evals or math.inf):
                problem = dataclasses.replace(problem, max_evals=outline.header.max_evals)
        self.pace = Pace.of(problem, method, objective, options, outline.header if outline else None)
        self.problem, self.objective, self.is_extension = self.pace.problem, self.pace.objective, extending
        stops = Stops(
            options.target, stop_when_stalled=problem.max_evals is None and options.max_time is None
        )
        objective = self.objective
        make_evaluator = objective.make_evaluator if isinstance(objective, CompiledObjective) else None
        # The builder must not refer to the session, or a run's memory would wait for the garbage collector.
        place = functools.partial(
            _place,
            ranks=ranks.size,
            allows_workers=isinstance(objective, PythonObjective),
            is_central=options.log is not None or self.problem.whole_batches,
        )
        self._builder, self.is_as_saved = Builder(method, stops, ranks, place, make_evaluator), True
        with compiling_together(engine_calls(is_compiled=make_evaluator is not None)):
            if outline:
                with files.refusing_damage():
                    placed, self.is_as_saved = self._builder.resumed(self.problem, outline, saved)
                limits = saved and (saved.header.max_evals, saved.engine.get("target"))
                self.is_as_saved &= limits == (problem.max_evals, options.target)
            else:
                placed = self._builder.new(self.problem, seed)
        self.assembly, self.layout, self._sized_for = placed
        for search in self.assembly.searches:
            search.queue.take_back()
        self._check_alike()
        self.hosts = self.group = Ranks()  # those that have islands, and this rank's host with its workers
        self._ended: list[IslandParts] = []  # the other hosts' islands, once their search is over
        self.pool: PoolBackend | None = None  # this host's workers, once they have started
        self._earlier_time = WorkerTime(*outline.header.worker_time) if outline else WorkerTime()
        self._host_times: dict[int, WorkerTime] = {}  # by host, as of the last save

    def _check_alike(self) -> None:
        problem, assembly, ranks = self.problem, self.assembly, self._options.ranks
        layout = layout_of(problem, assembly.plan)
        facts = problem.space.dimension, problem.max_evals, assembly.stops, layout, assembly.plan.patience
        if not ranks.least(ranks.first(facts) == facts):
            raise InputError("all ranks must be given the same space, method and limits")

    @contextlib.contextmanager
    def grouped(self) -> Iterator[None]:
        ranks = self._options.ranks
        allows_workers = isinstance(self.objective, PythonObjective) and self.layout.hosts < ranks.size
        with (
            ranks.split(0 if self.assembly.numbers else None) as self.hosts,
            ranks.split(self.layout.host_of_rank(ranks.rank) if allows_workers else None) as self.group,
        ):
            yield

    def change_width(self, width: int) -> None:
        """Go on under a plan of another width, without the trials that are under way."""
        saved, causes = self._saved(capture_islands(self.assembly), 0.0), self.assembly.causes
        self.problem = dataclasses.replace(self.assembly.problem, width=width)  # Its record may have grown.
        self.assembly, self.layout, self._sized_for = self._builder.carried_over(
            self.problem, saved.header.seed, saved
        )
        self.assembly.causes = causes

    def part_from_hosts(self) -> None:
        """Let rank 0 work alone from now on. It saves the other hosts' islands as they are now."""
        if self.is_kept and self.hosts.size > 1:
            self._ended = self._collected_parts()[len(self.assembly.numbers) :]
        self.hosts = Ranks()

    def _collected_parts(self) -> list[IslandParts]:
        pool = self.pool
        time = (
            WorkerTime(pool.workers.width, pool.worker_seconds, pool.busy_seconds) if pool else WorkerTime()
        )
        parts = self.hosts.collect((capture_islands(self.assembly), self.assembly.causes, time))
        for _, causes, _ in parts[1:]:
            self.assembly.causes.update(causes)
        self._host_times.update(enumerate(time for _, _, time in parts))
        return [part for own, _, _ in parts for part in own] + self._ended

    def _saved(self, parts: list[IslandParts], elapsed: float) -> SavedRun:
        return saved_run(
            self.assembly, parts, self.earlier_seconds + elapsed, self._sized_for, self.pace.must_repeat
        )

    def save(self, elapsed: float, paused_at: float, is_wanted: bool = True) -> None:
        """Write any checkpoint. All hosts call this together, and no kernel may be running."""
        if self.is_kept and (parts := self._collected_parts()) and is_wanted and self._options.ranks.speaks:
            self.files.save(self._for_showing(self._saved(parts, elapsed)), paused_at)

    def _for_showing(self, saved: SavedRun) -> SavedRun:
        """Add what `skerry show` needs. A resumed run reads only the workers' time, to add to it."""
        times = [self._earlier_time._replace(workers=0), *self._host_times.values()]
        header = dataclasses.replace(saved.header, worker_time=[sum(column) for column in zip(*times)])
        record = saved.record | {"problem": describe(self.problem), "repeats": self.pace.repeats}
        return dataclasses.replace(saved, header=header, record=record)

    def findings(self, elapsed: float, is_timeless: bool) -> RunFindings:
        """Gather what all islands have found. All ranks call this together, and no kernel may be running."""
        assembly, ranks = self.assembly, self._options.ranks
        parts, account = ranks.collect((assembly.accounts(), assembly.causes)), None
        if parts:
            account = assembly.whole_account([each for accounts, _ in parts for each in accounts])
        causes = {point: cause for _, own in parts for point, cause in own.items()}
        account, assembly.causes, seconds = ranks.first((account, causes, self.earlier_seconds + elapsed))
        assert account
        return RunFindings(account, assembly, seconds, self.pace.repeats and is_timeless)
