"""Keeping two runs off one file."""

import contextlib
import errno
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from skerry.errors import InputError

# The system's locks belong to a process. That is why they end with it, even if it has forked children that
# live on; and why its threads need this set.
_held: set[Path] = set()
_guard = threading.Lock()


@contextlib.contextmanager
def exclusive(path: Path, role: str) -> Iterator[None]:
    """Refuse a file that another run is using. The lock is on a file beside it, as it may be replaced."""
    target = path.resolve()
    lock = target.with_name(f".{target.name[-60:]}.lock")
    with _guard:
        try:
            handle = None if lock in _held else _acquire(lock)
        except OSError as error:
            raise InputError(f"{path}: cannot write a {role} there: {error.strerror}") from error
        if handle is None:
            raise InputError(
                f"{path}: this {role} is in use by another run; wait for it, or name another file"
            )
        _held.add(lock)
    try:
        yield
    finally:
        with _guard:
            with contextlib.suppress(OSError):
                lock.unlink()
            os.close(handle)
            _held.remove(lock)


def _acquire(lock: Path) -> int | None:
    while True:
        handle = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _lock(handle)
        except OSError as error:
            # Any other cause is a file system without locks, on which a run must still be possible.
            if error.errno in (errno.EACCES, errno.EAGAIN):
                os.close(handle)
                return None
        # The last holder may have removed the file between our opening and locking it.
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(handle), lock.stat()):
                return handle
        os.close(handle)


def _lock(handle: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(handle, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.lockf(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
