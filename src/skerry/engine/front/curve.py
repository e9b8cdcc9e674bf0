"""The front of two objectives, which is a curve: its members are kept in order along it."""

import math

import numpy as np

from skerry.compiled import Floats, Rng, kernel
from skerry.engine.front.archive import FrontArchive
from skerry.engine.front.motion import Slots

_LEAST_GAIN = 1e-300
_BEYOND = 0.1  # how far the hypervolume reaches past an end


class CurveArchive(FrontArchive):
    """The first objective rises along `order`. A member's room is the larger of the boxes beside it."""

    @kernel
    def admit(self, values: Floats) -> float:
        order, firsts, seconds = self.order, self.values[0], self.values[1]
        first, second = values[0], values[1]
        start = end = self._count_below(first)
        if start and seconds[order[start - 1]] <= second:
            return 0.0
        if start < self.size and firsts[order[start]] == first and seconds[order[start]] <= second:
            return 0.0
        # The gain is a staircase over the members that the newcomer beats.
        gain, left = 0.0, first
        top = seconds[order[start - 1]] if start else math.inf
        top = min(top, max(self.ideal[1] + self.span[1], second) + _BEYOND * self.span[1])
        while end < self.size and seconds[order[end]] >= second:
            gain += self._area(firsts[order[end]] - left, top - second)
            left, top = firsts[order[end]], min(top, seconds[order[end]])
            self.release(order[end])
            end += 1
        right = firsts[order[end]] if end < self.size else math.inf
        right = min(right, max(self.ideal[0] + self.span[0], left) + _BEYOND * self.span[0])
        gain += self._area(right - left, top - second)

        if end == start:
            _rotate_up(order[start : self.size + 1])
            self.size += 1
        for _ in range(end - start - 1):
            _rotate_down(order[start : self.size])
            self.size -= 1
        self.occupy(order[start], values)
        for place in range(max(0, start - 1), min(start + 2, self.size)):
            self._renew_room(place)
        return gain if gain > _LEAST_GAIN else _LEAST_GAIN

    @kernel
    def _count_below(self, first: float) -> int:
        low, count = 0, self.size
        while count > 0:
            half = count >> 1
            is_below = self.values[0, self.order[low + half]] < first
            low, count = low + is_below * (half + 1), count - half - 1 if is_below else half
        return low

    @kernel(inline=True)
    def _area(self, width: float, height: float) -> float:
        return (width / self.span[0]) * (height / self.span[1])

    @kernel
    def _box_before(self, place: int) -> float:
        if not 0 < place < self.size:
            return 0.0
        left, right = self.order[place - 1], self.order[place]
        return self._area(
            self.values[0, right] - self.values[0, left], self.values[1, left] - self.values[1, right]
        )

    @kernel
    def _renew_room(self, place: int) -> None:
        self.set_room(self.order[place], max(self._box_before(place), self._box_before(place + 1)))

    @kernel
    def crowding(self, place: int) -> float:
        """The hypervolume that only this member covers."""
        if not 0 < place < self.size - 1:
            return math.inf
        before = place - 1
        while math.isnan(self.values[0, self.order[before]]):
            before -= 1
        left, own, right = self.order[before], self.order[place], self.order[place + 1]
        return self._area(
            self.values[0, right] - self.values[0, own], self.values[1, left] - self.values[1, own]
        )

    @kernel
    def measure(self, has_new_span: bool) -> None:
        total = 0.0
        for place in range(self.size):
            if has_new_span:
                self._renew_room(place)
            total += math.sqrt(self.room[self.order[place]])
        self.spacing = total / self.size if total > 0.0 else 1.0

    @kernel
    def neighbour(self, slot: int, reach: int, rng: Rng) -> int:
        """With a reach of 1, mostly the one across the larger gap."""
        place = self._count_below(self.values[0, slot])
        if reach == 1:
            before, after = self._box_before(place), self._box_before(place + 1)
            offset = -1 if rng.random() * (before * before + after * after) < before * before else 1
            return np.int64(self.order[min(place + offset, self.size - 1)])  # type: ignore[return-value]
        first, last = max(0, place - reach), min(place + reach, self.size - 1)
        other = first + rng.below(last - first)
        return np.int64(self.order[min(other + (other >= place), last)])  # type: ignore[return-value]

    @kernel
    def bridge(self, slot: int, reach: int, rng: Rng) -> float:
        """The piers are the members on each side that lie furthest below a parabola along the front.

        A point between next neighbours would inherit their errors.
        """
        place = self._count_below(self.values[0, slot])
        place += self._box_before(place + 1) > self._box_before(place)
        if not 0 < place < self.size:
            self.piers[0] = self.piers[1] = slot
            return 0.0
        first, last = max(0, place - reach), min(place + reach, self.size) - 1
        gap = 0.5 * (self._along(first, last, place - 1) + self._along(first, last, place))
        middle = (first + last) // 2
        along = self._along(first, last, middle)
        bend = self._above(first, last, middle) / (along * (1.0 - along)) if 0.1 < along < 0.9 else 0.0
        bend *= 0.5 if bend < 0.0 else 1.0  # on a convex stretch, that favours near piers
        left, right = (
            self._lowest(first, last, first, place, bend),
            self._lowest(first, last, place, last + 1, bend),
        )
        self.piers[0], self.piers[1] = self.order[left], self.order[right]
        start = self._along(first, last, left)
        return (gap - start) / (self._along(first, last, right) - start)

    @kernel
    def _lowest(self, first: int, last: int, start: int, end: int, bend: float) -> int:
        chosen, lowest = start, math.inf
        for place in range(start, end):
            along = self._along(first, last, place)
            height = self._above(first, last, place) - bend * along * (1.0 - along)
            if height < lowest:
                chosen, lowest = place, height
        return chosen

    @kernel(inline=True)
    def _share(self, objective: int, first: int, last: int, place: int) -> float:
        values, order = self.values[objective], self.order
        return (values[order[place]] - values[order[first]]) / (values[order[last]] - values[order[first]])

    @kernel(inline=True)
    def _along(self, first: int, last: int, place: int) -> float:
        return 0.5 * (self._share(0, first, last, place) + self._share(1, first, last, place))

    @kernel(inline=True)
    def _above(self, first: int, last: int, place: int) -> float:
        return self._share(0, first, last, place) - self._share(1, first, last, place)


@kernel
def _rotate_up(items: Slots) -> None:
    """The last item becomes the first. With unsigned indices, LLVM makes the loop a `memmove`."""
    last = items[-1]
    for index in range(len(items) - 1, 0, -1):
        items[np.uint64(index)] = items[np.uint64(index - 1)]
    items[0] = last


@kernel
def _rotate_down(items: Slots) -> None:
    first = items[0]
    for index in range(len(items) - 1):
        items[np.uint64(index)] = items[np.uint64(index + 1)]
    items[-1] = first
