"""The front of three or more objectives. Each question is a vectorised pass over all members."""

import math

import numpy as np

from skerry.compiled import Floats, Rng, fill, kernel
from skerry.engine.front.archive import FrontArchive

_BLOCK = 256  # slots, which stay in the first cache while all objectives are read
_MOST_DRAWS = 200
_BRIDGES_TRIED = 4


class SurfaceArchive(FrontArchive):
    """A solution's lead over another is the squared distance in the objectives in which it is better.

    That is the shift-based density of Li, Yang and Liu (2014). A member's room is its least lead.
    """

    used: int  # no slot from here on has been occupied
    leads: Floats  # by slot, from the latest pass
    own: Floats

    def __init__(self, objectives: int, genes: int, capacity: int) -> None:
        super().__init__(objectives, genes, capacity, leads=np.zeros(capacity), own=np.zeros(objectives))

    @kernel(reorder=True)
    def _compare(self, values: Floats, first: int, sign: float) -> int:
        """For a block of slots, the lead of these values over each member; with sign -1, the reverse."""
        leads = self.leads[first : min(first + _BLOCK, self.used)]
        fill(leads, 0.0)
        for objective in range(len(values)):
            others, value, scale = (
                self.values[objective, first:],
                values[objective],
                sign / self.span[objective],
            )
            for index in range(len(leads)):
                lead = (others[index] - value) * scale
                lead = 0.0 if lead < 0.0 else lead  # a free slot stays NaN
                leads[index] += lead * lead
        return first + len(leads)

    @kernel
    def _least_lead(self, values: Floats) -> float:
        least = 1.0
        for first in range(0, self.used, _BLOCK):
            leads = self.leads[first : self._compare(values, first, 1.0)]
            if _count_below(leads, least):
                for lead in leads:
                    least = lead if lead < least else least
                if least == 0.0:
                    break
        return least

    @kernel
    def admit(self, values: Floats) -> float:
        lead = room = self._least_lead(values)
        if lead == 0.0:
            return 0.0
        beaten = 0
        for first in range(0, self.used, _BLOCK):
            leads = self.leads[first : self._compare(values, first, -1.0)]
            for index in range(len(leads) if _count_within(leads, self.room[first:]) else 0):
                if leads[index] == 0.0:
                    self.release(first + index)
                    beaten += 1
                elif leads[index] < self.room[first + index]:
                    self.set_room(first + index, leads[index])
        if beaten:
            self.close_ranks()
            room = self._least_lead(values)
        slot = self.order[self.size]
        self.size, self.used = self.size + 1, max(self.used, slot + 1)
        self.occupy(slot, values)
        self.set_room(slot, room)
        return max(lead**0.75 * math.sqrt(room), 1e-300)

    @kernel
    def crowding(self, place: int) -> float:
        slot = self.order[place]
        for objective in range(len(self.own)):
            self.own[objective] = self.values[objective, slot]
        self.values[0, slot] = np.nan
        lead = self._least_lead(self.own)
        self.values[0, slot] = self.own[0]
        return lead

    @kernel
    def measure(self, has_new_span: bool) -> None:
        total = 0.0
        for place in range(self.size):
            if has_new_span:
                self.set_room(self.order[place], self.crowding(place))
            total += math.sqrt(self.room[self.order[place]])
        self.spacing = total / self.size if total > 0.0 else 1.0

    @kernel
    def neighbour(self, slot: int, reach: int, rng: Rng) -> int:
        """The nearest of some that are drawn at random. One with little room lags, and counts as far."""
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
        for _ in range(3):
            other = self.any_member(rng)
            best = other if self.room[other] > self.room[best] else best
        return best

    @kernel
    def bridge(self, slot: int, reach: int, rng: Rng) -> float:
        """Of a few points between the member and others, the one that should fall in the widest gap."""
        chosen, widest = 0.5, -1.0
        self.piers[0] = self.piers[1] = slot
        for _ in range(_BRIDGES_TRIED):
            other, share = self.neighbour(slot, reach // 5 + 1, rng), 0.25 + 0.5 * rng.random()
            for objective in range(len(self.own)):
                value = self.values[objective, slot]
                self.own[objective] = value + share * (self.values[objective, other] - value)
            lead = self._least_lead(self.own)
            if lead > widest:
                self.piers[1], chosen, widest = other, share, lead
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
