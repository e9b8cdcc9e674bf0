"""Square tables of numbers with labels along the top and down the side: confusions, or weights."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skerry.categories.labels import parse_count, parse_number
from skerry.categories.readers.layout import is_usual_name
from skerry.categories.readers.tables import TITLE_ROWS, InputTable, cell

_TOTALS = {"total", "totals", "sum", "all", "grand total", "row total", "column total"}


@dataclass(frozen=True)
class Matrix:
    """Labels along the top and down the side, without any totals."""

    start: int
    columns: dict[int, str]
    side: int | None  # the column of the rows' labels; without one, rows are in the order of the columns

    def rows(self, table: InputTable) -> Iterator[tuple[int, str, list[str]]]:
        """Each row's number, label and cells."""
        labels, seen = list(self.columns.values()), set()
        last, unused = max(self.columns), iter(labels)
        for number, row in table.filled_rows(self.start):
            label = next(unused, "") if self.side is None else row[self.side]
            cells = [row[column] for column in self.columns]
            if _is_total(label or next(filter(None, row)), labels) or (
                label not in labels and not any(cells)
            ):
                continue
            if not label or label in seen:
                raise table.error(number, f"a second row for {label!r}" if label else "the row has no label")
            if any(row[max(last + 1, len(table.head[self.start - 1])) :]):
                raise table.error(number, "the row has more cells than the header")
            seen.add(label)
            yield number, label, cells


def _is_total(label: str, categories: Sequence[str]) -> bool:
    return label.lower() in _TOTALS and label not in categories


def find_matrix(table: InputTable) -> Matrix | None:
    for number, header in enumerate(table.head[:TITLE_ROWS]):
        if sum(map(bool, header)) < 2:
            continue
        filled = (row for row in itertools.islice(table.head, number + 1, None) if sum(map(bool, row)) > 1)
        if (body := list(itertools.islice(filled, 30))) and (matrix := _as_matrix(table, number, body)):
            return matrix
    return None


def _as_matrix(table: InputTable, number: int, body: list[list[str]]) -> Matrix | None:
    header, side = table.head[number], min(next(c for c, value in enumerate(row) if value) for row in body)
    if (beside := next(c for c, value in enumerate(header) if value) - 1) > side:
        side = beside  # SPSS has the rater's name to the left of the labels
    names = [cell(row, side) for row in body]
    if len(header) == len(body[0]) - 1 and header[0] in names:  # R leaves out the corner
        header = table.head[number] = ["", *header]
    columns = {column: label for column, label in enumerate(header) if label}
    top = {column: label for column, label in columns.items() if column > side}
    folded = {label.casefold() for label in top.values()}
    shared = len({name.casefold() for name in names} & folded)
    # With the corner empty, a few labels may be missing from either side.
    needed = min(len(names), len(top)) if cell(header, side) else 0
    labelled = shared >= max(2, len(names) / 2, 0.75 * needed) and len(set(names)) >= 0.9 * len(names)
    if labelled and parse_number(cell(header, side)) is None:
        columns = top
    elif not _is_bare_square(table, number, columns):
        return None
    else:
        labelled = False
    numbers = [parse_number(value) is not None for row in body for c in columns if (value := cell(row, c))]
    if sum(numbers) <= len(numbers) * (0.6 if labelled else 0.99):
        return None
    last = max(columns)
    if columns[last].lower() in _TOTALS and _adds_up(body, list(columns)):
        del columns[last]
    if len(set(columns.values())) < len(columns):
        twice = next(label for label in columns.values() if list(columns.values()).count(label) > 1)
        raise table.error(number, f"the matrix has two columns for {twice!r}")
    return Matrix(number + 1, columns, side if labelled else None)


def _is_bare_square(table: InputTable, number: int, columns: dict[int, str]) -> bool:
    """Labels along the top only, over as many full rows."""
    if any(map(is_usual_name, columns.values())) or None not in map(parse_number, columns.values()):
        return False
    rows = list(
        itertools.islice(filter(any, itertools.islice(table.head, number + 1, None)), len(columns) + 1)
    )
    if len(rows) > len(columns) or (len(rows) < len(columns) and not table.is_long):
        return False
    return all(cell(row, column) for row in rows for column in columns)


def _adds_up(body: list[list[str]], columns: list[int]) -> bool:
    """ALL may be a diagnosis, so a column is a total only if it looks like one."""
    rows = [[parse_count(cell(row, column), True) or 0 for column in columns] for row in body]
    return 2 * sum(row[-1] in (0, sum(row[:-1])) for row in rows) > len(rows) and (
        not any(row[-1] for row in rows) or any(row[-1] == sum(row[:-1]) > 0 for row in rows)
    )
