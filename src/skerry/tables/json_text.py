"""JSON that is safe to write and to read."""

import json
import math
from pathlib import Path


class RepeatedKeyError(ValueError):
    """A JSON object has two different values under one key."""


def without_repeated_keys(fields: list[tuple[str, object]]) -> dict[str, object]:
    """Serve as `object_pairs_hook`, and raise where the json module would keep only a key's last value."""
    record = dict(fields)
    if len(record) < len(fields):
        for key, value in fields:
            if value != record[key]:
                raise RepeatedKeyError(f"the key {key!r} stands twice in one record, with different values")
    return record


def to_json(value: object) -> str:
    """Return strict JSON: arrays become lists, and numbers that are not finite become null."""
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
