"""Which columns hold what. Only a plain meaning is taken; for any other the user is asked."""

import collections
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from skerry.categories.labels import listing
from skerry.categories.readers.preview import NAMED_PAIRS, WHO, Preview, plain
from skerry.categories.readers.questions import unclear
from skerry.errors import InputError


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
        roles = {
            "categories" if self.are_categories else "labels": self.values,
            "counts": [self.count],
            "items": self.items,
            "raters": [self.rater],
        }
        used = {role: [c for c in columns if c is not None] for role, columns in roles.items()}
        parts = [
            f"{role} from {listing(self.view.named(some), 30 if self.are_categories else 8)}"
            for role, some in used.items()
            if some
        ]
        rest = sorted(set(range(len(self.view.header))).difference(*used.values()))
        unread = [self.view.header[column] for column in rest if self.view.header[column]]
        return f"one {self.row} a row: {'; '.join(parts)}." + (
            f" Not read: {listing(unread)}." * bool(unread)
        )


def find_layout(view: Preview, is_one_of_several: bool) -> Layout:
    if not view.body:
        raise InputError(f"{view.table.name} holds no pairs")
    options, counts, rater = view.options, view.with_role("count"), _find_rater(view)
    if rater is not None and (layout := _raters_in_rows(view, rater)):
        return layout
    said_long = is_one_of_several or options.rater is not None
    values = view.chosen or ([] if said_long else _named_raters(view, rater))
    are_ticks = len(values) > 2 and all(view.kinds[c] in ("ticks", "flags", "empty") for c in values)
    is_tally = bool(counts and view.with_role("item", "person") and len(view.chosen or view.free) == 1)
    if said_long or (
        rater is not None and (len(values) < 2 or (view.chosen and are_ticks) or options.categories)
    ):
        return _row_per_rating(view, rater, None, is_one_of_several)
    if is_tally and not options.categories:
        return _row_per_rating(view, None, counts[0], False)
    items = (view.with_role("person", "item") if options.item is None else view.items)[:1]
    run = values if view.chosen else [] if values else view.longest_run("ticks", "whole")
    if options.categories or _are_counts(view, run):
        if are_ticks and items and view.roles[items[0]] == "item" and not view.is_distinct(*items):
            raise unclear(view, "an item has several rows, but no column is known to name the raters")
        return Layout(view, "item", run, True, items=items)
    if len(counts) > 1:
        raise view.error(f"{listing(view.named(counts))} could each be the counts; use --count")
    count = counts[0] if counts else None
    if not view.header and len(view.free) == 3 and not (values or options.count is not None):
        first, second, third = view.free
        if view.kinds[third] in ("ticks", "whole") and "words" in (view.kinds[first], view.kinds[second]):
            values, count = [first, second], third
    values = values or _unnamed_raters(view, count)
    if len(values) < 2:
        raise unclear(view, "one column of labels needs columns for the item and the rater beside it")
    if count is None and options.count is None and len(values) == 2:
        _check_for_counts(view, values)
    return Layout(view, "item", values, count=count, items=items)


def _find_rater(view: Preview) -> int | None:
    """By its name, or by cells such as rater1 and rater2."""
    raters = view.with_role("rater")
    if not raters and view.options.rater is None:
        others = (
            column for column, role in enumerate(view.roles) if role in ("", "aside") and view.uses[column]
        )
        raters = [c for c in others if all(re.fullmatch(rf"({WHO})[ _]?\w\d*", v) for v in view.uses[c])]
    if len({view.variety(rater) for rater in raters} | {view.variety(*raters)}) > 1:
        choices = [(f"If it is {name!r}", {"rater": name}) for name in view.named(raters)]
        raise unclear(view, f"{listing(view.named(raters))} could each name the raters", choices=choices)
    return next(iter(raters), None)


def _raters_in_rows(view: Preview, rater: int) -> Layout | None:
    if view.with_role("person", "item", "part") or not view.is_distinct(rater) or view.options.categories:
        return None
    items = view.chosen or [column for column in view.free if column != rater]
    rows = list(zip(*(view.cells[column] for column in items)))
    is_plain = len(items) > len(rows) > 1 and all(_alike(*two) for two in itertools.pairwise(rows))
    is_asked = len(items) > 1 and bool(view.options.rater) and view.options.item is None
    return Layout(view, "rater", items, rater=rater) if is_plain or is_asked else None


def _row_per_rating(view: Preview, rater: int | None, count: int | None, is_one_of_several: bool) -> Layout:
    ticks = view.chosen or max(view.longest_run("ticks"), view.longest_run("flags"), key=len)
    usual = [column for column in view.with_role("person", "item", "part") if column not in ticks]
    items = usual if view.options.item is None else view.items
    if view.items and rater is not None and not view.is_distinct(*items, rater):
        items = list(dict.fromkeys([*items, *usual]))
    if not items and not (is_one_of_several and view.options.item == ()):
        raise unclear(
            view, "it is not clear which column names the items", is_one_of_several=is_one_of_several
        )
    if view.chosen:
        are_ticks = len(ticks) > 2 and all(view.kinds[c] in ("ticks", "flags", "empty") for c in ticks)
        return Layout(view, "rating", ticks, bool(view.options.categories) or are_ticks, count, items, rater)
    labels = [column for column in view.free if column != rater and column not in ticks]
    if len(labels) > 1 or ticks:
        labels = [column for column in labels if view.may_be_a_rating(column, items, rater)]
    if ticks and all(view.kinds[column] == "flags" for column in labels):
        return Layout(view, "rating", ticks, True, count, items, rater)
    named = [column for column in labels if view.roles[column] == "label"]
    if len(named) == 1 or (len(labels) == 1 and not ticks):
        return Layout(view, "rating", named or labels, False, count, items, rater)
    cause = _levels(view, labels) or (
        f"{listing(view.named(labels))} look like different variables, of which one must be chosen"
        if len(labels) > 1
        else "it is not clear which columns hold the ratings"
    )
    raise unclear(view, cause, is_one_of_several=is_one_of_several)


def _named_raters(view: Preview, rater: int | None) -> list[int]:
    names = {
        plain(view.names[c]).removeprefix("y ").removesuffix(" choice"): c for c in view.with_role("pair")
    }
    for pair in map(str.split, NAMED_PAIRS):
        if set(pair) <= names.keys():
            return view.find_all(view.named([names[name] for name in pair]))
    series = sorted(view.with_role("series"), key=lambda c: (len(plain(view.names[c])), plain(view.names[c])))
    stems = [re.sub(r" ?(\d+|[a-z])$", "", plain(name)) for name in view.named(series)]
    if len(series) < 2 or len(set(stems)) > 1:
        return []
    if not re.fullmatch(WHO, stems[0]):  # "Code 1" and "Code 2" need not be two people's.
        if rater is not None or not re.search(r"\D(0*[01]|a)$", plain(view.names[series[0]])):
            return []
        _check_are_raters(view, series, is_doubtful=stems[0] in ("code", "category", "diagnosis"))
    for column in series:
        others = {label for other in series if other != column for label in view.uses[other]}
        if others and view.uses[column].total() >= 10 and others.isdisjoint(view.uses[column]):
            raise unclear(view, f"{view.names[column]!r} has no label in common with the others", series)
    return view.find_all(view.named(series))


def _unnamed_raters(view: Preview, count: int | None) -> list[int]:
    """The one set of columns that use the same labels. Numbers in three columns could be anything."""
    words = view.free if len(view.free) == 2 else [c for c in view.free if view.kinds[c] == "words"]
    is_list_of_pairs = view.table.has_header is False and view.table.width == 2 and not view.header
    is_too_short_to_tell = len(view.body) < (
        20 if view.table.has_header is not None else 4 * (count is not None)
    )
    if len(words) == 2 and (is_list_of_pairs or is_too_short_to_tell):
        return words
    families: list[list[int]] = []
    for column in words:
        kin = (one for one in families if any(_alike(view.cells[c], view.cells[column]) for c in one[:20]))
        if family := next(kin, None):
            family.append(column)
        else:
            families.append([column])
    families = [family for family in families if len(family) > 1]
    raters = max(families, key=len, default=[])
    labels = {label for column in raters for label in view.uses[column]}
    if len(families) != 1 or (len(labels) < 3 and len(view.free) > 2):
        if view.table.width < 2:
            raise view.error("ratings need two columns or more, separated by commas, semicolons or tabs")
        raise unclear(view, _levels(view, words) or "it is not clear which columns hold the ratings", raters)
    if len(raters) > max(len(view.body), 5) and not view.table.is_long:
        raise unclear(view, "it is not clear whether the raters are in rows or in columns", raters)
    for column in set(words) - set(raters):
        if 2 * sum(uses for label, uses in view.uses[column].items() if label in labels) > len(view.body):
            raise unclear(view, f"it is not clear whether {view.names[column]!r} is a rater's column", raters)
    if count is None and (view.header or len(raters) > 2 or (len(view.body) > 9 and view.is_distinct(0))):
        _check_are_raters(view, raters, is_doubtful=len(view.free) > len(raters) + 1)
    # Sorted, so that the order of the columns does not matter.
    return sorted(raters, key=lambda c: plain(view.names[c])) if len(raters) > 2 and view.header else raters


def _alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Where two raters differ, each uses labels that the other knows. Two levels of a code do not."""
    known = set(second) - {""}, set(first) - {""}
    differing = [(one, other) for one, other in zip(first, second) if one and other and one != other]
    familiar = [sum(two[side] in known[side] for two in differing) for side in (0, 1)]
    return not known[0].isdisjoint(known[1]) and (len(differing) < 3 or min(familiar) >= 0.2 * len(differing))


def _levels(view: Preview, columns: list[int]) -> str:
    repeating = [column for column in columns[:20] if 1 < len(view.uses[column]) < len(view.body) / 2]
    for fine, coarse in itertools.permutations(repeating, 2):
        if view.fixes([fine], coarse) and view.variety(fine) > view.variety(coarse):
            return f"{view.names[coarse]!r} and {view.names[fine]!r} look like two levels of one rating"
    return ""


def _check_are_raters(view: Preview, columns: list[int], is_doubtful: bool) -> None:
    """One coder never gives a code twice, and two variables agree only by chance."""
    excess, room = 0.0, 0.0  # their ratio is kappa
    for first, second in itertools.pairwise(columns):
        both = [two for two in zip(view.cells[first], view.cells[second]) if all(two)]
        ones, others = (collections.Counter(two[side] for two in both) for side in (0, 1))
        by_chance = sum(uses * others[label] for label, uses in ones.items()) / max(len(both), 1)
        agreed, names = sum(one == other for one, other in both), listing(view.named([first, second]))
        excess, room = excess + agreed - by_chance, room + len(both) - by_chance
        if both and agreed <= by_chance / 2 and (len(columns) == 2 or by_chance >= 3 or is_doubtful):
            cause = f"{names} hardly ever agree. They may be one coder's codes, or first and second choices"
            raise unclear(view, _levels(view, columns) or cause, columns)
        if len(both) >= 10 and not _alike(view.cells[first], view.cells[second]):
            raise unclear(view, _levels(view, columns) or f"{names} do not use the same labels", columns)
    if (
        is_doubtful or (view.kinds[columns[0]] != "words" and not view.roles[columns[0]])
    ) and excess < 0.1 * room:
        cause = "agree little more than by chance. They may be one coder's codes, or different variables"
        raise unclear(view, f"{listing(view.named(columns))} {cause}", columns)


def _are_counts(view: Preview, columns: list[int]) -> bool:
    """Counts of raters have many zeros, and add up to much the same in every row. Numbered labels do not."""
    if len(columns) < 3 or any(view.kinds[column] not in ("ticks", "whole", "empty") for column in columns):
        return False
    rows = [
        [float(value.replace("x", "1") or 0) for value in row]
        for row in zip(*(view.cells[c] for c in columns))
    ]
    sums = list(map(sum, rows))
    if 2 * sums[-1] == sum(sums) and len(sums) > 2:  # totals
        del sums[-1], rows[-1]
    zeros = sum(row.count(0) for row in rows) / (len(rows) * len(columns))
    if len(sums) < 4 or not zeros or not 2 <= min(sums) <= 1000 or max(map(max, rows)) < 2:
        return False
    has_zeros = all(map(view.zeros, columns))
    return min(sums) == max(sums) or (
        len(sums) >= 10 and has_zeros and zeros > 0.4 and max(sums) <= 2 * min(sums)
    )


def _check_for_counts(view: Preview, labels: list[int]) -> None:
    """Where no pair repeats, numbers beside the pairs may well be counts under a name of their own."""
    for column in view.free if view.is_distinct(*labels) else ():
        if column not in labels and view.kinds[column] in ("ticks", "whole", "numbers"):
            first, name = view.cells[column][0], view.names[column]
            if first not in ("0", "1") or view.cells[column] != [
                str(int(first) + n) for n in range(len(view.body))
            ]:
                choices = [("If so", {"count": name}), ("If not", {"count": ""})]
                raise unclear(view, f"it is not clear if the column {name!r} holds counts", choices=choices)
