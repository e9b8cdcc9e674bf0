"""All islands' trials as one batch, for an objective that Python calls."""

import numpy as np

from skerry.compiled import FloatRows, Floats, IntRows, Struct, copy_into, kernel
from skerry.engine.archipelago import NEEDS_COSTS, THINKING, Archipelago
from skerry.engine.island_state import IslandState


class JointBatch(Struct):
    """Evaluate `points` from the first row on, fill `costs` and `residuals`, and call `step`."""

    archipelago: Archipelago
    states: list[IslandState]
    points: IntRows
    costs: Floats
    residuals: FloatRows
    is_thinking: bool  # an island needs more time, and the batch waits for it

    def __init__(self, archipelago: Archipelago, states: list[IslandState]) -> None:
        capacity = sum(len(state.island.trials.costs) for state in states)
        trials = states[0].island.trials
        super().__init__(
            archipelago=archipelago,
            states=states,
            points=np.zeros((capacity, trials.points.shape[1]), np.int64),
            costs=np.zeros(capacity),
            residuals=np.zeros((capacity, trials.residuals.shape[1])),
        )

    @kernel
    def step(self, evaluated: int) -> int:
        """Hand back the first `evaluated` rows, and return the number of rows to evaluate next.

        Rows that were left over come again, on their own, so their order never depends on timing.
        No rows means that all islands are done, unless `is_thinking`: then call `step(0)` again.
        """
        if self.hand_back(evaluated) == 0 or self.is_thinking:
            self.is_thinking = not self._advance_all()
        if self.is_thinking:
            return 0
        size = 0
        for state in self.states:
            trials = state.island.trials
            for row in range(trials.cursor, trials.end):
                copy_into(self.points[size], trials.points[row])
                size += 1
        return size

    @kernel
    def hand_back(self, evaluated: int) -> int:
        """Return the number of rows that are left over."""
        source = left_over = 0
        for state in self.states:
            trials = state.island.trials
            while trials.cursor < trials.end and source < evaluated:
                trials.costs[trials.cursor] = self.costs[source]
                copy_into(trials.residuals[trials.cursor], self.residuals[source])
                trials.cursor += 1
                source += 1
            left_over += trials.end - trials.cursor
        return left_over

    @kernel
    def _advance_all(self) -> bool:
        moved = True
        while moved:
            moved = False
            for state in self.states:
                epoch, status = state.epoch, self.archipelago.advance(state)
                if status == THINKING:
                    return False
                moved |= status != NEEDS_COSTS and state.epoch > epoch
        return True
