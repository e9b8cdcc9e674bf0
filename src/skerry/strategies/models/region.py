"""One run of the trust region: its samples, its centre and its radius."""

import math
from typing import NamedTuple

import numpy as np

from skerry.engine.python_island import Saveable
from skerry.strategies.models.samples import Samples
from skerry.strategies.models.steps import Limits
from skerry.strategies.models.tuning import TRUST
from skerry.strategies.restarting import ROUNDING

_SMALLEST_RADIUS = 1e-12
_SHORTEST = 1e-3  # a shorter step counts as this share of the radius
_WIDE = 1e-3
_MEMBERS = 200


class Promise(NamedTuple):
    length: float  # of a step, as a share of the radius
    start: float  # the cost that it set out from
    gain: float  # that would make it a full success


class Region(Saveable):
    """Samples are named by their rows. Under constraints they are ranked by cost plus penalties."""

    def __init__(self, variables: int, limits: int, shrinkage: float, span: int) -> None:
        self.radius = TRUST.first_radius * math.sqrt(variables)
        self.shrinkage = shrinkage  # the logarithm of what a failure takes
        self.span = span  # the batches over which its pace is judged
        self.penalties = np.zeros(limits)
        self.members: list[int] = []
        self.centre = -1  # until a member has not failed
        self.trail: list[int] = []  # the centre after each batch of steps
        self.has_failed = False  # the last of them gained nothing
        self.is_spent = False  # no step leads to a new point

    def merits(self, samples: Samples, limits: Limits, rows: list[int]) -> np.ndarray:
        values = samples.values[rows]
        if not len(self.penalties):
            return values[:, 0]
        with np.errstate(all="ignore"):
            excess = np.maximum(0.0, limits.sign * values[:, limits.source] - limits.allowance)
            merits = values[:, 0] + (excess * self.penalties).sum(axis=1)
        return np.where(merits < math.inf, merits, math.inf)

    def admit(self, samples: Samples, limits: Limits, rows: list[int]) -> None:
        """Take new members, and make the best of all the centre."""
        self.members = [*self.members[-_MEMBERS:], *rows]
        rivals = [self.centre] * (self.centre >= 0) + (self.members if len(self.penalties) else rows)
        if self.trail:
            best = rivals[self.merits(samples, limits, rivals).argmin()]
        else:
            best = samples.best_of(rivals)
        self.centre = best if samples.values[best, 0] < math.inf else -1

    def grow(self, promise: Promise, cost: float) -> None:
        is_kept = promise.start - cost > promise.gain or len(self.penalties) > 0
        factor = (TRUST.growth if is_kept else TRUST.weak_growth) * max(promise.length, _SHORTEST)
        self.radius *= factor if factor > 1.0 else factor**TRUST.following
        self.has_failed = False

    def shrink(self, length: float, spent_share: float) -> None:
        self.radius *= math.exp(-self.shrinkage * (1.0 + TRUST.late_shrinkage * spent_share))
        self.radius *= min(1.0, max(length, _SHORTEST)) ** TRUST.failure_following
        self.has_failed = True

    def widen(self, length: float) -> None:
        """After steps that changed the cost too little to be told from noise."""
        self.radius *= math.exp(self.shrinkage) if length > 0.5 else 1.0
        self.has_failed = True

    def weigh(self, multipliers: np.ndarray) -> None:
        """After Powell (1978): a penalty rises at once above its multiplier, and falls slowly."""
        self.penalties = np.maximum(1.5 * multipliers, 0.5 * self.penalties + 0.75 * multipliers)

    def has_stalled(self, samples: Samples, limits: Limits, to_beat: float) -> bool:
        """Whether it gains nothing, or too slowly to reach the cost `to_beat`."""
        if self.is_spent or self.radius < _SMALLEST_RADIUS:
            return True
        if len(self.trail) <= self.span:
            return False
        rows = [self.trail[max(0, len(self.trail) - 2 * self.span)], self.trail[-self.span], self.centre]
        oldest, old, now = self.merits(samples, limits, rows)
        # A wide region may only need to shrink, so it gets twice as long.
        if self.radius > _WIDE:
            is_flat = len(self.trail) >= 2 * self.span and oldest - now <= ROUNDING * abs(now)
        else:
            is_flat = old - now <= ROUNDING * abs(now)
        return bool(is_flat or old - now < TRUST.least_pace * (now - to_beat))
