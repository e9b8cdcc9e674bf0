"""When a table's meaning is not plain: show its columns, and offer the options for each likely reading."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from skerry.categories.readers.evidence import are_ticks, longest_run, may_be_a_rating
from skerry.categories.readers.preview import WHO, Preview, plain
from skerry.tables.cells import listing
from skerry.tables.unclear import Choice, UnclearInputError

_MOST_SHOWN, _MOST_TRIED = 24, 60  # columns


def unclear(
    view: Preview,
    cause: str,
    raters: Sequence[int] = (),
    *,
    choices: Sequence[Choice] = (),
    is_one_of_several: bool = False,
) -> UnclearInputError:
    """`raters` are columns that may each be a rater's."""
    if not choices:
        choices = [] if raters else list(_as_ratings(view, is_one_of_several))
        if not is_one_of_several and view.options.rater is None:
            choices += _as_items(view, raters, is_last_resort=not choices)
    if not choices:
        choices = [("With the names filled in", {"columns": ["LABELS"], "item": "ITEM", "rater": "RATER"})]
    return UnclearInputError(f"{view.table.where(view.number)}: {cause}.\n{_show(view)}", choices)


def _show(view: Preview) -> str:
    shown = [column for column, uses in enumerate(view.uses) if uses]
    names = [name if len(name) <= 32 else name[:29] + "..." for name in view.named(shown[:_MOST_SHOWN])]
    lines = ["The columns are:"]
    for name, column in zip(names, shown):
        values = dict.fromkeys(row[column] for row in view.body if any(row[column : column + 1]))
        first = [value if len(value) <= 20 else value[:17] + "..." for value in itertools.islice(values, 3)]
        lines.append(f"  {name:{max(map(len, names))}}  {listing(first)}{', ...' * (len(values) > 3)}")
    if rest := shown[_MOST_SHOWN:]:
        lines.append(f"  and {len(rest):,} more, up to {view.names[rest[-1]]!r}")
    return "\n".join(lines)


def _names(view: Preview, columns: Sequence[int]) -> list[str]:
    names = view.named(columns)
    is_run = len(columns) > 4 and list(columns) == list(range(columns[0], columns[-1] + 1))
    return [f"{names[0]}:{names[-1]}"] if is_run and ":" not in names[0] else names


def _as_ratings(view: Preview, is_one_of_several: bool) -> Iterator[Choice]:
    """Readings with a row per rating."""
    ticks = longest_run(view, "ticks") or longest_run(view, "flags")
    keys = _guess_keys(view, ticks, is_one_of_several)
    if keys is None:
        return
    items, rater = keys
    options: dict[str, Any] = {} if view.options.item is not None else {"item": view.named(items)}
    if view.options.rater is None and not is_one_of_several:
        options["rater"] = "" if rater is None else view.names[rater]
    whose = "a different, unnamed rater's" if options.get("rater") == "" else "one rater's"
    whose += "" if items else ", in the same order in all files"
    if view.chosen:
        yield f"If each row is {whose}", options
        return
    if ticks:
        condition = f"If each row is {whose}, with a column for each category"
        yield condition, {"categories": _names(view, ticks), **options}
    taken = {*items, rater, *ticks}
    free = [column for column in view.free if column not in taken][:_MOST_TRIED]
    labels = [column for column in free if may_be_a_rating(view, column, items, rater)]
    labels = labels if labels or ticks else free
    # Words, to the right of the rater, and the finest level first.
    labels.sort(key=lambda c: (view.kinds[c] != "words", c < (rater or 0), -len(view.uses[c])))
    if is_one_of_several and len(labels) == 1 and options:  # Its name may differ from file to file.
        yield f"If each row is {whose}", options
        return
    for name in view.named(labels[:5]):
        yield f"If each row is {whose}, with the label in {name!r}", {"columns": [name], **options}
    if len(series := view.with_role("series")) > 1:
        yield f"If each row is {whose}, with several labels", {"columns": _names(view, series), **options}


def _guess_keys(
    view: Preview, ticks: list[int], is_one_of_several: bool
) -> tuple[list[int], int | None] | None:
    """Items and raters: columns that repeat, but not together. Those named like an id are tried first."""
    taken = {*ticks, *view.chosen}
    others = [c for c, uses in enumerate(view.uses) if len(uses) > 1 and c not in taken][:_MOST_TRIED]
    others.sort(key=lambda column: (not plain(view.names[column]).endswith("id"), -len(view.uses[column])))
    known = view.items or [c for c in view.with_role("person", "item", "part") if c not in taken]
    all_items = [known] if known else [[column] for column in others]
    if is_one_of_several:
        return next((items for items in all_items if view.is_distinct(*items)), []), None
    if raters := view.with_role("rater"):
        all_items.sort(key=lambda items: view.is_distinct(*items))
    else:
        all_items = [items for items in all_items if not view.is_distinct(*items)]
        raters = [column for column in others if len(view.uses[column]) < 0.9 * len(view.body)]
        raters.sort(key=lambda column: not re.search(f"{WHO}|user|name|who", plain(view.names[column])))
    for items, rater in itertools.product(all_items, raters):
        if rater not in items and view.variety(*items, rater) >= 0.98 * len(view.body):
            return items, rater
    may_repeat = view.with_role("person") and not taken
    is_bare = known and not view.is_distinct(*known) and not may_repeat
    return (known, None) if is_bare else None


def _as_items(view: Preview, raters: Sequence[int], is_last_resort: bool) -> Iterator[Choice]:
    """Readings with a row per item, or per rater."""
    if view.chosen:
        return
    numbers = longest_run(view, "ticks", "whole") or longest_run(view, "flags")
    columns = raters or numbers or [c for c in view.free if not view.is_distinct(c)] or view.free
    if view.table.is_long and not numbers and any(not view.uses[column] for column in view.with_role("")):
        # Some raters have yet to appear, so take all that are not plainly text.
        named = [column for column in view.with_role("", "series") if any(view.header[column : column + 1])]
        columns = sorted({*raters, *(c for c in named if 2 * len(view.uses[c]) < len(view.body))})
    if view.is_distinct(0) and len(columns) > len(view.body) and not view.table.is_long:
        yield "If each row is one rater's", {"rater": view.names[0]}
        columns = numbers or [column for column in view.free if column or 0 in raters]
    if not raters and not is_last_resort:
        return
    if not raters and are_ticks(view, numbers):
        yield "If a row's ticks are to be paired with each other", {"categories": _names(view, numbers)}
        return
    if numbers and not raters:
        condition = "If each row is an item, and these columns count the raters who chose each category"
        yield condition, {"categories": _names(view, numbers)}
    if len(columns) > 1:
        yield as_raters(view, columns)


def as_raters(view: Preview, columns: Sequence[int]) -> Choice:
    condition = "If each of these columns is one rater's, or if they are first and second choices"
    return condition, {"columns": _names(view, columns)}
