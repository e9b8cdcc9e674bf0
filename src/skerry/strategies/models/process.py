"""A Gaussian process that is pinned to a centre: its predictions, their spread and their derivatives.

The method is that of Rasmussen and Williams (2006), conditioned on the centre's value.
Points are offsets from the centre, and values are changes from the centre's. The covariance is a sum of
parts, so that one model is an exact quadratic where the data allow it and a smoother where they do not.
"""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Struct, clip, fill, flat, kernel, short_loops, virtual
from skerry.compiled.algebra import add_product, add_scaled, dot

# The parts. BOWL is the quadratic whose level sets are the metric's spheres, and ROUGH is Matern's 5/2.
# NOISE is the same at every point, and DISTORTION grows with the value, so that outliers count for little.
LINEAR, QUADRATIC, BOWL, ROUGH, NOISE, DISTORTION = range(6)
PARTS = 6
_FARTHEST = 1e50  # of levels, whose squares must stay finite


@kernel(inline=True)
def matern_less_one(distance: float, decay: float) -> float:
    """Return Matern's 5/2 covariance less one. `decay` is exp(-distance).

    Near 0, a series keeps the digits that the subtraction would lose.
    """
    square = distance * distance
    series = square * (
        -1 / 6 + square * (1 / 24 + distance * (-1 / 45 + distance * (1 / 144 - distance / 630)))
    )
    return series if distance < 0.02 else (1.0 + distance + square / 3.0) * decay - 1.0


class GaussianProcess(Struct, saved=False):
    """A `ProcessFitter` fills it. To predict, call `look_at`, and then ask about that point."""

    size: int
    whitening: FloatRows  # its transpose takes an offset to coordinates in which the metric is Euclid's
    amplitudes: Floats  # by part
    sharpness: float  # of the rough part: the root of 5, over its length
    coordinates: FloatRows  # a column for each point
    squares: Floats  # by point, its squared length
    pins: Floats  # by point, the rough part's covariance with the centre, less one
    weights: Floats  # by point, in the mean
    inverse_factor: FloatRows  # of the points' covariance

    pivot: float  # values are warped by a power of their distance from here
    knee: float  # the distance up to which that is nearly linear
    power: float
    centre_value: float
    unit: float  # of the warped values

    point: Floats  # the coordinates of the point that is looked at
    square: float
    products: Floats  # by point of the data, with that point
    distances: Floats
    decays: Floats
    covariances: Floats
    shares: Floats  # by point of the data, the weight of its value in the prediction

    pulls: Floats
    slope: Floats
    bend: FloatRows
    half_bend: FloatRows

    def __init__(self, variables: int, capacity: int) -> None:
        by_point = "squares pins weights products distances decays covariances shares pulls"
        super().__init__(
            amplitudes=np.zeros(PARTS),
            coordinates=np.zeros((variables, capacity)),
            inverse_factor=np.zeros((capacity, capacity)),
            **{name: np.zeros(capacity) for name in by_point.split()},
            **{name: np.zeros(variables) for name in ("point", "slope")},
            **{name: np.zeros((variables, variables)) for name in ("whitening", "bend", "half_bend")},
        )

    @kernel
    def level(self, value: float) -> float:
        """Return a value in the units that the process predicts."""
        if self.power == 1.0:
            return clip((value - self.centre_value) / self.unit, -_FARTHEST, _FARTHEST)
        warped = self._warp(value) - self._warp(self.centre_value)
        return clip(warped * (self.knee / self.unit), -_FARTHEST, _FARTHEST)

    @kernel
    def value(self, level: float) -> float:
        """Invert `level`. Below the pivot, where there are no data, the warp goes on as a straight line."""
        if self.power == 1.0:
            return self.centre_value + level * self.unit
        warped = self._warp(self.centre_value) + level * (self.unit / self.knee)
        if warped > 0.0:
            warped = math.expm1(math.log1p(self.power * warped) / self.power if self.power else warped)
        return self.pivot + self.knee * warped

    def believed_centre(self) -> float:
        """Return the centre's value, less the noise that the other points show it to have."""
        shift = float(self.amplitudes[NOISE] * self.weights[: self.size].sum())
        return self.centre_value + shift * self.centre_unit()

    @virtual
    def centre_unit(self) -> float:
        """Return what a change of 1 in `level` is worth near the centre."""
        unit = self.unit * (1.0 + abs(self.centre_value - self.pivot) / self.knee) ** (1.0 - self.power)
        return clip(unit, 1e-300, 1e300)

    @kernel
    def _warp(self, value: float) -> float:
        logarithm = math.log1p(min(abs(value - self.pivot) / self.knee, _FARTHEST))
        warped = math.expm1(self.power * logarithm) / self.power if self.power else logarithm
        return math.copysign(warped, value - self.pivot)

    @kernel(reorder=True)
    def look_at(self, offset: Floats) -> float:
        """Return the mean there."""
        short_loops()
        point, parts, products = self.point, self.amplitudes, self.products[: self.size]
        fill(point, 0.0)
        fill(products, 0.0)
        for variable in range(len(point)):
            add_scaled(point, offset[variable], self.whitening[variable])
        for variable in range(len(point)):
            add_scaled(products, point[variable], self.coordinates[variable])
        square = self.square = dot(point, point)
        pin = self.pin(square)
        for row in range(self.size):
            product = products[row]
            distance = self.sharpness * math.sqrt(max(0.0, square + self.squares[row] - 2.0 * product))
            self.distances[row], self.decays[row] = distance, math.exp(-distance)
            self.covariances[row] = (
                (parts[LINEAR] + parts[QUADRATIC] * product) * product
                + parts[BOWL] * square * self.squares[row]
                + parts[ROUGH] * (matern_less_one(distance, self.decays[row]) - pin - self.pins[row])
            )
        return dot(self.covariances[: self.size], self.weights)

    @kernel
    def pin(self, square: float) -> float:
        """Return the rough part's covariance with the centre, less one, at this squared distance."""
        distance = self.sharpness * math.sqrt(square)
        return matern_less_one(distance, math.exp(-distance))

    @kernel
    def pin_slope(self, square: float) -> float:
        """Return the derivative of `pin`."""
        distance = self.sharpness * math.sqrt(square)
        return -(self.sharpness**2) / 6.0 * (1.0 + distance) * math.exp(-distance)

    @kernel(reorder=True)
    def deviation(self) -> float:
        """Return the standard deviation of the prediction's error."""
        short_loops()
        parts, square, explained = self.amplitudes, self.square, 0.0
        fill(self.shares[: self.size], 0.0)
        for row in range(self.size):
            term = dot(self.covariances[: row + 1], self.inverse_factor[row])
            add_scaled(self.shares[: row + 1], term, self.inverse_factor[row])
            explained += term * term
        prior = (parts[LINEAR] + (parts[QUADRATIC] + parts[BOWL]) * square) * square
        prior -= 2.0 * parts[ROUGH] * self.pin(square)
        return math.sqrt(max(prior - explained, 1e-13 * prior + 1e-300))

    @kernel(reorder=True)
    def gradient(self, caution: float, target: Floats) -> None:
        """Write the gradient of the mean plus `caution` times the variance.

        Unless `caution` is 0, call `deviation` first.
        """
        short_loops()
        parts, pulls, pin_slope = self.amplitudes, self.pulls[: self.size], self.pin_slope(self.square)
        outwards = parts[LINEAR] + 2.0 * (parts[QUADRATIC] + parts[BOWL]) * self.square
        outwards = 2.0 * caution * (outwards - 2.0 * parts[ROUGH] * pin_slope)
        for row in range(self.size):
            weight = self.weights[row] - (2.0 * caution * self.shares[row] if caution else 0.0)
            rough = self._rough_slope(row)
            pulls[row] = weight * (parts[LINEAR] + 2.0 * (parts[QUADRATIC] * self.products[row] - rough))
            outwards += 2.0 * weight * (rough - parts[ROUGH] * pin_slope + parts[BOWL] * self.squares[row])
        for variable in range(len(target)):
            self.slope[variable] = dot(pulls, self.coordinates[variable]) + outwards * self.point[variable]
        for variable in range(len(target)):
            target[variable] = dot(self.slope, self.whitening[variable])

    @kernel(inline=True)
    def _rough_slope(self, row: int) -> float:
        """Return the derivative of the rough part by the squared distance."""
        return (
            -self.amplitudes[ROUGH] * self.sharpness**2 / 6.0 * (1.0 + self.distances[row]) * self.decays[row]
        )

    @kernel(reorder=True)
    def add_hessian(self, target: FloatRows, factor: float) -> None:
        """Add a multiple of the mean's Hessian to the target."""
        short_loops()
        parts, point, weights = self.amplitudes, self.point, self.weights[: self.size]
        rough = parts[ROUGH] * self.sharpness**4 / 3.0
        pin_slope, diagonal, total = parts[ROUGH] * self.pin_slope(self.square), 0.0, 0.0
        for row in range(self.size):
            diagonal += (
                2.0 * weights[row] * (self._rough_slope(row) - pin_slope + parts[BOWL] * self.squares[row])
            )
            total += weights[row]
        pinned = total * rough * math.exp(-self.sharpness * math.sqrt(self.square))
        for first in range(len(point)):
            along, away = self.coordinates[first], 0.0
            for row in range(self.size):
                outwards = weights[row] * rough * self.decays[row] * (point[first] - along[row])
                self.pulls[row] = 2.0 * parts[QUADRATIC] * weights[row] * along[row] - outwards
                away += outwards
            for second in range(first + 1):
                bend = dot(self.pulls[: self.size], self.coordinates[second])
                bend += (away - pinned * point[first]) * point[second] + diagonal * (first == second)
                self.bend[first, second] = self.bend[second, first] = bend
        fill(flat(self.half_bend), 0.0)
        add_product(self.half_bend, 1.0, self.whitening, self.bend)
        add_product(target, factor, self.half_bend, self.whitening)

    @virtual
    def expect(self, offset: Floats) -> None:
        """Take in a point whose value is still to come. That narrows the spread, and leaves the mean."""
        self.look_at(offset)
        new, spread = self.size, self.deviation()
        if new == len(self.weights) or not 1e-20 < self.square < 1e4:
            return
        spread = math.sqrt(spread**2 + self.amplitudes[NOISE] + 1e-11 * self.amplitudes[LINEAR] * self.square)
        for row in range(new):
            self.inverse_factor[new, row] = -self.shares[row] / spread
        self.inverse_factor[new, new], self.weights[new] = 1.0 / spread, 0.0
        self.squares[new], self.pins[new] = self.square, self.pin(self.square)
        for variable in range(len(offset)):
            self.coordinates[variable, new] = self.point[variable]
        self.size += 1

    @virtual
    def predict(self, offsets: FloatRows, means: Floats, deviations: Floats) -> None:
        for row in range(len(offsets)):
            means[row] = self.look_at(offsets[row])
            deviations[row] = self.deviation()
