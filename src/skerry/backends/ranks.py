"""How the ranks of an MPI job agree, and the same for one process, so that callers need not ask which."""

import array
import contextlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from skerry.errors import InputError, Salvage
from skerry.processes.mpi_launchers import check_launcher

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm as Communicator

Value = TypeVar("Value")

_SPIN_SECONDS = 2e-4
_LONGEST_SLEEP = 0.002
PATIENCE_SECONDS = 60.0  # how long a rank with an error waits for the others before it ends the job


def wait_until(is_ready: Callable[[], object], seconds: float = float("inf")) -> bool:
    """MPI's own waits spin, which starves the working ranks when there are more ranks than cores."""
    started = time.perf_counter()
    while not is_ready():
        waited = time.perf_counter() - started
        if waited >= seconds:
            return False
        if waited > _SPIN_SECONDS:
            time.sleep(min(waited / 8, _LONGEST_SLEEP))
    return True


class Ranks:
    """The processes of a run. This is the only one, and agrees with itself."""

    rank, size = 0, 1

    @staticmethod
    def of(comm: "Communicator | None") -> "Ranks":
        return Ranks() if comm is None else MpiRanks(comm)

    @property
    def speaks(self) -> bool:
        """Whether this is the process that prints and writes."""
        return self.rank == 0

    def gather_or_raise(self, value: Any = None, error: BaseException | None = None) -> list[Any]:
        """Return every rank's value. If any rank brings an error, all raise: their own, or else the first."""
        if error:
            raise error
        return [value]

    def first(self, value: Value) -> Value:
        """Rank 0's value, so that all ranks decide alike."""
        return self.gather_or_raise(value)[0]

    def collect(self, value: Value, everywhere: bool) -> list[Value]:
        """Every rank's value, on rank 0 or on all. The others get none."""
        return [value]

    def arrive(self, error: BaseException | None, patience: float = PATIENCE_SECONDS) -> None:
        """Wait for all ranks; with an error in hand, not for ever."""

    def poll(self) -> "StatusPoll":
        return StatusPoll()

    @contextlib.contextmanager
    def errors_on_all_ranks(self) -> Iterator[None]:
        """An exception on one rank is raised on all, at their next meeting, so that none waits for ever."""
        try:
            yield
        except BaseException as error:
            if self.size > 1 and not _is_known(error):
                self.gather_or_raise(error=error)
            raise
        self.gather_or_raise()


class MpiRanks(Ranks):
    def __init__(self, comm: "Communicator") -> None:
        if not hasattr(comm, "Iallgather"):
            raise InputError(f"comm must be a communicator of mpi4py, such as MPI.COMM_WORLD, not {comm!r}")
        from mpi4py import MPI

        check_launcher(MPI.COMM_WORLD.size, MPI.get_vendor()[0])
        self.comm, self.rank, self.size = comm, comm.rank, comm.size

    def gather_or_raise(self, value: Any = None, error: BaseException | None = None) -> list[Any]:
        from skerry.backends.pickling import PicklableError

        self.arrive(error)
        values, errors = zip(*self.comm.allgather((value, PicklableError(error) if error else None)))
        for rank, raised in enumerate(errors):
            if raised and error is None:
                error = raised.error
                Salvage(error).result = None
                error.add_note(f"This was raised on rank {rank}.")
        if error:
            Salvage(error).is_known_to_all_ranks = True
            raise error
        return list(values)

    def collect(self, value: Value, everywhere: bool) -> list[Value]:
        self.gather_or_raise()
        return (self.comm.allgather if everywhere else self.comm.gather)(value) or []

    def arrive(self, error: BaseException | None, patience: float = PATIENCE_SECONDS) -> None:
        if not wait_until(self.comm.Ibarrier().Test, patience if error else float("inf")) and error:
            _abort(self.comm, error)

    def poll(self) -> "StatusPoll":
        return MpiStatusPoll(self.comm)


class StatusPoll:
    """Gathers a few numbers from every rank, again and again, without making any rank wait."""

    def vote(self, ballot: Sequence[float], seconds: float, error: BaseException | None) -> list[Any] | None:
        """Cast the ballot, unless one is still out. Return all ranks' ballots if they come in time.

        If they do not, an error ends the job.
        """
        return [ballot]

    def close(self) -> None:
        pass


class MpiStatusPoll(StatusPoll):
    def __init__(self, comm: "Communicator") -> None:
        self._comm = comm.Dup()
        self._request: Any = None

    def vote(self, ballot: Sequence[float], seconds: float, error: BaseException | None) -> list[Any] | None:
        length = len(ballot)
        if self._request is None:
            self._own = array.array("d", ballot)
            self._all = self._own * self._comm.size
            self._request = self._comm.Iallgather(self._own, self._all)
        if wait_until(self._request.Test, seconds):
            self._request = None
            return [tuple(self._all[first : first + length]) for first in range(0, len(self._all), length)]
        if error:
            _abort(self._comm, error)
        return None

    def close(self) -> None:
        self._comm.Free()


def _abort(comm: "Communicator", error: BaseException) -> None:
    traceback.print_exception(error)
    cause = f"rank {comm.rank} ends the job, as the other ranks do not answer"
    print(f"skerry: {cause}", file=sys.stderr, flush=True)
    comm.Abort(1)


def _is_known(error: BaseException | None) -> bool:
    """Whether all ranks have met over this exception, or over the one that it was raised in place of."""
    return error is not None and (Salvage(error).is_known_to_all_ranks or _is_known(error.__context__))
