import numpy as np
import pytest

from skerry.studies.runs import Runs
from skerry.studies.statistics import (
    FAILS,
    HOLDS,
    UNCLEAR,
    ValueWithInterval,
    beats,
    bootstrap,
    compare,
    consensus,
    every,
    median,
    rank_test,
)

VALUES = np.arange(1.0, 31.0)


def test_the_interval_of_30_values_runs_from_the_10th_to_the_21st():
    assert median(VALUES[::-1]) == ValueWithInterval(15.5, 10, 21)


def test_the_bootstrap_interval_of_a_mean_is_near_the_normal_one():
    found = bootstrap(lambda chosen: VALUES[chosen].mean(), 30)
    assert found.value == 15.5
    assert found.high - found.low == pytest.approx(2 * 1.96 * VALUES.std() / 30**0.5, rel=0.1)
    assert [found.at_most(limit) for limit in (10, 16, 20)] == [FAILS, UNCLEAR, HOLDS]


@pytest.mark.parametrize(("gap", "verdict"), [(20, HOLDS), (-20, FAILS), (1, UNCLEAR)])
def test_a_comparison_can_go_each_way(gap, verdict):
    assert compare("", {"case": (VALUES, VALUES + gap)}).verdict == verdict


def test_equal_values_are_no_evidence():
    assert rank_test(np.ones(30), np.ones(30)) == 1


def test_a_narrow_win_does_not_survive_many_rivals():
    assert beats(VALUES, {"a": VALUES + 5.5})["a"] == HOLDS
    assert beats(VALUES, {"a": VALUES + 5.5, **dict.fromkeys("bcde", VALUES)})["a"] == UNCLEAR


def test_verdicts_combine():
    assert [every([HOLDS, other]) for other in (HOLDS, UNCLEAR, FAILS)] == [HOLDS, UNCLEAR, FAILS]
    assert [consensus([HOLDS, HOLDS, other]) for other in (UNCLEAR, FAILS)] == [HOLDS, UNCLEAR]


def test_the_effort_to_reach_a_cost_follows_the_median():
    best, none = np.array([[9, 1, 1], [9, 6, 2], [9, 8, 7]]), np.zeros(3)
    runs = Runs([0, 1, 2], np.array([10, 20, 30]), best, none, none, none, none)
    assert [runs.effort_to_reach(cost, runs.evaluations, np.arange(3)) for cost in (6, 5, 1)] == [
        20,
        30,
        np.inf,
    ]
