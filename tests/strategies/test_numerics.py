"""The strategies' kernels, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

from skerry.compiled import Rng, kernel
from skerry.compiled.algebra import cholesky, solve_factored
from skerry.strategies.cma.gaussian import Gaussian
from skerry.strategies.cma.strategy import fold, unfold
from skerry.strategies.local.descent import Curvature
from skerry.strategies.local.quadratic import Programme


def positive_definite(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


@kernel
def draw_normals(rng, values):
    for index in range(len(values)):
        values[index] = rng.normal()


def test_normals_follow_the_normal_distribution_into_the_tails():
    values = np.zeros(2_000_000)
    draw_normals(Rng(position=1), values)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 85), np.inf]
    expected = len(values) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-3


def test_cholesky_factors_solves_and_resumes():
    rng = np.random.default_rng(0)
    matrix, vector, factor = positive_definite(rng, 9), rng.normal(size=9), np.zeros((9, 9))
    assert cholesky(matrix[:4], factor, 0) and cholesky(matrix, factor, 4)
    np.testing.assert_allclose(factor, np.linalg.cholesky(matrix), atol=1e-12)
    expected = np.linalg.solve(matrix, vector)
    solve_factored(factor, vector)
    np.testing.assert_allclose(vector, expected)
    assert not cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]), factor, 0)


def test_folding_stays_in_bounds_and_unfolding_undoes_it():
    assert all(0 <= fold(value) <= 1 for value in np.linspace(-7, 7, 999))
    for position in (0.0, 0.001, 0.05, 0.5, 0.97, 1.0):
        assert fold(unfold(position)) == pytest.approx(position, abs=1e-15)


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_generation_updates_the_distribution_as_the_equations_say(diagonal):
    genes, size = 5, 12
    gaussian, order = Gaussian(genes, size, diagonal), np.random.default_rng(0).permutation(size)
    gaussian.reset(0.1)
    gaussian.resize(size)
    gaussian.stretch[:] = 0.1
    gaussian.sample(size, Rng(position=3))
    steps, weights = gaussian.steps.T[order], gaussian.weights
    assert gaussian.update(order)
    assert weights[weights > 0].sum() == pytest.approx(1) and weights[-1] < 0
    np.testing.assert_allclose(gaussian.mean, 0.1 * np.maximum(weights, 0) @ steps)
    active = np.where(weights > 0, weights, weights * genes / (steps**2).sum(axis=1))
    one, many = gaussian.rank_one_rate, gaussian.rank_mu_rate
    expected = (1 - one - many * weights.sum()) * np.eye(genes)
    expected += one * np.outer(gaussian.path, gaussian.path) + many * (steps.T * active) @ steps
    np.testing.assert_allclose(gaussian.variances, np.diag(expected))
    if not diagonal:
        np.testing.assert_allclose(gaussian.covariance, np.tril(expected))


def test_the_two_loop_recursion_is_the_bfgs_update():
    rng = np.random.default_rng(1)
    moves = rng.normal(size=(6, 4))
    changes = moves @ positive_definite(rng, 4)
    curvature = Curvature(moves=moves, changes=changes, products=np.zeros(6), shares=np.zeros(6))
    for _ in range(5):
        curvature.accept()
    inverse = curvature.scale * np.eye(4)
    for move, change in zip(moves[:5], changes):
        projection = np.eye(4) - np.outer(move, change) / (move @ change)
        inverse = projection @ inverse @ projection.T + np.outer(move, move) / (move @ change)
    vector = rng.normal(size=4)
    expected = inverse @ vector
    curvature.apply(vector)
    np.testing.assert_allclose(vector, expected)


@pytest.mark.parametrize("seed", range(20))
def test_the_quadratic_programme_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    hessian, gradient, programme = positive_definite(rng, 4), 10 * rng.normal(size=4), Programme(4, 7)
    normals = rng.normal(size=(7, 4))
    normals[6] = normals[0]  # rows may depend on each other
    programme.normals[:] = normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    limits = normals @ rng.uniform(-1, 1, 4) + 0.3 * rng.random(7)
    programme.limits[:] = np.r_[limits, np.ones(8)]
    assert programme.solve(np.linalg.cholesky(hessian), gradient, 1e6)
    expected = optimize.minimize(
        lambda step: gradient @ step + step @ hessian @ step / 2,
        np.zeros(4),
        method="SLSQP",
        bounds=[(-1, 1)] * 4,
        constraints=optimize.LinearConstraint(normals, ub=limits),
        tol=1e-13,
    )
    np.testing.assert_allclose(programme.step, expected.x, atol=1e-5)
