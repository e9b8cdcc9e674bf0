"""Fitting a Gaussian process, and learning its settings from the same data.

Each fit moves the settings one step up the marginal likelihood: the amplitudes by MacKay's fixed point,
the length and the metric along their gradients, and the warp to a neighbouring power. The data change
by a point or a batch between fits, so the settings keep up at the cost of one factorisation.
"""

import math

import numpy as np

from skerry.compiled import (
    FloatRows,
    Floats,
    Struct,
    clip,
    copy_into,
    fill,
    flat,
    kernel,
    short_loops,
    virtual,
)
from skerry.compiled.algebra import add_product, add_scaled, cholesky, dot, invert_lower
from skerry.strategies.models.process import (
    BOWL,
    DISTORTION,
    LINEAR,
    NOISE,
    PARTS,
    QUADRATIC,
    ROUGH,
    GaussianProcess,
    matern_less_one,
)

_JITTER = 1e-12
_POWER_STEP, _MOST_POWER = 0.25, 2.0


class Priors(Struct, saved=False):
    """Where the settings start, and how fast they may leave. Lengths are in the data's median distance."""

    amplitudes: Floats  # by part
    floors: Floats  # as shares of the largest amplitude
    amplitude_rate: float
    amplitude_leap: float  # the largest factor that one fit asks for
    amplitude_pull: float  # back to where they started, for a part that explains little
    length: float
    length_range: float  # the factor by which it may differ
    length_rate: float
    turning_rate: float  # of the whole metric
    stretching_rate: float  # of its diagonal
    knee: float  # of the warp, in median distances from the pivot
    warp_penalty: float  # in log likelihood, for a power that differs from 1 by 1


class Settings(Struct):
    """What is learnt about one function."""

    factor: FloatRows  # Cholesky's, of the metric; its determinant is 1
    amplitudes: Floats
    length: float
    power: float
    fits: int

    def __init__(self, variables: int, priors: Priors) -> None:
        super().__init__(factor=np.eye(variables), amplitudes=np.zeros(PARTS))
        self.reset(priors)

    def reset(self, priors: Priors) -> None:
        self.factor[:], self.amplitudes[:] = np.eye(len(self.factor)), priors.amplitudes
        self.length, self.power = priors.length, 1.0

    @kernel(reorder=True)
    def measure(self, offsets: FloatRows, squares: Floats) -> None:
        """Fill `squares` with the offsets' squared lengths in the metric."""
        for row in range(len(offsets)):
            total = 0.0
            for column in range(len(self.factor)):
                along = 0.0
                for variable in range(column, len(self.factor)):
                    along += offsets[row, variable] * self.factor[variable, column]
                total += along * along
            squares[row] = total


@kernel
def _median(values: Floats) -> float:
    """Return the median of the values that are above 0, or 1 if there are none."""
    short_loops()
    zeros = 0
    for value in values:
        zeros += not value > 0.0
    median = math.inf
    for value in values:
        below = 0
        for other in range(len(values)):
            below += values[other] <= value
        if value > 0.0 and 2 * below > len(values) + zeros:
            median = min(median, value)
    return median if median < math.inf else 1.0


class ProcessFitter(Struct, saved=False):
    """Scratch space, which many processes can share. Matrices over points are lower triangles."""

    priors: Priors
    products: FloatRows
    roughness: FloatRows  # the rough part at amplitude 1
    slopes: FloatRows  # its derivative by the squared distance
    factor: FloatRows  # of the covariance
    distortions: Floats  # by point, that part at amplitude 1
    levels: Floats
    row: Floats

    fitted: Floats  # by part, its share of the data's squared norm
    expected: Floats  # and what that would be if the amplitude were right
    own: Floats  # by point, the likelihood's derivative by its squared length
    pulled: FloatRows
    ascent: FloatRows  # the likelihood's gradient by the metric, where that is the identity
    turned: FloatRows
    metric: FloatRows
    stretches: Floats

    def __init__(self, variables: int, capacity: int, priors: Priors) -> None:
        super().__init__(
            priors=priors,
            pulled=np.zeros((variables, capacity)),
            stretches=np.zeros(variables),
            **{
                name: np.zeros((capacity, capacity)) for name in ("products", "roughness", "slopes", "factor")
            },
            **{name: np.zeros((variables, variables)) for name in ("ascent", "turned", "metric")},
            **{name: np.zeros(capacity) for name in ("distortions", "levels", "row", "own")},
            **{name: np.zeros(PARTS) for name in ("fitted", "expected")},
        )

    @virtual
    def fit(
        self, process: GaussianProcess, settings: Settings, offsets: FloatRows, values: Floats, noise: float
    ) -> None:
        """Set the process's pivot and centre value first. `noise` is the least standard deviation."""
        process.size = len(values)
        self._place(process, settings, offsets)
        self._scale(process, values)
        copy_into(process.amplitudes, settings.amplitudes)
        process.amplitudes[NOISE] = max(process.amplitudes[NOISE], (noise / process.unit) ** 2)
        self._factor(process)
        norm = self._choose_warp(process, settings, values)
        self._solve(process, norm / len(values) if norm > 0.0 else 1.0)
        settings.fits += 1
        if norm > 0.0:
            by_length = self._differentiate(process)
            self._learn_amplitudes(process, settings, by_length)
            self._learn_metric(process, settings)

    @kernel(reorder=True)
    def _place(self, process: GaussianProcess, settings: Settings, offsets: FloatRows) -> None:
        squares = process.squares[: process.size]
        settings.measure(offsets, squares)
        scale = 1.0 / math.sqrt(_median(squares))
        process.sharpness = math.sqrt(5.0) / settings.length
        fill(flat(process.whitening), 0.0)
        add_scaled(flat(process.whitening), scale, flat(settings.factor))
        for row in range(process.size):
            fill(process.point, 0.0)
            for variable in range(len(process.point)):
                add_scaled(process.point, offsets[row, variable], process.whitening[variable])
            for variable in range(len(process.point)):
                process.coordinates[variable, row] = process.point[variable]
            squares[row] = dot(process.point, process.point)
            process.pins[row] = process.pin(squares[row])

    @kernel
    def _scale(self, process: GaussianProcess, values: Floats) -> None:
        distances = self.row[: len(values)]
        for row in range(len(values)):
            distances[row] = abs(values[row] - process.centre_value)
        process.unit = _median(distances)
        for row in range(len(values)):
            distances[row] = abs(values[row] - process.pivot)
        typical = _median(distances)
        process.knee = self.priors.knee * typical
        for row in range(len(values)):
            self.distortions[row] = min(distances[row] / typical, 1e50) ** 2

    @kernel(reorder=True)
    def _factor(self, process: GaussianProcess) -> None:
        short_loops()
        parts, squares, factor = process.amplitudes, process.squares, self.factor
        for row in range(process.size):
            products, covariances = self.products[row, : row + 1], factor[row]
            fill(products, 0.0)
            for coordinates in process.coordinates:
                add_scaled(products, coordinates[row], coordinates)
            for other in range(row + 1):
                product = products[other]
                distance = process.sharpness * math.sqrt(
                    max(0.0, squares[row] + squares[other] - 2.0 * product)
                )
                decay = math.exp(-distance)
                rough = matern_less_one(distance, decay) - process.pins[row] - process.pins[other]
                self.roughness[row, other] = rough
                self.slopes[row, other] = -(process.sharpness**2) / 6.0 * (1.0 + distance) * decay
                covariances[other] = (
                    (parts[LINEAR] + parts[QUADRATIC] * product) * product
                    + parts[BOWL] * squares[row] * squares[other]
                    + parts[ROUGH] * rough
                    + parts[NOISE]  # the centre's, which is in every change
                )
            covariances[row] *= 1.0 + _JITTER
            covariances[row] += parts[NOISE] + parts[DISTORTION] * self.distortions[row]
        for column in range(process.size):
            known, whole = factor[column, :column], factor[column, column]
            pivot = whole - dot(known, known)
            # A point that rounding has made depend on the others is all but ignored.
            factor[column, column] = math.sqrt(
                pivot if pivot > 0.1 * _JITTER * whole else 1e-6 * whole + 1e-300
            )
            inverse = 1.0 / factor[column, column]
            for row in range(column + 1, process.size):
                factor[row, column] = (factor[row, column] - dot(known, factor[row])) * inverse
        invert_lower(factor[: process.size], process.inverse_factor)

    @kernel
    def _choose_warp(self, process: GaussianProcess, settings: Settings, values: Floats) -> float:
        """Try the next power up or down. Whiten the better one's levels into `row`; return their norm."""
        stretch = 0.0
        for value in values:
            stretch += math.log1p(min(abs(value - process.pivot) / process.knee, 1e50))
        other = clip(settings.power + _POWER_STEP * (settings.fits % 2 * 2 - 1), 0.0, _MOST_POWER)
        best, norm = -math.inf, 0.0
        for power in (other, settings.power):
            norm = self._whiten(process, values, power)
            likelihood = (power - 1.0) * stretch - 0.5 * len(values) * math.log(norm + 1e-300)
            likelihood -= self.priors.warp_penalty * abs(power - 1.0)
            if likelihood >= best:
                best, settings.power = likelihood, power
        return norm if process.power == settings.power else self._whiten(process, values, settings.power)

    @kernel(reorder=True)
    def _whiten(self, process: GaussianProcess, values: Floats, power: float) -> float:
        process.power = power
        for row in range(len(values)):
            self.levels[row] = process.level(values[row])
            self.row[row] = dot(self.levels[: row + 1], process.inverse_factor[row])
        return dot(self.row[: len(values)], self.row)

    @kernel(reorder=True)
    def _solve(self, process: GaussianProcess, variance: float) -> None:
        """Scale all parts by the factor that fits best, and find the weights."""
        short_loops()
        fill(process.weights, 0.0)
        scale = 1.0 / math.sqrt(variance)
        for row in range(process.size):
            inverse = process.inverse_factor[row, : row + 1]
            add_scaled(process.weights[: row + 1], self.row[row] / variance, inverse)
            for column in range(row + 1):
                inverse[column] *= scale
        for part in range(PARTS):
            process.amplitudes[part] *= variance

    @kernel(reorder=True)
    def _differentiate(self, process: GaussianProcess) -> float:
        """Fill `fitted`, `expected`, `own` and `pulled`. Return the derivative by the length's logarithm."""
        short_loops()
        parts, squares, weights, own = process.amplitudes, process.squares, process.weights, self.own
        for sums in (self.fitted, self.expected, own):
            fill(sums, 0.0)
        pin_slopes, by_sharpness = self.levels, 0.0
        for row in range(process.size):
            pin_slopes[row] = process.pin_slope(squares[row])
            precisions, excesses = self.factor[row, : row + 1], self.row[: row + 1]
            fill(precisions, 0.0)
            for later in range(row, process.size):
                add_scaled(precisions, process.inverse_factor[later, row], process.inverse_factor[later])
            precisions[row] *= 0.5  # so that twice the triangle is the whole
            for other in range(row + 1):
                excesses[other] = weights[row] * weights[other] * (0.5 if other == row else 1.0)
            self._add_parts(self.fitted, row, excesses, squares)
            self._add_parts(self.expected, row, precisions, squares)
            outwards = 0.0
            for other in range(row + 1):
                excess, product = excesses[other] - precisions[other], self.products[row, other]
                slope = parts[ROUGH] * self.slopes[row, other]
                here, there = slope - parts[ROUGH] * pin_slopes[row], slope - parts[ROUGH] * pin_slopes[other]
                excesses[other] = excess * (parts[LINEAR] + 2.0 * (parts[QUADRATIC] * product - slope))
                outwards += excess * (parts[BOWL] * squares[other] + here)
                own[other] += excess * (parts[BOWL] * squares[row] + there)
                by_sharpness += excess * (
                    here * squares[row] + there * squares[other] - 2.0 * slope * product
                )
            own[row] += outwards
            for variable in range(len(self.pulled)):
                self.pulled[variable, row] = dot(excesses, process.coordinates[variable])
        return -2.0 * by_sharpness

    @kernel(reorder=True)
    def _add_parts(self, sums: Floats, row: int, shares: Floats, squares: Floats) -> None:
        """Add twice the inner product of a row of the triangle with that row of each part."""
        short_loops()
        linear = quadratic = bowl = rough = total = 0.0
        for other in range(row + 1):
            share, product = 2.0 * shares[other], self.products[row, other]
            linear += share * product
            quadratic += share * product * product
            bowl += share * squares[other]
            rough += share * self.roughness[row, other]
            total += share
        sums[LINEAR] += linear
        sums[QUADRATIC] += quadratic
        sums[BOWL] += bowl * squares[row]
        sums[ROUGH] += rough
        sums[NOISE] += total + 2.0 * shares[row]
        sums[DISTORTION] += 2.0 * shares[row] * self.distortions[row]

    @kernel
    def _learn_amplitudes(self, process: GaussianProcess, settings: Settings, by_length: float) -> None:
        priors, largest = self.priors, 0.0
        for part in range(PARTS):
            amplitude, expected = process.amplitudes[part], max(self.expected[part], 1e-300)
            ratio = clip(self.fitted[part] / expected, 1.0 / priors.amplitude_leap, priors.amplitude_leap)
            pull = priors.amplitude_pull / (1.0 + amplitude * expected) if part < NOISE else 0.0
            amplitude *= ratio**priors.amplitude_rate
            settings.amplitudes[part] = clip(
                amplitude ** (1.0 - pull) * priors.amplitudes[part] ** pull, 1e-30, 1e30
            )
            largest = max(largest, settings.amplitudes[part])
        for part in range(PARTS):
            settings.amplitudes[part] = max(settings.amplitudes[part], priors.floors[part] * largest)
        evidence = 2.0 + max(0.0, process.amplitudes[ROUGH] * self.expected[ROUGH])
        length = settings.length * math.exp(clip(priors.length_rate * by_length / evidence, -0.3, 0.3))
        length *= (priors.length / length) ** 0.05
        settings.length = clip(
            length, priors.length / priors.length_range, priors.length * priors.length_range
        )

    @kernel(reorder=True)
    def _learn_metric(self, process: GaussianProcess, settings: Settings) -> None:
        priors, ascent, variables = self.priors, self.ascent, len(self.ascent)
        for variable in range(variables):
            pulled = self.pulled[variable, : process.size]
            for row in range(process.size):
                pulled[row] += self.own[row] * process.coordinates[variable, row]
            for other in range(variables):
                ascent[variable, other] = dot(pulled, process.coordinates[other])
        trace = 0.0
        for variable in range(variables):
            trace += ascent[variable, variable]
        for variable in range(variables):
            ascent[variable, variable] -= trace / variables
            for other in range(variable):
                mean = 0.5 * (ascent[variable, other] + ascent[other, variable])
                ascent[variable, other] = ascent[other, variable] = mean
        steepness = math.sqrt(dot(flat(ascent), flat(ascent)))
        if not steepness < math.inf:
            return
        damping = 1.0 / (1.0 + steepness / 20.0)
        fill(flat(self.turned), 0.0)
        add_product(self.turned, 1.0, settings.factor, ascent)
        self._choose_stretches(settings.factor, damping * priors.stretching_rate)
        rate = min(damping * priors.turning_rate, 0.6 / steepness)
        for variable in range(variables):
            for other in range(variables):
                moved = settings.factor[variable, other] + rate * self.turned[variable, other]
                self.turned[variable, other] = self.stretches[variable] * moved
        self._adopt(settings.factor)

    @kernel(reorder=True)
    def _choose_stretches(self, factor: FloatRows, rate: float) -> None:
        """Choose a faster step for each variable's own scale. It slows as that is correlated with others."""
        inverse = self.metric
        invert_lower(factor, inverse)
        for variable in range(len(factor)):
            slope = freedom = 0.0
            for other in range(variable, len(factor)):
                slope += inverse[other, variable] * self.turned[variable, other]
                freedom += inverse[other, variable] ** 2
            tightness = dot(factor[variable], factor[variable])
            step = clip(rate * slope / (tightness * freedom), -0.3, 0.3)
            self.stretches[variable] = math.exp(step)

    @kernel(reorder=True)
    def _adopt(self, factor: FloatRows) -> None:
        """Make `turned` triangular again, within what doubles can hold, and with a determinant of 1."""
        metric, variables, largest = self.metric, len(factor), 0.0
        fill(flat(metric), 0.0)
        add_product(metric, 1.0, self.turned, self.turned)
        for variable in range(variables):
            largest = max(largest, metric[variable, variable])
        for variable in range(variables):
            metric[variable, variable] += 1e-13 * metric[variable, variable] + 1e-16 * largest
        fill(flat(self.turned), 0.0)
        if cholesky(metric, self.turned, 0):
            size = 0.0
            for variable in range(variables):
                size += math.log(self.turned[variable, variable]) / variables
            fill(flat(factor), 0.0)
            add_scaled(flat(factor), math.exp(-size), flat(self.turned))
