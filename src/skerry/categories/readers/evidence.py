"""What the cells of some columns say about their meaning."""

import collections
import itertools
from collections.abc import Sequence

from skerry.categories.readers.preview import Preview
from skerry.tables.cells import listing

_ENOUGH_ROWS = 10


def are_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Where two raters differ, each uses labels that the other knows. Two levels of a code do not."""
    known = set(second) - {""}, set(first) - {""}
    differing = [(one, other) for one, other in zip(first, second) if one and other and one != other]
    familiar = [sum(two[side] in known[side] for two in differing) for side in (0, 1)]
    return not known[0].isdisjoint(known[1]) and (len(differing) < 6 or min(familiar) >= 0.2 * len(differing))


def families(view: Preview, columns: list[int]) -> list[list[int]]:
    """The sets of two or more columns that are alike."""
    found: list[list[int]] = []
    for column in columns:
        kin = (one for one in found if any(are_alike(view.cells[c], view.cells[column]) for c in one[:20]))
        if family := next(kin, None):
            family.append(column)
        else:
            found.append([column])
    return [family for family in found if len(family) > 1]


def doubt_as_raters(view: Preview, columns: list[int], must_beat_chance: bool) -> str:
    """Why these may not be raters: one coder never gives a code twice, and two variables agree by chance."""
    excess, room = 0.0, 0.0  # their ratio is kappa
    for first, second in itertools.pairwise(columns):
        both = [two for two in zip(view.cells[first], view.cells[second]) if all(two)]
        ones, others = (collections.Counter(two[side] for two in both) for side in (0, 1))
        by_chance = sum(uses * others[label] for label, uses in ones.items()) / max(len(both), 1)
        agreed, names = sum(one == other for one, other in both), listing(view.named([first, second]))
        excess, room = excess + agreed - by_chance, room + len(both) - by_chance
        if both and agreed <= by_chance / 2 and (len(columns) == 2 or by_chance >= 3):
            cause = "hardly ever agree. They may be one coder's codes, or first and second choices"
            return two_levels(view, columns) or f"{names} {cause}"
        if len(both) >= _ENOUGH_ROWS and not are_alike(view.cells[first], view.cells[second]):
            return two_levels(view, columns) or f"{names} do not use the same labels"
    cause = "agree little more than by chance. They may be one coder's codes, or different variables"
    return f"{listing(view.named(columns))} {cause}" if must_beat_chance and excess < 0.1 * room else ""


def two_levels(view: Preview, columns: list[int]) -> str:
    """In words, if one of these columns groups the labels of another."""
    repeating = [column for column in columns[:20] if 1 < len(view.uses[column]) < len(view.body) / 2]
    for fine, coarse in itertools.permutations(repeating, 2):
        if _settle(view, [fine], coarse) and view.variety(fine) > view.variety(coarse):
            return f"{view.names[coarse]!r} and {view.names[fine]!r} look like two levels of one rating"
    return ""


def _settle(view: Preview, keys: Sequence[int], column: int) -> bool:
    return view.variety(*keys, column) == view.variety(*keys) <= len(view.body) - _ENOUGH_ROWS


def may_be_a_rating(view: Preview, column: int, items: Sequence[int], rater: int | None) -> bool:
    """It is none if it describes the item or the rater, or is different in nearly every row."""
    is_unique = len(view.uses[column]) > max(20, 0.9 * view.uses[column].total())
    owners = [items, [] if rater is None else [rater]]
    return not is_unique and not any(_settle(view, keys, column) for keys in owners if keys)


def are_ticks(view: Preview, columns: list[int]) -> bool:
    return len(columns) > 2 and all(view.kinds[column] in ("ticks", "flags", "empty") for column in columns)


def longest_run(view: Preview, *kinds: str) -> list[int]:
    """Three or more neighbours of these kinds. A category may have a name such as "question" or "N"."""

    def fits(column: int) -> bool:
        role, kind = view.roles[column], view.kinds[column]
        if column >= len(view.header) or not view.header[column] or kind not in (*kinds, "empty"):
            return False
        is_sparse = kind in ("ticks", "flags") or (
            kind != "empty" and 3 * _zeros(view, column) > len(view.body)
        )
        is_key = role in ("rater", "item") or view.header[column].lower().endswith("id")
        return role in ("", "series") or (is_sparse and not is_key)

    def filled(run: list[int]) -> int:
        return sum(view.kinds[column] != "empty" for column in run)

    runs = [list(run) for fit, run in itertools.groupby(range(len(view.roles)), fits) if fit]
    return max((run for run in runs if filled(run) > 2), key=filled, default=[])


def _zeros(view: Preview, column: int) -> int:
    return sum(value in ("", "0", "0.0") for value in view.cells[column])


def are_counts(view: Preview, columns: list[int]) -> bool:
    """Counts of raters have many zeros, and add up to much the same in every row. Numbered labels do not."""
    if len(columns) < 3 or any(view.kinds[column] not in ("ticks", "whole", "empty") for column in columns):
        return False
    rows = [
        [float(value.replace("x", "1") or 0) for value in row]
        for row in zip(*(view.cells[c] for c in columns))
    ]
    sums, zeros = list(map(sum, rows)), [_zeros(view, column) / len(rows) for column in columns]
    if len(sums) < 4 or not any(zeros) or not 2 <= min(sums) <= 1000 or max(map(max, rows)) < 2:
        return False
    is_sparse = len(rows) >= _ENOUGH_ROWS and all(zeros) and sum(zeros) > 0.4 * len(zeros)
    return max(sums) <= min(sums) * (2 if is_sparse else 1)


def may_be_counts(view: Preview, column: int) -> bool:
    """Numbers, but not those of the rows."""
    numbering = ([str(first + row) for row in range(len(view.body))] for first in (0, 1))
    return view.kinds[column] in ("ticks", "whole", "numbers") and view.cells[column] not in numbering
