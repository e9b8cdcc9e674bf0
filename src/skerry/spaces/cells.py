"""A variable's value as a cell of a table, which may have been written as text and read again."""

import collections
import math
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

_LONGEST_LABEL = 200


def is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def is_blank(cell: Any) -> bool:
    return cell is None or is_nan(cell) or (isinstance(cell, str) and not cell.strip())


def _is_plain(option: Any) -> bool:
    if isinstance(option, tuple | list):
        return all(map(_is_plain, option))
    return option is None or isinstance(option, str | Number | np.bool_)


def _cell(option: Any, index: int) -> Any:
    if _is_plain(option):
        return option
    text = option.__name__ if isinstance(getattr(option, "__name__", None), str) else str(option)
    is_lasting = " at 0x" not in text and "\n" not in text and len(text) <= _LONGEST_LABEL
    return text if is_lasting else f"{type(option).__name__} #{index}"


def _text(cell: Any) -> str:
    return "" if is_blank(cell) else str(cell).strip()


def cells_of(options: Sequence[Any]) -> np.ndarray:
    """A cell for each option, whose text is its own and is the same in every process."""
    cells = [_cell(option, index) for index, option in enumerate(options)]
    counts = collections.Counter(map(_text, cells))
    unique = (cell if counts[_text(cell)] == 1 else f"{cell} #{index}" for index, cell in enumerate(cells))
    return np.fromiter(unique, object, len(cells))


def find_cell(cell: Any, cells: Sequence[Any] | np.ndarray) -> int | None:
    """Which of `cells` this is. A spreadsheet may have written 1 as 1.0, and True as TRUE."""
    for reading in (_text, str, _number, lambda value: str(value).strip().lower()):
        wanted = reading(cell)
        found = [index for index, other in enumerate(cells) if reading(other) == wanted]
        if len(found) == 1:
            return found[0]
    return None


def _number(cell: Any) -> float:
    try:
        return float(_text(cell))
    except ValueError:
        return math.nan
