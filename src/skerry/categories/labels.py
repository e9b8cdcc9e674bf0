"""Cells as labels and as counts."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skerry.categories.unclear import UnclearInputError
from skerry.errors import InputError

MAX_COUNT = 10**12
_WHOLE = re.compile(r"\+?([0-9]{1,30}|[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+)(?:[.,](?:0{1,2}|0{4,}))?")
_WITH_COMMAS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.0+)?")
_WITH_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?[eE]\+?[0-9]{1,2}")
_INVISIBLE = dict.fromkeys([0xFEFF, 0x200B, *range(9), *range(14, 28)])  # controls would drive a terminal
_ACCENTS = re.compile("[\u0300-\u036f]")
_JOINTS = re.compile(r"(?<=[^\W\d_])[ _'\u2019\u2010-\u2015-]+(?=[^\W\d_])| (?=[/,;:(&])|(?<=[/,;:&]) ")
_STRAY = ".,;:!'\"` \u3002\u3001\u2018\u2019\u201c\u201d"


def text(cell: Any) -> str:
    """A cell as a label, without stray spaces. An empty cell gives ""."""
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = unicodedata.normalize("NFC", cell.translate(_INVISIBLE))
        return " ".join(cell.split())
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, float | np.floating):
        # Spreadsheets, and data frames with gaps, hold whole numbers as floats.
        return "" if cell != cell else str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, list | tuple | set | np.ndarray):  # several labels
        return json.dumps(sorted(map(text, cell)), ensure_ascii=False)
    return text(str(cell))


def texts(cells: Sequence[Any]) -> list[str]:
    """`text` of each cell. Most are clean already, which is quicker to see for all at once."""
    if set(map(type, cells)) == {str}:
        joined = "".join(cells)
        if joined.isascii() and joined.isprintable() and "  " not in joined:
            return list(map(str.strip, cells))
    return list(map(text, cells))


def parse_count(cell: str, commas_group_digits: bool) -> int | None:
    """None unless it is plainly a whole number of pairs: 1.000 may be one or a thousand."""
    if match := _WHOLE.fullmatch(cell):
        count = float(re.sub(r"\D", "", match[1]))
    elif (commas_group_digits and _WITH_COMMAS.fullmatch(cell)) or _WITH_EXPONENT.fullmatch(cell):
        count = float(cell.replace(",", ""))
    else:
        return None
    return int(count) if count.is_integer() and count <= MAX_COUNT else None


def parse_number(cell: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def listing(labels: Iterable[str], most: int = 8) -> str:
    labels = list(labels)
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(repr(label if len(label) < 60 else label[:57] + "...") for label in labels[:most]) + rest


def gist(label: str) -> str:
    """What a label shares with its near-duplicates. Signs and digits stay: A+ is not A-, nor 1.2 12."""
    if not label.isascii():
        label = _ACCENTS.sub("", unicodedata.normalize("NFKD", label))
    label = label.casefold()
    if label.isalnum() or not any(map(str.isalnum, label)):
        return label
    return _JOINTS.sub("", label.rstrip(_STRAY).lstrip(_STRAY[1:]))


def is_tidy(label: str) -> bool:
    return label == unicodedata.normalize("NFKC", label).strip(_STRAY)


def twin_error(label: str, twin: str, where: str, others: Sequence[str] = ()) -> UnclearInputError:
    """`others` are further labels that have a twin."""
    if parse_number(label) is not None and parse_number(label) == parse_number(twin):
        cause = f"{min(label, twin)!r} and {max(label, twin)!r} are the same number"
    elif label.casefold() == twin.casefold():
        cause = f"{label!r} and {twin!r} differ only in letter case"
    else:
        cause = f"{label!r} and {twin!r} differ only in punctuation or the form of letters"
    rest = f" These have near-duplicates too: {listing(others, 20)}." if others else ""
    return UnclearInputError(
        f"{where}: {cause}.{rest}",
        [("If they mean the same", {"case": "merge"}), ("If they are different", {"case": "keep"})],
    )


class Names:
    """Finds the categories that a codebook, a rule or a weight matrix names."""

    def __init__(self, labels: Sequence[str], case: str | None) -> None:
        self._case = case
        self._exact = {label: index for index, label in enumerate(labels)}
        self._by_gist: dict[str, str] | None = None  # made when a label is first not found

    def get(self, label: str, where: str) -> int | None:
        if label in self._exact or self._case == "keep":
            return self._exact.get(label)
        if self._by_gist is None:
            self._by_gist = {gist(known): known for known in self._exact}
        if (twin := self._by_gist.get(gist(label))) is None:
            return None
        if self._case != "merge":
            raise twin_error(label, twin, where)
        return self._exact[twin]

    def add(self, label: str) -> int:
        if self._by_gist is not None:
            self._by_gist[gist(label)] = label
        return self._exact.setdefault(label, len(self._exact))

    def find(self, label: str, where: str) -> int:
        index = self.get(label, where)
        if index is None:
            import difflib

            close = difflib.get_close_matches(label, self._exact, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise InputError(f"{where}: there is no category {label!r}{hint}")
        return index
