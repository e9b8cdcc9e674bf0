import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import skerry
from skerry import Bits, Choice, InputError, Integer, Named, Permutation, Real

SVM = {
    "coefficient": Real(0, 1, step=0.5, when={"degree": range(3, 5)}),
    "kernel": Choice("linear", "rbf", "poly"),
    "degree": Integer(2, 4, when={"kernel": "poly"}),
    "gamma": Choice("scale", "auto", when={"kernel": ["rbf", "poly"]}),
}


def tried(space, **arguments):
    """Each solution that the objective saw. One is repeated, to look for noise."""
    seen = {}
    skerry.minimize(lambda values: seen.update({repr(values): values}) or 0.0, space, rng=1, **arguments)
    return list(seen.values())


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        (Integer(16, 70, step=16), [16, 32, 48, 64]),
        (Integer(1, 3, step=1, log=True), [1, 2, 3]),
        (Real(0, 0.5, step=0.1), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        (Real(0, 2 / 3, step=1 / 3), [0.0, 1 / 3, 2 / 3]),
        (Real(-1, 1.2, step=1), [-1.0, 0.0, 1.0]),
    ],
)
def test_steps_give_the_values_that_one_would_type(variable, values):
    assert repr(sorted(each["x"] for each in tried({"x": variable}))) == repr(values)
    for value in values:
        assert tried({"x": variable}, x0={"x": value}, max_evals=1) == [{"x": value}]


def test_each_solution_with_conditions_is_tried():
    gammas = ["scale", "auto"]
    expected = [{"kernel": "linear"}, *({"kernel": "rbf", "gamma": gamma} for gamma in gammas)]
    expected += [{"kernel": "poly", "degree": 2, "gamma": gamma} for gamma in gammas]
    expected += [
        {"coefficient": coefficient, "kernel": "poly", "degree": degree, "gamma": gamma}
        for coefficient, degree, gamma in itertools.product([0.0, 0.5, 1.0], [3, 4], gammas)
    ]
    assert sorted(map(repr, tried(SVM))) == sorted(map(repr, expected))
    assert skerry.minimize(len, SVM).nfev <= len(expected) + 4  # Some repeat the result.


def test_genomes_that_differ_in_inactive_genes_are_one_point():
    space = Named(SVM | {"cost": Real(0, 1, when={"gamma": "auto"})})
    genomes = np.random.default_rng(0).random((200, 5))
    points, active = genomes.copy(), np.zeros(genomes.shape, bool)
    space.scales.place(points)
    for genome, flags in zip(genomes, active):
        space.scales.mark_active(genome, flags)
    assert active.tolist() == [
        [name in space.solution(point) for name in space.variables] for point in points
    ]
    np.testing.assert_array_equal(space.active(points), active)
    others = np.where(active, genomes, 1 - genomes)
    space.scales.place(others)
    np.testing.assert_array_equal(others, points)
    columns = space.columns(points)
    assert [cell is not None for cell in columns["degree"]] == active[:, 2].tolist()
    rows = (
        {name: "" if cell is None else str(cell) for name, cell in zip(columns, row)}
        for row in zip(*columns.values())
    )
    np.testing.assert_array_equal([space.point_from_row(row) for row in rows], points)


@pytest.mark.parametrize("method", ["auto", "de", "dm-faspga"])
def test_the_best_branch_is_found(method):
    space = {
        "solver": Choice("adam", "sgd"),
        "beta": Real(0, 1, when={"solver": "adam"}),
        "momentum": Real(0, 1, when={"solver": "sgd"}),
    }

    def cost(v):
        return 0.1 + v["beta"] if v["solver"] == "adam" else abs(v["momentum"] - 0.9)

    start = {"solver": "adam", "beta": 0.5}
    result = skerry.minimize(cost, space, x0=start, method=method, max_evals=3000, rng=1)
    assert result.x == pytest.approx({"solver": "sgd", "momentum": 0.9}, abs=0.01)


def test_a_start_may_name_inactive_variables_and_the_space_can_be_pickled():
    space = pickle.loads(pickle.dumps(Named(SVM)))
    assert tried(space, x0={"kernel": "linear", "degree": 3}, max_evals=1) == [{"kernel": "linear"}]


@pytest.mark.parametrize("start", [float("nan"), np.float64("nan"), np.ones(2), (1, float("nan"))])
def test_a_start_may_be_any_option(start):
    options = Choice(0, math.nan, np.ones(2), (1, math.nan))
    [first] = tried({"fill": options}, x0={"fill": start}, max_evals=1)
    np.testing.assert_array_equal(first["fill"], start)


def test_fixed_values_reach_the_objective_as_they_are():
    fixed = {"options": {"betas": (0.9, 0.99)}, "data": np.ones(3), "model": len}
    [seen] = tried(fixed | {"prior": Choice([prior := stats.norm()])})
    assert all(seen[name] is value for name, value in (fixed | {"prior": prior}).items())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"rate": Real(0, 1)}, "'x.rate'"),
        (lambda: {"inner": {"sizes": [Integer(1, 2)]}}, "holds variables"),
        (lambda: {"rate": stats.uniform()}, "holds variables"),
        (lambda: skerry.Box([0], [1]), "is a Box"),
        (lambda: {"order": Permutation(3)}, "holds variables"),
        (lambda: Choice(Bits(3), None), "cannot hold variables"),
        (lambda: stats.loguniform(1, 10), "is a distribution"),
        (lambda: stats.randint(1, 10), "is a distribution"),
        (lambda: Real, "is the class Real"),
        (lambda: Choice(None, Real(0, 1)), "cannot hold variables"),
        (lambda: Choice({"degree": Integer(2, 3)}, {}), "cannot hold variables"),
        (lambda: Real(0, 1, step=0), "above 0"),
        (lambda: Real(1, 2, step=0.1, log=True), "either"),
        (lambda: Real(None, 2, step=0.1), "counted from"),
        (lambda: Integer(0, 9, step=1.5), "whole"),
        (lambda: Real(0, 1, when="poly"), "must be a dictionary"),
        (lambda: Real(0, 1, when={"kernal": "poly"}), "no variable 'kernal'"),
        (lambda: Real(0, 1, when={"kernel": "Poly"}), "not one of"),
        (lambda: Real(0, 1, when={"kernel": []}), "no value"),
        (lambda: Real(0, 1, when={"degree": 7}), "never 7"),
        (lambda: Real(0, 1, when={"x": 1}), "must be a Choice"),
        (lambda: Integer(0, 1, when={"x": 1}), "circle"),
    ],
)
def test_what_would_be_ignored_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        tried(SVM | {"x": make()})


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({"kernel": "poly", "gamma": "auto"}, "no 'degree'"),
        ({"kernel": "poly", "gamma": "auto", "degree": 2.5}, "not a whole number"),
        ({"kernel": "poly", "gamma": "auto", "degree": 3, "coefficient": 0.3}, "steps of 0.5"),
        ({"kernel": "poly", "gamma": "auto", "degree": 3, "coefficient": 1.5}, "not from 0 to 1"),
    ],
)
def test_a_start_outside_the_space_is_refused(start, cause):
    with pytest.raises(InputError, match=cause):
        tried(SVM, x0=start)
