"""Maps from position to value for variables whose range is very wide, or has no end.

A position has 16 digits, and steps and differences are shares of its range. Spread evenly from -1e12 to 1e12,
positions lie 2e-4 apart and the finest difference is 2e4 wide.

Checkpoints hold positions, so other constants here make another kind of `Box.mapping`.
"""

import math
import sys

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, Ints, Struct, clip, kernel, virtual

_WIDE = 2.0**15  # a range of this many times its value nearest 0, or 1, gets a lens there
_VAST = 2.0**24  # and one of this width gets another at the starting point
_KNEE = 2.0**-11  # the share of the range, on each side of a lens, in which it magnifies
_SPREAD = 2.0  # two thirds of an open variable's positions lie within three scales of its start
_REACH = 1e15  # in scales


class Warp(Struct, saved=False):
    """Each array has an entry for each of `variables`."""

    variables: Ints
    low: Floats
    high: Floats

    @virtual
    def place(self, point: Floats) -> None:
        """Replace the variables' positions by their values."""

    @virtual
    def locate(self, point: Floats) -> None:
        """Replace the variables' values by their positions."""

    def positions(self, points: np.ndarray) -> np.ndarray:
        rows = np.array(points, float, order="C", ndmin=2)
        self._locate_rows(rows)
        return rows.reshape(points.shape)[..., self.variables]

    @kernel
    def _locate_rows(self, points: FloatRows) -> None:
        for row in range(len(points)):
            self.locate(points[row])


def is_wide(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return high / _WIDE - low / _WIDE > np.maximum(1.0, np.abs(np.clip(0.0, low, high)))


class Lenses(Struct, saved=False):
    """For each variable, a place where its scale is magnified. Lengths along the scale are in e-folds."""

    centre: Floats
    scale: Floats  # the scale is even within this distance of the centre, and then logarithmic
    knee: Floats  # from this distance on, it is even again
    knee_length: Floats
    slope: Floats  # beyond the knee
    anchor: Floats  # the centre's position

    def __init__(self, centre: np.ndarray, scale: np.ndarray, knee: np.ndarray) -> None:
        super().__init__(
            centre=centre,
            scale=scale,
            knee=knee,
            knee_length=np.arcsinh(knee / scale),
            slope=np.hypot(knee, scale),
        )

    def lengths_to(self, values: np.ndarray) -> np.ndarray:
        lengths = values.copy()
        self._measure(lengths)
        return lengths

    @kernel
    def _measure(self, values: Floats) -> None:
        for index in range(len(values)):
            values[index] = self.length_to(index, values[index])

    @kernel(inline=True)
    def length_to(self, index: int, value: float) -> float:
        offset = value - self.centre[index]
        near = clip(offset, -self.knee[index], self.knee[index])
        return math.asinh(near / self.scale[index]) + (offset - near) / self.slope[index]

    @kernel(inline=True)
    def value_at(self, index: int, length: float) -> float:
        beyond = abs(length) - self.knee_length[index]
        if beyond <= 0.0:
            return self.centre[index] + self.scale[index] * math.sinh(length)
        return self.centre[index] + math.copysign(self.knee[index] + beyond * self.slope[index], length)


class WideWarp(Warp):
    """Even over nearly all of the range, as an optimum may lie anywhere, but for two lenses.

    They lie at the value nearest 0 and at the starting point, and each takes about 2% of the positions of a
    range of 1e12. Where a variable needs only one, both are the same.
    """

    lower: Lenses
    upper: Lenses
    middle: Floats  # the value from which on the upper lens counts
    border: Floats  # its position
    length: Floats

    def __init__(self, variables: np.ndarray, low: np.ndarray, high: np.ndarray, start: np.ndarray) -> None:
        knee, nearest = high * _KNEE - low * _KNEE, np.clip(0.0, low, high)
        scale = np.maximum(1.0, np.abs(nearest))
        # Enough to resolve every float near the start.
        start_scale = np.maximum(1.0, np.abs(start) * _KNEE / 4)
        needs_two = (knee > np.maximum(_VAST * _KNEE, 16 * start_scale)) & (abs(start - nearest) > 16)
        below, above = needs_two & (start < nearest), needs_two & (start > nearest)
        lower, upper = (
            Lenses(np.where(side, start, nearest), np.where(side, start_scale, scale), knee)
            for side in (below, above)
        )
        super().__init__(variables=variables, low=low, high=high, lower=lower, upper=upper)
        middle = self.middle = lower.centre / 2 + upper.centre / 2
        steps = [-lower.lengths_to(low), lower.lengths_to(middle), -upper.lengths_to(middle)]
        self.length = sum(steps) + upper.lengths_to(high)
        lower.anchor, self.border, upper.anchor = np.cumsum(steps, axis=0) / self.length

    @kernel
    def locate(self, point: Floats) -> None:
        for index, variable in enumerate(self.variables):
            lens = self.lower if point[variable] < self.middle[index] else self.upper
            point[variable] = lens.anchor[index] + lens.length_to(index, point[variable]) / self.length[index]

    @kernel
    def place(self, point: Floats) -> None:
        for index, variable in enumerate(self.variables):
            position = point[variable]
            lens = self.lower if position < self.border[index] else self.upper
            value = lens.value_at(index, (position - lens.anchor[index]) * self.length[index])
            point[variable] = _within(position, value, self.low[index], self.high[index])


class OpenWarp(Warp):
    """Most positions lie near the start. Toward an open end, values grow ever faster, up to a vast reach.

    A value lies some number of e-folds from the start, and that number is the tangent of an angle whose sine
    is even in the position. `low` and `high` are the bounds or else the reach.
    """

    centre: Floats
    scale: Floats
    log: Flags
    integer: Flags
    first_sine: Floats
    sine_span: Floats

    def __init__(
        self,
        variables: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        start: np.ndarray,
        integer: np.ndarray,
        log: np.ndarray,
    ) -> None:
        scale = np.maximum(np.abs(start), np.where(integer, 4.0, 1.0))
        most = np.where(integer, 2.0**52 - 1, sys.float_info.max)
        with np.errstate(over="ignore"):
            least_reach = np.where(log, np.maximum(start / _REACH, sys.float_info.min), -_REACH * scale)
            most_reach = _REACH * np.where(log, start, scale)
        least_reach = np.where(integer, np.ceil(least_reach), least_reach)
        super().__init__(
            variables=variables,
            low=np.where(np.isfinite(low), low, np.maximum(least_reach, -most)),
            high=np.where(np.isfinite(high), high, np.minimum(most_reach, most)),
            centre=start,
            scale=scale,
            log=log,
            integer=integer,
        )
        self.first_sine = self._sines(self.low - 0.5 * integer)
        self.sine_span = self._sines(self.high + 0.5 * integer) - self.first_sine

    def _sines(self, values: np.ndarray) -> np.ndarray:
        sines = values.copy()
        self._measure(sines)
        return sines

    @kernel
    def _measure(self, values: Floats) -> None:
        for index in range(len(values)):
            values[index] = self._sine(index, values[index])

    @kernel(inline=True)
    def _sine(self, index: int, value: float) -> float:
        centre, scale = self.centre[index], self.scale[index]
        folds = (
            np.log(value) - np.log(centre) if self.log[index] else math.asinh(value / scale - centre / scale)
        )
        return folds / math.hypot(_SPREAD, folds)

    def runaways(self, point: np.ndarray) -> np.ndarray:
        """For each variable, -1 or 1 if it lies within a factor of two or so of `low` or `high`, else 0."""
        sines, last_sine = self._sines(point[self.variables]), self.first_sine + self.sine_span
        at_top, at_bottom = 1 - sines < 1.04 * (1 - last_sine), 1 + sines < 1.04 * (1 + self.first_sine)
        return at_top.astype(int) - at_bottom

    @kernel
    def locate(self, point: Floats) -> None:
        for index, variable in enumerate(self.variables):
            point[variable] = (self._sine(index, point[variable]) - self.first_sine[index]) / self.sine_span[
                index
            ]

    @kernel
    def place(self, point: Floats) -> None:
        for index, variable in enumerate(self.variables):
            position, centre = point[variable], self.centre[index]
            sine = self.first_sine[index] + position * self.sine_span[index]
            folds = _SPREAD * sine / math.sqrt((1.0 - sine) * (1.0 + sine))
            if self.log[index]:
                value = centre * math.exp(folds)
            else:
                value = centre + self.scale[index] * math.sinh(folds)
            value = np.floor(value + 0.5) if self.integer[index] else value
            point[variable] = _within(position, value, self.low[index], self.high[index])


@kernel(inline=True)
def _within(position: float, value: float, low: float, high: float) -> float:
    """The ends give the bounds exactly, whatever was rounded on the way."""
    return low if position <= 0.0 else high if position >= 1.0 else clip(value, low, high)
