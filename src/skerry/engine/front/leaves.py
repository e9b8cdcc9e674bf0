"""A spatial index of a front's members, so that a question visits only those that are near."""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, IndexRows, Indices, Struct, fill, kernel, short_loops

LEAF_SIZE = 32


class Leaves(Struct):
    """The members in small groups, each with its bounding box: an R-tree (Guttman, 1984) of one level.

    One vectorised pass over the boxes shows which groups matter. A full group is split at the median of
    its longest side.
    """

    count: int  # of the leaves in use
    sizes: Indices  # by leaf
    slots: IndexRows  # by leaf, its members
    values: FloatRows  # by leaf, `LEAF_SIZE` values of each objective in turn; NaN in a free place
    lows: FloatRows  # by objective and leaf
    highs: FloatRows
    places: Indices  # by slot, its leaf times `LEAF_SIZE` plus its place there
    bounds: Floats  # by leaf, from the latest `bound_leads`
    leads: Floats  # by place, from the latest `measure_leads`
    moved: Floats  # scratch, by objective

    def __init__(self, objectives: int, capacity: int) -> None:
        most = 3 * capacity // LEAF_SIZE + 3
        super().__init__(
            sizes=np.zeros(most, np.int32),
            slots=np.zeros((most, LEAF_SIZE), np.int32),
            values=np.zeros((most, objectives * LEAF_SIZE)),
            lows=np.zeros((objectives, most)),
            highs=np.zeros((objectives, most)),
            places=np.zeros(capacity, np.int32),
            bounds=np.zeros(most),
            leads=np.zeros(LEAF_SIZE),
            moved=np.zeros(objectives),
        )

    @kernel(inline=True)
    def has_spare_leaf(self) -> bool:
        return self.count < len(self.sizes)

    @kernel(reorder=True)
    def bound_leads(self, values: Floats, span: Floats, sign: float) -> None:
        """For each leaf, fill `bounds` with a number that none of its `measure_leads` is below."""
        bounds, corners = self.bounds[: self.count], self.lows if sign > 0.0 else self.highs
        fill(bounds, 0.0)
        for objective in range(len(values)):
            _add_leads(bounds, corners[objective], values[objective], sign / span[objective])

    @kernel(reorder=True)
    def measure_leads(self, leaf: int, values: Floats, span: Floats, sign: float) -> None:
        """Fill `leads` with the lead of these values over each member; with a sign of -1, the reverse."""
        leads = self.leads[:LEAF_SIZE]
        fill(leads, 0.0)
        for objective in range(len(values)):
            others = self.values[leaf, objective * LEAF_SIZE :]
            _add_leads(leads, others, values[objective], sign / span[objective])

    @kernel
    def add(self, slot: int, values: Floats, span: Floats) -> int:
        """Put a member in the leaf whose box is nearest, and return that leaf. There must be a spare leaf."""
        if self.count == 0:
            self._open_leaf()
        leaf = self._nearest_leaf(values, span)
        self._put(leaf, slot, values)
        if self.sizes[leaf] == LEAF_SIZE:
            self._split(leaf, span)
        return leaf

    @kernel
    def remove(self, slot: int) -> None:
        """The leaf's last member takes its place. The box stays as large as it was."""
        leaf, place = self.places[slot] // LEAF_SIZE, self.places[slot] % LEAF_SIZE
        self.sizes[leaf] -= 1
        last, values = self.sizes[leaf], self.values[leaf]
        self.slots[leaf, place] = self.slots[leaf, last]
        self.places[self.slots[leaf, place]] = leaf * LEAF_SIZE + place
        for first in range(0, len(values), LEAF_SIZE):
            values[first + place] = values[first + last]
            values[first + last] = np.nan

    @kernel
    def tighten(self, leaf: int) -> None:
        for objective in range(len(self.lows)):
            low, high = math.inf, -math.inf
            for value in self.values[leaf, objective * LEAF_SIZE :][: self.sizes[leaf]]:
                low, high = min(low, value), max(high, value)
            self.lows[objective, leaf], self.highs[objective, leaf] = low, high

    @kernel
    def _open_leaf(self) -> int:
        leaf, self.count = self.count, self.count + 1
        self.sizes[leaf] = 0
        fill(self.values[leaf], np.nan)
        self.tighten(leaf)
        return leaf

    @kernel(reorder=True)
    def _nearest_leaf(self, values: Floats, span: Floats) -> int:
        self.bound_leads(values, span, 1.0)
        distances = self.bounds[: self.count]
        for objective in range(len(values)):
            _add_leads(distances, self.highs[objective], values[objective], -1.0 / span[objective])
        return place_of_least(distances)

    @kernel
    def _put(self, leaf: int, slot: int, values: Floats) -> None:
        place = self.sizes[leaf]
        self.sizes[leaf] += 1
        self.slots[leaf, place], self.places[slot] = slot, leaf * LEAF_SIZE + place
        for objective, value in enumerate(values):
            self.values[leaf, objective * LEAF_SIZE + place] = value
            self.lows[objective, leaf] = min(self.lows[objective, leaf], value)
            self.highs[objective, leaf] = max(self.highs[objective, leaf], value)

    @kernel
    def _split(self, leaf: int, span: Floats) -> None:
        self.tighten(leaf)
        longest, length, other = 0, 0.0, self._open_leaf()
        for objective in range(len(span)):
            side = (self.highs[objective, leaf] - self.lows[objective, leaf]) / span[objective]
            if side > length:
                longest, length = objective, side
        for _ in range(LEAF_SIZE // 2):
            place = place_of_least(self.values[leaf, longest * LEAF_SIZE :][: self.sizes[leaf]])
            slot = self.slots[leaf, place]
            for objective in range(len(span)):
                self.moved[objective] = self.values[leaf, objective * LEAF_SIZE + place]
            self.remove(slot)
            self._put(other, slot, self.moved)
        self.tighten(leaf)


@kernel(inline=True, reorder=True)
def _add_leads(leads: Floats, others: Floats, value: float, scale: float) -> None:
    short_loops()
    for index in range(len(leads)):
        lead = (others[index] - value) * scale
        lead = 0.0 if lead < 0.0 else lead  # NaN stays NaN.
        leads[index] += lead * lead


@kernel
def place_of_least(numbers: Floats) -> int:
    """NaN is passed over. Return 0 if no number is finite."""
    found, least = 0, math.inf
    for place in range(len(numbers)):
        if numbers[place] < least:
            found, least = place, numbers[place]
    return found
