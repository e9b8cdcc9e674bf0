"""Subsets, partitions with sizes, packed bits, and arrays in a dictionary, through the front doors."""

import json
import pickle
import sys
import tracemalloc

import numba
import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import skerry
from skerry import Bits, Choice, InputError, Integer, Partition, Permutation, Real, Subset
from skerry.methods import Auto, Genetic

MIXED = {
    "order": Permutation(6),
    "speed": Real(0, 3),
    "on": Bits(70),
    "mode": Choice("slow", "fast"),
    "gear": Integer(1, 5, when={"mode": "fast"}),
    "few": Subset(12, 3),
    "teams": Partition(6, 3, sizes=(0, 3)),
    "label": "fixed",
}
BEST = {"order": range(6), "speed": 1.5, "on": [0] * 70, "mode": "fast", "gear": 2, "few": {2, 0, 1}}
BEST["teams"] = [0, 0, 0, 1, 1, 1]


def mixed_cost(v):
    assert list(v) == [name for name in MIXED if name != "gear" or v["mode"] == "fast"]
    arrays = np.abs(v["order"] - np.arange(6)).sum() + v["on"].sum() + v["few"].sum() + v["teams"].sum() - 6
    return arrays + (v["speed"] - 1.5) ** 2 + abs(v.get("gear", 3) - 2)


def test_every_part_of_a_dictionary_is_optimised():
    result = skerry.minimize(mixed_cost, MIXED, max_evals=6000, rng=1)
    assert result.fun < 1e-4 and result.x["few"].tolist() == [0, 1, 2]
    for solution in result.evaluations.x[::7]:
        result.space.point(solution)  # This refuses what is not valid.


@pytest.mark.parametrize("method", ["auto", "som"])
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_dictionary_comes_back_from_its_log(method, ending, tmp_path):
    log = tmp_path / f"log.{ending}"
    first = skerry.minimize(mixed_cost, MIXED, method=method, x0=BEST, max_evals=40, log=log, rng=1)
    assert first.fun == 0
    assert list(first.evaluations.columns())[5:9] == ["order[5]", "speed", "on[0]", "on[1]"]
    again = skerry.minimize(mixed_cost, MIXED, known=log, max_evals=5, rng=2)
    assert (again.fun, again.x["speed"]) == (0, 1.5)


@pytest.mark.parametrize(("max_evals", "width"), [(60, 1), (900, 1), (900, 8)])
def test_a_dictionary_resumes_exactly(max_evals, width, tmp_path):
    options = {"max_evals": max_evals, "method": Auto(parallel=width), "rng": 1}
    whole = skerry.minimize(mixed_cost, MIXED, **options)
    options["checkpoint"] = tmp_path / "run"
    skerry.minimize(mixed_cost, MIXED, callback=lambda state: state.nfev > max_evals // 2, **options)
    resumed = skerry.minimize(mixed_cost, MIXED, **options)
    assert np.array_equal(resumed.evaluations.rows.points, whole.evaluations.rows.points)


def test_a_dictionary_by_ask_and_tell_and_on_a_front():
    optimizer = skerry.Optimizer(MIXED, rng=1)
    for _ in range(3):
        candidates = optimizer.ask(4)[::-1]
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(candidates, [mixed_cost(each) for each in candidates])
    assert optimizer.result().fun == mixed_cost(optimizer.result().x)
    front = skerry.pareto(lambda v: (mixed_cost(v), -v["speed"]), MIXED, max_evals=300, rng=1)
    assert front.fun[:, 0].tolist() == list(map(mixed_cost, front.x))
    assert front.points[:, 6].tolist() == front.columns()["speed"].tolist() == (-front.fun[:, 1]).tolist()


def test_arrays_on_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "space.toml").write_text(
        '[variables]\norder = { type = "permutation", elements = 3, start = [2, 0, 1] }\n'
        'teams = { type = "partition", elements = 2, groups = 3, sizes = [0, 1], start = [2, 0] }\n'
    )
    program = f"{sys.executable} -S -c 'import sys; print(sum(eval(sys.argv[1])[:2]))' {{order}} {{teams}}"
    done = command("minimize", "--command", program, "--variables=space.toml", "--max-evals=1", "--json")
    printed = json.loads(done.stdout)
    assert (printed["x"], printed["fun"]) == ({"order": [2, 0, 1], "teams": [2, 0]}, 2)


def test_ten_of_a_hundred_are_chosen_in_a_thousand_evaluations():
    prices = np.random.default_rng(0).random(100)
    result = skerry.minimize(lambda chosen: prices[chosen].sum(), Subset(100, 10), max_evals=1000, rng=1)
    assert (np.diff(result.evaluations.x) > 0).all()
    assert result.fun < 1.1 * np.sort(prices)[:10].sum()


@pytest.mark.parametrize("width", [1, 16])
@pytest.mark.parametrize(
    ("sizes", "best"), [((0, 8), [8, 8, 4, 0]), ((3, None), [11, 3, 3, 3]), ((5, 5), [5] * 4)]
)
def test_groups_keep_their_sizes(sizes, best, width):
    space = Partition(20, 4, align=False, sizes=sizes)
    result = skerry.minimize(np.sum, space, method=Auto(parallel=width), max_evals=1500, rng=1)
    counts = (result.evaluations.x[:, :, None] == np.arange(4)).sum(axis=1)
    assert counts.min() >= sizes[0] and counts.max() <= (sizes[1] or 20)
    assert np.bincount(result.x, minlength=4).tolist() == best


def test_bits_are_packed_but_reach_the_user_as_integers():
    weights = np.arange(130) - 64.5
    limit = LinearConstraint(np.ones(130), ub=200)
    compiled = skerry.minimize(numba.njit(lambda x: (x * weights).sum()), Bits(130), max_evals=2000, rng=1)
    plain = skerry.minimize(lambda x: x @ weights, Bits(130), constraints=limit, max_evals=2000, rng=1)
    for result in (compiled, plain):
        assert result.x.dtype == np.int64 and result.x.tolist() == [1] * 65 + [0] * 65
        assert result.evaluations.rows.points.shape == (2000, 3)
        assert (result.evaluations.x @ weights == result.evaluations.fun).all()


def test_ten_million_bits_take_little_more_than_the_objectives_argument():
    skerry.minimize(np.sum, Bits(2000), max_evals=5, rng=1)
    tracemalloc.start()
    try:
        skerry.minimize(np.sum, Bits(10**7), max_evals=5, rng=1)
        assert tracemalloc.get_traced_memory()[1] < 500e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Subset(5, 6), "cannot be chosen"),
        (lambda: Subset(5, 0), "at least 1"),
        (lambda: Subset(5, 2).point([1, 1]), "different integers"),
        (lambda: Subset(5, 2).point([1, 5]), "from 0 to 4"),
        (lambda: Subset(5, 2).point([1, 2.5]), "integers"),
        (lambda: Partition(9, 2, sizes=(0, 4)), "cannot hold"),
        (lambda: Partition(9, 2, sizes=(5, 9)), "cannot fill"),
        (lambda: Partition(9, 3, sizes=[3, 3, 3]), "a pair"),
        (lambda: Partition(9, 3, (0, 4)), "sizes="),
        (lambda: Partition(4, 2, sizes=(0, 3)).point([1] * 4), "from 0 to 3 in each"),
        (lambda: skerry.Named(MIXED).point(BEST | {"order": [0] * 6}), "x0 of 'order' must"),
        (lambda: skerry.Named(MIXED).point({"speed": 1}), "has no 'order'"),
        (lambda: skerry.Named({"on": Bits(2), "on[0]": Real(0, 1)}), "an element's column"),
        (lambda: skerry.Named({"on": Bits(2), "x": Real(0, 1, when={"on": 1})}), "a number or a choice"),
        (lambda: skerry.minimize(mixed_cost, MIXED, method="cma"), "between bounds"),
        (lambda: skerry.minimize(mixed_cost, MIXED, method=Genetic(mutation=print)), "holds arrays"),
    ],
)
def test_bad_input_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
