"""Ranges that are very wide, very narrow or open."""

import json
import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen

import skerry
from skerry import Box, InputError, Integer, Real

LARGEST = sys.float_info.max


def decode(box, positions):
    points = np.array(positions, float).reshape(-1, 1)
    box.scales.place(points)
    return points[:, 0]


@pytest.mark.parametrize("method", ["auto", "cma"])
@pytest.mark.parametrize("bound", [1e3, 1e6, 1e12, 1e30])
def test_precision_does_not_depend_on_the_width(method, bound):
    arguments = {"method": method, "max_evals": 6000, "rng": 1}
    assert skerry.minimize(lambda x: np.abs(x - 1.1).sum(), [(-bound, bound)] * 2, **arguments).fun < 1e-9


@pytest.mark.filterwarnings("ignore:overflow|invalid value")
@pytest.mark.parametrize(
    "bounds", [(-1e12, 1e12), (0, 1e12), (-1e308, 1e308), (None, None), (0, None), (-math.inf, 7)]
)
def test_rosenbrock_from_a_good_start(bounds):
    assert skerry.minimize(rosen, [bounds] * 4, x0=[0.5] * 4, max_evals=3000, rng=1).fun < 1e-14


def test_a_wide_box_whose_optimum_lies_far_from_zero():
    result = skerry.minimize(lambda x: rosen(x / 3e11), [(-1e12, 1e12)] * 4, max_evals=3000, rng=1)
    assert result.fun < 1e-14


@pytest.mark.parametrize("max_evals", [600, 2000])
@pytest.mark.parametrize(
    ("bound", "centre", "scale", "start"),
    [(None, 1e6, 1e5, 0.5), (1e308, 1.0, 1.0, None), (1e12, 1e6, 1.0, None), (1e12, 1e9, 1.0, 1e9 + 3)],
)
def test_a_straight_valley_is_followed_at_any_scale(bound, centre, scale, start, max_evals):
    def cost(x):
        with np.errstate(all="ignore"):
            return np.sum(np.cumsum((x - centre) / scale) ** 2)

    bounds, x0 = [(bound and -bound, bound)] * 3, start and [start] * 3
    assert skerry.minimize(cost, bounds, x0=x0, max_evals=max_evals, rng=1).fun < 1e-10


@pytest.mark.filterwarnings("ignore:overflow|invalid value")
def test_the_widest_box_needs_no_start():
    assert skerry.minimize(rosen, [(-1e308, 1e308)] * 4, max_evals=3000, rng=1).fun < 1e-14


def test_open_bounds_with_a_constraint_resume_to_the_same_end(tmp_path):
    def run(**arguments):
        far = {"type": "ineq", "fun": lambda x: x.sum() - 2e5}
        space = [(None, None), (0, None)]
        return skerry.minimize(
            lambda x: x @ x, space, x0=[1, 1], constraints=far, max_evals=3000, rng=1, **arguments
        )

    whole = run()
    assert whole.success and whole.x == pytest.approx([1e5, 1e5], rel=1e-5)
    run(checkpoint=tmp_path / "run.npz", callback=lambda snapshot: snapshot.nfev > 60)
    assert run(checkpoint=tmp_path / "run.npz").x.tolist() == whole.x.tolist()


FLOATS = st.floats(-LARGEST, LARGEST) | st.floats(-1e13, 1e13) | st.floats(-100, 100)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(FLOATS, min_size=3, max_size=3, unique=True), st.booleans(), st.booleans())
def test_every_map_rises_from_bound_to_bound_and_resolves_the_start(values, has_low, has_high):
    low, start, high = sorted(values)
    box = Box(low if has_low else None, high if has_high else None).around(np.array([start]))
    placed = decode(box, np.linspace(0, 1, 1001))
    assert np.isfinite(placed).all() and (placed[1:] >= placed[:-1]).all()
    assert placed[0] == low if has_low else placed[0] <= start
    assert placed[-1] == pytest.approx(high, rel=1e-9, abs=1e-9) if has_high else placed[-1] >= start
    assert decode(box, box.genome(np.array([start]))) == pytest.approx(start, rel=1e-10, abs=1e-10)


def test_ordinary_boxes_are_even_and_wide_ones_nearly():
    assert Box([-600, 100, 1e9], [600, 1e4, 3e11]).around(np.array([1, 200, 2e11])).mapping == {
        "kind": "linear"
    }
    positions = np.linspace(0, 1, 101)
    assert decode(Box(-1e12, 1e12), positions) == pytest.approx(2e12 * positions - 1e12, abs=2.5e10)


def test_a_mapping_survives_json_and_can_be_made_linear():
    box = Box([-1e12, 0, 0], [1e12, 1, None]).around(np.array([1e7, 0.5, 3.0]))
    again = Box([-1e12, 0, 0], [1e12, 1, None]).mapped(json.loads(json.dumps(box.mapping)))
    assert again.example().tolist() == box.example().tolist()
    assert decode(Box(0, 2.0**40).mapped({"kind": "linear"}), [0.25]) == 2.0**38
    for damaged in (
        {"kind": "other"},
        {"kind": "warped", "focus": [1]},
        {"kind": "warped", "focus": [1, -1]},
    ):
        with pytest.raises(InputError, match="no mapping"):
            box.mapped(damaged)


def test_open_variables_of_every_kind():
    space = {"count": Integer(1, None), "rate": Real(None, 1, log=True), "shift": Real(None, None)}

    def cost(v):
        return (v["count"] - 40) ** 2 + math.log(v["rate"] / 1e-7) ** 2 + (v["shift"] + 250) ** 2

    result = skerry.minimize(cost, space, x0={"count": 3, "rate": 0.01, "shift": 0}, max_evals=3000, rng=1)
    assert result.x == pytest.approx({"count": 40, "rate": 1e-7, "shift": -250}, rel=1e-5, abs=0)


def test_a_cost_that_falls_for_ever_is_no_success():
    result = skerry.minimize(
        lambda x: x[0] ** 2 - x[1], [(-1, 1), (0, None)], x0=[1, 1], max_evals=500, rng=1
    )
    assert not result.success and "variable 1 ran off" in result.message
    assert skerry.minimize(lambda x: x[0], [(0, None)], x0=[1], max_evals=500, rng=1).success


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("low", [1, 1000, 10**6, 10**15, 2**52 - 12])
def test_every_large_integer_is_tried(low, log):
    seen = []
    result = skerry.minimize(lambda v: seen.append(v["n"]) or 0.0, {"n": Integer(low, low + 10, log=log)})
    assert sorted(set(seen)) == list(range(low, low + 11)) and "every solution" in result.message


def test_a_narrow_logarithmic_range_keeps_its_digits():
    assert decode(Box(1e15, 1e15 + 8, log=True), [0.25, 0.5]).tolist() == [1e15 + 2, 1e15 + 4]


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        (([0, 0], [5, 5]), "two ways"),
        (([0, 1], [5, 6]), "two ways"),
        ((np.zeros(2), np.ones(2)), "two ways"),
        ([(0, 0), (5, 5)], "two ways"),
        (np.array([[0, 0], [5, 10]]), "two ways"),
        (([0, 0, 0], [5, 5, 5]), "lows and the highs"),
        ([(0, None)], "give x0"),
        ([(0, math.nan)], "must be numbers, or None"),
        ([(math.inf, None)], "hold no number"),
        ([(0, 10**400)], "must be numbers"),
    ],
)
def test_doubtful_bounds_are_refused(bounds, cause):
    with pytest.raises(InputError, match=cause):
        skerry.minimize(np.sum, bounds, max_evals=10)


@pytest.mark.parametrize(
    ("bounds", "least"), [([(0, 0), (5, 10)], 5), (((0, 1), (5, 6)), 5), (([-5, 5], [-5, 5]), -10)]
)
def test_two_plain_pairs_are_pairs(bounds, least):
    assert skerry.minimize(np.sum, bounds, max_evals=300, rng=1).fun == pytest.approx(least, abs=1e-3)


def test_the_longest_bit_string_is_searched():
    assert skerry.Optimizer(skerry.Bits(10**7), max_evals=1, rng=1).ask().shape == (1, 10**7)
