import numba
import numpy as np
import pytest
import scipy.optimize

import skerry
from skerry.benchmarks import rastrigin, sphere
from skerry.methods import Genetic

SQUARE = [(-5, 5), (-5, 5)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"space": [(0, 1), (3, 2)]}, r"variable 1, \(3, 2\), are reversed"),
        ({"space": [(0, np.inf)]}, "finite"),
        ({"space": [(0, None)]}, "finite"),
        ({"space": {"gain": skerry.Real("low", 1)}}, "must be numbers"),
        ({"space": (0, 1)}, "pair for each variable"),
        ({"space": []}, "pair for each variable"),
        ({"space": [(0.2, 0.8)], "integrality": True}, "no whole number"),
        ({"integrality": [True] * 3}, "2 variables"),
        ({"method": "simplex"}, "unknown method 'simplex'"),
        ({"fun": lambda rows: rows, "batch": True}, "one number for each"),
        ({"fun": lambda x: x}, "one real number"),
        ({"fun": lambda x: None}, "one real number"),
        ({"fun": lambda x: "1.5"}, "one real number"),
        ({"fun": 3}, "must be a function"),
        ({"x0": [9, 0]}, "do not hold x0"),
        ({"x0": [0]}, "2 numbers"),
        ({"max_evals": 0}, "max_evals"),
        ({"max_time": -1}, "max_time"),
        ({"workers": 0}, "workers"),
        ({"rng": -1}, "seed"),
        ({"method": Genetic(islands=4000, population=10**6)}, "exceed the limit"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, cause):
    with pytest.raises(skerry.InputError, match=cause):
        skerry.minimize(**{"fun": sphere, "space": SQUARE, "max_evals": 100, **arguments})


@pytest.mark.parametrize("method", ["som", "pga", "fasga", "faspga", "dm-faspga"])
def test_each_genetic_method_searches(method):
    # As many random points would reach about 60.
    assert skerry.minimize(rastrigin, rastrigin.bounds(10), method=method, max_evals=2e5, rng=1).fun < 10


@pytest.mark.parametrize(
    ("fun", "args"),
    [
        (numba.njit(lambda x, centre: ((x - centre) ** 2).sum()), (np.array([1.0, 1.0]),)),
        (numba.njit(lambda x, centre=1.0: ((x - centre) ** 2).sum()), ()),
        (numba.njit(lambda x: int(1e6 * ((x - 1) ** 2).sum())), ()),
        (numba.njit("f8(f8[:])")(lambda x: ((x - 1) ** 2).sum()), ()),
    ],
    ids=["arguments", "defaults", "integer", "signature"],
)
def test_numba_functions_of_every_form(fun, args):
    assert skerry.minimize(fun, SQUARE, args=args, max_evals=2e4, rng=1).x == pytest.approx([1, 1], abs=0.01)


def test_an_exception_in_a_numba_function_names_the_candidate():
    @numba.njit
    def fragile(x):
        if x[0] > 4:
            raise ValueError("too far")
        return -x[0]

    with pytest.raises(ValueError, match="too far") as caught:
        skerry.minimize(fragile, SQUARE, x0=[0, 0], rng=1)
    assert caught.value.candidate[0] > 4
    assert caught.value.result.fun <= 0


def test_alternatives_are_distinct_and_truly_costed():
    def two_wells(x):
        return (x[0] ** 2 - 4) ** 2 + x[1] ** 2

    result = skerry.minimize(two_wells, SQUARE, max_evals=2e4, rng=1)
    assert result.alternatives[0].x == pytest.approx([-result.x[0], 0], abs=0.05)
    assert all(other.fun == two_wells(other.x) >= result.fun for other in result.alternatives)


def test_an_unseeded_run_can_be_repeated_from_its_result():
    first = skerry.minimize(sphere, SQUARE, max_evals=300)
    assert skerry.minimize(sphere, SQUARE, max_evals=300, rng=first.seed).fun == first.fun


def test_the_progress_bar_goes_to_standard_error(capsys):
    skerry.minimize(sphere, SQUARE, max_evals=1000, progress=True)
    output, bar = capsys.readouterr()
    assert output == ""
    assert "%|" in bar


def test_ask_and_tell_out_of_order():
    optimizer = skerry.Optimizer(SQUARE, method="som", max_evals=10)
    with pytest.raises(RuntimeError, match="call ask"):
        optimizer.tell([1.0])
    candidates = optimizer.ask()
    with pytest.raises(skerry.InputError, match="9 numbers"):
        optimizer.tell([1.0])
    optimizer.tell(sphere(candidates))
    assert optimizer.ask().tolist() == [optimizer.result().x.tolist()]
    optimizer.tell([sphere(candidates).min()])
    with pytest.raises(RuntimeError, match="used all evaluations"):
        optimizer.ask()
    assert optimizer.result().fun == sphere(candidates).min()


@pytest.mark.parametrize("bounds", [SQUARE, scipy.optimize.Bounds(-5, 5)])
def test_as_a_scipy_method(bounds):
    costs = []
    result = scipy.optimize.minimize(
        lambda x, centre: ((x - centre) ** 2).sum(),
        [9, 0],
        args=(2.0,),
        bounds=bounds,
        method=skerry.scipy_method,
        constraints={"type": "ineq", "fun": lambda x: 2 - x.sum()},
        callback=lambda intermediate_result: costs.append(intermediate_result.fun),
        options={"max_evals": 5000, "seed": 1},
    )
    assert isinstance(result, scipy.optimize.OptimizeResult)
    assert (result.success, result.nfev, result.fun) == (True, 5000, costs[-1])
    assert result.x == pytest.approx([1, 1], abs=0.1)


def test_an_infeasible_result_says_by_how_much():
    beyond = scipy.optimize.LinearConstraint([[1, 1]], 13, np.inf)
    result = skerry.minimize(sphere, SQUARE, constraints=beyond, max_evals=3000, rng=1)
    assert (result.success, result.alternatives) == (False, [])
    assert result.violation == pytest.approx(3, abs=1e-3)
    assert "misses c0 by 3" in result.message


def test_a_start_that_the_coding_cannot_hold_keeps_its_own_cost():
    method = Genetic(coding="gray", bits=3, islands=1, population=4)
    result = skerry.minimize(sphere, SQUARE, x0=[4.1, 4.1], method=method, max_evals=5, rng=1)
    assert [4.1, 4.1] in [other.x.tolist() for other in result.alternatives]
