"""Finding paths in a command, in the environment and in scripts."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from skerry.objectives.programs.listing import real_path

_IN_PATH = r"""[^\s'"`;:,|&<>(){}=]"""
# An absolute path starts a word, or follows a separator, an option such as -I, or the scheme of a URL.
_START = r"(?:(?<![\w.~)}*/-])|(?<=^-\w)|(?<=://)|(?<=:///))"
_TOP = r"(?:[A-Za-z]:[\\/]|\\\\)" if os.name == "nt" else r"/(?=[^/\s])"
_ANY_PATH = re.compile(rf"(?:[A-Za-z]:(?=\\))?{_IN_PATH}+")
_CLIMBS = re.compile(r"(?<!\.)\.\.(?!\.)|dirname|parent|pardir|fileparts", re.IGNORECASE)
_LEVELS_ABOVE = 2
_LARGEST_SCRIPT = 2**18  # bytes
_MOST_SCRIPTS, _MOST_PLACES = 100, 50
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")


def with_paths_replaced(text: str, root: Path, replace: Callable[[str], str]) -> str:
    """Apply `replace` to each absolute path in a word of a command, or in the value of a variable."""
    before, equals, value = text.rpartition("=")
    if Path(value).is_absolute() and os.path.lexists(value):  # It is one path, which may hold spaces.
        return with_paths_replaced(before, root, replace) + equals + replace(value)
    pattern = rf"{_START}(?:{re.escape(str(root))}|{_TOP}){_IN_PATH}*"
    return re.sub(pattern, lambda match: replace(match[0]), text)


def named_places(words: list[str], root: Path) -> list[Path]:
    """Return the files and folders outside `root` that a command names, or the scripts that it runs.

    A program often writes beside itself or its input, so a file stands for its whole folder.
    """
    places: dict[Path, None] = {}
    scripts: set[Path] = set()
    programs = filter(None, map(shutil.which, words))
    waiting = [(root, name) for word in (*words, *programs) for name in (word, *_ANY_PATH.findall(word))]
    for folder, name in waiting:  # The list grows as scripts are read.
        for path in _existing_paths(name, {root, folder}):
            if not path.is_relative_to(root) and len(places) < _MOST_PLACES:
                places[path.parent if path.is_file() else path] = None
            if path not in scripts and len(scripts) < _MOST_SCRIPTS and (text := _script_text(path)):
                scripts.add(path)
                waiting += [(path.parent, each) for each in dict.fromkeys(_names_in(text))]
                waiting += [(root, each) for each in _neighbours_in(text, {root, path.parent})]
    return list(places)


def _names_in(script: str) -> Iterator[str]:
    """Yield the words that may be paths. Most words, and the numbers of a data file, need no look-up."""
    for word in _ANY_PATH.findall(script.replace("${HOME}", "$HOME")):
        if re.search(r"[/\\]|\.[A-Za-z]|^\.\.$", word):
            yield word


def _neighbours_in(script: str, folders: set[Path]) -> Iterator[str]:
    """Yield the folders beside these, or beside their parents, whose names a script has.

    A script that climbs out of its folder may build the path from pieces, as in `cd "$ROOT/work"`.
    """
    if _CLIMBS.search(script):
        words = set(re.findall(r"[\w.-]+", script))
        for above in {above for folder in folders for above in folder.parents[:-1][:_LEVELS_ABOVE]}:
            with contextlib.suppress(OSError):
                named = (entry for entry in above.iterdir() if entry.name in words and entry.is_dir())
                yield from (
                    str(entry) for entry in named if not any(f.is_relative_to(entry) for f in folders)
                )


def _existing_paths(name: str, folders: set[Path]) -> Iterator[Path]:
    """Yield what the name may mean. A file outside that is yet to be written gives its folder."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # It is no possible name of a file.
        given = Path(os.path.expandvars(name)).expanduser()
        may_be_new = given.is_absolute() or ".." in given.parts
        for path in {real_path(folder / given) for folder in folders}:
            path = path.parent if may_be_new and not path.exists() else path
            is_the_systems = path == path.parent or any(map(path.is_relative_to, _SYSTEM_FOLDERS))
            if not is_the_systems and (path.is_file() or path.is_dir()):
                yield path


def _script_text(path: Path) -> str | None:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
            content = path.read_bytes()
            return None if b"\0" in content else os.fsdecode(content)
    return None
