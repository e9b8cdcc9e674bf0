"""Private copies of the user's folder, for a program to run in.

Nothing tells beforehand which files a program will write, and a write through a link would reach the user's
file. So files are copied, but only once for each evaluation that runs at the same time: a copy serves one
evaluation after another, and between them only what was changed is put back.
"""

import collections
import contextlib
import os
import re
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from skerry.errors import InputError

MOST_FILES = 50_000
MOST_BYTES = 8 * 10**9
RUNS = "skerry-runs"
# Merely opening the file of a checkpoint's lock, to copy it, would release the lock.
_OURS = re.compile(rf"{RUNS}|\..+\.(lock|draft)")
_LARGE_BYTES = 2**20
_MOST_LINKS_ABOVE = 2_000
# Folders that belong to tools, by their names and by a file that marks them.
_TOOL_FOLDERS = (".git", ".hg", ".svn", "node_modules")
_TOOL_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_REMEDY = "name what the program only reads in `shared`, or run from a smaller folder"

Stamp = tuple[int, ...]


class _Original(NamedTuple):
    kind: Literal["folder", "file", "link"]
    source: str = ""  # what is copied, or linked to
    stamp: Stamp = ()


_FOLDER = _Original("folder")


class FolderListing:
    """What a copy of `root` holds, by path from its top. The folders above are links, so that `..` works."""

    def __init__(self, root: Path, shared: Collection[Path], left_out: Path) -> None:
        self._root, self._shared, self._left_out = root, set(map(str, shared)), str(left_out)
        self.originals: dict[str, _Original] = {}
        self.inner = self._list_above()  # the path from the top to the copy of `root`
        self._above = len(self.originals)
        self._sizes: collections.Counter[str] = collections.Counter()  # by entry of `root`
        self._counts: collections.Counter[str] = collections.Counter()
        self.size = 0
        self._list(str(root), self.inner, None)
        for path in shared:  # such as a log that is yet to be written
            if path.is_relative_to(root) and not path.exists():
                name = Path(self.inner, path.relative_to(root))
                if self.originals.get(str(name.parent)) == _FOLDER:
                    self.originals[str(name)] = _Original("link", str(path))

    def _list_above(self) -> str:
        levels: list[list[Path]] = []
        for folder in self._root.parents:
            try:
                entries = list(folder.iterdir())
            except OSError:
                entries = []
            if levels and len(entries) + sum(map(len, levels)) > _MOST_LINKS_ABOVE:
                break
            levels.append(entries)
        path_down = [self._root, *self._root.parents][: len(levels) + 1]
        names = {folder: str("top" / folder.relative_to(path_down[-1])) for folder in reversed(path_down)}
        self.originals |= dict.fromkeys(names.values(), _FOLDER)
        for folder, entries in zip(path_down[1:], levels):
            for entry in entries:
                self.originals.setdefault(names[folder] + os.sep + entry.name, _Original("link", str(entry)))
        return names[self._root]

    def _list(self, folder: str, name_in_copy: str, branch: str | None) -> None:
        with os.scandir(folder) as listed:
            entries = [
                entry for entry in listed if not _OURS.fullmatch(entry.name) and entry.path != self._left_out
            ]
        for entry in entries:
            name = name_in_copy + os.sep + entry.name
            with contextlib.suppress(FileNotFoundError):  # It has gone since.
                original = self.originals[name] = self._original(entry)
                self._count(branch or entry.name, entry.stat().st_size if original.kind == "file" else 0)
                if original.kind == "folder":
                    self._list(entry.path, name, branch or entry.name)

    def _original(self, entry: os.DirEntry[str]) -> _Original:
        link = _Original("link", entry.path)
        if entry.path in self._shared or not os.access(entry, os.R_OK):
            return link
        if entry.is_symlink() and (target := Path(entry).resolve()).is_relative_to(self._root):
            return _Original("link", os.path.relpath(target, Path(entry).parent))
        if entry.is_dir():
            is_tools = entry.name in _TOOL_FOLDERS or any(
                os.path.lexists(Path(entry, x)) for x in _TOOL_MARKS
            )
            return link if is_tools or entry.is_symlink() else _FOLDER
        # A small file is copied all the same, as a script may find its folder through its own path.
        if not entry.is_file() or (entry.stat().st_size >= _LARGE_BYTES and not os.access(entry, os.W_OK)):
            return link
        return _Original("file", entry.path, _stamp(entry.stat()))

    def _count(self, branch: str, size: int) -> None:
        self._counts[branch] += 1
        self._sizes[branch] += size
        self.size += size
        if self.size > MOST_BYTES:
            raise self._refusal(f"{MOST_BYTES / 1e9:g} GB", self._sizes)
        if len(self.originals) - self._above > MOST_FILES:
            raise self._refusal(f"{MOST_FILES:,} files", self._counts)

    def _refusal(self, limit: str, amounts: collections.Counter[str]) -> InputError:
        return InputError(
            f"each worker runs the program in its own copy of {self._root}, which holds over {limit}, "
            f"much of that in {amounts.most_common(1)[0][0]}; {_REMEDY}"
        )

    def advice(self) -> str:
        largest = self._sizes.most_common(1)[0][0]
        return f"each worker gets a copy of {self.size / 1e6:,.0f} MB, much of that in {largest}; {_REMEDY}"


class FolderCopy:
    """`top` is a new folder, which holds the copy."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._held: dict[str, tuple[_Original, Stamp]] = {}

    def fill(self, listing: FolderListing) -> Path:
        """Make it as the user's folder is, and return the place that stands for that."""
        self._inner = listing.inner
        if not self._held and 2 * listing.size > shutil.disk_usage(self.top).free:
            raise InputError(f"the disk of {self.top} is too full: {listing.advice()}")
        for name, (original, _) in reversed(self._held.copy().items()):
            if listing.originals.get(name) != original:
                (Path.rmdir if original.kind == "folder" else Path.unlink)(self.top / name)
                del self._held[name]
        for name, original in listing.originals.items():
            if name not in self._held:
                with contextlib.suppress(FileNotFoundError):  # The user has removed it since.
                    _make(original, self.top / name)
                    self._held[name] = original, _stamp((self.top / name).lstat())
        return self.top / listing.inner

    def move_changes(self, target: Path) -> None:
        """Move out whatever the program has made or changed."""
        intact, waiting = set(), [""]
        while waiting:
            prefix = waiting.pop()
            for entry in list(os.scandir(self.top / prefix)):
                name = prefix + entry.name
                original, stamp = self._held.get(name, (None, ()))
                if original == _FOLDER and entry.is_dir(follow_symlinks=False):
                    intact.add(name)
                    waiting.append(name + os.sep)
                elif stamp == _stamp(os.lstat(entry)):
                    intact.add(name)
                else:
                    moved = target / os.path.relpath(name, self._inner).replace(
                        f"..{os.sep}", f"skerry-up{os.sep}"
                    )
                    moved.parent.mkdir(parents=True, exist_ok=True)
                    Path(entry).replace(moved)
        self._held = {name: held for name, held in self._held.items() if name in intact}


def _make(original: _Original, path: Path) -> None:
    if original.kind == "folder":
        path.mkdir()
    elif original.kind == "file":
        shutil.copy2(original.source, path)
    elif sys.platform != "win32":
        path.symlink_to(original.source)
    else:
        import _winapi

        # Only administrators may make symbolic links. What can have no other kind is left out.
        source = path.parent / original.source
        try:
            (_winapi.CreateJunction if source.is_dir() else os.link)(str(source), str(path))
        except OSError as error:
            raise FileNotFoundError from error


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
