"""What a method is told of a problem, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from skerry.engine.budget import UNLIMITED
from skerry.engine.coding import Space
from skerry.engine.control.fuzzy import FuzzyControl
from skerry.engine.evaluation import Constraints
from skerry.engine.front.archive import FrontArchive
from skerry.engine.island import Island
from skerry.engine.migration.policies import Migration
from skerry.engine.migration.topology import Topology
from skerry.engine.record import NO_RECORD, RecordLimit, RecordRows
from skerry.errors import InputError

MAX_ISLANDS = MAX_WIDTH = 4096
_FEW_WORKERS = 4  # the narrow search keeps this many busy
MAX_GENES = 2**29  # 4 GiB, over all populations, trials and migrants


class Limit(NamedTuple):
    """What a residual means: it is `sign * (value - limit)`, for the value that the user knows by `name`."""

    name: str
    sign: float
    limit: float


@dataclass(frozen=True)
class Problem:
    """What a method may know when it sizes itself."""

    space: Space
    max_evals: int | None = None
    start: np.ndarray | None = None  # a point
    constraints: Constraints = field(default_factory=Constraints.none)
    limits: tuple[Limit, ...] = ()  # by residual, if the user gave the constraints
    starts: np.ndarray | None = None  # the user's starting points, as rows; the first is `start`
    known: RecordRows | None = None  # evaluations from before; without `starts`, the best is `start`
    record_limit: RecordLimit = NO_RECORD
    width: int = 1  # the evaluations to keep going at once
    is_open_ended: bool = False  # it has no `max_evals`, but may well end after few evaluations
    # The names of several objectives. The first is the cost, and the others end the row of residuals.
    objectives: tuple[str, ...] = ()

    @property
    def own_starts(self) -> np.ndarray:
        """The starting points that are not from known evaluations, as rows."""
        if self.starts is not None:
            return self.starts
        rows = [] if self.start is None or self.known else [self.start]
        return np.array(rows, self.space.dtype).reshape(-1, self.space.dimension)

    def knowing(self, known: RecordRows | None) -> "Problem":
        """With these known evaluations in place of any others."""
        starts = self.own_starts
        start = starts[0] if len(starts) else None
        if known and start is None:
            start = known.points[known.ranking()[0]].view(self.space.dtype)
        return replace(self, start=start, starts=starts, known=known)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A method's answer to a problem. Counts of evaluations are over all islands together."""

    space: Space  # the problem's, perhaps recoded
    islands: list[Island]
    opening: int  # the evaluations of the first epoch
    per_epoch: int  # those of each later one; migrants and bulletins go out once an epoch
    patience: int  # with no limit on evaluations or time, stop after this many that bring nothing better
    # A long run waits as long again as its last gain took, up to this: noise brings small gains for ever.
    longest_wait: int = UNLIMITED
    migration: Migration
    topology: Topology = "ring"
    control: FuzzyControl | None = None
    solutions: int | None = None  # if the islands try each solution once, how many there are
    adaptive: bool = False  # share each epoch's evaluations by the islands' claims
    cycle: int | None = None  # with no limit on evaluations, the first cycle of the schedules; else patience
    # Islands take turns for this many evaluations. They then share the record, and pay for no point twice.
    turns: int = 0
    checks_noise: bool = False  # with turns: repeat a point, and if the cost differs, measure the result
    front: FrontArchive | None = None  # for several objectives, the archive that the islands share
    width: int = 1  # above 1, islands always take turns, and each round is filled to a multiple of this


@runtime_checkable
class Method(Protocol):
    """Frozen settings. `repr` must say all that defines them: checkpoints are matched by it."""

    def plan(self, problem: Problem) -> Plan: ...


def choose_method(method: object, named: Mapping[str, Any], kinds: Any) -> Any:
    """The settings that a name stands for, or `method` itself if it is of one of the `kinds`."""
    found = named.get(method.lower().replace("_", "-")) if isinstance(method, str) else method
    if not isinstance(found, kinds) or isinstance(found, type):
        raise InputError(f"unknown method {method!r}; use {', '.join(named)}, or settings like theirs")
    return found


def width_for(method: Method, workers: int) -> int:
    """A method that can widen has the setting `parallel`. Where that is None, it follows many workers."""
    width = getattr(method, "parallel", 1)
    return width or (min(workers, MAX_WIDTH) if workers > _FEW_WORKERS else 1)


def check_size(individuals: int, genes: int) -> None:
    """Refuse, before anything is allocated, what would not fit."""
    if individuals * max(genes, 8) > MAX_GENES:
        raise InputError(
            f"{individuals:,} individuals of {genes:,} genes exceed the limit of {MAX_GENES:,} genes in all; "
            "use fewer or smaller islands"
        )
