"""What the manual calls the same as SciPy's is tried on both."""

import pickle

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import skerry

SQUARE = [(-5, 5), (-5, 5)]


def cost(x, first=1.3, second=2.4):
    return (x[0] - first) ** 2 + (x[1] - second) ** 2


def stop(intermediate_result):
    raise StopIteration


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"args": [0.5, -1]},
        lambda: {"args": None},
        lambda: {"integrality": [True]},
        lambda: {"integrality": [True, False], "x0": [0.6, 0.6]},
        lambda: {"constraints": (each for each in [LinearConstraint([1, 1], ub=1)])},
        lambda: {"constraints": {"sum": LinearConstraint([1, 1], ub=1)}.values()},
    ],
)
def test_arguments_mean_what_they_do_for_differential_evolution(make):
    theirs = {name: list(each) if name == "constraints" else each for name, each in make().items()}
    expected = optimize.differential_evolution(cost, SQUARE, **theirs, tol=1e-6, polish=False, seed=1)
    assert skerry.minimize(cost, SQUARE, **make(), max_evals=1500, rng=1).x == pytest.approx(
        expected.x, abs=0.01
    )


def test_a_fractional_start_goes_to_the_nearest_whole_number_inside_the_bounds():
    result = skerry.minimize(cost, [(0.2, 3.7)] * 2, x0=[3.6, 1.4], integrality=True, max_evals=1)
    assert result.x.tolist() == [3, 1]


def test_a_list_of_seeds_repeats_a_run():
    runs = [skerry.minimize(cost, SQUARE, max_evals=9, rng=rng) for rng in ([1, 2], np.array([1, 2]), [2, 1])]
    assert runs[0].seed == runs[1].seed != runs[2].seed
    assert skerry.minimize(cost, SQUARE, max_evals=9, rng=runs[0].seed).fun == runs[0].fun


def test_iterators_are_read_once_and_kept():
    arguments = {"constraints": iter([LinearConstraint([1, 1], ub=1)]), "max_evals": 600, "rng": 1}
    optimizer = pickle.loads(pickle.dumps(skerry.Optimizer(zip([-5, -5], [5, 5]), **arguments)))
    while not optimizer.done:
        optimizer.tell([cost(x) for x in optimizer.ask()])
    assert optimizer.result().x == pytest.approx([-0.05, 1.05], abs=0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda: None,
        lambda: [(None, 1), (0, None)],
        lambda: Bounds(2, np.inf),
        lambda: zip([2, 2], [3, 3]),
    ],
)
def test_the_method_takes_the_bounds_that_scipys_own_take(make):
    expected = optimize.minimize(cost, [0, 0], bounds=make(), method="L-BFGS-B")
    options = {"max_evals": 1000, "seed": 1}
    result = optimize.minimize(cost, [0, 0], bounds=make(), method=skerry.scipy_method, options=options)
    assert result.success and result.x == pytest.approx(expected.x, abs=1e-4)


@pytest.mark.parametrize("method", ["Nelder-Mead", skerry.scipy_method])
def test_a_spent_maxfev_is_status_1_and_an_unknown_option_only_a_warning(method):
    with pytest.warns(optimize.OptimizeWarning, match="Unknown solver options: gtol") as caught:
        result = optimize.minimize(cost, [0, 0], method=method, options={"maxfev": 20, "gtol": 1e-3})
    assert (result.status, result.success, result.nfev) == (1, False, 20)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "options", [{"maxiter": 50}, {"maxfev": None}, {"maxfev": np.inf}, {"maxfev": 9000, "target": 1e-9}]
)
@pytest.mark.filterwarnings("ignore:Unknown solver options")
def test_a_run_that_ends_by_itself_is_status_0(options):
    result = optimize.minimize(cost, [0, 0], method=skerry.scipy_method, options=options | {"seed": 1})
    assert (result.status, result.success) == (0, True) and result.x == pytest.approx([1.3, 2.4], abs=1e-4)


def test_another_failure_is_status_2_and_a_limit_that_is_given_twice_is_refused():
    never = {"type": "ineq", "fun": lambda x: -1.0}
    call = {"fun": cost, "x0": [0, 0], "method": skerry.scipy_method}
    assert optimize.minimize(**call, constraints=never, options={"max_evals": 30}).status == 2
    with pytest.raises(skerry.InputError, match="give only one"):
        optimize.minimize(**call, options={"maxfev": 30, "max_evals": 40})


def test_stop_iteration_is_no_success():
    for method in ("BFGS", skerry.scipy_method):
        result = optimize.minimize(cost, [0, 0], method=method, callback=stop)
        assert (result.success, result.status) == (False, 99)
    assert not skerry.minimize(cost, SQUARE, callback=stop).success
    assert skerry.minimize(cost, SQUARE, callback=lambda _: True).success


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        ({"type": "ineq", "fun": lambda x: x[0] < 0}, "True or False"),
        ({"type": "eq", "fun": lambda x: bool(x[0] == 0)}, "True or False"),
        ({"type": "ineq", "fun": lambda x: [x[1], x[0] < 0]}, "True or False"),
        (NonlinearConstraint(lambda x: x < 0, -np.inf, 0), "True or False"),
    ],
)
def test_a_constraint_that_would_be_ignored_is_refused(constraint, cause):
    with pytest.raises(skerry.InputError, match=cause):
        skerry.minimize(cost, SQUARE, constraints=constraint, max_evals=50)


def test_truth_counts_where_the_limits_ask_for_it_and_bounds_are_always_kept():
    is_negative = NonlinearConstraint(lambda x: x[0] < 0, 1, 1, keep_feasible=True)
    bounds = Bounds([-5, -5], [5, 5], keep_feasible=True)
    assert -0.5 < skerry.minimize(cost, bounds, constraints=is_negative, max_evals=1000, rng=1).x[0] < 0
