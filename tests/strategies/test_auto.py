"""`auto`, `cma` and `de` on the kinds of problem that each is there for."""

import cocoex
import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import skerry
from skerry.benchmarks import rastrigin, rosenbrock, sphere
from skerry.methods import Auto, Cma, Differential, FuzzyControl

METHODS = ["auto", "cma", "de"]
CUBE = [(-5, 5)]


def solve(fun, space, **options):
    return skerry.minimize(fun, space, **{"rng": 1, "workers": 1, **options})


def ellipsoid(size):
    rng = np.random.default_rng(size)
    matrix = np.linalg.qr(rng.normal(size=(size, size)))[0] * np.logspace(0, 3, size)
    centre = rng.uniform(-4, 4, size)
    return lambda points: (((points - centre) @ matrix) ** 2).sum(axis=1)


def trail(fun, space, method, seed=1, budget=1500):
    seen = []
    solve(lambda x: seen.append(x) or fun(x), space, method=method, max_evals=budget, rng=seed)
    return np.array(seen)


@pytest.mark.parametrize(("method", "budget"), [("auto", 2000), ("cma", 10_000), ("de", 30_000)])
def test_a_rotated_ill_conditioned_valley(method, budget):
    assert solve(ellipsoid(8), CUBE * 8, method=method, batch=True, max_evals=budget).fun < 1e-8


@pytest.mark.parametrize(
    ("size", "function"), [(1, rastrigin), (20, rastrigin), (500, rastrigin), (20, rosenbrock)]
)
def test_auto_needs_a_few_hundred_evaluations_for_each_variable(size, function):
    shifted = function.shifted(np.linspace(-2.3, 1.7, size))
    assert solve(shifted, CUBE * size, max_evals=600 * size, target=1e-8).success


def test_diagonal_cma_scales_to_many_variables():
    assert solve(sphere.shifted(1.5), CUBE * 300, method="cma", max_evals=80_000).fun < 1e-8


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_the_cost_changes_nothing(method):
    function, box = rastrigin.shifted(0.7), CUBE * 3
    expected = trail(function, box, method)
    for scale in (2.0**-60, 2.0**60):  # powers of two, which round alike
        np.testing.assert_array_equal(trail(lambda x, s=scale: s * function(x), box, method), expected)


@pytest.mark.parametrize("method", METHODS)
def test_the_offset_of_the_cost_changes_nothing(method):
    def cost(x):  # in steps that an offset cannot round
        return 1 + round(2**20 * rosenbrock(x)) / 2**20

    if method == "auto":  # the coordinate search allows for rounding, which does depend on the offset
        method = Auto(strategies=("models",))
    expected = trail(cost, CUBE * 4, method, budget=190)
    for offset in (-1000, 1000):
        moved = trail(lambda x, o=offset: cost(x) + o, CUBE * 4, method, budget=190)
        np.testing.assert_array_equal(moved, expected)


@pytest.mark.parametrize("method", METHODS)
def test_the_origin_means_nothing(method):
    def cost(x):
        return np.floor(64 * x) @ [1, -2, 3] % 17

    moved = trail(lambda x: cost(x - 8), [(7, 9)] * 3, method, budget=200)
    np.testing.assert_allclose(moved - 8, trail(cost, [(-1, 1)] * 3, method, budget=200), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_nothing_pulls_to_the_centre(method):
    points = np.concatenate([trail(lambda x: 0.0, [(-1, 1)] * 5, method, seed, 300) for seed in range(30)])
    assert np.mean(np.abs(points) < 0.5) < 0.57  # a half, for uniform points


@pytest.mark.parametrize("method", METHODS)
def test_an_optimum_on_the_bounds(method):
    result = solve(lambda x: ((x - [7, -7, 1]) ** 2).sum(), CUBE * 3, method=method, max_evals=5000)
    np.testing.assert_allclose(result.x, [5, -5, 1], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_cost_that_fails_on_most_of_the_box(method, failure):
    def cost(x):
        return failure if x.min() < 0 else ((x - 0.01) ** 2).sum()

    assert solve(cost, CUBE * 4, method=method, max_evals=6000).fun < 1e-8


@pytest.mark.parametrize("method", METHODS)
def test_mixed_variables(method):
    def cost(x):
        return (x[0] - 37) ** 2 + np.log(x[1] / 3e-4) ** 2 + [3, 1, 4, 0, 5][int(x[2])] + (x[3] - x[4]) ** 2

    flags = {"integer": [1, 0, 1, 0, 0], "log": [0, 1, 0, 0, 0], "unordered": [0, 0, 1, 0, 0]}
    box = skerry.Box([0, 1e-8, 0, 2, -5], [100, 1, 4, 2, 5], **flags)
    result = solve(cost, box, method=method, max_evals=8000)
    np.testing.assert_allclose(result.x, [37, 3e-4, 3, 2, 2], rtol=1e-4)


def test_auto_refines_a_starting_point_in_a_narrow_well():
    def cost(x):
        return 0.01 * x.sum() - np.exp(-400 * ((x - 3) ** 2).sum())

    assert solve(cost, CUBE * 6, x0=[3.04] * 6, max_evals=500).fun < -0.8199


def test_auto_meets_equalities_and_inequalities():
    """Problem 71 of Hock and Schittkowski."""
    constraints = [NonlinearConstraint(np.prod, 25, np.inf), NonlinearConstraint(lambda x: x @ x, 40, 40)]
    result = solve(
        lambda x: x[0] * x[3] * x[:3].sum() + x[2], [(1, 5)] * 4, constraints=constraints, max_evals=500
    )
    assert result.success and result.fun == pytest.approx(17.0140173, abs=1e-5)


def test_auto_follows_a_constraint_along_a_jump_in_the_cost():
    def cost(x):
        return -x[0] + 5 * (x[0] >= 0.5) + (x[1] - 1) ** 2 + (x[2] - 2) ** 2

    result = solve(cost, CUBE * 3, constraints=LinearConstraint([1, 1, 1], 2.5, 2.5), max_evals=2000)
    np.testing.assert_allclose(result.x, [0.5, 0.5, 1.5], atol=1e-4)


def test_auto_projects_onto_a_simplex_of_many_variables():
    goal = np.r_[0.7, 0.5, np.linspace(-1, 0, 98)]
    total = LinearConstraint(np.ones((1, 100)), 1, 1)
    result = solve(lambda x: ((x - goal) ** 2).sum(), [(0, 1)] * 100, constraints=total, max_evals=3000)
    np.testing.assert_allclose(result.x, np.r_[0.6, 0.4, np.zeros(98)], atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_contradictory_constraints_are_reported(method):
    constraints = LinearConstraint([[1, 1], [1, 1]], [3, -np.inf], [np.inf, 1])
    result = solve(sphere, CUBE * 2, method=method, constraints=constraints, max_evals=1000)
    assert not result.success and result.violation == pytest.approx(2)


@pytest.mark.parametrize("method", METHODS)
def test_noise_does_not_keep_a_run_going(method):
    noise = np.random.default_rng(0)

    def cost(points):
        return ((points - 1) ** 2).sum(axis=1) + 0.1 * noise.random(len(points))

    result = solve(cost, CUBE * 3, method=method, batch=True)
    assert "stopped improving" in result.message and result.nfev < 200_000
    np.testing.assert_allclose(result.x, 1, atol=0.1)


@pytest.mark.parametrize("budget", [None, 24, 1000])
def test_a_small_grid_is_tried_once(budget):
    seen, box = [], skerry.Box([1, 2.5, 1], [4, 2.5, 6], integer=[1, 0, 1], log=[0, 0, 1])
    result = solve(lambda x: seen.append(tuple(x)) or -x.sum(), box, x0=[2, 2.5, 3], max_evals=budget)
    assert seen[0] == (2, 2.5, 3) and len(set(seen)) == 24
    assert len(seen) == (24 if budget == 24 else 28)  # Spare evaluations check for noise in whole steps.
    assert result.fun == -12.5 and result.message.startswith("tried every solution")


def test_fixed_variables_alone_take_one_evaluation_and_the_checks_for_noise_in_whole_steps():
    assert solve(sphere, skerry.Box([1, 2], [1, 2])).nfev == 1 + 4


@pytest.mark.parametrize(
    "method",
    [Auto(parallel=16), Auto(adaptive=False), Auto(control=FuzzyControl()), Auto(strategies=("descent",))],
)
def test_other_settings_solve_and_do_not_depend_on_threads(method):
    one, three = (solve(rosenbrock, CUBE * 4, method=method, max_evals=20_000, workers=n) for n in (1, 3))
    assert one.fun == three.fun < 1e-8 and one.nfev == 20_000


@pytest.mark.parametrize("method", ["cma", "de"])
def test_only_boxes_are_accepted(method):
    with pytest.raises(skerry.InputError, match="between bounds"):
        solve(sum, skerry.Permutation(5), method=method)


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        (Auto, {"strategies": ("simplex",)}),
        (Auto, {"parallel": 0}),
        (Cma, {"population": 2}),
        (Cma, {"sigma": 0}),
        (Differential, {"population": 3}),
        (Differential, {"wandering": 2}),
    ],
)
def test_bad_settings_are_refused(settings, values):
    with pytest.raises(skerry.InputError, match=next(iter(values))):
        settings(**values)


@pytest.mark.parametrize(("function", "least"), [(12, 777.90066627), (42, -1709.70626514)])
def test_a_corner_where_many_constraints_meet_is_reached_from_inside(function, least):
    problem = cocoex.Suite("bbob-constrained", "instances: 7", "dimensions: 10")[function - 1]
    options = {"limits": 54, "x0": problem.initial_solution, "max_evals": 5000, "rng": 1}
    result = skerry.minimize(lambda x: (problem(x), problem.constraint(x)), CUBE * 10, **options)
    assert result.violation == 0 and result.fun == pytest.approx(least, abs=0.01)
