"""The migrants that cross between ranks. Both ends know each message from the routes, without asking."""

import numpy as np

from skerry.backends.local_islands import LocalIslands
from skerry.compiled import Flags, Floats, IntRows, Ints, Struct, as_floats, copy_into, fill, kernel
from skerry.engine.budget import Budget
from skerry.engine.migration.mailboxes import Mailboxes

# A message has a row for each migrant: these columns, and then its genome.
_ROW, _OFFERED, _COST, _VIOLATION, _GENOME = range(5)
NO_MIGRANT = -1  # in the first column of a row that was not filled


class MigrantPacker(Struct, saved=False):
    mailboxes: Mailboxes
    budget: Budget
    edges: Ints  # rank r has the islands from edges[r] to edges[r + 1] - 1
    rank: int
    outgoing: Ints  # by rank, the most migrants that go there; 0 if there is no message
    incoming: Ints
    chances: Floats
    picked: Ints
    wanted: Flags  # by place in an offer

    def __init__(self, local: LocalIslands) -> None:
        mailboxes, ranks = local.archipelago.mailboxes, len(local.edges) - 1
        super().__init__(
            mailboxes=mailboxes,
            budget=local.archipelago.budget,
            edges=np.array(local.edges, np.int64),
            rank=local.rank,
            outgoing=np.zeros(ranks, np.int64),
            incoming=np.zeros(ranks, np.int64),
            chances=np.zeros(len(mailboxes.routes.fixed)),
            picked=np.zeros(mailboxes.routes.places, np.int64),
            wanted=np.zeros(mailboxes.routes.places, bool),
        )
        self.columns = _GENOME + mailboxes.offers.genomes.shape[1]

    @kernel
    def plan(self, epoch: int) -> None:
        """Fill `outgoing` and `incoming`."""
        self.mailboxes.routes.chances(self.budget.progress(epoch), self.chances)
        for other in range(len(self.outgoing)):
            self.outgoing[other] = self.incoming[other] = 0
            if other != self.rank:
                for sender in range(self.edges[self.rank], self.edges[self.rank + 1]):
                    self.outgoing[other] += self._mark_wanted(epoch, sender, other)
                for sender in range(self.edges[other], self.edges[other + 1]):
                    self.incoming[other] += self._mark_wanted(epoch, sender, self.rank)

    @kernel
    def _mark_wanted(self, epoch: int, sender: int, rank: int) -> int:
        """Mark the places in the sender's offer that go to any island of a rank, and count them."""
        total = 0
        for receiver in range(self.edges[rank], self.edges[rank + 1]):
            count = self.mailboxes.routes.pick(epoch, sender, receiver, self.chances, self.picked)
            if count and total == 0:
                fill(self.wanted, False)
            for index in range(count):
                total += not self.wanted[self.picked[index]]
                self.wanted[self.picked[index]] = True
        return total

    @kernel
    def pack(self, epoch: int, rank: int, message: IntRows) -> int:
        """After `plan`, write the message for a rank, and return its number of rows."""
        mailboxes, size = self.mailboxes, 0
        for sender in range(self.edges[self.rank], self.edges[self.rank + 1]):
            box = mailboxes.box(epoch, sender)
            for place in range(mailboxes.offered[box] if self._mark_wanted(epoch, sender, rank) else 0):
                if self.wanted[place]:
                    line, row = message[size], box * mailboxes.routes.places + place
                    line[_ROW], line[_OFFERED] = row, mailboxes.offered[box]
                    as_floats(line)[_COST] = mailboxes.offers.costs[row]
                    as_floats(line)[_VIOLATION] = mailboxes.offers.violations[row]
                    copy_into(line[_GENOME:], mailboxes.offers.genomes[row])
                    size += 1
        return size

    @kernel
    def deliver(self, epoch: int, messages: IntRows) -> None:
        """Put all of an epoch's migrants where their senders would have left them in one process."""
        mailboxes = self.mailboxes
        for sender in range(len(mailboxes.posted)):
            if not self.edges[self.rank] <= sender < self.edges[self.rank + 1]:
                mailboxes.offered[mailboxes.box(epoch, sender)] = 0
                mailboxes.posted[sender] = epoch + 1
        for index in range(len(messages)):
            line, row = messages[index], messages[index, _ROW]
            if row != NO_MIGRANT:
                mailboxes.offered[row // mailboxes.routes.places] = line[_OFFERED]
                mailboxes.offers.costs[row] = as_floats(line)[_COST]
                mailboxes.offers.violations[row] = as_floats(line)[_VIOLATION]
                copy_into(mailboxes.offers.genomes[row], line[_GENOME:])
