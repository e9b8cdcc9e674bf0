"""A run on disk.

The file is NumPy's .npz, with no pickle. `header` is JSON in UTF-8, in which `{"array": [type, shape,
offset]}` stands for bytes of `state`. `checksum` is the SHA-256 of those two.
"""

import contextlib
import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from skerry._version import __version__
from skerry.checkpoints.saved import CheckpointHeader, SavedIsland, SavedRun, refusal
from skerry.checkpoints.state import FORMAT
from skerry.checkpoints.upgrades.format_1 import convert
from skerry.files import replacing

_NAME = "skerry checkpoint"
_COMPRESS_BELOW = 2**21  # bytes; a larger state is written as it is, which is quicker


def is_checkpoint(path: Path) -> bool:
    with contextlib.suppress(zipfile.BadZipFile, OSError):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return "header.npy" in archive.namelist()
    return False


def load(path: Path) -> SavedRun | None:
    if not path.exists():
        return None
    with path.open("rb") as stream:
        try:
            archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            text, state = archive["header"].tobytes(), archive["state"]
            facts = json.loads(text)
            if facts["name"] != _NAME:
                raise KeyError(_NAME)
            if facts["format"] == 1:
                return convert(facts, state)
            if facts["format"] <= FORMAT:
                if archive["checksum"].tobytes() != _checksum(text, state):
                    raise ValueError("the checksum differs")
                return _read(text, state)
            release = facts["skerry"]
        except Exception as error:  # A damaged archive fails in many ways.
            raise refusal(path, "is damaged, or is some other kind of file") from error
    raise refusal(path, f"needs skerry {release} or later")


def _read(text: bytes, state: np.ndarray) -> SavedRun:
    def with_arrays(tree: dict[str, Any]) -> Any:
        if tree.keys() != {"array"}:
            return tree
        dtype, shape, offset = tree["array"]
        return np.ndarray(shape, dtype, state, offset).copy()

    facts = json.loads(text, object_hook=with_arrays)
    islands = [SavedIsland(**island) for island in facts["islands"]]
    return SavedRun(
        CheckpointHeader(**facts["run"]), facts["record"], facts["engine"], islands, facts["format"]
    )


def save(path: Path, saved: SavedRun) -> None:
    state = bytearray()

    def set_aside(array: np.ndarray) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        place = [array.dtype.str, array.shape, len(state)]
        state.extend(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return {"array": place}

    layers = {"record": saved.record, "engine": saved.engine, "islands": list(map(vars, saved.islands))}
    facts = {"name": _NAME, "format": FORMAT, "skerry": __version__, "run": vars(saved.header), **layers}
    text = json.dumps(facts, default=set_aside, separators=(",", ":")).encode()
    members = {"header": text, "state": state, "checksum": _checksum(text, state)}
    write: Any = np.savez_compressed if len(state) < _COMPRESS_BELOW else np.savez
    with replacing(path, atomic=True) as draft, draft.open("wb") as stream:
        write(stream, **{name: np.frombuffer(content, np.uint8) for name, content in members.items()})  # type: ignore[call-overload]


def _checksum(text: bytes, state: Any) -> bytes:
    checksum = hashlib.sha256(text)
    checksum.update(state)
    return checksum.digest()
