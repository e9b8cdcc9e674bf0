"""Evaluating saved solutions again, to see whether the objective is still the same.

An outcome is a row of all that one evaluation gave: its cost, and then its residuals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skerry.engine.plan import Problem
from skerry.engine.record import RecordRows

_ROUNDING = 1e-9  # as between two kinds of processor
_ROUNDING_OF_SCALE = 1e-13  # Near an optimum of 0, a cost is what is left of much larger numbers.
_ALIKE = 3  # This many equal answers suggest that there is no noise.
_MOST_REPEATS = 12
_DEVIATIONS = 3.5
_CONTROLS, _CHANGED_CONTROLS = 10, 4
_FRONT_WITNESSES = 3

Measure = Callable[[np.ndarray], np.ndarray]  # from a point to its outcome; the cost is NaN if it fails


@dataclass(frozen=True)
class Evidence:
    """Solutions, and what they gave earlier."""

    points: np.ndarray  # those that the result rests on
    outcomes: np.ndarray
    errors: np.ndarray | None  # if the outcomes are measured means
    rows: RecordRows  # all that were recorded, which were not chosen for their luck
    is_confirmed: bool = False  # The points have been repeated, and gave the same.

    @classmethod
    def of_rows(cls, rows: RecordRows, problem: Problem, is_confirmed: bool = False) -> "Evidence":
        """The best of them; of a front, its oldest member, its newest, and one between."""
        good = rows.take(~rows.has_failed)
        if problem.objectives and len(good.costs):
            from skerry.results.trade_offs import unbeaten_rows

            good = good.take(good.violations == good.violations.min())
            front = np.sort(unbeaten_rows(np.nan_to_num(good.values(len(problem.objectives)))))
            best = good.take(np.unique(front[np.linspace(0, len(front) - 1, _FRONT_WITNESSES).astype(int)]))
        else:
            best = good.best(problem.constraints)
        return cls(best.points, best.outcomes(), None, rows, is_confirmed)


def contradiction(evidence: Evidence, problem: Problem, measure: Measure) -> str | None:
    """What has changed, if a solution's values are further from the saved ones than noise explains."""
    early = evidence.rows.outcomes()[:_CONTROLS]
    sizes = np.nan_to_num(np.abs(np.vstack([early, evidence.outcomes])), posinf=0.0)
    rounding = np.concatenate(
        [
            _ROUNDING_OF_SCALE * np.median(sizes[:, :1], axis=0),
            _ROUNDING * np.maximum(sizes[:, 1:].max(axis=0), 1e-3),
        ]
    )
    trial = _Trial(evidence, measure, rounding)
    for row in range(len(evidence.points)):
        if change := trial.change_at(row):
            return _describe(problem, *change)
    return None


class _Trial:
    def __init__(self, evidence: Evidence, measure: Measure, rounding: np.ndarray) -> None:
        self._evidence, self._measure, self._rounding = evidence, measure, rounding

    def _gaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How far two outcomes lie apart: 0 within rounding, and where either value is unknown."""
        with np.errstate(invalid="ignore"):
            is_same = (
                np.isclose(first, second, _ROUNDING, self._rounding) | np.isnan(first) | np.isnan(second)
            )
            return np.where(is_same, 0.0, np.abs(first - second))

    def change_at(self, row: int) -> tuple[int, float, float] | None:
        """The column that has changed, with its old and its new value."""
        point, saved = self._evidence.points[row], self._evidence.outcomes[row]
        answers: list[np.ndarray] = []
        for attempt in range(2 * _MOST_REPEATS):
            if not math.isnan((answer := self._measure(point))[0]):
                answers.append(answer)
            if not answers:
                if attempt + 1 == 2 * _ALIKE:
                    break
                continue
            is_steady = not any(self._gaps(answers[0], other).any() for other in answers)
            if not len(columns := np.flatnonzero(self._unexplained(row, np.array(answers)))):
                return None
            if len(answers) >= (_ALIKE if is_steady else _MOST_REPEATS):
                break
        if not answers:
            return 0, float(saved[0]), math.nan
        is_proved = is_steady and self._evidence.is_confirmed
        column = int(columns[0])
        return (
            (column, saved[column], answers[-1][column])
            if is_proved or self._others_changed(column)
            else None
        )

    def _unexplained(self, row: int, answers: np.ndarray) -> np.ndarray:
        """By column, whether the answers' mean is too far from the saved value."""
        evidence, saved, count = self._evidence, self._evidence.outcomes[row], len(answers)
        with np.errstate(invalid="ignore"):
            deviations = answers.std(axis=0, ddof=1) if count >= _ALIKE else np.zeros(len(saved))
            # The least of n draws lies this many deviations below their mean. A mean is not so lucky.
            allowance = (_DEVIATIONS + math.sqrt(2 * math.log(max(2, len(evidence.rows.costs))))) * deviations
            if evidence.errors is not None:
                allowance = _DEVIATIONS * np.hypot(evidence.errors[row], deviations / math.sqrt(count))
            return (self._gaps(saved, answers.mean(axis=0)) > np.nan_to_num(allowance)) & (
                self._gaps(saved, answers[-1]) > 0
            )

    def _others_changed(self, column: int) -> bool:
        """Whether ordinary points have moved from their saved values by more than they vary now.

        The best may differ only because it was a lucky draw of a noise that seldom shows.
        """
        rows = self._evidence.rows
        rows = rows.take(~rows.has_failed & np.isfinite(rows.outcomes()[:, column]))
        rows = rows.take(~(rows.points[:, None] == self._evidence.points).all(axis=2).any(axis=1))
        if len(rows.costs) < _ALIKE:
            return True
        picks = np.random.default_rng(0).permutation(len(rows.costs))[:_CONTROLS]
        outcomes = rows.take(picks).outcomes()
        is_whole = (outcomes[:, column] % 1 == 0).all()  # Noise in whole steps often repeats a value.
        moved, has_varied = 0, False
        for tried, (point, saved) in enumerate(zip(rows.points[picks], outcomes), 1):
            first, second = self._measure(point), self._measure(point)
            variation = self._gaps(first, second)[column]
            moved += self._gaps(saved, first)[column] > variation or math.isnan(first[0])
            has_varied |= variation > 0.0
            if not (has_varied or is_whole) and moved == tried == _CHANGED_CONTROLS:
                return True
            if has_varied and tried - moved > 1:
                return False
        return moved >= (
            len(picks) - (len(picks) == _CONTROLS)
            if has_varied
            else min(_CHANGED_CONTROLS + is_whole, len(picks))
        )


def _describe(problem: Problem, column: int, before: float, now: float) -> str:
    subject = "a solution" if problem.objectives else "its best solution"
    if math.isnan(now) and column == 0:
        return f"{subject} cost {before:.12g}, and now fails"
    if column == 0 and not problem.objectives:
        return f"{subject} cost {before:.12g}, and now costs {now:.12g}"
    name, sign, limit = problem.limits[column - 1] if column else (problem.objectives[0], 1.0, 0.0)
    return f"{name} was {sign * before + limit:.12g} at {subject}, and is now {sign * now + limit:.12g}"
