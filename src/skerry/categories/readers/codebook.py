"""The existing grouping, from a file, a data frame or a dictionary."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from skerry.categories.labels import Names, gist, is_tidy
from skerry.categories.pairs import MAX_CATEGORIES, Pairs
from skerry.categories.readers.options import as_names
from skerry.categories.readers.preview import header_at, plain
from skerry.categories.readers.vocabulary import NOT_RATED, MissingLabels, missing_error
from skerry.errors import InputError
from skerry.tables.cells import listing
from skerry.tables.sources import open_table
from skerry.tables.table import TITLE_ROWS, InputTable, cell
from skerry.tables.writing import unguard

_CATEGORY = ("category", "categories", "code", "label", "class", "item", "name")
_GROUP = ("group", "groups", "cluster", "family", "parent", "theme", "chapter", "domain")


@dataclass(frozen=True)
class Codebook:
    names: list[str]  # of the groups
    groups: np.ndarray  # each category's group, or -1 if it is not listed

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups[self.groups >= 0])

    def affinities(self, pairs: Pairs) -> list[tuple[int, int]]:
        """Tie each category that is never mixed up to the most used ones of its group."""
        uses = pairs.with_counts(pairs.counts * (pairs.first != pairs.second)).uses()
        by_use, links = np.argsort(-uses, kind="stable"), []
        for category in np.flatnonzero((uses == 0) & (self.groups >= 0)).tolist():
            mates = by_use[self.groups[by_use] == self.groups[category]][:5]
            links += [(category, mate) for mate in mates.tolist() if mate != category]
        return links


def read_codebook(
    source: Any, pairs: Pairs, case: str | None, encoding: str | None = None, missing: Any = None
) -> tuple[Codebook, Pairs]:
    """Return the grouping, and the pairs with any categories that only the codebook has."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json":
        try:
            source = dict(json.loads(Path(source).read_bytes())["groups"])
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{source} is not a JSON file that skerry cluster wrote") from None
    if hasattr(source, "items") and not hasattr(source, "columns"):
        source = [("category", "group"), *_entries(source)]
    find = functools.partial(_find_columns, labels=set(map(gist, pairs.labels)))
    with open_table(source, find, "the existing grouping", encoding) as (table, columns):
        return _read(table, _filled_rows(table, *columns, pairs, as_names(missing)), pairs, case)


def _entries(source: Any) -> list[tuple[Any, Any]]:
    if all(isinstance(members, list | tuple | set) for _, members in source.items()):
        return [(member, group) for group, members in source.items() for member in members]
    return list(source.items())


def _filled_rows(
    table: InputTable, start: int, category: int, group: int, pairs: Pairs, missing: Sequence[str] | None
) -> Iterator[tuple[int, str, str]]:
    """The number, category and group of each row that has both."""
    header, known = header_at(table, start - 1) if start else None, set(pairs.labels)
    rows, absent, skipped = list(table.filled_rows(start)), MissingLabels(missing), 0
    if _fill_down([row for _, row in rows], category, group):
        table.notes.append(f"In {table.name}, a category without a group belongs to the group above it.")
    for number, row in rows:
        # A category such as #N/A may be text that an earlier run saved.
        table.check_cells(number, row, (category, group) if table.has_error_cells else (group,))
        label, name = (
            row[category] if row[category] in known else unguard(row[category]),
            unguard(row[group]),
        )
        if header and any(row[len(header) :]):
            raise table.error(number, f"more cells than the header has; does {label!r} need quotation marks?")
        if not (label and name) or name in absent:
            skipped += bool(label or name)
        elif missing is None and NOT_RATED.fullmatch(name):
            raise missing_error(table.where(number, group), [name], None)
        elif row[: len(header or ())] != header and (label in known or label not in absent):
            yield number, label, name
    if skipped:
        table.notes.append(f"Skipped {skipped:,} rows of {table.name} that lack a category or a group.")


def _read(
    table: InputTable, rows: Iterator[tuple[int, str, str]], pairs: Pairs, case: str | None
) -> tuple[Codebook, Pairs]:
    names, labels, spellings = Names(pairs.labels, case), list(pairs.labels), Names([], case)
    groups, group_names = dict[int, int](), list[str]()
    for number, label, group in rows:
        if (index := names.get(label, table.where(number))) is None:
            index = names.add(label)
            labels.append(label)
        if (group_index := spellings.get(group, table.where(number))) is None:
            group_index = spellings.add(group)
            group_names.append(group)
        if not is_tidy(group_names[group_index]) and is_tidy(group):
            group_names[group_index] = group
        if groups.setdefault(index, group_index) != group_index:
            earlier = group_names[groups[index]]
            raise table.error(number, f"{label!r} is in two groups, {earlier!r} and {group!r}")
        if len(labels) > MAX_CATEGORIES:
            raise table.error(number, f"more than {MAX_CATEGORIES:,} categories, which is the limit")
    listed = np.full(len(labels), -1)
    listed[list(groups)] = list(groups.values())
    if not np.any((listed[pairs.first] >= 0) & (listed[pairs.second] >= 0)):
        raise InputError(
            f"{table.name} does not list both categories of any pair. It has "
            f"{listing([labels[index] for index in groups], 3) or 'none'}; "
            f"the pairs have {listing(pairs.labels, 3)}"
        )
    # In a fixed order, so that the order of the file's rows cannot change the result.
    added = sorted(range(len(pairs.labels), len(labels)), key=labels.__getitem__)
    order, ranks = [*range(len(pairs.labels)), *added], np.argsort(np.argsort(group_names))
    codebook = Codebook(sorted(group_names), np.where(listed >= 0, ranks[listed], -1)[order])
    return codebook, replace(pairs, labels=[labels[i] for i in order], notes=(*pairs.notes, *table.notes))


def _fill_down(rows: list[list[str]], category: int, group: int) -> bool:
    """Codebooks often name each group just once, beside its first category or on a row above it."""
    named = [row[group] for row in rows if row[group]]
    lacking = sum(bool(row[category]) and not row[group] for row in rows)
    if not lacking or not rows[0][group] or len(set(named)) < len(named):
        return False
    current = ""
    for row in rows:
        current = row[group] or current
        row[group] = current if row[category] else ""
    return True


def _find_columns(table: InputTable, labels: set[str]) -> tuple[int, int, int]:
    """The first row of data, the column of the categories and that of the groups."""

    def matches(column: int) -> int:
        return len({gist(unguard(cell(row, column))) for row in table.head} & labels)

    for number, row in enumerate(table.head[:TITLE_ROWS]):
        row = header_at(table, number)
        names = [plain(name) for name in row]
        group = next((names.index(name) for name in _GROUP if name in names), None)
        others = [column for column, name in enumerate(names) if name and column != group]
        if group is not None and others and not any(gist(row[column]) in labels for column in others):
            return number + 1, max(others, key=lambda c: (matches(c), names[c] in _CATEGORY)), group
        if any(gist(value) in labels for value in row) and sum(map(bool, row)) > 1:
            break
    number = table.first_full_row()
    first = table.head[number]
    filled = [
        column for column in range(table.width) if any(cell(row, column) for row in table.head[number:])
    ]
    if len(filled) != 2:
        found = listing(filter(None, first))
        raise table.error(number, f"expected the columns 'category' and 'group', but found {found}")
    category, group = sorted(filled, key=matches, reverse=True)
    listed = list(filter(None, (cell(row, category) for row in table.head[number:])))
    if len(set(listed)) + 1 < 0.8 * len(listed):  # such as a sheet of ratings beside the codebook
        raise table.error(number, "expected the columns 'category' and 'group', with each category once")
    is_data = gist(unguard(cell(first, category))) in labels or any(
        cell(row, group) == cell(first, group) for row in table.head[number + 1 :]
    )
    return number + (not is_data), category, group
