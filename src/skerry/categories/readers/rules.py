"""Rules in files, and the categories that rules name."""

import itertools
import os
from typing import Any

from skerry.categories.labels import Names, parse_number
from skerry.categories.readers.layout import plain
from skerry.categories.readers.tables import InputTable, read_table
from skerry.categories.rules import Apart, Placed, Rule, Together
from skerry.errors import InputError

_MAX_LINKS = 2_000_000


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


def _read(table: InputTable, names: Names) -> list[Placed]:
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
