"""Where in a table the ratings are: its header, and which columns hold what."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skerry.categories.labels import listing, parse_number, text
from skerry.categories.readers.tables import TITLE_ROWS, InputTable, cell
from skerry.errors import InputError

_WHO, _WHAT = "rater|coder|annotator|judge|observer|reviewer|worker", "rating|code|label|category|diagnosis"
_RATER = re.compile(rf"({_WHO}|{_WHAT}|r) ?(\d+|(?<= )[a-z])")  # the head of one rater's column
_RATER_NAMES = re.compile(rf"({_WHO})( ?(id|no|number|name))?")
_NAMED_PAIRS = (("first", "second"), ("true", "predicted"), ("actual", "predicted"), ("primary", "secondary"))
_COUNT = re.compile(r"counts?|n|freq|frequency|pairs")
_ITEM = re.compile(r"(patient|subject|participant|item|episode|case|document)( ?(id|no|number))?|id")
_PART = re.compile(r"(session|segment|utterance|turn|sentence|unit|text|image|task)( ?(id|no|number))?")
_CONSENSUS = re.compile(r"(consensus|final|gold|majority|adjudicated|agreed)\b")
_PERSON = re.compile(r"patient|subject|participant")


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
class LongColumns(Columns):
    """A row holds one rater's label for one item."""

    rater: int
    keys: list[int]  # together they tell the items apart

    def __str__(self) -> str:
        keys = listing(self.header[column] for column in self.keys)
        return f"one rating a row: {super().__str__()}; raters from {self.header[self.rater]!r}" + (
            f"; ratings are paired by {keys}" if len(self.keys) > 1 else ""
        )


def plain(name: str) -> str:
    """A column's name, whatever its case and its punctuation."""
    return " ".join(re.split(r"[\s_.#-]+", name.casefold())).strip()


def is_usual_name(name: str) -> bool:
    name = plain(name)
    return any(name in pair for pair in _NAMED_PAIRS) or bool(
        _RATER.fullmatch(name) or _COUNT.fullmatch(name)
    )


def find_columns(
    table: InputTable, labels: Sequence[str] | None, count: str | None, item: str | None
) -> Columns:
    """Take the columns that are named; find the others by their usual names, or by what they hold."""
    asked = [text(name) for name in (*(labels or ()), count, item) if name]
    header = _HeaderRow(table, _find_header(table, asked))
    taken = [header.find(name) for name in asked]
    if len(set(taken)) < len(taken):
        raise InputError(f"a column is chosen twice among {listing(asked)}")
    counts = header.choose(count, _COUNT, taken)
    if len(counts) > 1:
        raise header.error(
            f"{listing(header.cells[c] for c in counts)} could each be the counts; use --count"
        )
    items = sorted(header.choose(item, _ITEM, taken), key=lambda c: not _PERSON.match(header.names[c]))
    others = [column for column in range(table.width) if column not in (*counts, *items)]
    chosen = taken[: len(labels or ())] or header.find_raters(others)
    if len(chosen) < 2 and not count and (long := header.as_long(chosen, items, others)):
        return long
    if len(chosen) == 1:
        raise header.error(
            "one column of labels needs the columns 'item' and 'rater' beside it, and no counts"
        )
    if not chosen:
        others = header.worth_reading(others)
        chosen = header.find_by_content(others, is_counted=bool(counts))
        if not (asked or counts or items) and (bare := header.as_data(chosen, others)):
            return bare
        if len(chosen) > 2:  # so that the order of the columns does not matter
            chosen.sort(key=lambda column: cell(header.names, column))
    if not counts and count is None and len(chosen) == 2:
        header.check_for_counts(chosen, others)
    return Columns(header.number + 1, header.cells, chosen, next(iter(counts), None), next(iter(items), None))


def _find_header(table: InputTable, asked: list[str]) -> int:
    wanted = set(map(plain, asked))
    for number, row in enumerate(table.head[:TITLE_ROWS]):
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
    raters.sort(key=lambda rater: (len(names[rater[1]]), names[rater[1]]))
    return [column for _, column in raters] if len(raters) > 1 and is_series else []


class _HeaderRow:
    """A row that is taken for the header, and the first rows below it."""

    def __init__(self, table: InputTable, number: int) -> None:
        self.table, self.number, self.cells = table, number, table.head[number]
        self.names = [plain(name) for name in self.cells]
        self.body = [row for row in table.head[number + 1 :] if any(row)]

    def error(self, cause: str) -> InputError:
        return self.table.error(self.number, cause)

    def find(self, name: str) -> int:
        found = [column for column, other in enumerate(self.cells) if other == name]
        found = found or [column for column, other in enumerate(self.names) if other == plain(name)]
        if len(found) != 1:
            raise self.error(f"{len(found)} columns are named {name!r}")
        return found[0]

    def choose(self, name: str | None, usual: re.Pattern[str], taken: list[int]) -> list[int]:
        if name is not None:
            return [self.find(text(name))] if name else []
        return self._named(usual, (column for column in range(len(self.names)) if column not in taken))

    def find_raters(self, columns: list[int]) -> list[int]:
        named = _by_name(self.names, [column for column in columns if column < len(self.names)])
        chosen = [self.find(self.cells[column]) for column in named]
        for column in columns if chosen else ():
            if (
                column not in chosen
                and not self._holds_numbers(column)
                and self._share_labels(chosen[0], column)
            ):
                self._note_unread(column)
        return chosen

    def as_long(self, labels: list[int], items: list[int], columns: list[int]) -> LongColumns | None:
        """The layout if one column names the raters, and a single one holds labels."""
        named = [column for column in columns if cell(self.names, column) and column not in labels]
        raters, parts = (self._named(usual, named) for usual in (_RATER_NAMES, _PART))
        rest = [column for column in named if column not in (*raters, *parts)]
        chosen = labels or self._named(_WHAT, rest) or rest
        rest = [column for column in rest if column not in chosen]
        keys = [*items, *self._named(_ITEM, rest), *parts] or (rest if len(rest) == 1 else [])
        keys = [key for key in keys if self.names[key] != "id"] or keys  # beside an item, it numbers the rows
        if len(raters) != 1 or len(chosen) != 1 or not keys:
            return None
        rivals = [
            c for c in (*raters, *rest) if not (self._holds_numbers(c) or _CONSENSUS.match(self.names[c]))
        ]
        if not labels and any(self._share_labels(chosen[0], column) for column in rivals):
            return None
        return LongColumns(self.number + 1, self.cells, chosen, None, keys[0], raters[0], keys)

    def _named(self, usual: str | re.Pattern[str], columns: Iterable[int]) -> list[int]:
        return [column for column in columns if re.fullmatch(usual, self.names[column])]

    def worth_reading(self, columns: list[int]) -> list[int]:
        """Without empty columns, or a consensus of the raters, which would inflate their agreement."""
        kept = []
        for column in columns:
            is_empty = bool(self.body) and not self._values(column)
            is_consensus = len(columns) > 2 and _CONSENSUS.match(cell(self.names, column))
            if not is_empty and not is_consensus:
                kept.append(column)
            elif is_consensus or (self.table.is_long and cell(self.cells, column)):
                self._note_unread(column)
        return kept

    def _note_unread(self, column: int) -> None:
        name = cell(self.cells, column)
        self.table.notes.append(f"The column {name!r} was not read. If it is a rater's, use --columns.")

    def find_by_content(self, columns: list[int], is_counted: bool) -> list[int]:
        """The one set of columns that use the same labels. Numbers in three columns could be anything."""
        words = columns if len(columns) == 2 else [c for c in columns if not self._holds_numbers(c)]
        is_short_object = self.table.has_header is not None and len(self.body) < 20  # too few to share labels
        is_list_of_pairs = self.table.has_header is False and self.table.width == 2
        if len(words) == 2 and (is_counted or is_short_object or is_list_of_pairs):
            return words
        families: list[list[int]] = []
        for column in words:
            if family := next((one for one in families if self._share_labels(one[0], column)), None):
                family.append(column)
            else:
                families.append([column])
        families = [family for family in families if len(family) > 1]
        if len(families) == 1:
            return families[0]
        if not self.body:
            raise InputError(f"{self.table.name} holds no pairs")
        if len(columns) < 2:
            cause = "ratings need two columns or more, separated by commas, semicolons or tabs"
        else:
            cause = "it is not clear which columns hold the ratings; name them in a header and with --columns"
        raise self.error(f"{cause}. This {self.table.unit} has {listing(filter(None, self.cells), 20)}")

    def as_data(self, chosen: list[int], columns: list[int]) -> Columns | None:
        """The layout if this row is no header after all."""
        rest = [column for column in columns if column not in chosen]
        counted = len(chosen) == 2 and len(rest) == 1 and self._holds_numbers(rest[0])
        count = rest[0] if counted else None
        if self.table.has_header:
            numbered = self.cells == [str(column) for column in range(len(self.cells))]
            return Columns(self.number + 1, [], chosen, count, None) if numbered else None
        if counted:
            is_data = parse_number(cell(self.cells, rest[0])) is not None
        else:
            labels = {cell(row, column) for row in self.body for column in chosen} - {""}
            is_data = any(cell(self.cells, column) in labels for column in chosen)
            is_data |= self.table.has_header is False and len(columns) == 2
        return Columns(self.number, [], chosen, count, None) if is_data else None

    def check_for_counts(self, chosen: list[int], columns: list[int]) -> None:
        """Where no pair repeats, numbers beside the pairs may well be counts under a name of their own."""
        columns = [column for column in columns if column not in chosen]
        if not columns or len({(cell(row, chosen[0]), cell(row, chosen[1])) for row in self.body}) < len(
            self.body
        ):
            return
        for column in columns:
            if self._holds_numbers(column):
                values = [parse_number(value) or 0 for value in self._values(column)]
                if any(later != earlier + 1 for earlier, later in itertools.pairwise(values)):
                    name = cell(self.cells, column)
                    raise self.error(
                        f'if the column {name!r} holds counts, use --count "{name}"; if not, --count ""'
                    )

    def _values(self, column: int) -> list[str]:
        return [value for row in self.body if (value := cell(row, column))]

    def _holds_numbers(self, column: int) -> bool:
        values = set(self._values(column))
        return bool(values) and all(parse_number(value) is not None for value in values)

    def _share_labels(self, column: int, other: int) -> bool:
        first, second = ([value.casefold() for value in self._values(one)] for one in (column, other))
        common = set(first) & set(second)
        return any(sum(value in common for value in side) > 0.2 * len(side) for side in (first, second))
