"""Cells that hold a list of labels, as JSON, Python or Label Studio write it."""

import functools
import json
import re
from collections.abc import Callable, Collection
from typing import Any

from skerry.errors import InputError
from skerry.tables.cells import listing, text
from skerry.tables.json_text import RepeatedKeyError, without_repeated_keys

_LIST = re.compile(r"""(\[\s*[]["'{\d]|\{\s*["'])""")
_LEVELS = " > "  # between the levels of a taxonomy


def is_list(cell: str) -> bool:
    return bool(_LIST.match(cell)) and cell[-1] in "]}"


def separator_of_votes(cells: Collection[str]) -> str:
    """Return the mark that joins the labels of several raters in cells such as "0,0,1", or else "".

    One rater would not give a label twice, so most of the different cells must repeat one.
    """
    for separator in ",;|":
        lists = ([part.strip() for part in cell.split(separator)] for cell in cells if not is_list(cell))
        repeating = sum(len(parts) > 2 and all(parts) and len(set(parts)) < len(parts) for parts in lists)
        if 2 * repeating > len(cells):
            return separator
    return ""


def unpack(cell: str, where: Callable[[], str]) -> list[str]:
    """Return the labels in a cell, sorted.

    A path through a taxonomy is one label, such as "negative > anger".
    """
    if not is_list(cell):
        return [cell]
    try:
        value = _parsed(cell)
    except RepeatedKeyError as error:
        raise InputError(f"{where()}: {error}") from None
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

    for parse in (functools.partial(json.loads, object_pairs_hook=without_repeated_keys), ast.literal_eval):
        try:
            return parse(cell)
        except RepeatedKeyError:
            raise
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell
