"""The front of three or more objectives."""

import math

import numpy as np

from skerry.compiled import Floats, Indices, Rng, kernel
from skerry.engine.front.archive import FrontArchive
from skerry.engine.front.leaves import LEAF_SIZE, Leaves, place_of_least

_MOST_DRAWS = 200
_BRIDGES_TRIED = 4
_DONORS_COMPARED = 4
_NO_RIVAL = -1


class SurfaceArchive(FrontArchive):
    """A solution's lead over another is the squared distance in the objectives in which it is better.

    That is the shift-based density of Li, Yang and Liu (2014). A member's room is its least lead, and its
    rival is the member over which it has that lead.
    """

    leaves: Leaves
    leaf_rooms: Floats  # by leaf, a number that no member's room is above
    rivals: Indices  # by slot
    places: Indices  # by slot, where it stands in `order`
    measured_span: Floats  # in which the rooms are
    rival: int  # from the latest `_least_lead`
    own: Floats  # scratch, by objective

    def __init__(self, objectives: int, genes: int, capacity: int) -> None:
        leaves = Leaves(objectives, capacity)
        super().__init__(
            objectives,
            genes,
            capacity,
            leaves=leaves,
            leaf_rooms=np.zeros(len(leaves.sizes)),
            **{name: np.zeros(capacity, np.int32) for name in ("rivals", "places")},
            **{name: np.zeros(objectives) for name in ("measured_span", "own")},
        )

    @kernel
    def _least_lead(self, values: Floats, own_slot: int) -> float:
        """Return the least lead over any member but one, or 1 if that is less, and set `rival`."""
        leaves, least, self.rival = self.leaves, 1.0, _NO_RIVAL
        leaves.bound_leads(values, self.span, 1.0)
        bounds = leaves.bounds[: leaves.count]
        # A near leaf comes first, so that its lead rules out most of the others.
        first = place_of_least(bounds) if own_slot < 0 else leaves.places[own_slot] // LEAF_SIZE
        if leaves.count:
            least, bounds[first] = self._lead_in_leaf(first, values, own_slot, least), math.inf
        for leaf in range(len(bounds)):
            if bounds[leaf] < least:
                least = self._lead_in_leaf(leaf, values, own_slot, least)
        return least

    @kernel
    def _lead_in_leaf(self, leaf: int, values: Floats, own_slot: int, least: float) -> float:
        leaves = self.leaves
        leaves.measure_leads(leaf, values, self.span, 1.0)
        for place in range(leaves.sizes[leaf]):
            if leaves.leads[place] < least and leaves.slots[leaf, place] != own_slot:
                least, self.rival = leaves.leads[place], leaves.slots[leaf, place]
        return least

    @kernel
    def admit(self, values: Floats) -> float:
        lead = room = self._least_lead(values, -1)
        if lead == 0.0:
            return 0.0
        # The newcomer's slot is set aside first, as the members that it crowds name it as their rival.
        slot, size = self.order[self.size], self.size + 1
        self.places[slot], self.size = self.size, size
        self._crowd_others(slot, values)
        if self.size < size:
            room = self._least_lead(values, -1)
        if not self.leaves.has_spare_leaf():
            self._index_again()
        self.occupy(slot, values)
        self._index(slot, room)
        self.rivals[slot] = self.rival
        self.set_room(slot, room)
        return max(lead**0.75 * math.sqrt(room), 1e-300)

    @kernel
    def _crowd_others(self, newcomer: int, values: Floats) -> None:
        """Drop the members that the newcomer beats, and reduce the room of those that are near it."""
        leaves = self.leaves
        leaves.bound_leads(values, self.span, -1.0)
        for leaf in range(leaves.count):
            if leaves.bounds[leaf] > self.leaf_rooms[leaf]:
                continue
            leaves.measure_leads(leaf, values, self.span, -1.0)
            size, most_room = leaves.sizes[leaf], 0.0
            for place in range(size - 1, -1, -1):
                slot, lead = leaves.slots[leaf, place], leaves.leads[place]
                if lead == 0.0:
                    self._drop(slot)
                    continue
                if lead <= self.room[slot]:
                    self.rivals[slot] = newcomer
                    self.set_room(slot, lead)
                most_room = max(most_room, self.room[slot])
            self.leaf_rooms[leaf] = most_room
            if leaves.sizes[leaf] < size:
                leaves.tighten(leaf)

    @kernel
    def _drop(self, slot: int) -> None:
        """Release a member, and let the last in `order` take its place."""
        self.release(slot)
        self.size -= 1
        place, last = self.places[slot], self.order[self.size]
        self.order[place], self.order[self.size], self.places[last] = last, slot, place

    @kernel
    def release(self, slot: int) -> None:
        self.leaves.remove(slot)
        self.vacate(slot)

    @kernel
    def _index(self, slot: int, room: float) -> None:
        leaves, count = self.leaves, self.leaves.count
        self._load_own(slot)
        leaf = leaves.add(slot, self.own, self.span)
        self.leaf_rooms[leaf] = max(self.leaf_rooms[leaf], room)
        if leaves.count > count:
            self.leaf_rooms[count] = self.leaf_rooms[leaf]

    @kernel
    def _index_again(self) -> None:
        """Leaves are never merged, so they run out as the front moves. Afterwards each is half full."""
        self.leaves.count = 0
        for slot in self.order[: self.size]:
            if self._is_member(slot):
                self._index(slot, self.room[slot])

    @kernel(inline=True)
    def _is_member(self, slot: int) -> bool:
        return slot != _NO_RIVAL and not math.isnan(self.values[0, slot])

    @kernel(inline=True)
    def _load_own(self, slot: int) -> None:
        for objective in range(len(self.own)):
            self.own[objective] = self.values[objective, slot]

    @kernel
    def _measure_room(self, slot: int) -> None:
        self._load_own(slot)
        self.set_room(slot, self._least_lead(self.own, slot))
        self.rivals[slot], leaf = self.rival, self.leaves.places[slot] // LEAF_SIZE
        self.leaf_rooms[leaf] = max(self.leaf_rooms[leaf], self.room[slot])

    @kernel
    def crowding(self, place: int) -> float:
        slot = self.order[place]
        if not self._is_member(self.rivals[slot]):
            self._measure_room(slot)
        return self.room[slot]

    @kernel
    def measure(self, is_stale: bool) -> None:
        has_new_span, total = False, 0.0
        for objective, span in enumerate(self.span):
            has_new_span |= span != self.measured_span[objective]
            self.measured_span[objective] = span
        for place in range(self.size):
            self.places[self.order[place]] = place
            if has_new_span:
                self.rivals[self.order[place]] = _NO_RIVAL
            total += math.sqrt(self.crowding(place))
        self.spacing = total / self.size if total > 0.0 else 1.0

    @kernel
    def neighbour(self, slot: int, reach: int, rng: Rng) -> int:
        """Return the nearest of a random sample. A member with little room lags, so it counts as far."""
        nearest, least = slot, math.inf
        for _ in range(min(1 + self.size // reach, _MOST_DRAWS)):
            other, distance = self.any_member(rng), 0.0
            for objective in range(len(self.values)):
                apart = self.values[objective, other] - self.values[objective, slot]
                distance += (apart / self.span[objective]) ** 2
            distance /= self.room[other]
            if 0.0 < distance < least:
                nearest, least = other, distance
        return nearest

    @kernel
    def donor(self, rng: Rng) -> int:
        best = self.any_member(rng)
        for _ in range(_DONORS_COMPARED - 1):
            other = self.any_member(rng)
            best = other if self.room[other] > self.room[best] else best
        return best

    @kernel
    def bridge(self, slot: int, reach: int, rng: Rng) -> float:
        """Of a few points between the member and others, choose the one that lies in the widest gap."""
        chosen, widest = 0.5, -1.0
        self.bridge_ends[0] = self.bridge_ends[1] = slot
        for _ in range(_BRIDGES_TRIED):
            other, share = self.neighbour(slot, reach // 5 + 1, rng), 0.25 + 0.5 * rng.random()
            for objective in range(len(self.own)):
                value = self.values[objective, slot]
                self.own[objective] = value + share * (self.values[objective, other] - value)
            lead = self._least_lead(self.own, -1)
            if lead > widest:
                self.bridge_ends[1], chosen, widest = other, share, lead
        return chosen


@kernel
def _count_below(leads: Floats, limit: float) -> int:
    count = 0
    for index in range(len(leads)):
        count += leads[index] < limit
    return count


@kernel
def _count_within(leads: Floats, limits: Floats) -> int:
    count = 0
    for index in range(len(leads)):
        count += leads[index] <= limits[index]
    return count
