"""Cells that hold a list of labels, as JSON, Python or Label Studio write it."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

from skerry.errors import InputError
from skerry.tables.cells import listing, text

_LIST = re.compile(r"""(\[\s*[]["'{\d]|\{\s*["'])""")
_LEVELS = " > "  # between the levels of a taxonomy


def is_list(cell: str) -> bool:
    return bool(_LIST.match(cell)) and cell[-1] in "]}"


def unpack(cell: str, where: Callable[[], str]) -> list[str]:
    """The labels in a cell, sorted. A path through a taxonomy is one label, such as "negative > anger"."""
    if not is_list(cell):
        return [cell]
    value = _parsed(cell)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    if isinstance(value, dict) and len(value) == 1:  # as in {"choices": [...]} and {"taxonomy": [...]}
        (value,) = value.values()
    entries = value if isinstance(value, list | set) else [value]
    paths = [entry if isinstance(entry, list) else [entry] for entry in entries if entry is not None]
    if not all(isinstance(level, str | int | float) for path in paths for level in path):
        raise InputError(f"{where()}: {listing([cell])} is neither a label nor a list of labels")
    return sorted(filter(None, (_LEVELS.join(map(text, path)) for path in paths)))


def _parsed(cell: str) -> Any:
    import ast

    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    return cell
