"""The Gaussian process against its textbook form in NumPy, and its derivatives against differences."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from skerry.strategies.models.fitting import ProcessFitter, Settings
from skerry.strategies.models.process import NOISE, GaussianProcess
from skerry.strategies.models.tuning import MODEL

VARIABLES, POINTS = 3, 20
OFFSETS = np.random.default_rng(0).normal(size=(POINTS, VARIABLES))
HERE = np.array([0.3, -0.2, 0.5])


def wavy(offsets):
    return np.sin(offsets @ [1.0, 0.5, -0.7]) + (offsets**2) @ [1.0, 3.0, 0.2]


def fitted(values, offsets=OFFSETS, fits=1, centre=0.0, noise=0.0):
    priors = dataclasses.replace(MODEL, warp_penalty=1e9).priors(VARIABLES)
    process, settings = GaussianProcess(VARIABLES, len(offsets) + 1), Settings(VARIABLES, priors)
    process.centre_value, process.pivot = centre, min(centre, values.min())
    fitter = ProcessFitter(VARIABLES, len(offsets), priors)
    for _ in range(fits):
        fitter.fit(process, settings, offsets, values, noise)
    return process, settings, fitter


def covariance(process, first, second):
    def matern(left, right):
        distance = process.sharpness * np.linalg.norm(left[:, None] - right, axis=2)
        return (1 + distance + distance**2 / 3) * np.exp(-distance)

    first, second, origin = first @ process.whitening, second @ process.whitening, np.zeros((1, VARIABLES))
    products, bowl = first @ second.T, np.outer((first**2).sum(axis=1), (second**2).sum(axis=1))
    rough = matern(first, second) - matern(first, origin) - matern(origin, second) + 1
    return np.tensordot(process.amplitudes[:NOISE], [products, products**2, bowl, rough], 1)


def data_covariance(process, fitter):
    noise, distortion = process.amplitudes[NOISE:]
    return covariance(process, OFFSETS, OFFSETS) + noise + np.diag(noise + distortion * fitter.distortions)


def test_predictions_are_the_posterior():
    process, _, fitter = fitted(wavy(OFFSETS), fits=5)
    across = covariance(process, HERE[None], OFFSETS)[0]
    shares = np.linalg.solve(data_covariance(process, fitter), across)
    assert process.look_at(HERE) * process.unit == pytest.approx(shares @ wavy(OFFSETS))
    variance = covariance(process, HERE[None], HERE[None])[0, 0] - shares @ across
    assert process.deviation() ** 2 == pytest.approx(variance)


def test_derivatives_match_differences():
    process, _, _ = fitted(wavy(OFFSETS), fits=5)

    def gradient(point, caution=0.0):
        process.look_at(point), process.deviation()
        process.gradient(caution, slope := np.zeros(VARIABLES))
        return slope

    expected = approx_fprime(HERE, lambda point: process.look_at(point) + 7 * process.deviation() ** 2)
    np.testing.assert_allclose(gradient(HERE, 7.0), expected, atol=1e-5)
    process.add_hessian(hessian := np.zeros((VARIABLES, VARIABLES)), 1.0)
    np.testing.assert_allclose(hessian, approx_fprime(HERE, gradient), atol=1e-5)


def test_the_metric_climbs_the_likelihood():
    process, _, fitter = fitted(wavy(OFFSETS))
    levels, whitening = wavy(OFFSETS) / process.unit, process.whitening.copy()

    def likelihood(change):
        change = change.reshape(VARIABLES, VARIABLES)
        process.whitening[:] = whitening @ np.linalg.cholesky(np.eye(VARIABLES) + (change + change.T) / 2)
        matrix = data_covariance(process, fitter)
        return -0.5 * (levels @ np.linalg.solve(matrix, levels) + np.linalg.slogdet(matrix)[1])

    slopes = approx_fprime(np.zeros(VARIABLES**2), likelihood, 1e-6).reshape(VARIABLES, VARIABLES)
    np.testing.assert_allclose(
        fitter.ascent, slopes - np.eye(VARIABLES) * slopes.trace() / VARIABLES, atol=1e-3
    )


def test_a_pending_point_narrows_the_spread_and_leaves_the_mean():
    process, _, _ = fitted(wavy(OFFSETS))
    mean, deviation = process.look_at(HERE), process.deviation()
    process.expect(HERE)
    assert process.look_at(HERE) == pytest.approx(mean) and process.deviation() < 0.2 * deviation


def test_noise_is_taken_out_of_the_centre():
    rng = np.random.default_rng(1)
    offsets = rng.normal(size=(150, VARIABLES))
    process, _, _ = fitted(
        (offsets**2).sum(axis=1) + 0.5 * rng.normal(size=150), offsets, 20, -1.0, noise=0.5
    )
    assert abs(process.believed_centre()) < 0.4
