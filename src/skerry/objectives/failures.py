"""Evaluations that fail."""

from dataclasses import dataclass


class EvaluationFailed(RuntimeError):
    """An evaluation failed outside the user's Python code, so there is no traceback worth showing."""


class TimedOut(EvaluationFailed, TimeoutError):
    pass


class WorkerDied(EvaluationFailed):
    pass


@dataclass
class FailureTally:
    """The evaluations that raised, timed out or killed their worker, in a run that goes on after those."""

    count: int = 0
    first: BaseException | None = None

    def add(self, error: BaseException, count: int = 1) -> None:
        self.count += count
        self.first = self.first or error
