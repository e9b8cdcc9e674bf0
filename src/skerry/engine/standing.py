"""Where a run stands: its best solution, its counts and its evaluations, at any moment of rest."""

from typing import NamedTuple

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.errands import Errands
from skerry.engine.island_state import IslandState
from skerry.engine.record import RecordRows


class Best(NamedTuple):
    violation: float = np.inf
    cost: float = np.inf
    point: np.ndarray | None = None  # as words
    standard_error: float = 0.0

    @staticmethod
    def among(found: "list[Best]") -> "Best":
        return min(
            (best for best in found if best.point is not None), key=lambda best: best[:2], default=Best()
        )


def errands_of(states: list[IslandState]) -> Errands | None:
    return states[-1].island if states and isinstance(states[-1].island, Errands) else None


def best_of(states: list[IslandState], at_rest: bool = True) -> Best:
    """Under noise, the solution that is believed best. While islands run, only the numbers hold."""
    if (errands := errands_of(states)) and (believed := errands.believed_best()):
        return Best(believed.violation, believed.cost, believed.point, believed.standard_error)
    found = [
        Best(float(state.best.violations[0]), float(state.best.costs[0]), state.best_point)
        for state in states
        if state.best.size
    ]
    for rows in _rows_after(states, "booked") if at_rest else ():
        found += map(Best, rows.violations.tolist(), rows.costs.tolist(), rows.points)
    best = Best.among(found)
    return (_recommended_equal(states, best) if at_rest else None) or best


def _recommended_equal(states: list[IslandState], best: Best) -> Best | None:
    """Many points share a rounded cost. A model may know which of them is the best."""
    for island in (state.island for state in states if state.island.recommended.size):
        record = island.record
        rows = np.flatnonzero((record.genomes[: record.shared] == island.recommended.genomes[0]).all(axis=1))
        for row in rows[record.is_settled[rows]]:
            if (record.violations[row], record.costs[row]) == best[:2]:
                return best._replace(point=record.points[row])
    return None


def members_of(archipelago: Archipelago) -> RecordRows:
    """The archive of the front, in order of the first objective. It keeps no values of constraints."""
    front, record = archipelago.front, archipelago.record
    slots = front.order[: front.size]
    slots = slots[np.argsort(front.values[0, slots], kind="stable")]
    points = np.zeros((len(slots), record.points.shape[1]), np.int64)
    archipelago.states[0].island.coding.decode(front.genomes[slots], points)
    residuals = np.full((len(slots), record.residuals.shape[1]), np.nan)
    residuals[:, 1 - len(front.values) :] = front.values[1:, slots].T
    violations, epochs = np.full(len(slots), front.violation), np.zeros(len(slots), np.int64)
    return RecordRows(points, front.values[0, slots], violations, residuals, front.finders[slots], epochs)


def counts_of(states: list[IslandState]) -> tuple[int, int]:
    """The evaluations, and those of them that failed."""
    evaluations, failures = (
        sum(state.evaluations for state in states),
        sum(state.failures for state in states),
    )
    for state in states:
        if state.booked < (trials := state.island.trials).end:
            costs = trials.costs[trials.evaluated_rows(state.booked)]
            evaluations, failures = evaluations + len(costs), failures + int(np.isnan(costs).sum())
    return evaluations, failures


def evaluations_of(archipelago: Archipelago) -> RecordRows:
    """What the record holds of this run, and what is on its way there. Mostly these are views.

    A stable sort by epoch and island gives an order that no timing affects. The shared rows are in such
    an order already, and have the epoch -1.
    """
    record = archipelago.record
    settled = record.rows().take(slice(record.known, None))
    settled = settled._replace(epochs=settled.epochs.copy())
    is_settled = record.is_settled[record.known : record.shared]
    settled.epochs[: len(is_settled)] = -1
    if not is_settled.all():
        settled = settled.take(
            np.pad(is_settled, (0, len(settled.costs) - len(is_settled)), constant_values=True)
        )
    recent = _rows_after(archipelago.states, "settled")
    is_complete = sum(len(part.costs) for part in (settled, *recent)) == counts_of(archipelago.states)[0]
    return RecordRows.join([settled, *recent]) if is_complete else settled


def _rows_after(states: list[IslandState], mark: str) -> list[RecordRows]:
    """For each island, the evaluated trials that are not yet `booked`, or not yet `settled`."""
    waiting = [state for state in states if getattr(state, mark) < state.island.trials.end]
    return [trial_rows(state, state.island.trials.evaluated_rows(getattr(state, mark))) for state in waiting]


def trial_rows(state: IslandState, rows: np.ndarray) -> RecordRows:
    """Some evaluated trials of an island, as the record will hold them."""
    trials = state.island.trials
    costs, violations = state.constraints.judge(trials.costs[rows], trials.residuals[rows])
    is_booked = rows < state.booked
    violations[is_booked] = trials.violations[rows[is_booked]]
    origin = np.full(len(rows), state.index, np.int32), np.full(len(rows), state.epoch)
    return RecordRows(trials.points[rows], costs, violations, trials.residuals[rows], *origin)
