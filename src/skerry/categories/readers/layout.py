"""Which columns hold what. Only a plain meaning is taken; for any other the user is asked."""

import collections
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from skerry.categories.readers import evidence
from skerry.categories.readers.preview import NAMED_PAIRS, WHO, Preview, plain
from skerry.categories.readers.questions import as_raters, unclear
from skerry.errors import InputError
from skerry.tables.cells import listing

_NOT_CLEAR = "it is not clear which columns hold the ratings"


@dataclass(frozen=True)
class Layout:
    view: Preview
    row: str  # what a row stands for: an "item", a "rating" or a "rater"
    values: list[int]
    are_categories: bool = False  # the columns are named after categories, and hold ticks or counts
    count: int | None = None
    items: Sequence[int] = ()  # together they tell items apart; the first is the patient, if there is one
    rater: int | None = None

    def __str__(self) -> str:
        roles: dict[str, Sequence[int | None]] = {
            "categories" if self.are_categories else "labels": self.values,
            "counts": [self.count],
            "items": self.items,
            "raters": [self.rater],
        }
        used = {role: [c for c in columns if c is not None] for role, columns in roles.items()}
        most = 30 if self.are_categories else 8
        parts = [f"{role} from {listing(self.view.named(some), most)}" for role, some in used.items() if some]
        read = set(itertools.chain(*used.values()))
        unread = listing(name for column, name in enumerate(self.view.header) if name and column not in read)
        return f"one {self.row} a row: {'; '.join(parts)}." + (unread and f" Not read: {unread}.")


def find_layout(view: Preview, is_one_of_several: bool) -> Layout:
    if not view.body:
        raise InputError(f"{view.table.name} holds no pairs")
    rater, counts = _find_rater(view), view.with_role("count")
    if rater is not None and (layout := _row_per_rater(view, rater)):
        return layout
    if is_one_of_several or view.options.rater is not None:
        return _row_per_rating(view, rater, None, is_one_of_several)
    values = view.chosen or _named_raters(view, rater)
    are_categories = bool(view.options.categories) or evidence.are_ticks(view, view.chosen)
    if rater is not None and (len(values) < 2 or are_categories):
        return _row_per_rating(view, rater, None, False)
    if counts and view.with_role("item", "person") and len(view.chosen or view.free) == 1:
        return _row_per_rating(view, None, counts[0], False)
    return _row_per_item(view, values, counts)


def _find_rater(view: Preview) -> int | None:
    """By its name, or by cells such as rater1 and rater2."""
    raters = view.with_role("rater")
    if not raters and view.options.rater is None:
        others = [column for column in view.with_role("", "aside") if view.uses[column]]
        raters = [c for c in others if all(re.fullmatch(rf"({WHO})[ _]?\w\d*", v) for v in view.uses[c])]
    if any(view.variety(rater) < view.variety(*raters) for rater in raters):
        choices = [(f"If it is {name!r}", {"rater": name}) for name in view.named(raters)]
        raise unclear(view, f"{listing(view.named(raters))} could each name the raters", choices=choices)
    return next(iter(raters), None)


def _row_per_rater(view: Preview, rater: int) -> Layout | None:
    if view.with_role("person", "item", "part") or not view.is_distinct(rater) or view.options.categories:
        return None
    items = view.chosen or [column for column in view.free if column != rater]
    rows = list(zip(*(view.cells[column] for column in items)))
    is_plain = len(items) > len(rows) > 1 and all(
        itertools.starmap(evidence.are_alike, itertools.pairwise(rows))
    )
    is_asked = len(items) > 1 and bool(view.options.rater) and view.options.item is None
    if view.table.is_long and not view.chosen:  # Later raters may have items that the first ones lack.
        items = sorted({*items, *(column for column in view.with_role("") if view.kinds[column] == "empty")})
    return Layout(view, "rater", items, rater=rater) if is_plain or is_asked else None


def _row_per_rating(view: Preview, rater: int | None, count: int | None, is_one_of_several: bool) -> Layout:
    ticks = view.chosen or max((evidence.longest_run(view, kind) for kind in ("ticks", "flags")), key=len)
    items = _item_columns(view, rater, ticks)
    if not items and not (is_one_of_several and view.options.item == ()):
        cause = "it is not clear which column names the items"
        raise unclear(view, cause, is_one_of_several=is_one_of_several)
    if view.chosen:
        are_categories = bool(view.options.categories) or evidence.are_ticks(view, view.chosen)
        return Layout(view, "rating", view.chosen, are_categories, count, items, rater)
    labels = [column for column in view.free if column != rater and column not in ticks]
    if len(labels) > 1 or ticks:
        labels = [column for column in labels if evidence.may_be_a_rating(view, column, items, rater)]
    if ticks and all(view.kinds[column] == "flags" != view.kinds[ticks[0]] for column in labels):
        return Layout(view, "rating", ticks, True, count, items, rater)
    named = [column for column in labels if view.roles[column] == "label"]
    if len(named) == 1 or (len(labels) == 1 and not ticks):
        return Layout(view, "rating", named or labels, False, count, items, rater)
    several = f"{listing(view.named(labels))} look like different variables, of which one must be chosen"
    cause = evidence.two_levels(view, labels) or (several if len(labels) > 1 else _NOT_CLEAR)
    raise unclear(view, cause, is_one_of_several=is_one_of_several)


def _item_columns(view: Preview, rater: int | None, taken: list[int]) -> list[int]:
    """Those that are asked for, or the ids, unless a rater's rows take more to tell apart."""
    usual = [column for column in view.with_role("person", "item", "part") if column not in taken]
    if view.options.item is not None:
        is_enough = not view.items or rater is None or view.is_distinct(*view.items, rater)
        return view.items if is_enough else list(dict.fromkeys([*view.items, *usual]))
    ids = [column for column in usual if plain(view.names[column]) != "text"]
    is_enough = rater is not None and view.variety(*ids) < view.variety(*ids, rater) == len(view.body)
    return ids if ids and is_enough else usual


def _row_per_item(view: Preview, values: list[int], counts: list[int]) -> Layout:
    options = view.options
    items = (view.with_role("person", "item") if options.item is None else view.items)[:1]
    run = view.chosen if values else evidence.longest_run(view, "ticks", "whole")
    if options.categories or evidence.are_counts(view, run):
        is_repeated = items and view.roles[items[0]] == "item" and not view.is_distinct(*items)
        if is_repeated and evidence.are_ticks(view, run):
            raise unclear(view, "an item has several rows, but no column is known to name the raters")
        return Layout(view, "item", run, True, items=items)
    if len(counts) > 1:
        raise view.error(f"{listing(view.named(counts))} could each be the counts; use --count")
    kinds = [view.kinds[column] for column in view.free]
    is_bare = not (view.header or values) and options.count is None and len(kinds) == 3
    if is_bare and "words" in kinds[:2] and kinds[2] in ("ticks", "whole"):
        values, counts = view.free[:2], view.free[2:]
    values = values or _unnamed_raters(view, is_counted=bool(counts))
    if len(values) < 2:
        raise unclear(view, "one column of labels needs columns for the item and the rater beside it")
    # Where no pair repeats, numbers beside the pairs may well be counts under a name of their own.
    if not counts and options.count is None and len(values) == 2 and view.is_distinct(*values):
        for name in view.named([c for c in view.free if c not in values and evidence.may_be_counts(view, c)]):
            choices = [("If so", {"count": name}), ("If not", {"count": ""})]
            raise unclear(view, f"it is not clear if the column {name!r} holds counts", choices=choices)
    return Layout(view, "item", values, count=next(iter(counts), None), items=items)


def _named_raters(view: Preview, rater: int | None) -> list[int]:
    names = {re.sub("^y | choice$", "", plain(view.names[c])): c for c in view.with_role("pair")}
    for pair in map(str.split, NAMED_PAIRS):
        if set(pair) <= names.keys():
            return view.find_all(view.named([names[name] for name in pair]))
    series = sorted(view.with_role("series"), key=lambda c: (len(plain(view.names[c])), plain(view.names[c])))
    stems = [re.sub(r" ?(\d+|[a-z])$", "", plain(name)) for name in view.named(series)]
    if len(series) < 2 or len(set(stems)) > 1:
        return []
    # "Code 1" and "Code 2" need not be two people's, and "Worker 1" may hold names beside other columns.
    are_people = re.fullmatch(WHO, stems[0])
    if not are_people and (
        rater is not None or not re.search(r"\D(0*[01]|a)$", plain(view.names[series[0]]))
    ):
        return []
    if not are_people or len(view.free) >= 2 * len(series):
        _check_raters(view, series, must_beat_chance=stems[0] in ("code", "category", "diagnosis"))
    users = collections.Counter(label for column in series for label in view.uses[column])
    for column in series:
        own = view.uses[column]
        if own.total() >= 10 and len(users) > len(own) and all(users[label] == 1 for label in own):
            raise unclear(view, f"{view.names[column]!r} has no label in common with the others", series)
    return view.find_all(view.named(series))


def _unnamed_raters(view: Preview, is_counted: bool) -> list[int]:
    """The one set of columns that use the same labels. Numbers in three columns could be anything."""
    if view.table.width < 2:
        raise view.error("ratings need two columns or more, separated by commas, semicolons or tabs")
    words = view.free if len(view.free) == 2 else [c for c in view.free if view.kinds[c] == "words"]
    is_file = view.table.has_header is None
    is_list_of_pairs = view.table.has_header is False and view.table.width == 2 and not view.header
    is_too_short_to_tell = len(view.body) < 4 and is_counted if is_file else len(view.body) < 20
    if len(words) == 2 and (is_list_of_pairs or is_too_short_to_tell):
        return words
    families = evidence.families(view, words)
    raters = max(families, key=len, default=[])
    labels = {label for column in raters for label in view.uses[column]}
    if len(families) != 1 or (len(labels) < 3 and len(view.free) > 2):
        choices = [as_raters(view, family) for family in families] if 1 < len(families) < 5 else []
        raise unclear(view, evidence.two_levels(view, words) or _NOT_CLEAR, raters, choices=choices)
    if len(raters) > max(len(view.body), 5) and not view.table.is_long:
        raise unclear(view, "it is not clear whether the raters are in rows or in columns", raters)
    for column in sorted(set(view.with_role("", "label")).difference(raters)):
        familiar = sum(uses for label, uses in view.uses[column].items() if label in labels)
        may_start_late = (
            view.table.is_long and not view.uses[column] and any(view.header[column : column + 1])
        )
        if may_start_late or (view.kinds[column] == "words" and 2 * familiar > len(view.body)):
            cause = f"it is not clear whether {view.names[column]!r} is a rater's column"
            raise unclear(view, cause, sorted([*raters, column]))
    is_bare_pairs = not view.header and len(raters) == 2 and (len(view.body) < 10 or not view.is_distinct(0))
    if not (is_counted and len(view.free) == 2) and not is_bare_pairs:
        _check_raters(view, raters, len(view.free) > len(raters) + 1 or view.kinds[raters[0]] != "words")
    # Sorted, so that the order of the columns does not matter.
    return sorted(raters, key=lambda c: plain(view.names[c])) if len(raters) > 2 and view.header else raters


def _check_raters(view: Preview, columns: list[int], must_beat_chance: bool) -> None:
    if doubt := evidence.doubt_as_raters(view, columns, must_beat_chance):
        raise unclear(view, doubt, columns)
