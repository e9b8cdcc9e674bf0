"""Compiled kernels on disk.

Numba's own cache misses edits to a callee in another file, and its index races between processes. Here a
file's name is a digest of all that went into it, so it is never stale, and writers need no lock.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from skerry.cache import cache_folder

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (skerry[\w.]*) import (\w*)", re.MULTILINE)
_MPI_RANKS = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
_KEEP_SECONDS = 30 * 24 * 3600


@functools.cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """The digest of a module's source, and the skerry modules that it imports at the top."""
    stem = _SOURCE_ROOT.joinpath(*name.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    source = path.read_bytes() if path.exists() else b""
    imports = [(module.decode(), first.decode()) for module, first in _IMPORT.findall(source)]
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
    if all(os.environ.get(name, "0") == "0" for name in _MPI_RANKS):
        print("skerry: compiling for this machine; later runs start at once", file=sys.stderr, flush=True)


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, arguments: tuple[Any, ...], context: Any) -> Path | None:
        structs = [argument.struct for argument in arguments if hasattr(argument, "struct")]
        modules = sorted({self._module, *(struct.__module__ for struct in structs)})
        if not all(module.startswith("skerry.") for module in modules):
            return None  # We cannot tell when a user's source has changed.
        tools = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        key = repr((str(arguments), tools, context.codegen().magic_tuple())).encode()
        digest = hashlib.sha256(key + b"".join(map(_source_digest, modules))).hexdigest()
        return cache_folder() / f"{self._name}-{digest[:24]}.kernel"

    def load_overload(self, arguments: tuple[Any, ...], context: Any) -> Any:
        path = self._path(arguments, context)
        if path is None:
            return None
        try:
            payload = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce_compiling()
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, arguments: tuple[Any, ...], result: Any) -> None:
        path = self._path(arguments, result.target_context)
        if path is None or result.library.has_dynamic_globals:
            return
        # Without a writable folder, each process compiles for itself.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_bytes(serialize.dumps(result._reduce()))
            draft.replace(path)
            for other in path.parent.glob(f"{self._name}-*"):
                if other.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    other.unlink()
