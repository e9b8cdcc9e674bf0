"""The result so far of a run that is known only from a file, without its objective or its islands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from skerry.engine.accounts import Account
from skerry.engine.assembly import Assembly
from skerry.engine.budget import RUNNING
from skerry.engine.coding import Space
from skerry.engine.construction import Stops
from skerry.engine.plan import Problem
from skerry.results.findings import RunFindings
from skerry.results.result import Result


class WorkerTime(NamedTuple):
    """The seconds are summed over the workers, and over all starts of the run."""

    workers: int = 0  # at present
    seconds: float = 0.0
    busy_seconds: float = 0.0  # spent on evaluations

    @property
    def busy(self) -> float | None:
        return min(1.0, self.busy_seconds / self.seconds) if self.seconds else None


@dataclass(frozen=True)
class StoredRun:
    result: Result
    is_finished: bool | None  # None for a log, which does not say
    worker_time: WorkerTime
    notes: list[str]  # what the file cannot tell


class StoredSettings(NamedTuple):
    """All that `RunFindings` reads of an assembly."""

    problem: Problem
    causes: Mapping[bytes, str]
    stops: Stops
    seed: int | None = None
    method: str | None = None

    def result(self, account: Account, seconds: float, is_repeatable: bool) -> Result:
        findings = RunFindings(account, cast(Assembly, self), seconds, is_repeatable)
        return findings.result(success=account.verdict != RUNNING)


class RawPoints(Space):
    """Shows points as the numbers that a file holds. It cannot be searched."""

    def __init__(self, length: int, dtype: type) -> None:
        self._length, self.dtype = length, dtype

    def __repr__(self) -> str:
        return f"{self._length:,} numbers"

    @property
    def dimension(self) -> int:
        return self._length

    def separation(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """No distance is known, so no solution is offered as an alternative."""
        return np.zeros(len(points))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("this space only shows what a file holds")

    coding = operators = point = _refuse
