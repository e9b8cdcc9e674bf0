"""Expert knowledge: categories that belong together or apart, as rules or as weighted preferences."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skerry.categories.labels import Names, listing, parse_number, text
from skerry.categories.layout import plain
from skerry.categories.tables import Table, read_table
from skerry.errors import InputError, check_number

_MAX_LINKS = 2_000_000
_AFFINITY = 1e-6  # enough to place a category on which the data is silent


@dataclass(frozen=True, init=False)
class Rule:
    """Without a weight it must hold. With one, each two of its categories that break it cost that much."""

    categories: tuple[str, ...]
    weight: float | None
    together: ClassVar[bool]

    def __init__(self, *categories: Any, weight: float | None = None) -> None:
        object.__setattr__(self, "categories", tuple(map(text, categories)))
        object.__setattr__(
            self, "weight", None if weight is None else check_number("a weight", weight, 0, 1e12)
        )
        if len(self.categories) < 2 or len(set(self.categories)) < len(self.categories):
            raise InputError(f"a rule needs two or more different categories: {self}")

    def __str__(self) -> str:
        weight = "" if self.weight is None else f" (weight {self.weight:g})"
        return f"{'together' if self.together else 'apart'}: {listing(self.categories, 12)}{weight}"


class Together(Rule):
    """These categories belong in one group."""

    together = True


class Apart(Rule):
    """No two of these categories belong in one group."""

    together = False


@dataclass(frozen=True)
class Placed:
    """A rule, with its categories' numbers."""

    rule: Rule
    members: tuple[int, ...]

    def is_kept(self, groups: np.ndarray) -> bool:
        return len(set(groups[list(self.members)])) == (1 if self.rule.together else len(self.members))


class Knowledge:
    """Rules as the fitness needs them. Categories that must stay together become one unit."""

    def __init__(
        self, categories: int, rules: Sequence[Placed], affinities: Sequence[tuple[int, int]] = ()
    ) -> None:
        self.rules = rules
        leaders = np.arange(categories)
        apart: list[tuple[int, int]] = []
        preferred, weights = list(affinities), [_AFFINITY] * len(affinities)
        for placed in rules:
            rule, links = placed.rule, itertools.combinations(placed.members, 2)
            if rule.weight is not None:
                preferred += links
                weights += [rule.weight if rule.together else -rule.weight] * (len(preferred) - len(weights))
            elif rule.together:
                leaders[np.isin(leaders, leaders[list(placed.members)])] = leaders[placed.members[0]]
            else:
                apart += links
        _, self.units = np.unique(leaders, return_inverse=True)
        self.unit_count = int(self.units.max()) + 1
        self.apart = np.array(apart, np.int32).reshape(-1, 2)
        self.preferred = np.array(preferred, np.int32).reshape(-1, 2)
        self.weights = np.array(weights, float)

    def penalty(self, groups: np.ndarray) -> float:
        together = groups[self.preferred[:, 0]] == groups[self.preferred[:, 1]]
        return float(np.abs(self.weights[together == (self.weights < 0)]).sum())


def place_rules(rules: Any, names: Names, encoding: str | None = None) -> list[Placed]:
    """From rules, files of rules, or a list of both."""
    placed: list[Placed] = []
    for rule in rules if isinstance(rules, list | tuple) else [rules]:
        if isinstance(rule, Rule):
            placed.append(_place(rule, names, f"the rule {rule}"))
        elif isinstance(rule, str | os.PathLike) or hasattr(rule, "columns"):
            placed += read_table(rule, lambda table: _read(table, names), "the rules", None, encoding)
        else:
            raise InputError(f"a rule must be Together(...), Apart(...) or a file's name, not {rule!r}")
    linking = [one for one in placed if one.rule.weight is not None or not one.rule.together]
    if sum(len(one.members) ** 2 // 2 for one in linking) > _MAX_LINKS:
        raise InputError(f"the rules link more than {_MAX_LINKS:,} pairs of categories, which is the limit")
    return placed


def _place(rule: Rule, names: Names, where: str) -> Placed:
    members = sorted({names.find(label, where) for label in rule.categories})
    if len(members) < len(rule.categories):
        raise InputError(f"{where}: a category is named twice")
    return Placed(rule, tuple(members))


def _read(table: Table, names: Names) -> list[Placed]:
    """A row holds "together" or "apart", its categories, and perhaps a weight in a column of that name."""
    headers = ([plain(name) for name in row] for row in table.head)
    top, header = next(((n, row) for n, row in enumerate(headers) if "rule" in row), (-1, []))
    if not header:
        raise table.error(table.first_full_row(), "expected a header such as: rule, first, second, weight")
    kind_column = header.index("rule")
    weight_column = header.index("weight") if "weight" in header else None
    named = [name in ("first", "second", "third") or name.startswith("categor") for name in header]
    if sum(named) < 1:
        raise table.error(
            top, "name the columns of categories first and second, or category 1, category 2, ..."
        )
    placed = []
    for number, row in table.filled_rows(top + 1):
        if [plain(name) for name in row[: len(header)]] == header:
            continue
        kind = {"together": Together, "apart": Apart}.get(row[kind_column].lower())
        if kind is None:
            raise table.error(number, f"a rule is 'together' or 'apart', not {row[kind_column]!r}")
        written = "" if weight_column is None else row[weight_column]
        weight = parse_number(written)
        if written and weight is None:
            raise table.error(number, f"the weight {written!r} is not a number")
        categories = list(filter(None, [*itertools.compress(row, named), *row[len(header) :]]))
        try:
            rule = kind(*categories, weight=weight)
        except InputError as error:
            raise table.error(number, str(error)) from None
        placed.append(_place(rule, names, table.where(number)))
    return placed
