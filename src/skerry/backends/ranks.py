"""How the ranks of an MPI job agree. With no communicator, the one process agrees with itself."""

import contextlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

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


def abort(comm: Any, error: BaseException) -> None:
    traceback.print_exception(error)
    print(
        f"skerry: rank {comm.rank} ends the job, as the other ranks do not answer",
        file=sys.stderr,
        flush=True,
    )
    comm.Abort(1)


def arrive(comm: Any, error: BaseException | None, patience: float = PATIENCE_SECONDS) -> None:
    """Wait for all ranks; with an error in hand, not for ever."""
    if not wait_until(comm.Ibarrier().Test, patience if error else float("inf")) and error:
        abort(comm, error)


def meet(comm: Any, value: Any = None, error: BaseException | None = None) -> list[Any]:
    """Return every rank's value. If any rank brings an error, all raise: their own, or else the first."""
    values = [value]
    if comm is not None:
        from skerry.backends.pickling import PicklableError

        arrive(comm, error)
        values, errors = map(list, zip(*comm.allgather((value, PicklableError(error) if error else None))))
        for rank, raised in enumerate(errors):
            if raised and error is None:
                error = raised.error
                vars(error).pop("result", None)
                error.add_note(f"This was raised on rank {rank}.")
        if error:
            vars(error)["_known_to_all_ranks"] = True
    if error:
        raise error
    return values


def _is_known(error: BaseException | None) -> bool:
    """Whether all ranks have met over this exception, or over the one that it was raised in place of."""
    return error is not None and ("_known_to_all_ranks" in vars(error) or _is_known(error.__context__))


@contextlib.contextmanager
def together(comm: Any) -> Iterator[None]:
    """An exception on one rank is raised on all, at their next meeting, so that none waits for ever."""
    try:
        yield
    except BaseException as error:
        if comm is not None and not _is_known(error):
            meet(comm, error=error)
        raise
    meet(comm)
