import json
import shlex
import sys
from pathlib import Path

import pytest

import skerry

FUNCTION = ("pareto", "model.py:pair", "--bounds", "-2:3", "--dim", 2, "--max-evals", 300, "--seed", 1)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text("def pair(x):\n    return x @ x, (x - 1) @ (x - 1)\n")


def test_json_holds_what_the_function_returns(command):
    facts = json.loads(command(*FUNCTION, "--json", "--method", "NSGA-II").stdout)
    front = skerry.pareto(
        lambda x: (x @ x, (x - 1) @ (x - 1)), [(-2, 3)] * 2, method="nsga2", max_evals=300, rng=1
    )
    assert (facts["x"], facts["fun"], facts["nfev"]) == (front.x.tolist(), front.fun.tolist(), 300)
    assert facts["knee"] == front.knee.row


def test_a_summary_a_table_and_a_later_run_from_it(command):
    done = command(*FUNCTION, "--objectives", "near, far", "-o", "front.csv", "--parallel", 8)
    assert done.stdout.split()[:3] == ["near", "far", "at"] and "\nknee " in done.stdout
    assert Path("front.csv").read_text().startswith("x0,x1,near,far,violation,island\n")
    assert command(*FUNCTION, "--objectives", "near,far", "--known", "front.csv").returncode == 0
    other = command(*FUNCTION, "--known", "front.csv")
    assert other.returncode == 2 and "front.csv, line 2: there is no column 'f0'" in other.stderr


def test_a_program_with_its_objectives_in_the_file(command):
    Path("sim.py").write_text(
        "import sys\nx = float(sys.argv[1])\nprint(f'mass = {x}, sag = {1 / x}, heat = {2 * x}')"
    )
    Path("sim.toml").write_text(
        'objectives = ["mass", "sag"]\n[variables]\nx = { min = 1, max = 3 }\n'
        "[constraints]\nheat = { max = 5 }"
    )
    program = ("--command", f"{shlex.quote(sys.executable)} -S sim.py {{x}}", "--variables", "sim.toml")
    facts = json.loads(command("pareto", *program, "--max-evals", 12, "--json").stdout)
    assert facts["fun"] == [[x["x"], 1 / x["x"]] for x in facts["x"]] and facts["fun"][-1][0] <= 2.5
    assert "use skerry pareto" in command("minimize", *program).stderr
    assert "other objectives" in command("pareto", *program, "--objectives", 3).stderr


def test_a_wrong_count_is_bad_input(command):
    done = command(*FUNCTION, "--objectives", 3)
    assert done.returncode == 2 and "must return 3 numbers" in done.stderr
