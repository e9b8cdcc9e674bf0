"""The budget is no trap: a run may be stopped at any time, and one that is solved ends."""

import numpy as np
import pytest

import skerry

BOUNDS = [(-5, 5)] * 5
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]


def narrow_valley(x):
    return float(10.0 ** np.arange(5) @ (TURN @ (x - 1)) ** 2)


@pytest.mark.parametrize("budget", [150, 1000, 1001, 50_000, None])
def test_the_first_evaluations_are_as_good_whatever_the_budget(budget):
    result = skerry.minimize(narrow_valley, BOUNDS, max_evals=budget, target=1e-6, rng=1)
    assert result.fun <= 1e-6 and result.nfev <= 150


def test_the_other_strategies_take_over_from_the_models():
    result = skerry.minimize(lambda x: np.sum(x**2 - 10 * np.cos(6 * x)), BOUNDS[:2], max_evals=5000, rng=1)
    labels = np.array([*result.history.strategies, "repeat"])[result.evaluations.island]
    assert set(labels[:40]) == {"trustregion", "repeat"}
    assert "cma" in labels[1500:] and "trustregion" not in labels[2500:]


def test_models_do_not_end_at_forty_variables():
    scales = np.logspace(0, 3, 45)
    result = skerry.minimize(lambda x: scales @ (x - 1) ** 2, [(-5, 5)] * 45, max_evals=150, rng=1)
    assert result.history.strategies == ["trustregion"]


def test_a_run_with_no_budget_ends_once_the_cost_has_proved_a_plain_bowl():
    result = skerry.minimize(lambda x: np.sum((x - 1) ** 2), BOUNDS, rng=1)
    assert result.success and result.fun < 1e-12 and result.nfev < 2000


@pytest.mark.parametrize("seed", range(5))
def test_a_second_basin_keeps_it_going(seed):
    def two_basins(x):
        return min(np.sum((x + 2) ** 2), 6 * np.sum((x - 3) ** 2) - 1)

    assert skerry.minimize(two_basins, BOUNDS[:2], rng=seed).fun == pytest.approx(-1)


def test_a_bowl_with_a_faint_trace_of_a_well_is_searched_on():
    def with_well(x):
        return x @ x / 25 - 2 * np.exp(-np.sum((x - 3) ** 2) / 0.18)

    assert skerry.minimize(with_well, BOUNDS[:2], rng=1).nfev > 6000
