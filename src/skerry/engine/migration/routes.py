"""Which individuals cross which link in which epoch.

Each draw is keyed by the seed, the epoch and the link, so both ends know of a message without asking.
"""

import math

import numpy as np

from skerry.compiled import Floats, IndexRows, Ints, Struct, kernel
from skerry.compiled.random import derive, to_unit


@kernel
def neighbourhood(hops: int, sigma: float, eps: float) -> float:
    """Villmann et al., eq. 2.3. The distance is not squared there."""
    return (1.0 - eps) * math.exp(-hops / (2.0 * sigma * sigma)) + eps


class Routes(Struct, saved=False):
    key: np.uint64
    hops: IndexRows  # [sender, receiver]
    places: int  # the most individuals that an island offers
    fixed: Floats  # by distance, the chance that does not change over the run
    senders: Floats  # by distance, the most senders that any island has
    sigma_start: float  # 0 if only the fixed chances apply
    sigma_end: float
    crowding: float

    def __init__(
        self, hops: np.ndarray, places: int, fixed: np.ndarray, crowding: float = math.inf, **widths: float
    ) -> None:
        senders = np.max([np.bincount(column[column > 0], minlength=len(fixed)) for column in hops.T], axis=0)
        super().__init__(
            hops=hops,
            places=places,
            fixed=fixed.astype(float),
            senders=senders.astype(float),
            crowding=crowding,
            **widths,
        )

    def guest_capacity(self) -> int:
        """Room for all arrivals of one epoch; when crowding limits them, for far more than are likely."""
        possible = self.senders.sum() if self.sigma_start else self.senders[self.fixed > 0].sum()
        return int(min(possible, len(self.hops) - 1, 2 * self.crowding + 4) * self.places)

    @kernel
    def chances(self, progress: float, by_distance: Floats) -> None:
        """The chance that an individual on offer travels each distance."""
        sigma = (
            self.sigma_start * (self.sigma_end / self.sigma_start) ** progress if self.sigma_start else 0.0
        )
        expected = 0.0
        for hops in range(1, len(by_distance)):
            by_distance[hops] = neighbourhood(hops, sigma, self.fixed[hops]) if sigma else self.fixed[hops]
            expected += by_distance[hops] * self.senders[hops]
        if expected > self.crowding:
            for hops in range(1, len(by_distance)):
                by_distance[hops] *= self.crowding / expected

    @kernel
    def pick(self, epoch: int, sender: int, receiver: int, by_distance: Floats, picked: Ints) -> int:
        """List the places in the sender's offer that go to the receiver. Any at all make a message."""
        hops = self.hops[sender, receiver]
        if hops <= 0 or by_distance[hops] == 0.0:
            return 0
        chance = by_distance[hops]
        key = derive(derive(self.key, epoch), sender * len(self.hops) + receiver)
        # Most links are quiet late in a run, and the first draw shows that without a logarithm.
        if to_unit(derive(key, 0)) >= chance * self.places:
            return 0
        log_stay = math.log1p(-chance)
        count, place = 0, -1.0
        while True:
            skipped = np.floor(math.log1p(-to_unit(derive(key, count))) / log_stay) if chance < 1.0 else 0.0
            place += 1.0 + skipped
            if place >= self.places:
                return count
            picked[count] = int(place)
            count += 1
