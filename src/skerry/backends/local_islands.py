"""The islands that one process runs, and their state as named arrays."""

import itertools
from collections.abc import Iterator

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.island_state import IslandState


class LocalIslands:
    """Every rank holds the whole archipelago, and runs one stretch of its islands."""

    def __init__(self, archipelago: Archipelago, rank: int = 0, ranks: int = 1) -> None:
        islands = len(archipelago.states)
        working = min(ranks, islands)
        self.archipelago, self.rank = archipelago, rank
        self.edges = [islands * edge // working for edge in range(working + 1)]
        self.states = self.states_of(rank)
        # By island, the trials past the cursor that are already evaluated, as workers finish in any order.
        rows = max(len(state.island.trials.costs) for state in archipelago.states)
        self.ahead = np.zeros((islands, rows), np.int64)

    def islands_of(self, rank: int) -> slice:
        return slice(*self.edges[rank : rank + 2]) if rank + 1 < len(self.edges) else slice(0, 0)

    def states_of(self, rank: int) -> list[IslandState]:
        return self.archipelago.states[self.islands_of(rank)]

    def evaluations(self) -> int:
        ahead = self.ahead[self.islands_of(self.rank)]
        return sum(state.evaluations for state in self.states) + int(np.count_nonzero(ahead))

    def best(self) -> tuple[float, float, np.ndarray | None]:
        """The violation, the cost and the point."""
        found = [
            (float(state.best.violations[0]), float(state.best.costs[0]), state.best_point)
            for state in self.states
            if state.best.size
        ]
        return min(found, key=lambda best: best[:2], default=(np.inf, np.inf, None))

    def saved_arrays(self) -> dict[str, np.ndarray]:
        """All that a checkpoint holds, as views that can be written."""
        return {**dict(self.archipelago.saved_arrays()), "ahead": self.ahead}

    def arrays_of(self, rank: int) -> Iterator[np.ndarray]:
        """The part of `state` that a rank is the source of."""
        mailboxes, islands = self.archipelago.mailboxes, self.islands_of(rank)
        for state in self.states_of(rank):
            yield from (array for _, array in state.saved_arrays())
        yield self.ahead[islands]
        yield mailboxes.posted[islands]
        offers = mailboxes.offers
        for by_box in (
            mailboxes.offered,
            mailboxes.bulletins,
            offers.genomes,
            offers.costs,
            offers.violations,
        ):
            yield by_box.reshape(2 * mailboxes.rules.delay, len(mailboxes.posted), -1)[:, islands]

    def catch_up(self, state: IslandState) -> None:
        """Move the cursor over the trials that are evaluated."""
        trials, ahead = state.island.trials, self.ahead[state.index]
        first, waiting = trials.cursor, ahead[trials.cursor : trials.end] == 0
        trials.cursor += int(waiting.argmax()) if waiting.any() else len(waiting)
        ahead[first : trials.cursor] = 0

    def close_gaps(self) -> None:
        """Let a result count the trials that are ahead. This reorders them, so the run cannot go on."""
        for state in itertools.compress(self.archipelago.states, self.ahead.sum(axis=1).tolist()):
            trials, rows = state.island.trials, np.flatnonzero(self.ahead[state.index])
            for array in (trials.genomes, trials.points, trials.costs, trials.residuals):
                array[trials.cursor : trials.cursor + len(rows)] = array[rows]
            trials.cursor += len(rows)
        self.ahead[:] = 0
