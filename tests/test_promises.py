"""What holds for every method on every space, for one objective and for several."""

import functools
import os
import pickle
import signal
import threading
import time
import traceback
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import skerry
from skerry import Bits, Box, Partition, Permutation, Subset
from skerry.methods import BY_NAME, FRONT_METHODS

pytestmark = pytest.mark.usefixtures("lean_record")

SPACES = {
    "box": Box([-3] * 6, [5] * 6),
    "mixed": Box([-3, 1, 0, 2, 0, 0], [5, 9, 4, 2, 1, 9], integer=[0, 1, 1, 0, 1, 0], log=[0, 1, 0, 0, 0, 0]),
    "bits": Bits(12),
    "permutation": Permutation(12),
    "partition": Partition(12, 3),
}
CASES = [
    (method, space)
    for method in BY_NAME
    for space in SPACES
    if method not in ("de", "cma") or isinstance(SPACES[space], Box)
]
FRONT_CASES = [(f"pareto {method}", space) for method in FRONT_METHODS for space in SPACES]
SPACES["subset"] = Subset(30, 12)
CASES.append(("auto", "subset"))
one_objective = pytest.mark.parametrize("search", CASES, ids="-".join, indirect=True)


@numba.njit
def bumpy(x):
    total = 0.0
    for index in range(len(x)):
        total += (x[index] - 0.37 * index) ** 2 + np.sin(3.0 * x[index] + index)
    return total


@numba.njit
def vandal(x):
    cost = bumpy(x)
    x[:] = 0
    return cost


@numba.njit
def rival(x):
    return np.abs(x - np.arange(len(x))[::-1] / 4).sum()


@functools.cache
def paired(fun):
    """The rival comes first, as `fun` may change its argument."""

    def both(x):
        second = rival(x)
        return fun(x), second

    return numba.njit(both) if numba.extending.is_jitted(fun) else both


def first_objective(result):
    """A front as the result of minimising its first objective, which keeps all the same promises."""
    if not isinstance(result, skerry.Front):
        return result
    record, end = result.evaluations, result.ends[0] if len(result) else None
    seen = {"x": end.x, "fun": end.fun[0]} if end else {"x": None, "fun": np.nan}
    seen["evaluations"] = SimpleNamespace(x=record.x, fun=record.fun[:, 0], island=record.island)
    return SimpleNamespace(**vars(result) | seen, whole=result.fun.tobytes(), objectives=2)


@pytest.fixture(params=CASES + FRONT_CASES, ids="-".join)
def search(request):
    method, space = request.param

    def run(fun, **options):
        options = {"method": method.removeprefix("pareto "), "rng": 7, "max_evals": 3001, **options}
        if not method.startswith("pareto"):
            return skerry.minimize(fun, SPACES[space], **options)
        both = (lambda rows: (fun(rows), list(map(rival, rows)))) if options.get("batch") else paired(fun)
        return first_objective(skerry.pareto(both, SPACES[space], **options))

    return run


def fingerprint(result):
    arrays = (result.history.best, result.evaluations.x, result.evaluations.fun, result.evaluations.island)
    return (
        result.x.tolist(),
        result.fun,
        result.nfev,
        result.migrants,
        getattr(result, "whole", None),
        [hash(array.tobytes()) for array in arrays],
    )


def test_the_seed_alone_decides_the_result(search):
    expected = fingerprint(search(bumpy, workers=1, max_evals=40_000))
    assert fingerprint(search(bumpy, workers=3, max_evals=40_000)) == expected
    assert fingerprint(search(lambda x: bumpy(x), max_evals=40_000)) == expected
    assert (
        fingerprint(search(lambda rows: [bumpy(x) for x in rows], batch=True, max_evals=40_000)) == expected
    )
    assert fingerprint(search(bumpy, rng=8, max_evals=40_000)) != expected


@pytest.mark.parametrize("max_evals", [1, 2, 99, 3001])
def test_the_budget_is_used_exactly_and_the_best_is_returned(search, max_evals):
    costs = []
    result = search(lambda x: costs.append(bumpy(x)) or costs[-1], max_evals=max_evals)
    assert result.nfev == len(costs) == max_evals
    assert sorted(costs) == sorted(result.evaluations.fun) == sorted(map(bumpy, result.evaluations.x))
    assert result.fun == min(costs) == bumpy(result.x)


def test_nan_ranks_worst_and_is_counted(search):
    costs = []

    def holed(x):
        costs.append(np.nan if len(costs) % 3 == 0 else np.inf if len(costs) % 7 == 0 else bumpy(x))
        return costs[-1]

    result = search(holed)
    assert (result.fun, result.failures) == (np.nanmin(costs), np.isnan(costs).sum())
    assert result.success
    hopeless = search(lambda x: np.nan)
    assert not hopeless.success
    assert np.isnan(hopeless.fun)


def test_an_exception_carries_its_traceback_the_candidate_and_the_best(search):
    seen = []

    def fragile(x):
        seen.append(x.copy())
        if len(seen) == 777:
            x[:] = 0
            raise ZeroDivisionError("mine")
        return bumpy(x)

    with pytest.raises(ZeroDivisionError, match="mine") as caught:
        search(fragile)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert caught.value.candidate.tolist() == seen[-1].tolist()
    result = first_objective(caught.value.result)
    assert (result.fun, result.nfev) == (min(map(bumpy, seen[:-1])), 776)


def test_an_objective_may_change_or_keep_its_argument(search):
    expected, kept = fingerprint(search(bumpy)), []
    assert fingerprint(search(vandal)) == expected
    assert fingerprint(search(lambda x: vandal(x))) == expected
    search(lambda x: kept.append((x, x.copy())) or bumpy(x))
    assert all((x == copy).all() for x, copy in kept)


def test_the_result_is_never_worse_than_the_start(search):
    start = search(bumpy).x
    result = search(lambda x: float((x != start).any()), x0=start, max_evals=20, rng=1)
    assert (result.x.tolist(), result.fun) == (start.tolist(), 0)


@one_objective
def test_a_target_stops_the_run_at_the_same_place_on_any_back_end(search):
    target = search(bumpy, max_evals=300).fun
    result = search(bumpy, target=target, max_evals=10**6, workers=2)
    assert result.fun <= target
    assert result.nfev < 10**6
    assert result.message == "reached the target"
    assert fingerprint(search(lambda x: bumpy(x), target=target, max_evals=10**6)) == fingerprint(result)
    assert not search(bumpy, target=-1e9).success


def test_a_callback_stops_the_run(search):
    seen = []
    result = search(bumpy, callback=lambda state: seen.append(state) or len(seen) == 3, max_evals=10**6)
    assert len(seen) == 3 and result.nfev - seen[-1].nfev in (0, 1)  # The result is repeated.
    if np.ndim(seen[-1].fun):  # A front so far lacks the evaluations that only measured a slope.
        assert [[bumpy(x), rival(x)] for x in seen[-1].x] == seen[-1].fun.tolist() != []
    else:
        assert seen[-1].fun == result.fun


def test_with_no_budget_the_run_ends_and_says_why(search):
    result = search(lambda x: 1.0, max_evals=None)
    assert result.success
    assert "stopped improving" in result.message or result.message == "found no solution left to try"


def test_ask_and_tell_equals_minimize(search):
    expected = search(bumpy)
    objectives = getattr(expected, "objectives", None)
    cost = paired(bumpy) if objectives else bumpy
    options = {"objectives": objectives, "method": expected.method, "max_evals": 3001, "rng": 7}
    optimizer = skerry.Optimizer(expected.space, **options)
    candidates = optimizer.ask()
    optimizer = pickle.loads(pickle.dumps(optimizer))
    optimizer.tell([cost(x) for x in candidates])
    optimizer = pickle.loads(pickle.dumps(optimizer))
    while not optimizer.done:
        optimizer.tell([cost(x) for x in optimizer.ask()])
    assert fingerprint(first_objective(optimizer.result())) == fingerprint(
        pickle.loads(pickle.dumps(expected))
    )


@pytest.mark.parametrize("fun", [bumpy, lambda x: bumpy(x)], ids=["compiled", "python"])
def test_ctrl_c_keeps_the_best(fun, tmp_path):
    def press_once_under_way():
        while not (tmp_path / "run").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_once_under_way, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        skerry.minimize(fun, SPACES["box"], max_time=600, checkpoint=skerry.Checkpoint(tmp_path / "run", 0.1))
    result = caught.value.result
    assert result.fun == bumpy(result.x)
    assert not result.success


def test_a_time_limit_stops_inside_a_generation(set_clock):
    calls = []
    set_clock(lambda: 0.02 * len(calls))
    result = skerry.minimize(lambda x: calls.append(x) or x[0], [(0, 1)], method="pga", max_time=0.1)
    assert 5 <= result.nfev - 1 <= 6  # The result is repeated.
    assert result.message == "used all the time"


@one_objective
def test_minus_infinity_is_a_cost_like_any_other(search):
    seen = []

    def cost(x):
        seen.append(x)
        return -np.inf if len(seen) > 20 and len(seen) % 3 else bumpy(x)

    result = search(cost)
    assert (result.fun, result.nfev, result.message) == (-np.inf, 3001, "used all evaluations")
    assert np.isfinite(seen).all()


def test_a_run_that_finds_only_infinity_is_no_success(search):
    result = search(lambda x: np.inf)
    assert not result.success and "finite" in result.message
