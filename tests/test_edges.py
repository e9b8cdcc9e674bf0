"""Input that is unusual, but that users do give."""

import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import NonlinearConstraint

import skerry
from skerry.benchmarks import sphere
from skerry.methods import Annealing, Auto, FixedRate, Genetic, Selection

CUBE = [(-1, 1)] * 3


def solve(fun=sphere, space=CUBE, **options):
    return skerry.minimize(fun, space, **{"max_evals": 1000, "rng": 1, **options})


@pytest.mark.parametrize("number", [float, np.int8])
def test_counts_in_settings_may_be_any_whole_number(number):
    def settings(n):
        migration = FixedRate(interval=n(2), delay=n(1), most=n(3))
        sizes = {"islands": n(4), "population": n(50), "children": n(60), "tournament": n(2), "bits": n(16)}
        genetic = Genetic(**sizes, coding="gray", migration=migration, selection=Selection(elite=n(1)))
        return genetic, Annealing(islands=n(3)), Auto(parallel=n(100))

    for odd, plain in zip(settings(number), settings(int)):
        assert repr(odd) == repr(plain)
        assert solve(method=odd).fun == solve(method=plain).fun


@pytest.mark.parametrize("part", [{"migration": "som"}, {"selection": Selection}, {"control": True}])
def test_a_part_of_the_wrong_kind_is_refused(part):
    with pytest.raises(skerry.InputError, match=next(iter(part))):
        Genetic(**part)


def test_masked_values_count_as_nan():
    def costs(rows):
        return np.ma.sqrt(rows[:, 0]) + 1

    for result in (solve(costs, batch=True), solve(lambda x: costs(x[None])[0])):
        assert result.fun >= 1 and result.failures
    rooted = NonlinearConstraint(lambda x: np.ma.sqrt(x[0]), -np.inf, 1)
    assert solve(lambda x: x[0], constraints=rooted).fun >= 0
    optimizer = skerry.Optimizer(CUBE, rng=1)
    optimizer.tell(np.ma.masked_all(len(optimizer.ask())))
    assert optimizer.result().failures == optimizer.result().nfev


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        (NonlinearConstraint(lambda x: None, 0, 1), "not None"),
        (NonlinearConstraint(sum, np.inf, np.inf), "limits must be"),
        (NonlinearConstraint(sum, None, 1), "limits must be"),
        (NonlinearConstraint(abs, [0, 0], [1, 1, 1]), "2 lower limits and 3"),
    ],
)
def test_a_faulty_constraint_is_refused(constraint, cause):
    with pytest.raises(skerry.InputError, match=cause):
        solve(constraints=constraint)


def test_a_constraint_type_may_be_in_capitals():
    assert solve(constraints={"type": "INEQ", "fun": lambda x: x[0] - 0.5}).fun == pytest.approx(0.25)


@numba.njit
def dot_into_scratch(x, scratch):
    np.dot(np.eye(3), x, scratch)
    return ((scratch - 0.5) ** 2).sum()


@numba.njit
def add_into_scratch(x, scratch):
    scratch *= 0
    scratch += x
    return ((scratch - 0.5) ** 2).sum()


@pytest.mark.parametrize("fun", [dot_into_scratch, add_into_scratch])
def test_a_numba_objective_may_write_to_its_args(fun):
    scratch = np.zeros(3)
    assert solve(fun, args=(scratch,)).x == pytest.approx([0.5] * 3)
    assert scratch.any()


def test_a_parallel_numba_objective_runs_on_the_layer_that_takes_one_caller():
    script = """
import numba, skerry

@numba.njit(parallel=True)
def cost(x):
    total = 0.0
    for index in numba.prange(20_000):
        total += x[index % 3] ** 2
    return total

assert skerry.minimize(cost, [(-1, 1)] * 3, max_evals=10_000, workers=2, rng=1).fun < 1e-6
"""
    environment = {**os.environ, "NUMBA_THREADING_LAYER": "workqueue"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_choice_keeps_equal_options_apart_and_takes_any_ordered_collection():
    result = solve(lambda v: 0, {"share": skerry.Choice(1, 1.0)}, x0={"share": float("1")}, max_evals=1)
    assert type(result.x["share"]) is float
    assert skerry.Choice({"a": 1, "b": 2}.keys()) == skerry.Choice(iter("ab")) == skerry.Choice("a", "b")
    with pytest.raises(skerry.InputError, match="a set"):
        skerry.Choice({"a", "b"})


def test_a_pickled_optimizer_keeps_the_bounds_that_it_was_given():
    bounds = np.array(CUBE, float)
    optimizer = skerry.Optimizer(bounds, max_evals=200, rng=1)
    bounds += 10
    optimizer = pickle.loads(pickle.dumps(optimizer))
    while not optimizer.done:
        optimizer.tell([sphere(x) for x in optimizer.ask()])
    assert optimizer.result().fun == solve(max_evals=200).fun


def test_the_scipy_method_rounds_x0_and_names_an_unknown_option():
    def through_scipy(**options):
        return scipy.optimize.minimize(
            sphere, [0, 1.7], bounds=[(0.5, 3)] * 2, method=skerry.scipy_method, options=options
        )

    assert through_scipy(maxfun=1, integrality=True).x.tolist() == [1, 2]
    with pytest.warns(scipy.optimize.OptimizeWarning, match="maxiter"):
        through_scipy(maxiter=5)
