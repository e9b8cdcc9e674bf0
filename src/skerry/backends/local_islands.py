"""The islands that one process runs."""

from collections.abc import Iterator

import numpy as np

from skerry.backends.ranks import Ranks
from skerry.engine.archipelago import Archipelago
from skerry.engine.island_state import IslandState
from skerry.engine.record import RecordRows
from skerry.engine.standing import counts_of


class LocalIslands:
    """Every rank holds the whole archipelago, and runs one stretch of its islands."""

    def __init__(self, archipelago: Archipelago, rank: int = 0, ranks: int = 1) -> None:
        islands = len(archipelago.states)
        working = min(ranks, islands)
        self.archipelago, self.rank = archipelago, rank
        self.edges = [islands * edge // working for edge in range(working + 1)]
        self.states = self.states_of(rank)

    def islands_of(self, rank: int) -> slice:
        return slice(*self.edges[rank : rank + 2]) if rank + 1 < len(self.edges) else slice(0, 0)

    def states_of(self, rank: int) -> list[IslandState]:
        return self.archipelago.states[self.islands_of(rank)]

    def evaluations(self) -> int:
        return counts_of(self.states)[0]

    def gather(self, ranks: Ranks, everywhere: bool) -> None:
        """Bring the other ranks' islands up to date on rank 0, or on all. No island may be running."""
        record, own = self.archipelago.record, self.islands_of(self.rank)
        rows = record.rows().take(slice(record.shared, None))
        rows = rows.take((own.start <= rows.islands) & (rows.islands < own.stop))
        if parts := ranks.collect((list(self._arrays_of(self.rank)), rows, record.causes), everywhere):
            for rank, (arrays, _, causes) in enumerate(parts):
                for ours, theirs in zip(self._arrays_of(rank), arrays):
                    ours[...] = theirs
                record.causes.update(causes)
            record.put_rows(record.shared, RecordRows.join([rows for _, rows, _ in parts]))

    def _arrays_of(self, rank: int) -> Iterator[np.ndarray]:
        """The saved arrays that a rank is the source of."""
        archipelago, islands = self.archipelago, self.islands_of(rank)
        for state in self.states_of(rank):
            yield from (array for _, array in state.saved_arrays())
        mailboxes, offers = archipelago.mailboxes, archipelago.mailboxes.offers
        yield mailboxes.posted[islands]
        for by_box in (
            mailboxes.offered,
            mailboxes.bulletins,
            offers.genomes,
            offers.costs,
            offers.violations,
        ):
            yield by_box.reshape(2 * mailboxes.rules.delay, len(mailboxes.posted), -1)[:, islands]
