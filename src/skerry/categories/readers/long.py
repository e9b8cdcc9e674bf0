"""Tables with a row for each rating, in one file or several. The categories are numbers of cells."""

import collections
from collections.abc import Sequence

import numpy as np

from skerry.categories.ratings import Ratings, begins, spans
from skerry.categories.readers.blocks import Counts, Identifiers, blocks, tick_counts
from skerry.categories.readers.layout import Layout
from skerry.categories.readers.options import ReadingOptions
from skerry.categories.readers.preview import plain
from skerry.categories.readers.vocabulary import Vocabulary
from skerry.categories.readers.wide import number_headings
from skerry.errors import InputError
from skerry.tables.cells import listing
from skerry.tables.unclear import Choice, UnclearInputError


class RatingRows:
    """Collects the rows of each table in turn. `ratings` then brings those of one item together."""

    def __init__(self, options: ReadingOptions, vocabulary: Vocabulary) -> None:
        self._options, self._vocabulary = options, vocabulary
        self._layouts: list[Layout] = []
        self._raters = Identifiers(options)
        self._keys: list[Identifiers] = []
        self._parts: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._lengths: set[int] = set()
        self.skipped = 0

    def add(self, layout: Layout) -> None:
        self._layouts.append(layout)
        items, file = self._matched_items(layout), len(self._layouts) - 1
        self._keys = self._keys or [Identifiers(self._options) for _ in items]
        counter = (
            tick_counts(layout) if layout.are_categories else Counts(layout.view.table, self._options, {})
        )
        headings = number_headings(layout, self._vocabulary) if layout.are_categories else None
        last = 0
        for block in blocks(layout):
            if headings is None:
                cells = block.labels(self._vocabulary)
                given = self._vocabulary.is_rated(cells)
            else:
                ticks = block.counts(counter, layout.values)
                for row in np.flatnonzero(ticks.max(1) > 1)[:1].tolist():
                    cause = "one rater's row must hold 0 or 1 for each category"
                    raise layout.view.table.error(
                        block.start + row, cause, layout.values[ticks[row].argmax()]
                    )
                cells = np.broadcast_to(headings, ticks.shape)
                given = (ticks > 0) & self._vocabulary.is_rated(headings)
            read = {"row": block.start + np.arange(block.size), "file": np.full(block.size, file)}
            if layout.count is not None:
                read["times"] = block.counts(counter, [layout.count])[:, 0]
                given &= read["times"][:, None] > 0
            read["labels"] = given.sum(1) if given.shape[1] > 1 else given[:, 0]
            usable = read["labels"] > 0
            self.skipped += block.skipped(usable)
            if layout.rater is not None:
                read["rater"] = block.names(self._raters, layout.rater, usable)
            for place, column in enumerate(items):
                read[f"key {place}"] = block.names(self._keys[place], column, usable)
            if not items:
                read["key 0"] = read["row"] - layout.view.start
                last = int(read["key 0"][usable].max(initial=last))
            for name, values in read.items():
                self._parts[name].append(values[usable].astype(np.int64 if name == "times" else np.int32))
            self._parts["cell"].append(cells[given].astype(np.int32))
        self._lengths.add(last)
        if len(self._lengths) > 1:
            raise layout.view.error("the files have different numbers of rows; add a column 'item' to each")

    def _matched_items(self, layout: Layout) -> Sequence[int]:
        """The columns of the items, in the order of the first table's."""
        first = self._layouts[0]
        names, wanted = (list(map(plain, one.view.named(one.items))) for one in (layout, first))
        if (layout.rater is None) != (first.rater is None):
            raise layout.view.error("either all the files or none must have a column that names the rater")
        if sorted(names) != sorted(wanted) and not len(names) == len(wanted) == 1:
            cause = f"the items are in {listing(names)}, but in {first.view.table.name} in {listing(wanted)}"
            raise layout.view.error(f"{cause}; name the columns alike, or choose them with --item")
        return layout.items if len(names) == 1 else [layout.items[names.index(name)] for name in wanted]

    def ratings(self) -> Ratings:
        read = {name: np.concatenate(self._parts.pop(name)) for name in list(self._parts)}
        first, size = self._layouts[0], len(read.get("row", ()))
        if not size:
            raise InputError(f"{first.view.table.name} holds no pairs")
        is_named = self._options.rater != () and (first.rater is not None or len(self._layouts) > 1)
        rater = read["file"] if is_named else np.arange(size)
        if first.rater is not None:
            rater = self._raters.ranks(by_name=True)[read["rater"]]
        keys = [names.ranks(by_name=False)[read[f"key {place}"]] for place, names in enumerate(self._keys)]
        keys = (
            self._telling_keys(keys, rater if is_named else None)
            if len(keys) > 1
            else keys or [read["key 0"]]
        )
        cells = _combined([items := _combined(keys), rater])
        order = self._without_repeats(np.argsort(cells), cells, read)
        new = begins(items[order])
        if new.all() and "times" not in read:
            names = listing(first.view.named(first.items))
            raise InputError(
                f"{first.view.table.name} holds no pairs, as no two ratings have the same {names}"
            )
        item, unit = np.cumsum(new, dtype=np.int32) - 1, keys[0][order[new]] if len(keys) > 1 else None
        entries = order
        if len(read["cell"]) > size:
            labels = read["labels"][order]
            entries = spans((np.cumsum(read["labels"]) - read["labels"])[order], labels)
            item, order = item.repeat(labels), order.repeat(labels)
        times = read["times"][order] if "times" in read else np.ones(len(order), np.int64)
        raters = None if "times" in read else rater[order].astype(np.int32)
        repeats = np.ones(item[-1] + 1, np.int64)
        return Ratings(item, read["cell"][entries], raters, times, repeats, unit, ordered=is_named)

    def _telling_keys(self, keys: list[np.ndarray], rater: np.ndarray | None) -> list[np.ndarray]:
        """Without those that number the rows. One that splits items needlessly may describe the rater."""
        view = self._layouts[0].view
        named = dict(zip(view.named(self._layouts[0].items), keys))
        named = {name: key for name, key in named.items() if np.bincount(key).max() > 1} or named
        if rater is not None and self._options.item is None and len(named) > 1:
            items = _variety(list(named.values()))
            for name in reversed(named):
                others = {other: key for other, key in named.items() if other != name}
                if _variety([*others.values()]) < items and _variety([*others.values(), rater]) == len(rater):
                    raise UnclearInputError(
                        f"{view.table.name}: rows with the same {listing(others)} differ in {name!r}.",
                        [("If they are one item", {"item": list(others)}), ("If not", {"item": list(named)})],
                    )
        return list(named.values())

    def _without_repeats(
        self, order: np.ndarray, cells: np.ndarray, read: dict[str, np.ndarray]
    ) -> np.ndarray:
        """`cells` is the same for the rows that one rater has for one item."""
        new, repeats = begins(cells[order]), self._options.repeats
        if new.all() or repeats == "all":
            return order
        order = np.argsort(cells, kind="stable")
        if repeats:
            self._layouts[0].view.table.notes.append(f"Left out {(~new).sum():,} repeated ratings.")
            return order[new if repeats == "first" else np.append(new[1:], True)]
        place = np.flatnonzero(~new)[order[~new].argmin()]
        earlier, later = order[place - 1], order[place]
        layout, other = (self._layouts[read["file"][row]] for row in (later, earlier))
        names = listing(layout.view.named(layout.items))
        names += "" if layout.rater is None else f" and {layout.view.names[layout.rater]!r}"
        twin = other.view.table.where(int(read["row"][earlier])).removeprefix(f"{layout.view.table.name}, ")
        items = [*layout.view.named(layout.items)] if self._options.item is None else []
        choices: list[Choice] = [
            ("If another column tells such items apart", {"item": [*items, "COLUMN"]}),
            ("If a rater may give an item several labels", {"repeats": "all"}),
            ("If the later row corrects the earlier", {"repeats": "last"}),
        ]
        cause = f"{twin} has the same {names}. Rows that repeat another in this way: {(~new).sum():,}."
        raise UnclearInputError(f"{layout.view.table.where(int(read['row'][later]))}: {cause}", choices)


def _combined(keys: list[np.ndarray]) -> np.ndarray:
    """One number for each row, in the order of the keys."""
    combined = keys[0].astype(np.int64)
    for key in keys[1:]:
        if combined.max() >= 2**31:
            combined = np.unique(combined, return_inverse=True)[1]
        combined = combined * (int(key.max()) + 1) + key
    return combined


def _variety(keys: list[np.ndarray]) -> int:
    return int(begins(np.sort(_combined(keys))).sum())
