"""How evaluations are granted to islands, epoch by epoch, and when the run ends."""

import math

from skerry.compiled import Floats, Struct, kernel

UNLIMITED = 2**62

RUNNING, OUT_OF_EVALUATIONS, REACHED_TARGET, STALLED, EXHAUSTED, BARREN = range(6)


class Budget(Struct, saved=False):
    most: int  # the user's limit
    total: int  # what islands are granted in all
    is_exhaustive: bool  # the total is the number of solutions that there are
    opening: int  # the evaluations of the first epoch, over all islands
    per_epoch: int
    cycle: int  # schedules run over this many evaluations; after that, over twice as many, and so on
    target: float  # minus infinity if there is none
    patience: int  # stop when this many evaluations, and the later half of the run, brought nothing better
    longest_wait: int  # or this many, if they are fewer than that half
    adaptive: bool  # islands share an epoch by their claims, not equally
    first_claims: Floats  # by island; empty if they are equal
    census: bool  # islands read all bulletins; without this, they need only their migrants

    @kernel
    def progress(self, epoch: int) -> float:
        used, cycle = epoch * self.per_epoch, self.cycle
        if self.cycle == self.total:
            return min(1.0, used / cycle)
        while used >= cycle:
            used, cycle = used - cycle, 2 * cycle
        return used / cycle

    @kernel(inline=True)
    def is_met_by(self, cost: float, violation: float) -> bool:
        return cost <= self.target and violation == 0.0 and self.target > -math.inf
