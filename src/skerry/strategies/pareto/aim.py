"""Islands that aim at one part of the front, by making one cost of several."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, Struct, copy_into, kernel, virtual
from skerry.engine.coding import Coding
from skerry.engine.front.archive import FrontArchive
from skerry.strategies.pareto.base import FrontStrategy

ALMOST_LINEAR, ROUNDED = 10.0, 0.6  # softness, in spans of the front
_MOST_COMPARED = 256


class Aim(Struct):
    """A smooth maximum of the weighted objectives (Lin et al., 2024).

    With much softness it is a weighted sum. With little, it reaches concave parts of the front too.
    """

    direction: Floats  # weights on the front's own scale, which add up to about 1
    origin: Floats
    weights: Floats  # on the objectives in their own units
    softness: float
    shares: Floats  # by objective, the slope of the latest cost, over its weight

    def __init__(self, direction: np.ndarray) -> None:
        arrays = {name: np.zeros(len(direction)) for name in ("origin", "weights", "shares")}
        super().__init__(direction=direction.copy(), **arrays)

    @kernel
    def point(self, front: FrontArchive, softness: float) -> None:
        """Aim in the direction, from the front's ideal point."""
        self.softness = softness
        for objective in range(len(self.direction)):
            self.origin[objective] = front.ideal[objective]
            self.weights[objective] = self.direction[objective] / front.span[objective]

    @virtual
    def cost(self, values: Floats) -> float:
        shares, largest, total = self.shares, -math.inf, 0.0
        for objective in range(len(shares)):
            shares[objective] = self.weights[objective] * (values[objective] - self.origin[objective])
            largest = max(largest, shares[objective])
        for objective in range(len(shares)):
            shares[objective] = math.exp((shares[objective] - largest) / self.softness)
            total += shares[objective]
        for objective in range(len(shares)):
            shares[objective] /= total
        cost = largest + self.softness * math.log(total / len(shares))
        return cost if abs(cost) < math.inf else math.inf

    @kernel
    def cost_of(self, front: FrontArchive, slot: int) -> float:
        for objective in range(len(self.shares)):
            self.shares[objective] = front.values[objective, slot]
        return self.cost(self.shares)

    @virtual
    def best_member(self, front: FrontArchive) -> int:
        """The slot with the least cost, among the ends and a sample of the others."""
        best, least, step = front.newest, self.cost_of(front, front.newest), 1 + front.size // _MOST_COMPARED
        for place in range(-len(front.ends), (front.size + step - 1) // step):
            slot = front.order[place * step] if place >= 0 else front.ends[place]
            cost = self.cost_of(front, slot)
            if cost < least:
                best, least = slot, cost
        return best

    @kernel
    def lag(self, cost: float, front: FrontArchive) -> float:
        """How far a cost lies above the best on the front."""
        return cost - self.cost_of(front, self.best_member(front))


class AimedStrategy(FrontStrategy):
    aim: Aim
    precision: float  # in spans of the front, about the best that the budget can reach

    def __init__(
        self,
        coding: Coding,
        front: FrontArchive,
        batch_size: int,
        direction: np.ndarray | None = None,
        **fields: Any,
    ) -> None:
        middle = np.full(len(front.ideal), 1 / len(front.ideal))
        aim = Aim(middle if direction is None else direction)
        super().__init__(coding, front, 1, batch_size, aim=aim, **fields)

    @virtual
    def score_trials(self) -> None:
        """Offer the trials to the front, and give them their costs under the aim at its new scale."""
        trials = self.trials
        self.read_values()
        for trial in range(trials.size):
            self.submit(trial)
        self.aim.point(self.front, ROUNDED)
        for trial in range(trials.size):
            trials.costs[trial] = self.aim.cost(self.values[trial])

    @kernel
    def try_guest(self) -> bool:
        """Let a guest, if any, be the last trial. The record has its values, so that costs nothing."""
        if self.guests.size == 0 or self.trials.size < 2:
            return False
        guest = self.guests.genomes[self.rng.below(self.guests.size)]
        copy_into(self.trials.genomes[self.trials.size - 1], guest)
        return True
