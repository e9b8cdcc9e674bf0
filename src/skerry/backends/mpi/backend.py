"""Islands spread over MPI ranks. Migrants travel by non-blocking messages while the islands work."""

import collections
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mpi4py import MPI

from skerry.backends import Backend
from skerry.backends.local_islands import LocalIslands
from skerry.backends.mpi.migrants import NO_MIGRANT, MigrantPacker
from skerry.backends.ranks import wait_until
from skerry.engine.budget import RUNNING

_POLL_SECONDS = 0.01  # MPI moves large messages only while it is being called
_DRIFT = 64  # epochs; ranks that never hear from each other stay within twice this


@dataclass
class _Round:
    """The messages of one epoch. MPI needs their buffers until they are complete."""

    arrivals: np.ndarray
    requests: list[Any] = field(default_factory=list)
    departures: list[np.ndarray] = field(default_factory=list)
    bulletins: np.ndarray | None = None


class MpiBackend:
    """Runs this rank's islands on a `inner` back end, which is None on a rank that has no island.

    in_step: no island gets more than the migration's delay ahead of any other, as a checkpoint needs.
    overlap: the inner back end gains from having its islands in different epochs.
    """

    def __init__(
        self, local: LocalIslands, inner: Backend | None, comm: Any, *, in_step: bool, overlap: bool
    ) -> None:
        self._local, self._inner, self._mailboxes = local, inner, local.archipelago.mailboxes
        self._comm = comm.Split(0 if inner else MPI.UNDEFINED, comm.rank)
        # Collectives must come in the same order on all ranks, and these stop after different epochs.
        self._closing_comm: Any = self._comm.Dup() if inner else None
        self._packer = MigrantPacker(local)
        self._census, self._delay = local.archipelago.budget.census, self._mailboxes.rules.delay
        self._in_step = in_step or self._census
        self._lead = self._delay if overlap else 1
        self._posted = self._mailboxes.posted[local.islands_of(local.rank)]
        self._sent = self._delivered = int(self._mailboxes.posted.min())  # counts of epochs
        self._rounds: collections.deque[_Round] = collections.deque()
        self._leash: list[Any] = []
        self._bulletin_counts = np.diff(local.edges) * self._mailboxes.bulletins.shape[1]

    def run(self, seconds: float, horizon: int) -> bool:
        if self._inner is None:
            return True
        deadline = time.perf_counter() + seconds
        while True:
            self._exchange()
            reach = min(horizon, self._delivered + self._delay, self._sent + self._lead)
            if reach <= self._sent < horizon:
                wait_until(self._deliver, deadline - time.perf_counter())
            elif self._inner.run(_POLL_SECONDS, reach):
                self._exchange()
                if self._sent >= horizon or all(each.verdict != RUNNING for each in self._local.states):
                    return True
            if time.perf_counter() >= deadline:
                self._exchange()
                return False

    def _exchange(self) -> None:
        for _ in range(self._sent, min(self._posted.tolist())):
            self._send()
        while self._rounds and self._deliver():
            pass

    def _send(self) -> None:
        """Start the messages of the next epoch, in both directions."""
        packer, comm, epoch = self._packer, self._comm, self._sent
        packer.plan(epoch)
        arrivals = np.empty((packer.incoming.sum(), packer.columns), np.int64)
        arrivals[:, 0] = NO_MIGRANT
        this, first = _Round(arrivals), 0
        for rank in packer.incoming.nonzero()[0].tolist():
            this.requests.append(comm.Irecv(arrivals[first : (first := first + packer.incoming[rank])], rank))
        for rank in packer.outgoing.nonzero()[0].tolist():
            this.departures.append(message := np.empty((packer.outgoing[rank], packer.columns), np.int64))
            this.requests.append(comm.Isend(message[: packer.pack(epoch, rank, message)], rank))
        if self._census:
            this.bulletins = self._bulletins(epoch).copy()
            this.requests.append(comm.Iallgatherv(MPI.IN_PLACE, (this.bulletins, self._bulletin_counts)))
        elif self._in_step:
            this.requests.append(comm.Ibarrier())
        elif epoch % _DRIFT == 0:
            this.requests += self._leash
            self._leash = [comm.Ibarrier()]
        self._rounds.append(this)
        self._sent += 1

    def _bulletins(self, epoch: int) -> np.ndarray:
        islands = len(self._mailboxes.posted)
        return self._mailboxes.bulletins.reshape(2 * self._delay, islands, -1)[epoch % (2 * self._delay)]

    def _deliver(self) -> bool:
        """Hand the oldest round to the islands, if it is complete."""
        oldest = self._rounds[0]
        if not MPI.Request.Testall(oldest.requests):
            return False
        if oldest.bulletins is not None:
            self._bulletins(self._delivered)[:] = oldest.bulletins
        self._packer.deliver(self._delivered, oldest.arrivals)
        self._rounds.popleft()
        self._delivered += 1
        return True

    def rest(self) -> None:
        if self._inner:
            self._inner.rest()

    def close(self) -> None:
        """Complete all messages, as MPI requires. All ranks call this together, once they have stopped."""
        if self._inner is None:
            return
        for _ in range(self._sent, self._closing_comm.allreduce(self._sent, MPI.MAX)):
            self._send()  # Nobody will read these.
        requests = self._leash + [request for each in self._rounds for request in each.requests]
        wait_until(lambda: MPI.Request.Testall(requests))
        self._comm.Free()
        self._closing_comm.Free()
