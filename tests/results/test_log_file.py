"""The log stays whole beside an editor, and whatever is written to a table is read again as it was."""

import csv
import itertools
import resource
from pathlib import Path

import pytest

import skerry
from skerry.results.rows import read_rows

AWKWARD = [
    "a\rb",
    "c\r\nd",
    "e\nf",
    "e f",
    "g  h",
    "\ti",
    " j",
    "k;=1+1",
    "k;'=1+1",
    "=l",
    "'=l",
    "1,5",
    "m\t@n",
]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_as_a_new_file(path, content):
    Path("new").write_bytes(content)
    Path("new").replace(path)


def search_beside_an_editor(log, save, saved_at=20, **options):
    """The editor reads the log after ten evaluations."""
    calls, read = itertools.count(), []

    def cost(x):
        if (call := next(calls)) == 10:
            read.append(log.read_bytes())
        if call == saved_at:
            save(log, read[0])
        return x @ x

    return skerry.minimize(cost, [(-1, 2)] * 2, log=log, **{"max_evals": 100, "rng": 1, **options})


def untouched(name):
    search_beside_an_editor(log := Path(f"untouched-{name}"), lambda *_: None)
    return log.read_bytes()


@pytest.mark.parametrize("name", ["run.csv", "run.jsonl"])
@pytest.mark.parametrize("saved_at", [20, 99])
@pytest.mark.parametrize("save", [save_as_a_new_file, Path.write_bytes, lambda path, _: path.unlink()])
def test_a_log_that_is_saved_or_removed_during_a_run_has_all_its_rows(save, saved_at, name):
    search_beside_an_editor(Path(name), save, saved_at)
    assert list(Path().iterdir()) == [Path(name)]
    assert Path(name).read_bytes() == untouched(name)


@pytest.mark.parametrize(
    "edit",
    [
        lambda path, read: save_as_a_new_file(path, read.replace(b",", b";").replace(b"\n", b";note\r\n")),
        lambda path, _: path.write_bytes(path.read_bytes().replace(b"fun", b"FUN")),
    ],
)
def test_what_an_editor_changed_is_kept_beside_the_log(edit, capsys):
    search_beside_an_editor(Path("run.csv"), edit, checkpoint="run")
    assert "run.edited.csv" in capsys.readouterr().err
    assert Path("run.edited.csv").read_text().startswith(("x0;x1;fun", "x0,x1,FUN"))
    assert Path("run.csv").read_bytes() == untouched("run.csv")


def test_rows_that_a_full_disk_kept_out_follow_when_there_is_room():
    calls, limits = itertools.count(), resource.getrlimit(resource.RLIMIT_FSIZE)

    def cost(x):
        if (call := next(calls)) in (10, 20):
            resource.setrlimit(
                resource.RLIMIT_FSIZE,
                (Path("run.csv").stat().st_size + 9, limits[1]) if call == 10 else limits,
            )
        return x @ x

    expected = untouched("run.csv")
    skerry.minimize(cost, [(-1, 2)] * 2, log="run.csv", max_evals=100, rng=1)
    assert Path("run.csv").read_bytes() == expected


@pytest.mark.parametrize("name", ["run.csv", "run.tsv", "run.jsonl"])
def test_any_choice_is_read_back_from_the_log(name):
    space = {"a;=b\nc": skerry.Choice(AWKWARD), "n": skerry.Integer(0, 1)}

    def cost(v):
        return AWKWARD.index(v["a;=b\nc"]) + v["n"] / 2

    first = skerry.minimize(cost, space, log=name, max_evals=60, rng=1)
    assert first.message == "tried every solution"
    for best in AWKWARD:
        # Only the known rows of this choice are feasible.
        is_best = {"type": "ineq", "fun": lambda v, best=best: -float(v["a;=b\nc"] != best)}
        known = skerry.Optimizer(space, known=name, constraints=is_best, max_evals=9).result()
        assert (known.x, known.fun) == ({"a;=b\nc": best, "n": 0}, AWKWARD.index(best))
    skerry.minimize(cost, space, log=name, max_evals=3)


@pytest.mark.parametrize("name", ["flag", "a;=b"])
def test_a_log_that_pandas_has_read_gives_the_same_choices_as_the_result(name):
    pandas = pytest.importorskip("pandas")
    space = {name: skerry.Choice(AWKWARD)}
    result = skerry.minimize(lambda v: AWKWARD.index(v[name]), space, log="run.csv", max_evals=40, rng=1)
    for table in (pandas.read_csv("run.csv"), pandas.DataFrame(result.evaluations.columns())):
        rows = list(read_rows(table, result.space))
        assert {row.cost for row in rows} == set(range(len(AWKWARD)))
        assert all(row.point[0] == row.cost for row in rows)


def test_choices_that_a_table_does_not_keep_apart_are_refused():
    space = {"end": skerry.Choice("a\rb", "a\nb")}
    skerry.minimize(len, space, log="run.csv", max_evals=2)
    with pytest.raises(skerry.InputError, match=r"run\.csv, line 2: .* could be any of"):
        skerry.minimize(len, space, known="run.csv", max_evals=2)


@pytest.mark.parametrize("name", ["front.csv", "front.xlsx"])
def test_a_front_is_guarded_and_read_back(name):
    space = {"flag": skerry.Choice("a;=1+1", "\tb", "c\rd")}
    costs = {"a;=1+1": (0, 2), "\tb": (1, 1), "c\rd": (2, 0)}
    skerry.pareto(lambda v: costs[v["flag"]], space, max_evals=9, rng=1).to_csv(name)
    if name.endswith("csv"):
        with Path(name).open(newline="") as file:
            assert [row[0] for row in csv.reader(file)] == ["flag", "a;'=1+1", "'\tb", "c\rd"]
    known = skerry.Optimizer(space, objectives=2, known=name, max_evals=9).result()
    assert {x["flag"]: tuple(fun) for x, fun in zip(known.x, known.fun)} == costs


def test_a_log_of_format_1_is_read_and_added_to():
    options = ["a;=b", "c;'=d", "'\te", "-f"]
    old = "flag,fun,violation,island,cause\n"
    old += "a;=b,0.0,0.0,0,\nc;'=d,1.0,0.0,0,\n'\te,2.0,0.0,0,\n'-f,3.0,0.0,0,\n"
    Path("run.csv").write_text(old)
    space = {"flag": skerry.Choice(options)}
    for best in options:
        is_best = {"type": "ineq", "fun": lambda v, best=best: -float(v["flag"] != best)}
        known = skerry.Optimizer(space, known="run.csv", constraints=is_best, max_evals=9).result()
        assert (known.x, known.fun) == ({"flag": best}, options.index(best))
    skerry.minimize(lambda v: options.index(v["flag"]), space, log="run.csv", max_evals=2)
    assert Path("run.csv").read_text().startswith(old) and Path("run.csv").read_text().count("\n") == 7
