"""What is saved of a run, in three layers: the record, the engine's state, and each island's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skerry.errors import InputError

Tree = dict[str, Any]  # of what JSON holds, and arrays


@dataclass(frozen=True, kw_only=True)
class CheckpointHeader:
    seed: int
    seconds: float
    nfev: int
    max_evals: int | None
    sized_for: int | None  # the budget that its plan was made for
    granted: int  # the evaluations that are made or under way
    width: int | None = None
    repeatable: bool = True
    problem: dict[str, str] = field(default_factory=dict)  # digests, by what they are of
    objective: dict[str, str] = field(default_factory=dict)
    log: Tree | None = None  # how far the log had got
    labels: list[str] = field(default_factory=list)  # as in `Checkpoint`
    worker_time: Sequence[Any] = ()  # the fields of a `WorkerTime`


@dataclass(frozen=True)
class SavedIsland:
    kind: str | None  # the name of its class; None for whatever the method plans in its place
    version: int
    fields: Tree


@dataclass(frozen=True)
class SavedRun:
    header: CheckpointHeader
    record: Tree  # in the user's own coordinates; no later release changes its meaning
    engine: Tree
    islands: list[SavedIsland]
    source_format: int  # that of the file that it was read from


def refusal(path: Path, cause: str, remedy: str = "") -> InputError:
    return InputError(f"{path}: this checkpoint {cause}; {remedy}name another file to start afresh")
