"""Reading evaluations from a table."""

import collections
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skerry.engine.coding import Space
from skerry.engine.plan import Limit
from skerry.errors import InputError, OutOfBounds
from skerry.notices import logger
from skerry.processes.mpi_launchers import launched_rank
from skerry.results.evaluations import column_names
from skerry.results.spellings import Spellings, choice_spellings, without_guards
from skerry.tables.cells import listing, texts
from skerry.tables.sources import open_table
from skerry.tables.table import TITLE_ROWS, InputTable
from skerry.tables.writing import unguard

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_COST_NAMES = ("cost", "loss", "value", "objective", "error", "f", "y")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_NO_NUMBER = ("", "na", "n/a", "none", "null", "<na>")


class EvaluationRow(NamedTuple):
    where: str
    point: np.ndarray
    cost: float
    cells: Mapping[str, Any]
    space: Space
    objectives: tuple[str, ...]

    def residuals(self, limits: Iterable[Limit]) -> list[float]:
        """A failed evaluation needs no values."""
        if math.isnan(self.cost):
            return [math.nan for _ in limits]
        names = list(dict.fromkeys([*self.objectives, *(name for name, _, _ in limits)]))
        before = [] if self.objectives else ["fun"]
        columns = dict(zip(names, column_names(self.space, [*before, *names])[len(before) :]))
        return [
            sign * (_number(self.cells, columns[name], self.where) - limit) for name, sign, limit in limits
        ]

    def misfits(self, names: list[str], surplus: str) -> list[float]:
        """From the columns of these names, which must be all that there are. NaN if the table has none."""
        if surplus in self.cells:
            raise InputError(f"{self.where}: there are more than the {len(names):,} residuals of this fit")
        if math.isnan(self.cost) or names[0] not in self.cells:
            return [math.nan] * len(names)
        return [_number(self.cells, name, self.where) for name in names]


def read_rows(source: Any, space: Space, objectives: tuple[str, ...] = ()) -> Iterator[EvaluationRow]:
    is_file = isinstance(source, str | os.PathLike)
    return parse_rows(
        _file_cells(Path(source), space) if is_file else without_guards(_object_cells(source), space),
        space,
        objectives,
    )


def parse_rows(
    rows: Iterable[tuple[str, Mapping[str, Any]]], space: Space, objectives: tuple[str, ...] = ()
) -> Iterator[EvaluationRow]:
    """From each row's place, for messages, and its cells by column."""
    columns, outside, number = column_names(space, list(objectives)), [], -1
    for number, (where, cells) in enumerate(rows):
        if number == 0:
            _refuse_other_variables(list(cells), space, columns[:1] or ["fun"], where)
        columns = columns or [_cost_column(cells, space, where)]
        try:
            point = space.point_from_row(cells)
        except OutOfBounds as error:  # Zooming in on an earlier run is ordinary.
            outside.append(f"{where}: {error}")
            continue
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        costs = [_number(cells, column, where) for column in columns]
        cost = math.nan if any(map(math.isnan, costs)) else costs[0]
        yield EvaluationRow(where, point, cost, cells, space, objectives)
    if outside and not launched_rank():
        note = f"{len(outside):,} of {number + 1:,} rows lie outside the bounds, and are passed over"
        logger.warning(f"{note}; the first is {outside[0]}")


def _refuse_other_variables(names: list[str], space: Space, cost: list[str], where: str) -> None:
    """Costs that depended on one more variable are not this problem's. A record has its variables first."""
    is_record = {"island", "cause", *cost} <= set(names)
    variables = names[: names.index(cost[0])] if is_record else [f"x{space.variable_count}"] * space.is_plain
    if others := [name for name in variables if name and name in names and name not in space.column_names]:
        raise InputError(
            f"{where}: {others[0]!r} seems to be a variable that this space lacks; leave it out if it is none"
        )


def _cost_column(cells: Mapping[str, Any], space: Space, where: str) -> str:
    if (own := column_names(space, ["fun"])[0]) in cells:
        return own
    found = [
        name for name in cells if name not in space.column_names and name.lower() in ("fun", *_COST_NAMES)
    ]
    if len(found) != 1:
        doubt = (
            f"both {found[0]!r} and {found[1]!r} may hold the costs" if found else "no column holds the costs"
        )
        raise InputError(f"{where}: {doubt}; name that column {own!r}")
    return found[0]


def _number(cells: Mapping[str, Any], name: str, where: str) -> float:
    if name not in cells:
        if len(alike := [other for other in cells if other.lower() == name.lower()]) != 1:
            raise InputError(f"{where}: there is no column {name!r}")
        name = alike[0]
    if cells[name] is None or str(cells[name]).strip().lower() in _NO_NUMBER:
        return math.nan
    try:
        return float(cells[name])
    except (TypeError, ValueError):
        raise InputError(f"{where}: {name!r} must be a number or empty, not {cells[name]!r}") from None


def json_cells(lines: Iterable[str], name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                cells = json.loads(line)
            except ValueError:
                cells = None
            if not isinstance(cells, dict):
                raise InputError(f"{name}, line {number}: expected one JSON object on each line")
            yield f"{name}, line {number}", cells


def _file_cells(path: Path, space: Space) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if path.suffix.lower() in JSON_ENDINGS:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from json_cells(file, str(path))
        return
    wanted = {name.lower(): name for name in space.column_names}
    variables, choices = Spellings(space.column_names), choice_spellings(space)

    def column_name(cell: str) -> str:
        return variables.find(cell) or wanted.get(unguard(cell).lower(), unguard(cell))

    def find_header(table: InputTable) -> int:
        named = [len(set(space.column_names) & set(map(column_name, row))) for row in table.head[:TITLE_ROWS]]
        if not any(named):
            raise InputError(f"{table.name}: no header names the variables {listing(space.column_names)}")
        return named.index(max(named))

    with open_table(path, find_header, "known") as (table, header):
        names = list(map(column_name, table.head[header]))
        if twice := [name for name, count in collections.Counter(names).items() if name and count > 1]:
            raise table.error(header, f"two columns are named {twice[0]!r}")
        has_commas = any(
            _DECIMAL_COMMA.fullmatch(cell)
            for row in table.head[header:]
            for name, cell in zip(names, row)
            if name not in choices
        )
        for number, raw in table.raw_rows(header + 1):
            row = texts(raw)
            if not any(row) or row == table.head[header]:  # A header comes again where two logs were joined.
                continue
            if any(row[len(names) :]):
                raise table.error(number, f"there are more cells than the {len(names)} columns")
            cells = dict.fromkeys(names, "")
            for name, cell, raw_cell in zip(names, row, raw):
                try:
                    option = choices[name].find(raw_cell) if name in choices else None
                except InputError as error:
                    raise table.error(number, str(error)) from None
                cells[name] = option or _plain_number(unguard(cell), table, number, has_commas)
            yield table.where(number), cells


def _plain_number(cell: str, table: InputTable, number: int, has_commas: bool) -> str:
    """A decimal comma becomes a point."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    mark = "." if has_commas and table.separator == ";" else "," if table.separator != ";" else None
    if mark and re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell):
        raise table.error(
            number, f"{cell} may have decimals or thousands; write numbers without grouping, with a point"
        )
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def _object_cells(source: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if hasattr(source, "columns") or isinstance(source, Mapping):
        names = list(getattr(source, "columns", source))
        if len({np.shape(source[name])[:1] for name in names}) > 1:
            raise InputError("the columns of `known` differ in length")
        source = [
            dict(zip(map(str, names), row)) for row in zip(*(source[name] for name in names), strict=True)
        ]
    if not isinstance(source, Iterable) or isinstance(source, np.ndarray):
        raise InputError("`known` must be a result's evaluations, a file, or a table with named columns")
    for number, cells in enumerate(source):
        if not isinstance(cells, Mapping):
            raise InputError(f"each row of `known` must be a dictionary by column, not {cells!r}")
        yield f"row {number} of `known`", cells
