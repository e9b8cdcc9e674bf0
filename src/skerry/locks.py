"""Keeping two runs off one file."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from skerry.errors import InputError
from skerry.files import is_stream

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)
_LONGEST_NAME = 128  # in bytes, which leaves room for an ending on any file system


@contextlib.contextmanager
def exclusive(path: Path, role: str) -> Iterator[None]:
    """Refuse a file that another run is using. The lock is on a file beside it, as it may be replaced."""
    if is_stream(path):
        raise InputError(f"{path}: a {role} must be a file of its own")
    lock, claim = lock_files(path.resolve())
    if not lock.parent.is_dir():  # filelock would make it.
        raise InputError(f"{path}: cannot write a {role} there: the folder does not exist")
    with contextlib.ExitStack() as stack:
        try:
            refusal = _acquire(lock, claim, stack)
        except OSError as error:
            raise InputError(f"{path}: cannot write a {role} there: {error.strerror}") from error
        if refusal:
            raise InputError(f"{path}: this {role} is in use by another run; {refusal}")
        yield


def lock_files(path: Path) -> tuple[Path, Path]:
    """Return the file that a run locks, and the claim that takes its place where there are no locks."""
    encoded = os.fsencode(path.name)
    name = path.name if len(encoded) <= _LONGEST_NAME else hashlib.sha256(encoded).hexdigest()
    return path.with_name(f".{name}.lock"), path.with_name(f".{name}.claim")


def _acquire(lock: Path, claim: Path, stack: contextlib.ExitStack) -> str | None:
    """Hold the lock until `stack` closes. If another run has it, return what the user can do."""
    from filelock import FileLock, SoftFileLock, Timeout

    try:
        stack.enter_context(FileLock(lock, blocking=False, fallback_to_soft=False, thread_local=False))
        stack.callback(_remove, lock)  # This comes before the release, so that it is never another's lock.
        return None
    except Timeout:
        return "wait for it, or name another file"
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    # The claim names its process. After a kill, only that process's machine can tell that it has ended.
    _remove(lock)
    for _ in range(2):  # The first attempt may only clear the claim of a process that has ended.
        with contextlib.suppress(Timeout):
            stack.enter_context(SoftFileLock(claim, blocking=False, thread_local=False))
            return None
    return f"wait for it, or if it was killed on another machine, remove {claim}"


def _remove(lock: Path) -> None:
    with contextlib.suppress(OSError):
        lock.unlink()
