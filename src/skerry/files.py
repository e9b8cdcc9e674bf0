"""Writing files, so that each appears whole or not at all."""

import contextlib
import glob
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

_MARK_LENGTH = 8
_LONGEST_NAME = 50  # characters of the file's name that go into its draft's, which must fit in 255 bytes


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which takes the file's place once it is whole and on the disk.

    After an exception the old file is as it was. Links and permissions are kept. A device or a pipe, such
    as /dev/stdout, has no old content to lose and cannot be replaced, so it is written directly.
    """
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f"{_draft_stem(target)}{uuid.uuid4().hex[:_MARK_LENGTH]}.draft")
    try:
        draft.touch()
        if target.exists():
            target.open("ab").close()  # A rename would get past a file that is read-only.
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def clear_drafts(path: Path) -> None:
    """Remove what killed processes left of this file. Nobody else may be writing it."""
    for draft in path.parent.glob(glob.escape(_draft_stem(path)) + "?" * _MARK_LENGTH + ".draft"):
        with contextlib.suppress(OSError):
            draft.unlink()


def _draft_stem(path: Path) -> str:
    return f".{path.name[:_LONGEST_NAME]}.{zlib.crc32(os.fsencode(path.name)):08x}."
