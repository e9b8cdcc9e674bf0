"""The spacing of finite differences, for a cost that is rounded or noisy."""

import math

import numpy as np

from skerry.compiled import Struct, clip, kernel
from skerry.engine.strategy import Trials
from skerry.strategies.restarting import ROUNDING

_SIGNAL = 300.0  # A probe should change the cost by this many times its grain: its rounding or noise.
_NOISE_GRAIN = 0.3  # of the noise's deviation
_NARROWEST, _WIDEST = 1e-10, 0.02
_LEAP = 100.0  # the most that the spacing grows at once
_BLURRED = 30.0  # A gradient whose spacing should be this many times as wide is measured again.


class Precision(Struct):
    """Watches the probes of each gradient. A cost counts as exact until they all change nothing."""

    spacing: float  # 0 while the cost seems exact
    probes: int
    total: float  # of the changes' sizes
    grain: float  # their greatest common divisor
    moves_constraints: bool  # If so, a cost that stays the same is no sign of rounding.

    @kernel
    def note(self, trials: Trials, base: float) -> None:
        for trial in range(trials.size):
            change = abs(trials.costs[trial] - base)
            if change < math.inf:
                self.probes, self.total = self.probes + 1, self.total + change
                if self.spacing:
                    self.grain = _common_divisor(self.grain, change, ROUNDING * abs(base))
            for column in range(trials.residuals.shape[1]):
                self.moves_constraints |= trials.residuals[trial, column] != trials.residuals[0, column]

    @kernel
    def adapt(self, spacing: float, noise: float) -> bool:
        """Choose the next spacing. Return whether this gradient is too blurred, and a wider may do."""
        is_blind, factor = False, 1.0
        if noise or self.spacing:
            grain = max(self.grain, _NOISE_GRAIN * noise)
            factor = clip(_SIGNAL * grain * self.probes / self.total, 0.1, _LEAP) if self.total else _LEAP
            is_blind = factor > _BLURRED
        elif self.probes and self.total == 0.0 and not self.moves_constraints:
            is_blind, factor = True, _LEAP
        if noise or self.spacing or is_blind:
            # Near a minimum, changes grow with the square of the spacing.
            self.spacing = clip(spacing * (factor if is_blind else math.sqrt(factor)), _NARROWEST, _WIDEST)
        self.probes, self.moves_constraints = 0, False
        self.total = self.grain = 0.0
        return is_blind and spacing < _WIDEST


@kernel
def _common_divisor(first: float, second: float, slack: float) -> float:
    """Euclid's algorithm, which ends where the error that it has multiplied hides the remainder."""
    while second > slack:
        times = np.floor(first / second + 0.5)
        first, second, slack = second, abs(first - times * second), slack * (1.0 + times)
    return first
