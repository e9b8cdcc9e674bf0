import json
import sys

import pytest

from skerry.cli import main

SVM = """
[variables]
kernel = { choices = ["rbf", "poly"], start = "rbf" }
degree = { type = "integer", min = 2, max = 8, step = 2, when = { kernel = "poly" } }
shift = { min = 0, start = 1 }
"""


def run(tmp_path, variables, *arguments):
    (tmp_path / "space.toml").write_text(variables)
    return main(["minimize", *arguments, "--variables", str(tmp_path / "space.toml"), "--seed=1", "--json"])


def test_steps_conditions_and_open_bounds(tmp_path, capsys):
    (tmp_path / "model.py").write_text(
        "cost = lambda v: abs(v.get('degree', 0) - 6) + (v['shift'] - 30) ** 2"
    )
    assert run(tmp_path, SVM, f"{tmp_path / 'model.py'}:cost", "--max-evals=1500") == 0
    expected = {"kernel": "poly", "degree": 6, "shift": 30}
    assert json.loads(capsys.readouterr().out)["x"] == pytest.approx(expected, abs=1e-3)


def test_a_command_gets_the_first_value_of_an_inactive_variable(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = f"{sys.executable} -c 'import sys; print(sys.argv[1])' {{degree}} {{kernel}} {{shift}}"
    assert run(tmp_path, SVM, "--command", command, "--max-evals=1") == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["x"], printed["fun"]) == ({"kernel": "rbf", "shift": 1}, 2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (", start = 1", "", "line 5: shift needs `min` and `max`, or else `start`"),
        ("start = 1", "start = -1", "line 5: the bounds of 'shift'"),
        (', start = "rbf"', "", "line 2: give `start` for all variables or none; it is missing for kernel"),
        ('kernel = "poly"', 'kernel = "Poly"', "line 4: `when` of 'degree': 'Poly' is not one of"),
        ("step = 2", "step = 0.5", "line 4: an integer's step"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, capsys, old, new, cause):
    assert run(tmp_path, SVM.replace(old, new), "sphere") == 2
    assert cause in capsys.readouterr().err
