"""Noise, repeated points and width."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import skerry
from skerry.benchmarks import rastrigin
from skerry.methods import Auto

BOUNDS = [(-5, 5)] * 3


@pytest.mark.parametrize(
    ("space", "options"),
    [
        ([(0, 5)] * 4, {"integrality": True}),
        ([(0, 5)] * 4, {"integrality": True, "method": Auto(parallel=8)}),
        ([(0, 1)] * 2, {}),
        (skerry.Bits(8), {}),
        (skerry.Permutation(6), {}),
    ],
)
def test_no_point_is_evaluated_twice_but_to_check_for_noise(space, options):
    def weigh(x):
        # The model finds the best bits early, and a best cost of 0 would bring checks of other points.
        return x @ np.arange(1, 1 + len(x)) + isinstance(space, skerry.Bits)

    calls = []
    result = skerry.minimize(
        lambda x: calls.append(tuple(x)) or weigh(x),
        space,
        max_evals=100,
        rng=1,
        **options,
    )
    bests = {tuple(x) for x in calls if weigh(x) <= min(map(weigh, calls[: calls.index(x) + 1]))}
    repeated = {x for x in calls if calls.count(x) > 1}
    assert (len(calls), result.fun_se) == (100, 0) and 93 <= len(set(calls)) < 100
    assert tuple(result.x) in repeated and len(repeated - bests) <= 1


@pytest.mark.parametrize("max_evals", [60, 1000])
def test_under_noise_the_cost_is_an_unbiased_mean_with_an_honest_error(max_evals):
    errors = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        result = skerry.minimize(lambda x: x @ x + random.normal(), BOUNDS, max_evals=max_evals, rng=seed)  # noqa: B023
        assert result.nfev == max_evals and result.fun_se > 0 and result.fun > result.evaluations.fun.min()
        errors.append((result.fun - result.x @ result.x, result.fun_se))
    misses, claimed = np.array(errors).T
    assert abs(misses.mean()) < 3 * claimed.mean() / 12**0.5
    assert 0.4 < misses.std() / claimed.mean() < 2.5


def test_a_lucky_draw_does_not_reach_the_target():
    random = np.random.default_rng(0)
    missed, met = (
        skerry.minimize(lambda x: x @ x + random.normal(), BOUNDS, max_evals=3000, target=target, rng=1)
        for target in (-1.5, 5)
    )
    assert missed.evaluations.fun.min() < -1.5 and not missed.success and missed.nfev == 3000
    assert met.success and met.x @ met.x < 6 and met.nfev < 3000


@pytest.mark.parametrize("limit", [{}, {"max_time": 0.3}, {"callback": lambda snapshot: snapshot.nfev > 900}])
def test_a_noisy_run_is_measured_however_it_ends(limit, set_clock):
    random, calls = np.random.default_rng(0), []
    set_clock(lambda: 1e-4 * len(calls))
    result = skerry.minimize(lambda x: calls.append(x) or x @ x + random.normal(), BOUNDS, rng=1, **limit)
    assert result.fun_se > 0 and abs(result.fun - result.x @ result.x) < 2.2 and result.x @ result.x < 3


def test_a_small_noisy_space_is_not_decided_by_one_draw_each():
    random = np.random.default_rng(0)
    result = skerry.minimize(
        lambda v: v["n"] + random.normal(), {"n": skerry.Integer(0, 9)}, max_evals=400, rng=1
    )
    assert result.x == {"n": 0} and 0 < result.fun_se < 0.6


@pytest.mark.parametrize("kind", ["in steps", "in proportion"])
def test_noise_that_often_repeats_a_cost_is_noticed(kind):
    random = np.random.default_rng(0)

    def cost(x):
        return (
            random.binomial(20, min(1, 0.1 + x @ x / 50))
            if kind == "in steps"
            else x @ x * random.uniform(1, 2)
        )

    results = [skerry.minimize(cost, BOUNDS, x0=[0, 0, 0], max_evals=80, rng=seed) for seed in range(8)]
    assert all(result.fun_se > 0 for result in results)


def test_rounding_in_the_last_bits_is_no_noise():
    random = np.random.default_rng(0)
    result = skerry.minimize(
        lambda x: (1 + x @ x) * (1 + 1e-15 * random.normal()), BOUNDS, max_evals=300, rng=1
    )
    proposed = result.evaluations.fun[result.evaluations.island >= 0]
    assert (result.fun_se, result.fun) == (0, proposed.min())


def search(fun=lambda x: rastrigin(x), **options):
    return skerry.minimize(fun, BOUNDS, **{"max_evals": 500, "rng": 1, **options})


def test_the_width_follows_the_workers_and_repeats_the_run(tmp_path):
    barrier, calls = threading.Barrier(16, timeout=120), iter(range(10**6))

    def crowded(x):
        if next(calls) < 16:
            barrier.wait()
        return rastrigin(x)

    with ThreadPoolExecutor(16) as many, ThreadPoolExecutor(4) as few:
        wide, narrow = search(crowded, workers=many), search(workers=few)
        search(workers=many, checkpoint=tmp_path / "run", callback=lambda snapshot: snapshot.nfev > 100)
    assert (wide.parallel, narrow.parallel, narrow.fun) == (16, 4, search(method=Auto(parallel=4)).fun)
    for again in (search(method=Auto(parallel=16)), search(checkpoint=tmp_path / "run")):
        assert again.parallel == 16 and np.array_equal(again.evaluations.x, wide.evaluations.x)
    with pytest.raises(skerry.InputError, match="the width 16, not 8"):
        search(checkpoint=tmp_path / "run", method=Auto(parallel=8))


def test_threads_never_change_the_width():
    assert (
        search(numba.njit(lambda x: x[0]), workers=8).parallel == search(rastrigin, workers=8).parallel == 1
    )


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("width", [2, 7, 64])
@pytest.mark.parametrize(
    "space", [BOUNDS, skerry.Bits(30), skerry.Box([0] * 3, 20, integer=True)], ids=["box", "bits", "integers"]
)
def test_every_batch_but_the_last_has_the_width(width, noise, space):
    def sizes(**options):
        rows, random = [], np.random.default_rng(0)
        skerry.minimize(
            lambda x: rows.append(len(x)) or (x**2).sum(axis=1) + noise * random.normal(size=len(x)),
            space,
            batch=True,
            method=Auto(parallel=width),
            max_evals=701,
            rng=1,
            **options,
        )
        return rows

    whole = [width] * (701 // width) + [701 % width]
    assert sizes() == whole
    for threads in (1, 3):
        with ThreadPoolExecutor(threads) as executor:
            assert sizes(workers=executor) == whole


def test_noise_is_found_however_a_run_begins(tmp_path):
    random = np.random.default_rng(0)

    def noisy(space=((-0.5, 0.5),) * 2, **options):
        result = skerry.minimize(lambda x: x @ x + random.normal(), space, rng=1, **options)
        assert result.nfev < 10 or (result.fun_se > 0 and result.fun > -1)
        return result

    lucky = noisy(max_evals=400, target=-1.0)
    assert lucky.nfev == noisy(max_evals=400, target=-1.0, known=lucky).nfev == 400
    noisy(max_evals=5, checkpoint=tmp_path / "run")
    assert noisy(max_evals=300, checkpoint=tmp_path / "run").nfev == 300
    whole = {"space": [(0, 2)] * 2, "integrality": True, "max_evals": 200}
    assert noisy(known=noisy(**whole), **whole).nfev == 200


def test_a_target_below_the_true_minimum_is_not_reached_by_chance():
    random = np.random.default_rng(0)
    results = [
        skerry.minimize(
            lambda x: x @ x + 3 * random.normal(), [(-1, 1)] * 2, target=-1, max_evals=100, rng=seed
        )
        for seed in range(20)
    ]
    assert sum(result.success for result in results) <= 1 and {result.nfev for result in results} == {100}


def test_a_repeat_that_fails_is_made_again():
    random = np.random.default_rng(0)

    def flaky(x):
        return np.nan if random.random() < 0.4 else x @ x + random.normal()

    assert all(skerry.minimize(flaky, BOUNDS, max_evals=60, rng=seed).fun_se > 0 for seed in range(12))
