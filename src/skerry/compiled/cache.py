"""Compiled kernels on disk.

Numba's own cache misses edits to a callee in another file, and its index races between processes. Here a
file's name is a digest of all that went into it, so it is never stale, and writers need no lock.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from skerry.cache import cache_folder, read_cached, write_cached
from skerry.compiled.internals import Types, processor
from skerry.notices import logger
from skerry.processes.mpi_launchers import launched_rank

_KIND = "kernels"
_SOURCE_ROOT = str(Path(__file__).parents[2])
_IMPORT = re.compile(rb"\nfrom (skerry[\w.]*) import (\w*)")
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")  # of Numba's, that change the code


@functools.cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """The digest of a module's source, and the skerry modules that it imports at the top."""
    stem, source = os.sep.join([_SOURCE_ROOT, *name.split(".")]), b""  # noqa: PTH118 - pathlib is slow.
    for path in (f"{stem}{os.sep}__init__.py", f"{stem}.py"):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), open(path, "rb") as file:  # noqa: PTH123
            source = file.read()
    imports = [(module.decode(), first.decode()) for module, first in _IMPORT.findall(b"\n" + source)]
    names = [module for module, _ in imports] + [f"{module}.{first}" for module, first in imports if first]
    return hashlib.sha256(source).digest(), names


@functools.cache
def _source_digest(module: str) -> bytes:
    seen, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += _read_module(name)[1]
    return b"".join(_read_module(name)[0] for name in sorted(seen))


@functools.cache
def _announce_compiling() -> None:
    if not launched_rank():
        logger.info("compiling for this machine; later runs start at once")


def can_store() -> bool:
    with contextlib.suppress(OSError):
        (cache_folder() / _KIND).mkdir(parents=True, exist_ok=True)
    return os.access(cache_folder() / _KIND, os.W_OK)


class KernelStore:
    """One kernel's files. A damaged one counts as missing."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def _key(self, arguments: Types) -> str | None:
        structs = [argument.struct for argument in arguments if hasattr(argument, "struct")]
        modules = sorted({self._module, *(struct.__module__ for struct in structs)})
        if "<locals>" in self._name or not all(module.startswith("skerry.") for module in modules):
            return None  # We cannot tell when a closure's values or a user's source have changed.
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        facts = repr((str(arguments), versions, settings, processor())).encode()
        digest = hashlib.sha256(facts + b"".join(map(_source_digest, modules))).hexdigest()
        return f"{self._module}.{self._name}-{digest[:24]}"

    def lacks(self, arguments: Types) -> bool:
        """Whether it could be in the cache, and is not."""
        return (key := self._key(arguments)) is not None and not os.path.exists(cache_folder() / _KIND / key)  # noqa: PTH110

    def read(self, arguments: Types) -> bytes | None:
        if (key := self._key(arguments)) is None:
            return None
        if (content := read_cached(_KIND, key)) is None:
            _announce_compiling()
        return content

    def write(self, arguments: Types, content: Callable[[], bytes]) -> None:
        """The content is made only if it is kept: a struct from a user's script cannot be pickled."""
        if key := self._key(arguments):
            write_cached(_KIND, key, content())
