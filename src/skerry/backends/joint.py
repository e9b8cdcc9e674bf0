"""All islands' trials as one batch, for an objective that Python calls."""

import numpy as np

from skerry.compiled import FloatRows, Floats, IntRows, Ints, Struct, copy_into, kernel
from skerry.engine.archipelago import NEEDS_COSTS, THINKING, Archipelago
from skerry.engine.evaluation import EVALUATED, PENDING
from skerry.engine.island_state import IslandState


class JointBatch(Struct):
    """Evaluate `points` from the first row on, fill `costs` and `residuals`, and call `step`."""

    archipelago: Archipelago
    states: list[IslandState]
    points: IntRows
    costs: Floats
    residuals: FloatRows
    islands: Ints  # by row, where it belongs: the place in `states`, and the row among those trials
    rows: Ints
    width: int  # if not 0, each batch but the last has exactly this many rows
    is_thinking: bool  # an island needs more time, and the batch waits for it

    def __init__(self, archipelago: Archipelago, states: list[IslandState], is_exact: bool = False) -> None:
        capacity = sum(len(state.island.trials.costs) for state in states)
        trials, width = states[0].island.trials, archipelago.turns.width
        super().__init__(
            archipelago=archipelago,
            states=states,
            points=np.zeros((capacity, trials.points.shape[1]), np.int64),
            costs=np.zeros(capacity),
            residuals=np.zeros((capacity, trials.residuals.shape[1])),
            islands=np.zeros(capacity, np.int64),
            rows=np.zeros(capacity, np.int64),
            width=width if is_exact and width > 1 else 0,
        )

    @kernel
    def step(self, evaluated: int) -> int:
        """Hand back the first `evaluated` rows, and return the number of rows to evaluate next.

        Rows that were left over come again before islands move on, so their order never depends on timing.
        No rows means that all islands are done, unless `is_thinking`: then call `step(0)` again.
        """
        self.hand_back(evaluated)
        size = 0 if self.is_thinking else self.gather()
        if size < max(1, self.width):
            self.is_thinking = not self.advance_all()
            size = 0 if self.is_thinking else self.gather()
        return min(size, self.width) if self.width else size

    @kernel
    def hand_back(self, evaluated: int) -> None:
        for source in range(evaluated):
            trials, row = self.states[self.islands[source]].island.trials, self.rows[source]
            trials.costs[row], trials.done[row] = self.costs[source], EVALUATED
            for column in range(self.residuals.shape[1]):
                trials.residuals[row, column] = self.residuals[source, column]

    @kernel
    def gather(self) -> int:
        """List the pending trials. Where islands take turns, the oldest come first."""
        size, first = 0, max(0, self.archipelago.turns.current())
        for offset in range(len(self.states)):
            place = first + offset - len(self.states) * (first + offset >= len(self.states))
            trials = self.states[place].island.trials
            for row in range(trials.cursor, trials.end):
                if trials.done[row] == PENDING:
                    copy_into(self.points[size], trials.points[row])
                    self.islands[size], self.rows[size] = place, row
                    size += 1
        return size

    @kernel
    def advance_all(self) -> bool:
        """False if an island needs more time."""
        moved, turns = True, self.archipelago.turns
        while moved:
            moved, turn = False, turns.count
            for state in self.states:
                epoch, status = state.epoch, self.archipelago.advance(state)
                if status == THINKING:
                    return False
                moved |= status != NEEDS_COSTS and state.epoch > epoch
            moved |= turns.count > turn
        return True
