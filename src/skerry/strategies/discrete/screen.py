"""Screening: a linear model of what moves do to the cost, and the test that skips the hopeless ones.

A feature is a fact about a solution, such as "element 3 is in group 5". A move makes some features true and
others false, and its expected rise in cost is the sum of their weights with those signs.

Under inequalities, a second set of weights forecasts the load: the residual of the tightest of them.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from skerry.compiled import Floats, Ints, Rng, Struct, kernel

SingleRows = Annotated[NDArray[np.float32], np.float32, 2]

MOST_FEATURES = 2**20  # Beyond this, features share rows.
_WEIGHT, _CERTAINTY, _STAMP, _LOAD = range(4)
CALIBRATION_RATE = 0.02
_LARGEST_SURPRISE = 12.0  # in variances; one wild error must not blind the screen
_FIRST_VARIANCES = {"ignorance": 1.0, "drift": 0.3, "scatter": 0.1}
_LEAST_VARIANCE = 1e-30
_LEAST_SCATTER, _LEAST_DRIFT, _LEAST_IGNORANCE = 1e-3, 1e-2, 1e-1  # as shares of the other terms
_LOAD_MARGIN = 2.0  # in mean errors
_QUANTILES = 1024
_EXPONENTIAL = np.array([-math.log((rank + 0.5) / _QUANTILES) for rank in range(_QUANTILES)])


class Sieve(Struct):
    """Metropolis's test on expected rises. A move that it lets through has a `bar` to clear."""

    rng: Rng
    temperature: float  # 0 in a descent
    leeway: float  # It is added to every bar.
    optimism: float  # A move is given the benefit of up to this many deviations of its forecast.
    clock: float  # the moves that the chain has taken, by which forecasts age
    draws_left: int  # At 0 any move passes, which bounds the work and keeps the model honest.
    skipped: float  # how many blind moves the skipped ones stand for
    slack: float  # how far the load may rise; NaN if that is unknown or has no limit
    load_rise: float  # of the move that is being taught, or NaN
    bar: float
    worth: float  # how many blind moves the one that passed stands for

    @kernel(inline=True)
    def draw(self) -> tuple[float, float]:
        """A bar, and the square of the deviations that are allowed above it."""
        word = np.int64(self.rng.word() >> np.uint64(24))
        allowance = self.optimism * (word >> 10) * 2.0**-30
        return self.leeway + self.temperature * _EXPONENTIAL[word & (_QUANTILES - 1)], allowance * allowance

    @kernel(inline=True)
    def passes(self, rise: float, variance: float, worth: float) -> bool:
        bar, allowance = self.draw()
        excess = rise - bar
        self.draws_left -= 1
        if (excess * abs(excess) <= allowance * variance) | (self.draws_left <= 0):
            self.bar, self.worth = bar, worth
            return True
        self.skipped += worth
        return False


class Screen(Struct):
    """The weights, fitted as by a Kalman filter that ignores correlations.

    A weight's variance has three terms: for how little it has been measured, for the moves that were taken
    since it last was, and a constant. Their sizes follow the errors, so a screen that cannot predict the
    objective soon lets everything through.
    """

    table: (
        SingleRows  # by feature: its weight, its certainty from 0 to 1, the clock at its last fit, its load
    )
    horizon: float  # After this many moves a weight gets no more stale.
    ignorance: float
    drift: float
    scatter: float
    error: float  # the running mean size of its errors
    load_error: float

    # The move that is being described.
    features: Ints
    signs: Floats
    count: int

    scratch_fields = ("features", "signs")

    def __init__(self, features: int, most_changed: int, horizon: float) -> None:
        rows = min(MOST_FEATURES, 1 << max(0, features - 1).bit_length())
        super().__init__(
            table=np.zeros((rows, 4), np.float32),
            horizon=horizon,
            **_FIRST_VARIANCES,
            features=np.zeros(most_changed, np.int64),
            signs=np.zeros(most_changed),
        )

    @kernel(inline=True)
    def weight(self, feature: int) -> float:
        return np.float64(self.table[np.uint64(feature & (len(self.table) - 1)), _WEIGHT])

    @kernel(inline=True)
    def _doubts(self, feature: int, clock: float) -> tuple[float, float]:
        row = np.uint64(feature & (len(self.table) - 1))
        age = min(abs(clock - self.table[row, _STAMP]) * (1.0 / self.horizon), 1.0)
        return self.ignorance * (1.0 - self.table[row, _CERTAINTY]), self.drift * age

    @kernel(inline=True)
    def variance(self, feature: int, clock: float) -> float:
        unmeasured, stale = self._doubts(feature, clock)
        return unmeasured + stale + self.scatter

    @kernel(inline=True)
    def load(self, feature: int) -> float:
        return np.float64(self.table[np.uint64(feature & (len(self.table) - 1)), _LOAD])

    @kernel(inline=True)
    def overloads(self, load_rise: float, sieve: Sieve) -> bool:
        """Whether to skip a move because it would break a constraint."""
        if load_rise - _LOAD_MARGIN * self.load_error > sieve.slack and sieve.draws_left > 1:
            sieve.draws_left -= 1
            return True
        return False

    @kernel(inline=True)
    def add(self, feature: int, sign: float) -> None:
        self.features[self.count], self.signs[self.count] = feature, sign
        self.count += 1

    @kernel(inline=True)
    def passes(self, sieve: Sieve, worth: float) -> bool:
        """Test the move that has been described, and forget it."""
        rise = variance = load_rise = 0.0
        for index in range(self.count):
            rise += self.signs[index] * self.weight(self.features[index])
            variance += self.variance(self.features[index], sieve.clock)
            load_rise += self.signs[index] * self.load(self.features[index])
        self.count = 0
        return not self.overloads(load_rise, sieve) and sieve.passes(rise, variance, worth)

    @kernel
    def fit(self, rise: float, sieve: Sieve) -> float:
        """Learn the measured rise of the move that has been described, forget it, and return the error.

        The rise is NaN if the costs before and after the move cannot be compared.
        """
        count, self.count, clock = self.count, 0, sieve.clock
        if count and sieve.load_rise == sieve.load_rise:
            self._fit_loads(count, sieve.load_rise)
        if count == 0 or rise != rise:
            return self.error
        error, all_unmeasured, all_stale = rise, 0.0, 0.0
        for index in range(count):
            unmeasured, stale = self._doubts(self.features[index], clock)
            error -= self.signs[index] * self.weight(self.features[index])
            all_unmeasured, all_stale = all_unmeasured + unmeasured, all_stale + stale
        precision = 1.0 / (all_unmeasured + all_stale + count * self.scatter)
        for index in range(count):
            unmeasured, stale = self._doubts(self.features[index], clock)
            share = (unmeasured + stale + self.scatter) * precision
            row = self.table[self.features[index] & (len(self.table) - 1)]
            row[_WEIGHT] += self.signs[index] * share * error
            row[_CERTAINTY] = 1.0 - min(1.0, (unmeasured + stale) * (1.0 - share) / self.ignorance)
            row[_STAMP] = clock
        self.error += CALIBRATION_RATE * (abs(error) - self.error)
        step = CALIBRATION_RATE * (min(error * error * precision, _LARGEST_SURPRISE) - 1.0) * precision
        self.ignorance = max(self.ignorance * (1.0 + step * all_unmeasured), _LEAST_VARIANCE)
        self.drift = max(self.drift * (1.0 + step * all_stale), _LEAST_VARIANCE)
        # Each term keeps enough of a share to grow again when the objective changes its ways.
        least = _LEAST_SCATTER * (self.drift + _LEAST_SCATTER * self.ignorance)
        self.scatter = max(self.scatter * (1.0 + step * count * self.scatter), least)
        self.drift = max(self.drift, _LEAST_DRIFT * self.scatter)
        self.ignorance = max(self.ignorance, _LEAST_IGNORANCE * self.drift)
        return abs(error)

    @kernel
    def _fit_loads(self, count: int, error: float) -> None:
        for index in range(count):
            error -= self.signs[index] * self.load(self.features[index])
        for index in range(count):
            self.table[self.features[index] & (len(self.table) - 1), _LOAD] += (
                self.signs[index] * error / count
            )
        self.load_error += CALIBRATION_RATE * (abs(error) - self.load_error)
