"""Results that are costly to make, kept on disk. A file that is missing or damaged is simply made again."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from skerry.files import replacing

_MOST_BYTES = 2**30  # of each kind
_SHARED_KINDS = ("kernels",)  # These hold nothing of a user's, and one account may compile them for all.
_KINDS_ONCE_OPEN = ("synthesis", "circuits", "partitions")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("SKERRY_CACHE_DIR") or platformdirs.user_cache_dir("skerry"))


def cached(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returned for this key, which is a digest of all that it depends on."""
    content = read_cached(kind, key)
    if content is None:
        content = make()
        write_cached(kind, key, content)
    return content


def read_cached(kind: str, key: str) -> bytes | None:
    path = cache_folder() / kind / key
    try:
        _keep_private(path.parent)
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, content):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return content


def write_cached(kind: str, key: str, content: bytes) -> None:
    """Without a writable folder, nothing is kept. The files that were used longest ago make room."""
    folder = cache_folder() / kind
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        _keep_private(folder)
        with replacing(folder / key) as draft:
            if kind not in _SHARED_KINDS:
                draft.chmod(0o600)
            draft.write_bytes(_checksum(key, content) + content)
        others = [(path.stat(), path) for path in folder.iterdir() if path.name != key]
        total = len(content)
        for status, path in sorted(others, key=lambda other: -other[0].st_mtime):
            total += status.st_size
            if total > _MOST_BYTES:
                path.unlink()


def _keep_private(folder: Path) -> None:
    """A cached design is as private as its source. What earlier releases left open is closed too."""
    if folder.name in _SHARED_KINDS:
        return
    for each in (folder, *map(folder.with_name, _KINDS_ONCE_OPEN)):
        if each.is_dir() and each.stat().st_mode & 0o077:
            each.chmod(0o700)


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
