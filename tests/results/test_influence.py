import numpy as np
import pytest

import skerry
from skerry.results.causes import causes_of
from skerry.results.influence import Sample, influences


def shares(result):
    sample = Sample.of(result.evaluations)
    found = influences(sample, {"cost": result.evaluations.fun[sample.rows]})["cost"]
    return found and found.shares


@pytest.mark.parametrize("method", ["de", "cma"])
def test_shares_follow_the_slopes_and_a_variable_that_only_drifts_has_none(method):
    def cost(x):
        return 6 * abs(x[1]) + 3 * abs(x[3]) + abs(x[4])

    found = shares(skerry.minimize(cost, [(-1, 1)] * 5, method=method, max_evals=2000, rng=1))
    assert found["x1"] > found["x3"] > found["x4"] > found["x0"] + found["x2"]
    assert list(found.values()) == pytest.approx([0, 0.6, 0, 0.3, 0.1], abs=0.15)


@pytest.mark.parametrize("method", ["de", "cma"])
def test_variables_that_act_only_together(method):
    def valley(x):
        return 100 * (x[1] - x[3] ** 2) ** 2 + (1 - x[3]) ** 2

    found = shares(skerry.minimize(valley, [(-1, 1)] * 5, method=method, max_evals=2000, rng=1))
    assert min(found["x1"], found["x3"]) > 0.3 and found["x1"] + found["x3"] > 0.9


def test_numbers_are_not_said_to_matter_most_when_an_array_is_left_out():
    space = {"on": skerry.Bits(1), "idle": skerry.Real(0, 1), "rate": skerry.Real(0, 1)}
    rates = np.random.default_rng(1).random((100, 2))
    starts = [{"on": [0], "idle": idle, "rate": rate} for idle, rate in rates]
    result = skerry.minimize(lambda v: 100 * v["on"][0] + v["rate"], space, x0=starts, max_evals=100, rng=1)
    assert shares(result) is None


def test_choices_and_variables_with_conditions():
    space = {
        "idle": skerry.Real(1e-3, 1, log=True),
        "kind": skerry.Choice("a", "b", "c"),
        "depth": skerry.Integer(1, 9, when={"kind": ["a", "b"]}),
        "rate": skerry.Real(0, 1),
    }

    def cost(v):
        return 5 * (v["kind"] == "b") + v["rate"]

    found = shares(skerry.minimize(cost, space, method="de", max_evals=400, rng=1))
    assert found["kind"] > found["rate"] > 3 * (found["idle"] + found["depth"])


@pytest.mark.parametrize(
    ("cost", "budget"), [(lambda x: np.sin(1e5 * x.prod()), 600), (np.sum, 10), (lambda x: 1, 300)]
)
def test_nothing_is_claimed_without_evidence(cost, budget):
    assert shares(skerry.minimize(cost, [(1, 2)] * 4, method="de", max_evals=budget, rng=1)) is None


def test_a_cause_is_one_whatever_the_values_in_its_command():
    def cost(v):
        if v["gain"] < 0.5:
            status = 3 if v["gain"] < 0 else 139
            raise RuntimeError(f"`sim2 --gain={v['gain']} {v['kind']}` exited with status {status}")
        return v["gain"]

    space = {"gain": skerry.Real(-1, 1), "kind": skerry.Choice("mean", "low pass")}
    result = skerry.minimize(
        cost, space, x0={"gain": 1, "kind": "mean"}, method="de", max_evals=99, on_failure="continue", rng=1
    )
    gains = np.array([v["gain"] for v in result.evaluations.x])
    assert {cause.text: cause.times for cause in causes_of(result.evaluations)} == {
        "RuntimeError: `sim2 --gain=… …` exited with status 3": np.sum(gains < 0),
        "RuntimeError: `sim2 --gain=… …` exited with status 139": np.sum((gains >= 0) & (gains < 0.5)),
    }
