"""How the ranks of an MPI job agree, and the same for one process, so that callers need not ask which."""

import array
import contextlib
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from skerry.errors import InputError, Salvage
from skerry.notices import logger
from skerry.processes.mpi_launchers import check_launcher

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm as Communicator

Value = TypeVar("Value")

_SPIN_SECONDS = 2e-4
_LONGEST_SLEEP = 0.002
PATIENCE_SECONDS = 60.0  # how long a rank with an error waits for the others before it ends the job


def wait_until(is_ready: Callable[[], object], seconds: float = float("inf")) -> bool:
    """Poll until a condition holds, and return whether it did in time.

    MPI's own waits spin, which starves the working ranks when there are more ranks than cores.
    """
    started = time.perf_counter()
    while not is_ready():
        waited = time.perf_counter() - started
        if waited >= seconds:
            return False
        if waited > _SPIN_SECONDS:
            time.sleep(min(waited / 8, _LONGEST_SLEEP))
    return True


class Ranks:
    """The processes of a run. This base class stands for a run in one process.

    All ranks must call each method together, and in the same order.
    """

    rank, size = 0, 1

    @staticmethod
    def of(comm: "Communicator | None") -> "Ranks":
        return Ranks() if comm is None else MpiRanks(comm)

    @property
    def speaks(self) -> bool:
        """Whether this is the process that prints and writes."""
        return self.rank == 0

    def meet(self, error: BaseException | None = None) -> None:
        """Wait for all ranks. If any brings an error, all raise: their own, or else the first."""
        try:
            if error:
                raise error
        finally:
            del error  # Its traceback holds this frame, so the two would be a cycle.

    def gather_or_raise(self, value: Any = None, error: BaseException | None = None) -> list[Any]:
        """Do as `meet`, and then return every rank's value."""
        self.meet(error)
        return [value]

    def first(self, value: Value) -> Value:
        """Return rank 0's value, so that all ranks decide alike."""
        return value

    def total(self, count: int) -> int:
        return count

    def least(self, count: int) -> int:
        return count

    def collect(self, value: Value) -> list[Value]:
        """Return every rank's value on rank 0, and an empty list on the others."""
        return [value]

    def deal(self, make: Callable[[int], Value]) -> Value:
        """Return what rank 0 makes for this rank."""
        return make(0)

    def on_machine(self, value: Value) -> list[Value]:
        """Return the values of the ranks that share this one's memory."""
        return [value]

    @contextlib.contextmanager
    def split(self, group: int | None) -> Iterator["Ranks"]:
        """Give the ranks that name the same group. One that names none is alone."""
        yield self

    def arrive(self, error: BaseException | None, patience: float = PATIENCE_SECONDS) -> None:
        """Wait for all ranks. One that has an error aborts the job after `patience` seconds."""

    def poll(self) -> "StatusPoll":
        return StatusPoll()

    @contextlib.contextmanager
    def errors_on_all_ranks(self) -> Iterator[None]:
        """Raise one rank's exception on all, at their next meeting, so that none waits for ever."""
        try:
            yield
        except BaseException as error:
            if self.size > 1 and not _is_known(error):
                self.meet(error)
            raise
        self.meet()


class MpiRanks(Ranks):
    def __init__(self, comm: "Communicator", is_whole: bool = True) -> None:
        """`is_whole` says whether the communicator has all of the run's ranks."""
        if not hasattr(comm, "Iallgather"):
            raise InputError(f"comm must be a communicator of mpi4py, such as MPI.COMM_WORLD, not {comm!r}")
        from mpi4py import MPI

        check_launcher(MPI.COMM_WORLD.size, MPI.get_vendor()[0])
        self.comm, self.rank, self.size = comm, comm.rank, comm.size
        self._mpi, self._is_whole = MPI, is_whole

    def meet(self, error: BaseException | None = None) -> None:
        from skerry.backends.pickling import PicklableError

        self.arrive(error)
        rank = self.comm.allreduce(self.rank if error else self.size, self._mpi.MIN)
        if rank == self.size:
            return
        raised = self.comm.bcast(PicklableError(error) if error else None, rank)
        if error is None:
            error = raised.error
            Salvage(error).result = None
            if self._is_whole:
                error.add_note(f"This was raised on rank {rank}.")
        Salvage(error).is_known_to_all_ranks = self._is_whole
        raise error

    def gather_or_raise(self, value: Any = None, error: BaseException | None = None) -> list[Any]:
        self.meet(error)
        return self.comm.allgather(value)

    def first(self, value: Value) -> Value:
        self.meet()
        return self.comm.bcast(value if self.speaks else None)

    def total(self, count: int) -> int:
        self.meet()
        return self.comm.allreduce(count)

    def least(self, count: int) -> int:
        self.meet()
        return self.comm.allreduce(count, self._mpi.MIN)

    def collect(self, value: Value) -> list[Value]:
        self.meet()
        return self.comm.gather(value) or []

    def deal(self, make: Callable[[int], Value]) -> Value:
        parts = list(map(make, range(self.size))) if self.speaks else None
        self.meet()
        return self.comm.scatter(parts)

    def on_machine(self, value: Value) -> list[Value]:
        self.meet()
        machine = self.comm.Split_type(self._mpi.COMM_TYPE_SHARED)
        values = machine.allgather(value)
        machine.Free()
        return values

    @contextlib.contextmanager
    def split(self, group: int | None) -> Iterator[Ranks]:
        self.meet()
        comm: Any = self.comm.Split(self._mpi.UNDEFINED if group is None else group, self.rank)
        yield Ranks() if group is None or comm.size == 1 else MpiRanks(comm, is_whole=False)
        if group is not None:
            comm.Free()

    def arrive(self, error: BaseException | None, patience: float = PATIENCE_SECONDS) -> None:
        if not wait_until(self.comm.Ibarrier().Test, patience if error else float("inf")) and error:
            _abort(self.comm, error)

    def poll(self) -> "StatusPoll":
        return MpiStatusPoll(self.comm)


class StatusPoll:
    """Adds up a few numbers over all ranks, again and again, without making any rank wait."""

    def vote(
        self, summed: Sequence[float], least: Sequence[float], seconds: float, error: BaseException | None
    ) -> list[float] | None:
        """Send these numbers, unless earlier ones are under way. Return the sums and minima, or None.

        If they do not come within `seconds` and this rank has an error, the job is aborted.
        """
        return [*summed, *least]

    def close(self) -> None:
        pass


class MpiStatusPoll(StatusPoll):
    def __init__(self, comm: "Communicator") -> None:
        self._comm = comm.Dup()
        self._requests: list[Any] = []

    def vote(
        self, summed: Sequence[float], least: Sequence[float], seconds: float, error: BaseException | None
    ) -> list[float] | None:
        from mpi4py import MPI

        if not self._requests:
            self._parts = array.array("d", summed), array.array("d", least)
            operations = zip(self._parts, (MPI.SUM, MPI.MIN))
            self._requests = [self._comm.Iallreduce(MPI.IN_PLACE, *each) for each in operations]
        if wait_until(lambda: MPI.Request.Testall(self._requests), seconds):
            self._requests = []
            return [*self._parts[0], *self._parts[1]]
        if error:
            _abort(self._comm, error)
        return None

    def close(self) -> None:
        self._comm.Free()


def _abort(comm: "Communicator", error: BaseException) -> None:
    traceback.print_exception(error)
    cause = f"rank {comm.rank} ends the job, as the other ranks do not answer"
    logger.error(cause)
    comm.Abort(1)


def _is_known(error: BaseException | None) -> bool:
    """Return whether all ranks know of this exception, or of the one that it was raised in place of."""
    return error is not None and (Salvage(error).is_known_to_all_ranks or _is_known(error.__context__))
