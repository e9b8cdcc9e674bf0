"""Islands spread over MPI ranks. Migrants travel by non-blocking messages while the islands work."""

import collections
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mpi4py import MPI

from skerry.backends import Backend
from skerry.backends.mail import NO_MIGRANT, Mail
from skerry.backends.share import Share
from skerry.backends.team import wait_until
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


class Ranks:
    """Runs this rank's islands on a `local` back end, which is None on a rank that has no island.

    in_step: no island gets more than the migration's delay ahead of any other, as a checkpoint needs.
    overlap: the local back end gains from having its islands in different epochs.
    """

    def __init__(
        self, share: Share, local: Backend | None, comm: Any, *, in_step: bool, overlap: bool
    ) -> None:
        self._share, self._local, self._post = share, local, share.archipelago.post
        self._comm = comm.Split(0 if local else MPI.UNDEFINED, comm.rank)
        self._mail = Mail(share)
        self._census, self._delay = share.archipelago.budget.census, self._post.rules.delay
        self._in_step = in_step or self._census
        self._lead = self._delay if overlap else 1
        self._posted = self._post.posted[share.islands_of(share.rank)]
        self._sent = self._delivered = int(self._post.posted.min())  # counts of epochs
        self._rounds: collections.deque[_Round] = collections.deque()
        self._leash: list[Any] = []
        self._bulletin_counts = np.diff(share.edges) * self._post.bulletins.shape[1]

    def run(self, seconds: float, horizon: int) -> bool:
        if self._local is None:
            return True
        deadline = time.perf_counter() + seconds
        while True:
            self._exchange()
            reach = min(horizon, self._delivered + self._delay, self._sent + self._lead)
            if reach <= self._sent < horizon:
                wait_until(self._deliver, deadline - time.perf_counter())
            elif self._local.run(_POLL_SECONDS, reach):
                self._exchange()
                if self._sent >= horizon or all(each.verdict != RUNNING for each in self._share.stations):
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
        mail, comm, epoch = self._mail, self._comm, self._sent
        mail.plan(epoch)
        arrivals = np.empty((mail.incoming.sum(), mail.columns), np.int64)
        arrivals[:, 0] = NO_MIGRANT
        this, first = _Round(arrivals), 0
        for rank in mail.incoming.nonzero()[0].tolist():
            this.requests.append(comm.Irecv(arrivals[first : (first := first + mail.incoming[rank])], rank))
        for rank in mail.outgoing.nonzero()[0].tolist():
            this.departures.append(message := np.empty((mail.outgoing[rank], mail.columns), np.int64))
            this.requests.append(comm.Isend(message[: mail.pack(epoch, rank, message)], rank))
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
        islands = len(self._post.posted)
        return self._post.bulletins.reshape(2 * self._delay, islands, -1)[epoch % (2 * self._delay)]

    def _deliver(self) -> bool:
        """Hand the oldest round to the islands, if it is complete."""
        oldest = self._rounds[0]
        if not MPI.Request.Testall(oldest.requests):
            return False
        if oldest.bulletins is not None:
            self._bulletins(self._delivered)[:] = oldest.bulletins
        self._mail.deliver(self._delivered, oldest.arrivals)
        self._rounds.popleft()
        self._delivered += 1
        return True

    def rest(self) -> None:
        if self._local:
            self._local.rest()

    def close(self) -> None:
        """Complete all messages, as MPI requires. All ranks call this together, once they have stopped."""
        if self._local is None:
            return
        for _ in range(self._sent, self._comm.allreduce(self._sent, MPI.MAX)):
            self._send()  # Nobody will read these.
        requests = self._leash + [request for each in self._rounds for request in each.requests]
        wait_until(lambda: MPI.Request.Testall(requests))
        self._comm.Free()


class Poll:
    """Gathers a few numbers from every rank, again and again, without making any rank wait."""

    def __init__(self, comm: Any) -> None:
        self._comm = comm.Dup()
        self._request: Any = None
        self._ballots: np.ndarray = np.zeros((0, 0))

    def vote(self, ballot: tuple[float, ...], seconds: float) -> list[list[float]] | None:
        """Cast the ballot, unless one is still out. Return all ranks' ballots if they come in time."""
        if self._request is None:
            self._ballots = np.tile(np.array(ballot, float), (self._comm.size, 1))
            self._request = self._comm.Iallgather(MPI.IN_PLACE, self._ballots)
        if not wait_until(self._request.Test, seconds):
            return None
        self._request = None
        return self._ballots.tolist()

    def close(self) -> None:
        self._comm.Free()
