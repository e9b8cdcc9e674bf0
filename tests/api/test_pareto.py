"""All that `pareto` has in common with `minimize`, beyond tests/test_promises.py."""

import sys

import moocore
import numba
import numpy as np
import pandas
import pytest

import skerry
from skerry import InputError
from skerry.engine.record import RecordLimit
from skerry.methods import AutoPareto

BOX = [(-2, 3)] * 3
NAMES = ["near", "far"]


def pair(x):
    return x @ x, (x - 1) @ (x - 1)


def triple(x):
    return x @ x, (x - 1) @ (x - 1), abs(x[0] + 1)


def search(fun=pair, space=BOX, **options):
    return skerry.pareto(fun, space, **{"max_evals": 600, "rng": 1, **options})


def essence(front):
    return front.x.tolist(), front.fun.tolist(), front.nfev


@pytest.mark.parametrize("method", ["auto", "nsga2"])
@pytest.mark.parametrize(("fun", "objectives"), [(pair, 2), (triple, 3)])
def test_the_front_is_that_of_everything_evaluated(method, fun, objectives):
    seen = []
    front = search(
        lambda x: seen.append(fun(x)) or seen[-1], objectives=objectives, method=method, max_evals=1234
    )
    assert front.fun.tolist() == sorted(moocore.filter_dominated(np.array(seen)).tolist())
    assert front.fun.tolist() == [list(fun(x)) for x in front.x]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_large_front_is_thinned_and_keeps_its_ends(is_recorded, monkeypatch):
    monkeypatch.setattr("skerry.engine.front.choice.MOST_SOLUTIONS", 100)
    if not is_recorded:
        monkeypatch.setattr("skerry.api.problem.FULL_RECORD", RecordLimit(50, 2**20))
        monkeypatch.setattr("skerry.engine.construction.INDEXED_RECORD", RecordLimit(50, 2**20))
    seen = []
    front = search(lambda x: seen.append(pair(x)) or seen[-1], max_evals=3000)
    whole = moocore.filter_dominated(np.array(seen))
    assert front.thinned and 70 < len(front) <= 100 < len(whole) and front.evaluations.complete == is_recorded
    assert front.fun.min(axis=0) == pytest.approx(whole.min(axis=0), abs=0 if is_recorded else 1e-6)
    assert front.hypervolume([3, 3]) > 0.99 * moocore.hypervolume(whole, ref=[3, 3])
    assert front.fun.tolist() == [list(pair(x)) for x in front.x]
    assert not is_recorded or set(map(tuple, front.fun)) <= set(map(tuple, whole))


@numba.njit
def compiled_pair(x, shift=1.0):
    return np.array([(x * x).sum(), ((x - shift) ** 2).sum()])


@pytest.mark.parametrize(
    "options",
    [
        {"fun": lambda x: list(compiled_pair(x))},
        {"fun": lambda x: dict(zip(NAMES[::-1], compiled_pair(x)[::-1]), other=0)},
        {"fun": lambda x: pandas.Series(compiled_pair(x), NAMES)[::-1]},
        {"fun": lambda rows: np.array([compiled_pair(x) for x in rows]), "batch": True},
        {"fun": lambda rows: tuple(np.array([compiled_pair(x) for x in rows]).T), "batch": True},
        {"fun": compiled_pair, "args": (1.0,)},
        {"fun": lambda x: compiled_pair.py_func(x), "workers": 2, "method": AutoPareto(parallel=1)},
    ],
)
def test_every_form_of_objective_gives_the_same_front(options):
    assert essence(search(objectives=NAMES, **options)) == essence(search(lambda x: tuple(compiled_pair(x))))


def test_a_compiled_tuple_may_mix_integers_and_floats(capsys):
    front = search(numba.njit(lambda x: (x.sum(), 1.0 / (1 + x.sum()))), skerry.Bits(12))
    assert front.fun[:, 0].tolist() == list(range(13)) and "from Python" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fun": triple}, r"must return 2 numbers \(f0, f1\)"),
        ({"fun": lambda x: 1.0}, "must return 2 numbers"),
        ({"fun": lambda x: (1.0, None)}, "must return 2 numbers"),
        ({"fun": numba.njit(lambda x: (x[0], x[1], x[2]))}, "must return 2 numbers, not 3"),
        ({"fun": numba.njit(lambda x: x)}, "must return 2 numbers"),
        ({"fun": lambda x: {"mass": 1, "cost": 2}}, "'f0' is not among 'mass', 'cost'"),
        ({"fun": lambda rows: rows, "batch": True}, "a row of 2 numbers"),
        ({"objectives": 1}, "use minimize"),
        ({"objectives": 11}, "from 2 to 10"),
        ({"objectives": ["a", "a"]}, "a different name"),
        ({"objectives": "ab"}, "objectives"),
        ({"method": "cma"}, "use auto, nsga2"),
        ({"method": skerry.methods.Cma()}, "takes one objective"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        search(**options)


@pytest.mark.parametrize("options", [{"fun": pair}, {"fun": compiled_pair}, {"fun": sum, "method": "nsga2"}])
def test_minimize_points_here(options):
    with pytest.raises(InputError, match=r"skerry\.pareto"):
        skerry.minimize(space=BOX, max_evals=20, **options)


@pytest.mark.parametrize("compile_", [numba.njit, lambda fun: fun])
def test_nan_in_any_objective_is_a_failure_and_infinity_is_off_the_front(compile_):
    front = search(
        compile_(lambda x: (x[0], np.nan if x[0] < -1 else np.inf if x[0] < 0 else x[1] ** 2 - x[0]))
    )
    record = front.evaluations
    assert (
        front.failures == np.count_nonzero(record.x[:, 0] < -1) == np.isnan(record.fun).all(axis=1).sum() > 0
    )
    assert np.isfinite(front.fun).all() and 0 <= front.fun[0, 0] < 0.05 and front.success


def test_named_variables_and_limits_reach_the_table():
    space = {
        "size": skerry.Real(1, 9, log=True),
        "=teeth": skerry.Integer(1, 5),
        "metal": skerry.Choice(["tin", "lead"]),
    }

    def design(x):
        mass = x["size"] * (2 if x["metal"] == "lead" else 1)
        return (mass, 1 / (x["size"] * x["=teeth"])), {"mass": mass, "heat": x["=teeth"] * x["size"]}

    front = search(
        design, space, objectives=["mass", "wear"], limits={"mass": {"max": 6}, "heat": {"max": 20}}
    )
    frame = front.to_frame()
    assert list(frame) == [*space, "mass", "wear", "heat", "violation", "island"]
    assert set(frame["metal"]) == {"tin"} and frame["heat"].max() <= 20 and frame["wear"].min() < 0.0505
    assert front.fun.tolist() == [list(design(x)[0]) for x in front.x]


def test_with_nothing_feasible_the_nearest_is_returned():
    front = search(constraints={"type": "ineq", "fun": lambda x: -1 - x @ x})
    assert (len(front), front.success, front.hypervolume()) == (1, False, 0)
    assert front.violation == pytest.approx(1, abs=1e-3) and "no feasible" in front.message


@pytest.mark.parametrize("method", ["auto", "nsga2"])
def test_known_evaluations_in_every_form(method, tmp_path):
    first = search(objectives=NAMES, log=tmp_path / "log.csv")
    first.to_csv(tmp_path / "front.csv")
    assert list(pandas.read_csv(tmp_path / "log.csv")) == [
        "x0",
        "x1",
        "x2",
        *NAMES,
        "violation",
        "island",
        "cause",
    ]
    for known in (first, first.evaluations, first.to_frame(), tmp_path / "log.csv", tmp_path / "front.csv"):
        later = search(objectives=NAMES, known=known, method=method, max_evals=300, rng=2)
        both = np.vstack([first.fun, later.evaluations.fun])
        assert later.fun.tolist() == sorted(moocore.filter_dominated(both).tolist())
        proposed = later.evaluations.x[later.evaluations.island >= 0]
        assert len(proposed) > 270 and not set(map(bytes, proposed)) & set(map(bytes, first.x))
        assert later.nfev == 300 and np.count_nonzero(later.island >= 0) > 10 and -1 in later.island


def test_several_starting_points_are_built_on():
    def narrow(x):
        return x[0], 100 * min(1, 1e4 * ((x[1:] - 0.777) ** 2).sum()) - x[0]

    front = search(narrow, x0=[[0, 0, 0], [1, 0.777, 0.777], [2, 0.777, 0.777]])
    assert np.count_nonzero(front.fun.sum(axis=1) < 1e-3) > 100


@pytest.mark.parametrize("method", ["auto", "nsga2"])
@pytest.mark.parametrize(("space", "objectives"), [(BOX, 2), (BOX, 3), (skerry.Permutation(7), 2)])
def test_a_resumed_run_equals_an_unbroken_one(method, space, objectives, tmp_path):
    calls = []

    def fragile(x):
        calls.append(0)
        if len(calls) == 901:
            raise OSError("power cut")
        return (x @ np.arange(len(x)) ** 2.0, np.abs(np.diff(x) - 1).sum(), x[0] * x[1])[:objectives]

    method = AutoPareto(islands=2) if method == "auto" else method
    options = {"objectives": objectives, "method": method, "max_evals": 1500}
    files = {"checkpoint": tmp_path / "run.npz", "log": tmp_path / "run.jsonl"}
    with pytest.raises(OSError, match="power cut"):
        search(fragile, space, **options, **files)
    resumed = search(fragile, space, **options, **files)
    assert 3 <= len(calls) - 1500 - 1 <= 32  # One failed, and these check the objective.
    assert len(files["log"].read_text().splitlines()) == 1500
    assert essence(resumed) == essence(search(fragile, space, **options))


def test_a_checkpoint_notices_a_change_to_the_second_objective(tmp_path):
    (data := tmp_path / "shift.txt").write_text("1")

    def fun(x):
        return x @ x, ((x - float(data.read_text())) ** 2).sum()

    search(fun, max_evals=100, checkpoint=tmp_path / "run.npz")
    assert search(fun, max_evals=150, checkpoint=tmp_path / "run.npz").nfev == 150
    data.write_text("2")
    with pytest.raises(InputError, match=r"f1 was .* and is now"):
        search(fun, max_evals=200, checkpoint=tmp_path / "run.npz")


def test_wide_batches_are_full_and_come_from_the_islands():
    sizes = []

    def fun(rows):
        sizes.append(len(rows))
        return [pair(x) for x in rows]

    front = search(fun, batch=True, method=AutoPareto(parallel=16), max_evals=1600)
    assert set(sizes) == {16} and front.parallel == 16
    assert np.mean(front.evaluations.island < 0) < 0.15
    assert front.hypervolume([3, 3]) > 0.995 * 7.5


def test_ask_and_tell_in_any_order():
    optimizer, rng = skerry.Optimizer(BOX, objectives=NAMES, max_evals=400, rng=1), np.random.default_rng(0)
    own = np.full(3, 0.5)
    optimizer.tell(own, pair(own))
    out, told = [], [pair(own)]
    while not optimizer.done:
        out += list(optimizer.ask(3))
        for _ in range(min(len(out), int(rng.integers(1, 6)))):
            told.append(pair(x := out.pop(rng.integers(len(out)))))
            optimizer.tell(x, dict(zip(NAMES, told[-1])))
    front = optimizer.result()
    assert front.nfev == len(told) == 400 and front.fun.tolist() == sorted(
        moocore.filter_dominated(np.array(told)).tolist()
    )
    assert front.hypervolume([3, 3]) > 0.99 * 7.5


def test_with_no_budget_the_run_ends_near_the_true_front():
    front = search(max_evals=None)
    assert "the front has stopped moving" in front.message and front.nfev < 30_000
    assert front.hypervolume([3, 3]) == pytest.approx(7.5, rel=1e-3)


@pytest.mark.parametrize(
    ("objectives", "printed"), [(NAMES, "f'far = {1 - x}\\nnear = {x * x}'"), (2, "x * x, 1 - x")]
)
def test_a_program_prints_them_and_keeps_the_files_of_the_front(objectives, printed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(
        f"import sys\nx = float(sys.argv[1])\nprint({printed})\nopen('x', 'w').write(str(x))"
    )
    program = skerry.Program([sys.executable, "-S", "model.py", "{x0}"])
    front = search(program, [(-1, 1)], objectives=objectives, max_evals=15, workers=2)
    assert front.fun.tolist() == [[x * x, 1 - x] for (x,) in front.x] and len(front) < 15
    assert [float((folder / "x").read_text()) for folder in front.folders] == front.x[:, 0].tolist()
