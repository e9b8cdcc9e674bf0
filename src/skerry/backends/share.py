"""The islands that one process runs, and their state as named arrays."""

import itertools
from collections.abc import Iterator

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.station import Station


class Share:
    """Every rank holds the whole archipelago, and runs one stretch of its islands."""

    def __init__(self, archipelago: Archipelago, rank: int = 0, ranks: int = 1) -> None:
        islands = len(archipelago.stations)
        working = min(ranks, islands)
        self.archipelago, self.rank = archipelago, rank
        self.edges = [islands * edge // working for edge in range(working + 1)]
        self.stations = self.stations_of(rank)
        # By island, the trials past the cursor that are already evaluated, as workers finish in any order.
        rows = max(len(station.island.trials.costs) for station in archipelago.stations)
        self.ahead = np.zeros((islands, rows), np.int64)

    def islands_of(self, rank: int) -> slice:
        return slice(*self.edges[rank : rank + 2]) if rank + 1 < len(self.edges) else slice(0, 0)

    def stations_of(self, rank: int) -> list[Station]:
        return self.archipelago.stations[self.islands_of(rank)]

    def evaluations(self) -> int:
        ahead = self.ahead[self.islands_of(self.rank)]
        return sum(station.evaluations for station in self.stations) + int(np.count_nonzero(ahead))

    def best(self) -> tuple[float, float, np.ndarray | None]:
        """The violation, the cost and the point."""
        found = [
            (float(station.best.violations[0]), float(station.best.costs[0]), station.best_point)
            for station in self.stations
            if station.best.size
        ]
        return min(found, key=lambda best: best[:2], default=(np.inf, np.inf, None))

    def state(self) -> dict[str, np.ndarray]:
        """All that a checkpoint holds, as views that can be written."""
        return {**dict(self.archipelago.state()), "ahead": self.ahead}

    def state_of(self, rank: int) -> Iterator[np.ndarray]:
        """The part of `state` that a rank is the source of."""
        post, islands = self.archipelago.post, self.islands_of(rank)
        for station in self.stations_of(rank):
            yield from (array for _, array in station.state())
        yield self.ahead[islands]
        yield post.posted[islands]
        offers = post.offers
        for by_box in (post.offered, post.bulletins, offers.genomes, offers.costs, offers.violations):
            yield by_box.reshape(2 * post.rules.delay, len(post.posted), -1)[:, islands]

    def catch_up(self, station: Station) -> None:
        """Move the cursor over the trials that are evaluated."""
        trials, ahead = station.island.trials, self.ahead[station.index]
        first, waiting = trials.cursor, ahead[trials.cursor : trials.end] == 0
        trials.cursor += int(waiting.argmax()) if waiting.any() else len(waiting)
        ahead[first : trials.cursor] = 0

    def close_gaps(self) -> None:
        """Let a result count the trials that are ahead. This reorders them, so the run cannot go on."""
        for station in itertools.compress(self.archipelago.stations, self.ahead.sum(axis=1).tolist()):
            trials, rows = station.island.trials, np.flatnonzero(self.ahead[station.index])
            for array in (trials.genomes, trials.points, trials.costs, trials.residuals):
                array[trials.cursor : trials.cursor + len(rows)] = array[rows]
            trials.cursor += len(rows)
        self.ahead[:] = 0
