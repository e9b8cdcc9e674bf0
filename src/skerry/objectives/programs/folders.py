"""The folders of one run: where each evaluation runs, and which evaluations' files are kept."""

import contextlib
import functools
import hashlib
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skerry.objectives.programs.copies import RUNS, FolderCopy, FolderListing
from skerry.processes.ending import warden


def new_run_folder(place: str | None) -> Path:
    """The name for a run's folder, which is made when it is first needed."""
    if place is None:
        place = RUNS if os.access(".", os.W_OK) else tempfile.gettempdir()
    return Path(place, f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}").resolve()


class RunFolders:
    """Each process of a run has one of these, and all have the same `run` folder.

    It holds `copies` of the user's folder `root`, and the files of each evaluation that is `running`, has
    `failed`, or is among the `candidates` for the best. At the end those give way to the `best`.
    """

    def __init__(self, root: Path, run: Path, shared: tuple[str, ...]) -> None:
        self.root, self.run, self._shared = root, run, shared
        self._lock = threading.Lock()
        self._copies: list[FolderCopy] = []
        self._idle: list[FolderCopy] = []

    def __reduce__(self) -> Any:
        return folders_in_this_process, (self.root, self.run, self._shared)

    @functools.cached_property
    def listing(self) -> FolderListing | None:
        """None if the whole folder is shared."""
        shared = [Path(os.path.normpath(self.root / name)) for name in self._shared]
        if self.root in shared:
            return None
        for pattern in self._shared:
            if "*" in pattern and not Path(pattern).is_absolute():
                shared += self.root.glob(pattern)
        left_out = self.run if self.run.parent == self.root else self.run.parent
        return FolderListing(self.root, [path for path in shared if "*" not in path.name], left_out)

    def look_again(self) -> None:
        vars(self).pop("listing", None)

    def open(self) -> Path:
        """A new folder for what an evaluation prints and writes."""
        folder = self.run / "running" / secrets.token_hex(8)
        folder.mkdir(parents=True)
        return folder

    @contextlib.contextmanager
    def lend_copy(self, folder: Path) -> Iterator[Path]:
        """Give the place to run in. What the program writes there is then moved to `folder`."""
        if (listing := self.listing) is None:
            yield self.root
            return
        with self._lock:
            copy = self._idle.pop() if self._idle else self._new_copy()
        place = copy.fill(listing)
        try:
            yield place
        finally:
            with contextlib.suppress(OSError):  # A copy that cannot be cleared is not used again.
                copy.move_changes(folder)
                self._idle.append(copy)

    def _new_copy(self) -> FolderCopy:
        (self.run / "copies").mkdir(exist_ok=True)
        self._copies.append(copy := FolderCopy(Path(tempfile.mkdtemp(prefix="", dir=self.run / "copies"))))
        warden.watch(str(copy.top))
        return copy

    def keep_failed(self, folder: Path) -> Path:
        (self.run / "failed").mkdir(exist_ok=True)
        return folder.rename(self.run / "failed" / f"{time.strftime('%m-%d-%H%M%S')}-{folder.name[:8]}")

    def keep_candidate(self, folder: Path, arguments: Sequence[str]) -> None:
        (self.run / "candidates").mkdir(exist_ok=True)
        with contextlib.suppress(OSError):  # An earlier evaluation of the same candidate is there.
            folder.rename(self.candidate(arguments))

    def candidate(self, arguments: Sequence[str]) -> Path:
        return self.run / "candidates" / hashlib.sha256(ascii(list(arguments)).encode()).hexdigest()[:16]

    def keep_best(self, arguments: Sequence[str], name: str = "best") -> Path | None:
        with contextlib.suppress(OSError):  # Another rank has done it, or has it on a disk of its own.
            self.candidate(arguments).rename(self.run / name)
        return self.run / name if (self.run / name).is_dir() else None

    def remove_copies(self) -> None:
        self._idle.clear()
        while self._copies:
            discard(top := self._copies.pop().top)
            warden.release(str(top))

    def clear(self) -> None:
        """Remove all but the best and the failed. No process may be evaluating."""
        self.remove_copies()
        for name in ("running", "candidates", "copies"):
            discard(self.run / name)
        with contextlib.suppress(OSError):
            self.run.rmdir()

    def failed(self) -> list[Path]:
        return sorted(self.run.glob("failed/*"))


@functools.lru_cache(16)
def folders_in_this_process(root: Path, run: Path, shared: tuple[str, ...]) -> RunFolders:
    """An executor's worker gets the objective with every task, and must not make new copies for each."""
    if not root.is_dir():  # This machine does not see the user's disk.
        root, run = Path.cwd(), Path.cwd() / RUNS / run.name
    return RunFolders(root, run, shared)


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
