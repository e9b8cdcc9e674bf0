"""A row for each rater and a column for each item, as surveys export. Rows may be split by a further key."""

from collections.abc import Iterator

import numpy as np

from skerry.categories.readers import evidence, keys
from skerry.categories.readers.blocks import LaidOutBlock
from skerry.categories.readers.joining import Entries
from skerry.categories.readers.layouts.base import NOT_CLEAR, ROWS_OR_COLUMNS, Guess, Layout
from skerry.categories.readers.layouts.row_per_rating import JoinedRows
from skerry.categories.readers.preview import Preview
from skerry.categories.readers.vocabulary import Vocabulary

_FEWEST_ITEMS = 3  # in a guess
_MOST_RATERS_PER_COLUMN = 10  # With more rows than that, a row is more likely an item.


class RowPerRater(JoinedRows):
    summary = "Each row is one rater's, with a column for each item."
    row = "rater"
    joins_tables = False

    @classmethod
    def match(cls, view: Preview) -> Iterator[Layout | Guess]:
        if view.options.categories:
            return
        rater = None if view.rater_doubt else next(iter(view.raters), None)
        is_one_row_each = rater is not None and view.is_distinct(rater)
        if view.options.item_columns:
            if rater is not None or view.options.rater == ():
                items = view.items if is_one_row_each or rater is None else keys.item_columns(view, rater, [])
                yield cls(view, view.chosen, items, rater)
            elif view.is_distinct(0) and 0 not in view.chosen:
                yield Guess(keys.NO_RATER, f"If it is {view.names[0]!r}", {"rater": view.spelled([0])[0]})
        elif rater is not None and is_one_row_each and not view.with_role("person", "item", "part"):
            yield from cls._match_named(view, rater)
        elif rater is not None and not view.chosen:
            yield from _guess_split_rows(view, rater)
        elif (
            not view.chosen and not view.table.is_long and view.options.rater is None and view.is_distinct(0)
        ):
            yield from _guess(view, 0, NOT_CLEAR)

    @classmethod
    def _match_named(cls, view: Preview, rater: int) -> Iterator[Layout | Guess]:
        """Match a table in which a known column names the raters, and each rater has one row."""
        columns = view.chosen or [column for column in view.free if column != rater]
        is_asked = bool(view.options.rater) and view.options.item is None
        rows = list(zip(*(view.cells[column] for column in columns)))
        is_wide = len(columns) > len(rows) > 1 and all(map(evidence.are_alike, rows, rows[1:]))
        if len(columns) < 2 or not (is_asked or is_wide):
            yield from _guess(view, rater, NOT_CLEAR)
        elif view.chosen or len(evidence.scales(view, columns)) == 1:
            if view.table.is_long and not view.chosen:  # Later raters may have items that the first lack.
                columns = sorted({*columns, *(c for c in view.with_role("") if view.kinds[c] == "empty")})
            yield cls(view, columns, rater=rater)
        else:
            cause = "the columns do not all use the same labels, so some may be no items"
            yield from _guess(view, rater, cause)
            yield _with_items(view, rater, columns, cause)

    def entries(self, block: LaidOutBlock, vocabulary: Vocabulary) -> Entries:
        cells = block.labels(vocabulary)
        rows, columns = np.nonzero(vocabulary.is_rated(cells))
        return Entries(rows, cells[rows, columns], item_column=np.array(self.values)[columns])


def _guess(view: Preview, rater: int, cause: str) -> Iterator[Guess]:
    """Yield a guess for each set of columns that share their labels, as they may be the items."""
    if view.chosen:
        return
    answered = [c for c in view.free if c != rater and (len(view.body) < 10 or not view.is_distinct(c))]
    scales = [scale for scale in evidence.scales(view, answered) if len(scale) >= _FEWEST_ITEMS]
    scales.sort(key=lambda scale: (view.kinds[scale[0]] != "words", -len(scale)))
    for scale in scales[:3]:
        is_survey = cause == NOT_CLEAR and 2 * len(scale) > len(view.body) and view.kinds[scale[0]] == "words"
        if _MOST_RATERS_PER_COLUMN * len(scale) > len(view.body) or view.raters:
            yield _with_items(view, rater, scale, ROWS_OR_COLUMNS if is_survey else cause)


def _with_items(view: Preview, rater: int, columns: list[int], cause: str) -> Guess:
    options = {} if view.options.rater else {"rater": view.spelled([rater])[0]}
    condition = f"If each row is one rater's, and {view.brief(columns)} are the items"
    return Guess(cause, condition, options | {"item_columns": view.spelled(columns)})


def _guess_split_rows(view: Preview, rater: int) -> Iterator[Guess]:
    """Yield guesses for a table with, say, a row for each rater and task, and a column for each examinee."""
    items = keys.item_columns(view, rater, [])
    others = [column for column in view.free if column != rater and view.roles[column] != "series"]
    for scale in evidence.scales(view, others) if items else ():
        if len(scale) >= _FEWEST_ITEMS and len({view.stem(column) for column in scale}) == 1:
            yield Guess(
                f"{view.brief(scale)} may be further items, or different variables",
                f"If {view.brief(scale)} are each rated once for each {view.brief(items)}",
                {"item_columns": view.spelled(scale)} | keys.Keys(items, rater).options(view),
            )
