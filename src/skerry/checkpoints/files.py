"""A run on disk.

The file is NumPy's .npz, with no pickle. `header` is JSON in UTF-8, and lists the name, type and shape of
each array of the state. `state` holds the bytes of those arrays, one after the other.
"""

import contextlib
import dataclasses
import glob
import json
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skerry._version import __version__
from skerry.errors import InputError

FORMAT = 1
_NAME = "skerry checkpoint"
_RENAMED = {"stations": "states", "harbour": "migrator", "post": "mailboxes", "record": "run_best"}
_COMPRESS_BELOW = 2**21  # bytes; a larger state is written as it is, which is quicker


@dataclass(frozen=True, kw_only=True)
class CheckpointHeader:
    seed: int
    seconds: float
    nfev: int
    max_evals: int | None
    sized_for: int | None  # the budget that the method knew when the run began
    granted: int  # the evaluations that the islands have been promised
    problem: dict[str, str]  # digests, by what they are of
    objective: dict[str, str]


@dataclass(frozen=True)
class SavedRun:
    path: Path
    header: CheckpointHeader
    arrays: dict[str, np.ndarray]

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Kernels trust their arrays, so each must have the very shape that this run gives it."""
        ours, theirs = (
            {name: (array.dtype.kind, array.shape) for name, array in arrays.items()}
            for arrays in (state, self.arrays)
        )
        if ours != theirs:
            name = next(name for name in ours | theirs if ours.get(name) != theirs.get(name))
            raise refusal(self.path, f"was saved by a search of another layout ({name} differs)")
        for name, array in state.items():
            array[...] = self.arrays[name]


def refusal(path: Path, cause: str, remedy: str = "") -> InputError:
    return InputError(f"{path}: this checkpoint {cause}; {remedy}name another file to start afresh")


def load(path: Path) -> SavedRun | None:
    if not path.exists():
        return None
    with path.open("rb") as stream:
        try:
            archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            facts = json.loads(archive["header"].tobytes())
            if facts["name"] != _NAME:
                raise KeyError(_NAME)
            if facts["format"] <= FORMAT:
                header = CheckpointHeader(
                    **{field.name: facts[field.name] for field in dataclasses.fields(CheckpointHeader)}
                )
                return SavedRun(path, header, _split(archive["state"], facts["arrays"]))
        except Exception as error:  # A damaged archive fails in many ways.
            raise refusal(path, "is damaged, or is some other kind of file") from error
    raise refusal(path, f"needs skerry {facts['skerry']} or later")


def _split(state: np.ndarray, layout: list[Any]) -> dict[str, np.ndarray]:
    arrays, first = {}, 0
    for name, dtype, shape in layout:
        name = ".".join(_RENAMED.get(part, part) for part in name.split("."))
        arrays[name] = np.ndarray(shape, dtype, state, first)
        first += arrays[name].nbytes
    return arrays


def save(path: Path, header: CheckpointHeader, state: dict[str, np.ndarray]) -> None:
    """The old file stays until the new one is whole and on the disk."""
    layout = [(name, array.dtype.str, array.shape) for name, array in state.items()]
    facts = {"name": _NAME, "format": FORMAT, "skerry": __version__, **vars(header), "arrays": layout}
    members: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(facts).encode(), np.uint8),
        "state": np.frombuffer(b"".join(array.tobytes() for array in state.values()), np.uint8),
    }
    write = np.savez_compressed if len(members["state"]) < _COMPRESS_BELOW else np.savez
    draft = _draft(path, uuid.uuid4().hex[:8])
    try:
        with draft.open("wb") as stream:
            with contextlib.suppress(OSError):
                shutil.copymode(path, draft)
            write(stream, **members)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft(path: Path, mark: str) -> Path:
    return path.with_name(f".{path.name}.{mark}.draft")


def prepare(path: Path) -> None:
    """Find out now whether saving will work, and clear away the drafts of runs that were killed."""
    try:
        _draft(path, "0" * 8).touch()
    except OSError as error:
        raise InputError(f"{path}: cannot write a checkpoint there: {error.strerror}") from error
    for draft in path.parent.glob(_draft(Path(glob.escape(path.name)), "?" * 8).name):
        with contextlib.suppress(OSError):
            draft.unlink()
