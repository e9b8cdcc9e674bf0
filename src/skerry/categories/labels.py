"""Cells as labels and as counts."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skerry.errors import InputError

MAX_COUNT = 10**12
_WHOLE = re.compile(r"\+?([0-9]{1,30}|[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+)(?:[.,](?:0{1,2}|0{4,}))?")
_WITH_COMMAS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.0+)?")
_WITH_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?[eE]\+?[0-9]{1,2}")
_INVISIBLE = dict.fromkeys([0xFEFF, 0x200B, *range(9), *range(14, 28)])  # controls would drive a terminal
_NOT_RATED = re.compile(r"n/?a|#n/a|n\.a\.|nan|null|missing|-?999|-99?|[-?.\u2013\u2014]+", re.IGNORECASE)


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
    return text(str(cell))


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


def case_error(first: str, second: str, where: str) -> InputError:
    return InputError(
        f"{where}: {first!r} and {second!r} differ only in letter case. If they are one category, use "
        "--case merge; if they are two, use --case keep"
    )


def check_decimals(labels: Sequence[str], where: str) -> None:
    """Programs write a column of whole numbers with gaps as 1.0, 2.0. But 345.0 beside 345.1 is a code."""
    decimals = [match for label in labels if (match := re.fullmatch(r"(-?\d+)[.,](\d+)", label))]
    if not any(match[2].strip("0") for match in decimals):
        known = set(labels)
        if twin := next((match for match in decimals if match[1] in known), None):
            raise InputError(
                f"{where}: {twin[1]!r} and {twin[0]!r} are the same number. If they are one category, "
                "write them alike; if they are two, use --case keep"
            )


def doubts(labels: Sequence[str], uses: np.ndarray) -> list[str]:
    """Notes on labels that count as categories, though they may not be meant as such."""
    known = set(labels)
    doubted = {
        "If these mean 'not rated', empty their cells": filter(_NOT_RATED.fullmatch, labels),
        "These look like several labels in one cell": (
            label
            for label in labels
            if label not in (parts := re.split(" ?[;,|/] ?", label)) and known >= set(parts)
        ),
        "Used only once, so check the spelling": itertools.compress(
            labels, (uses == 1) & (np.mean(uses >= 10) > 0.5)
        ),
    }
    return [
        f"{doubt}: {listed}. Each counts as a category."
        for doubt, found in doubted.items()
        if (listed := listing(found))
    ]


class Names:
    """Finds the categories that a codebook, a rule or a weight matrix names."""

    def __init__(self, labels: Sequence[str], case: str | None) -> None:
        self._case = case
        self._exact = {label: index for index, label in enumerate(labels)}
        self._folded = {label.casefold(): label for label in labels}

    def get(self, label: str, where: str) -> int | None:
        if label in self._exact:
            return self._exact[label]
        twin = self._folded.get(label.casefold())
        if twin is None or self._case == "keep":
            return None
        if self._case != "merge":
            raise case_error(label, twin, where)
        return self._exact[twin]

    def add(self, label: str) -> int:
        self._folded[label.casefold()] = label
        return self._exact.setdefault(label, len(self._exact))

    def find(self, label: str, where: str) -> int:
        index = self.get(label, where)
        if index is None:
            import difflib

            close = difflib.get_close_matches(label, self._exact, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise InputError(f"{where}: there is no category {label!r}{hint}")
        return index
