"""Where in a table the ratings are: its header, and which columns hold what."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skerry.categories.labels import listing, parse_count, parse_number, text
from skerry.categories.tables import Table, cell
from skerry.errors import InputError

_RATER = re.compile(
    r"(rater|coder|annotator|judge|observer|reviewer|rating|code|label|category|r) ?(\d+|(?<= )[a-z])"
)
_NAMED_PAIRS = (("first", "second"), ("true", "predicted"), ("actual", "predicted"), ("primary", "secondary"))
_COUNT = re.compile(r"counts?|n|freq|frequency|pairs")
_ITEM = re.compile(r"(patient|subject|participant|item|episode|case|document)( ?(id|no|number))?|id")
_PERSON = re.compile(r"patient|subject|participant")
_TOTALS = {"total", "totals", "sum", "all", "grand total", "row total", "column total"}
_TITLE_ROWS = 40


@dataclass(frozen=True)
class Columns:
    """A row holds one label from each rater, or a pair."""

    start: int  # the first row of data
    header: list[str]  # empty if there is none
    labels: list[int]
    count: int | None
    item: int | None

    def __str__(self) -> str:
        def name(column: int) -> str:
            return cell(self.header, column) or f"column {column + 1}"

        parts = [f"labels from {listing(map(name, self.labels))}"]
        parts += [] if self.count is None else [f"counts from {name(self.count)!r}"]
        parts += [] if self.item is None else [f"items from {name(self.item)!r}"]
        return "; ".join(parts)


@dataclass(frozen=True)
class Matrix:
    """Labels along the top and down the side, without any totals."""

    start: int
    columns: dict[int, str]
    side: int | None  # the column of the rows' labels; without one, rows are in the order of the columns

    def rows(self, table: Table) -> Iterator[tuple[int, str, list[str]]]:
        """Each row's number, label and cells."""
        labels, seen = list(self.columns.values()), set()
        last, unused = max(self.columns), iter(labels)
        for number, row in table.filled_rows(self.start):
            label = next(unused, "") if self.side is None else row[self.side]
            cells = [row[column] for column in self.columns]
            if _is_total(label, labels) or (label not in labels and not any(cells)):
                continue
            if not label or label in seen:
                raise table.error(number, f"a second row for {label!r}" if label else "the row has no label")
            if any(row[max(last + 1, len(table.head[self.start - 1])) :]):
                raise table.error(number, "the row has more cells than the header")
            seen.add(label)
            yield number, label, cells


def _is_total(label: str, categories: Sequence[str]) -> bool:
    return label.lower() in _TOTALS and label not in categories


def plain(name: str) -> str:
    """A column's name, whatever its case and its punctuation."""
    return " ".join(re.split(r"[\s_.#-]+", name.casefold())).strip()


def find_matrix(table: Table) -> Matrix | None:
    for number, header in enumerate(table.head[:_TITLE_ROWS]):
        if sum(map(bool, header)) < 2:
            continue
        filled = (row for row in table.head[number + 1 :] if sum(map(bool, row)) > 1)
        if (body := list(itertools.islice(filled, 30))) and (matrix := _as_matrix(table, number, body)):
            return matrix
    return None


def _as_matrix(table: Table, number: int, body: list[list[str]]) -> Matrix | None:
    header, side = table.head[number], min(next(c for c, value in enumerate(row) if value) for row in body)
    names = [row[side] for row in body]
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
    elif (
        len(body) != min(30, len(columns))
        or any(map(_is_known, columns.values()))
        or any(parse_number(label) is not None for label in columns.values())
    ):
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


def _adds_up(body: list[list[str]], columns: list[int]) -> bool:
    """ALL may be a diagnosis, so a column is a total only if it looks like one."""
    rows = [[parse_count(cell(row, column), True) or 0 for column in columns] for row in body]
    return 2 * sum(row[-1] in (0, sum(row[:-1])) for row in rows) > len(rows) and (
        not any(row[-1] for row in rows) or any(row[-1] == sum(row[:-1]) > 0 for row in rows)
    )


def _is_known(name: str) -> bool:
    name = plain(name)
    return any(name in pair for pair in _NAMED_PAIRS) or bool(
        _RATER.fullmatch(name) or _COUNT.fullmatch(name)
    )


def find_columns(table: Table, labels: Sequence[str] | None, count: str | None, item: str | None) -> Columns:
    """Take the columns that are named; find the others by their usual names, or by what they hold."""
    asked = [text(name) for name in (*(labels or ()), count, item) if name]
    number = _find_header(table, asked)
    header, body = table.head[number], [row for row in table.head[number + 1 :] if any(row)]
    names = [plain(name) for name in header]

    def named(name: str) -> int:
        found = [column for column, other in enumerate(header) if other == text(name)]
        found = found or [column for column, other in enumerate(names) if other == plain(text(name))]
        if len(found) != 1:
            raise table.error(number, f"{len(found)} columns are named {name!r}")
        return found[0]

    taken = [named(name) for name in asked]
    if len(set(taken)) < len(taken):
        raise InputError(f"a column is chosen twice among {listing(asked)}")
    free = [column for column, name in enumerate(names) if column not in taken]
    counts = [named(count)] if count else [column for column in free if _COUNT.fullmatch(names[column])]
    items = [named(item)] if item else [column for column in free if _ITEM.fullmatch(names[column])]
    items.sort(key=lambda column: not _PERSON.match(names[column]))
    counts, items = ([] if count == "" else counts), ([] if item == "" else items)
    if len(counts) > 1:
        raise table.error(
            number, f"{listing(header[c] for c in counts)} could each be the counts; use --count"
        )
    others = [column for column in range(table.width) if column not in (*counts, *items)]
    others = [column for column in others if any(cell(row, column) for row in body or [header])]
    if labels:
        chosen = taken[: len(labels)]
    elif chosen := _by_name(names, [column for column in free if column not in (*counts, *items)]):
        chosen = [named(header[column]) for column in chosen]
        if not any(names[chosen[0]] in pair for pair in _NAMED_PAIRS):
            _check_for_more_raters(table, number, body, chosen, others)
    else:
        chosen = _by_content(table, number, body, others, bool(counts))
        values = {cell(row, column) for row in body for column in chosen}
        first = [cell(header, column) for column in chosen]
        whole = [
            column for column in others if column not in chosen and _holds_counts([header, *body], column)
        ]
        numbered = header == [str(column) for column in range(len(header))] and table.unit == "row"
        is_data = any(name in values for name in first) or not body or (whole and len(others) == 3)
        if is_data and not (asked or counts or items):
            counts = whole if len(others) == 3 and len(chosen) == 2 else []
            return Columns(number + numbered, [], chosen, next(iter(counts), None), None)
    if not counts and count is None and len(chosen) == 2:
        _check_for_counts(table, number, body, chosen, others)
    return Columns(number + 1, header, chosen, next(iter(counts), None), next(iter(items), None))


def _find_header(table: Table, asked: list[str]) -> int:
    wanted = set(map(plain, asked))
    for number, row in enumerate(table.head[:_TITLE_ROWS]):
        names = [plain(name) for name in row]
        if wanted <= set(names) if wanted else _by_name(names, range(len(names))):
            if wanted or not any(set(row) & set(other) - {""} for other in table.head[number + 1 :][:5]):
                return number
            break
    number = table.first_full_row()
    if wanted:
        header = [name for name in table.head[number] if name]
        missing = [name for name in asked if plain(name) not in map(plain, header)]
        raise table.error(number, f"there is no column {listing(missing)}; there are {listing(header, 20)}")
    return number


def _by_name(names: list[str], columns: Sequence[int]) -> list[int]:
    for pair in _NAMED_PAIRS:
        if set(pair) <= {names[column] for column in columns}:
            return [names.index(name) for name in pair]
    raters = [(match[1], column) for column in columns if (match := _RATER.fullmatch(names[column]))]
    # Codes such as R10 and R51 in a row of data are no header; and "code 1" beside "rater 1" is unclear.
    is_series = len({kind for kind, _ in raters}) == 1 and re.search(
        r"\D(0?1|a)$", min(names[c] for _, c in raters)
    )
    return [column for _, column in raters] if len(raters) > 1 and is_series else []


def _share_labels(body: list[list[str]], column: int, other: int) -> bool:
    first, second = ([value.casefold() for row in body if (value := cell(row, c))] for c in (column, other))
    common = set(first) & set(second)
    return any(sum(value in common for value in side) > 0.2 * len(side) for side in (first, second))


def _holds_counts(rows: list[list[str]], column: int) -> bool:
    values = [value for row in rows if (value := cell(row, column))]
    return bool(values) and all(parse_number(value) is not None for value in values)


def _by_content(
    table: Table, number: int, body: list[list[str]], columns: list[int], counted: bool
) -> list[int]:
    """The one set of columns that use the same labels."""
    header = table.head[number]
    rows = body if len(body) > 20 else [header, *body]
    if len(columns) == 2 and (table.unit == "row" and not table.name.endswith("'")):
        return columns
    words = [column for column in columns if not _holds_counts(body, column)]
    candidates = words if len(words) > 1 or len(columns) == 2 else []
    families: list[list[int]] = []
    for column in columns if len(columns) == 2 else candidates:
        family = next((family for family in families if _share_labels(rows, family[0], column)), None)
        families.append([column]) if family is None else family.append(column)
    families = [family for family in families if len(family) > 1]
    if len(families) == 1:
        return families[0]
    names = [name for name in header if name]
    if len(columns) < 2:
        cause = "ratings need two columns or more, separated by commas, semicolons or tabs"
    else:
        cause = "it is not clear which columns hold the ratings; name them in a header and with --columns"
    raise table.error(number, f"{cause}. This {table.unit} has {listing(names, 20)}")


def _check_for_more_raters(
    table: Table, number: int, body: list[list[str]], chosen: list[int], others: list[int]
) -> None:
    for column in others:
        if (
            column not in chosen
            and not _holds_counts(body, column)
            and _share_labels(body, chosen[0], column)
        ):
            name = cell(table.head[number], column)
            table.notes.append(f"The column {name!r} was not read. If it is a rater's, use --columns.")


def _check_for_counts(
    table: Table, number: int, body: list[list[str]], chosen: list[int], others: list[int]
) -> None:
    """Where no pair repeats, numbers beside the pairs may well be counts under a name of their own."""
    if len({tuple(cell(row, column) for column in chosen) for row in body}) < len(body):
        return
    for column in others:
        if column not in chosen and _holds_counts(body, column):
            values = [parse_number(cell(row, column)) or 0 for row in body]
            if any(later != earlier + 1 for earlier, later in itertools.pairwise(values)):
                name = cell(table.head[number], column)
                raise table.error(
                    number,
                    f'if the column {name!r} holds counts, use --count "{name}"; if not, use --count ""',
                )
