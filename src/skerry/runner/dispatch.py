"""Which back end runs which objective."""

import os
import platform
from concurrent.futures import Executor
from typing import Any

from skerry.backends import Backend
from skerry.backends.host import Failures, HostObjective
from skerry.backends.inline import Inline
from skerry.backends.share import Share
from skerry.backends.signals import Signals
from skerry.backends.team import meet
from skerry.backends.threads import Threads
from skerry.errors import InputError
from skerry.runner.options import CompiledObjective, RunOptions, usable_cores


def own_cores(share: Share, comm: Any) -> int:
    """Ranks that may run on the same cores divide them."""
    if comm is None:
        return usable_cores()
    place = (platform.node(), os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None)
    working = meet(comm, place)[: len(share.edges) - 1]
    return max(1, usable_cores() // max(1, working.count(place)))


def is_pooled(objective: CompiledObjective | HostObjective, options: RunOptions) -> bool:
    if isinstance(objective, CompiledObjective):
        return False
    return options.workers not in (None, 1) or options.timeout is not None or objective.external


def local_backend(
    share: Share,
    objective: CompiledObjective | HostObjective,
    options: RunOptions,
    *,
    cores: int,
    failures: Failures,
    signals: Signals,
) -> Backend:
    go_on, given = options.on_failure == "continue", options.workers
    if isinstance(objective, CompiledObjective):
        if isinstance(given, Executor):
            raise InputError("this objective is compiled and runs on threads; give workers as a count")
        return Threads(share, given or cores, objective.make_evaluator if objective.pointwise else None)
    if not is_pooled(objective, options):
        return Inline(share, objective, failures if go_on else None, signals)

    from skerry.backends.pool import Pool
    from skerry.backends.tasks import Work
    from skerry.backends.workers import Delegated, Processes, Waiters, Workers

    residuals = share.stations[0].island.trials.residuals.shape[1]
    work = Work(objective, residuals, go_on, None if objective.external else options.timeout)
    workers: Workers
    if isinstance(given, Executor):
        workers = Delegated(work, given)
    elif objective.external:
        workers = Waiters(work, given or 1)
    else:
        workers = Processes(work, given or 1, threads=max(1, cores // (given or 1)))
    return Pool(share, work, workers, failures, signals)
