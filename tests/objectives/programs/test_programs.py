import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import skerry
from skerry import Choice, Integer, Real
from skerry.cli.variables import read_variables
from skerry.objectives.programs import Program

EXAMPLE = Path(__file__).parents[3] / "examples" / "tune_program"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\sims\run.exe {x}", [r"C:\sims\run.exe", "{x}"]),
        (r'"C:\Program Files\sim.exe" ..\in\{x}.dat', [r"C:\Program Files\sim.exe", r"..\in\{x}.dat"]),
        (r'\\host\share\sim "\\host\a b"', [r"\\host\share\sim", r"\\host\a b"]),
        (r"my\ sim \; a\\b 'c\\d' \"", ["my sim", ";", r"a\b", r"c\\d", '"']),
    ],
)
def test_windows_paths_keep_their_backslashes(text, words):
    assert Program(text).words == words


def test_accents_reach_the_program_under_an_ascii_locale(skerry_argv):
    Path("v.toml").write_text('objective = "coût"\n[variables]\n"größe" = { choices = ["é"] } # à', "utf-8")
    Path("sim.sh").write_text('[ "$1" = é ] && echo coût = 1', "utf-8")
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    words = [
        "minimize",
        "--command",
        "sh sim.sh {größe}",
        "--variables",
        "v.toml",
        "--max-evals",
        "1",
        "--json",
    ]
    facts = json.loads(subprocess.check_output([*skerry_argv, *words], env=ascii_locale))
    assert (facts["x"], facts["fun"]) == ({"größe": "é"}, 1)


def test_values_stay_single_arguments_and_no_shell_sees_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "a b; touch made $(touch made) {n} '"
    program = Program(["sh", "-c", 'printf %s "$1" > seen; echo $#', "sh", "{text}", "{{n}}={n}"])
    assert program({"text": text, "n": 0.1 + 0.2}) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
    assert program.arguments({"text": "", "n": 0.1 + 0.2})[-1] == "{n}=0.30000000000000004"


def test_from_python_with_both_kinds_of_constraint():
    program = Program("sh -c 'echo $0; echo square: $(($0 * $0))' {n}", constraints={"square": {"min": 10}})
    odd = {"type": "eq", "fun": lambda x: x["n"] % 2 - 1}
    result = skerry.minimize(program, {"n": Integer(1, 8)}, constraints=odd, max_evals=60, rng=1, workers=2)
    assert (result.x, result.fun) == ({"n": 5}, 5)


def test_a_failing_program_on_the_command_line(command, tmp_path):
    (tmp_path / "v.toml").write_text("[variables]\nn = { type = 'integer', min = 1, max = 4 }")
    script = "sh -c 'if [ $0 = 1 ]; then echo diverged >&2; exit 3; fi; echo $0' {n}"
    words = [
        "minimize",
        "--command",
        script,
        "--variables",
        tmp_path / "v.toml",
        "--max-evals",
        30,
        "--seed",
        1,
    ]
    stopped = command(*words)
    assert stopped.returncode == 2
    assert "' 1` exited with status 3\n  | diverged" in stopped.stderr
    facts = json.loads(command(*words, "--on-failure", "continue", "--json").stdout)
    assert facts["x"] == {"n": 2}
    assert facts["failures"] > 0


def test_the_result_is_not_written_over_the_program(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("v.toml").write_text("[variables]\na = { min = 0, max = 1 }")
    Path("sim.sh").write_text("echo $1")
    words = ["minimize", "--command", "sh sim.sh {a}", "--variables", "v.toml", "--max-evals", 2]
    assert "is an input" in command(*words, "-o", "sim.sh").stderr
    assert Path("sim.sh").read_text() == "echo $1"


def test_a_variables_file_as_people_type_it(tmp_path):
    text = (
        "\ufeff[Variables]\r\n\r\na = { Low = 1, High = 9, log = true }\r\nb = 3\r\n"
        "c = { choices = ['x', 2] }\r\n[Variables.d]\r\ntype = 'Int'\r\nmin = 0\r\nmax = 5\r\n"
    )
    (tmp_path / "v.toml").write_bytes(text.encode())
    space, _ = read_variables(tmp_path / "v.toml")
    assert space.variables == {
        "a": Real(1, 9, log=True),
        "b": Choice(3),
        "c": Choice("x", 2),
        "d": Integer(0, 5),
    }


@pytest.mark.parametrize(
    ("program", "line", "cause"),
    [
        ("echo {a}", "a = { min = 2, max = 1 }", "line 2: the bounds of 'a', (2, 1), are reversed"),
        (
            "echo {a}",
            "a = { type = 'log', min = 0, max = 1 }",
            "line 2: the bounds of 'a', (0, 1), must be above",
        ),
        ("echo {a}", "a = [0, 1]", "line 2: say which you mean"),
        ("echo {a}", "a = { min = 0, maks = 1 }", "line 2: a has `maks`"),
        ("echo {a}", "a = { min = '0', max = 1 }", "line 2: `min` of a must be a number"),
        ("echo {a}", "a = { choices = [] }", "line 2: a Choice needs"),
        ("echo {a}", "a = { min = 0, max = 1", "not TOML"),
        ("echo {a}", "a = 1\n[constraints]\nb = 3", "line 4: the constraint on b needs"),
        ("echo {a}", "a = 1\n[limits]", "line 3: expected [variables]"),
        ("echo {a}", "", "empty"),
        ("echo {b}", "a = { min = 0, max = 1 }", "has {b}, but the variables are a"),
        ("echo 1", "a = { min = 0, max = 1 }", "does not use the variable a"),
        ("no-such-program {a}", "a = { min = 0, max = 1 }", "not a program"),
        ("echo {a} | bc", "a = { min = 0, max = 1 }", "no shell"),
        ("echo {a} >out", "a = { min = 0, max = 1 }", "no shell"),
        ("echo {a}", "a = 1\nobjective = 'error'", "line 3: put `objective` at the top"),
        ("echo {a}", "a = 1\n[constraints]\nobjective = 'error'", "line 4: put `objective` at the top"),
        ("echo {a}", "a = 1\n[Variables]\nb = 1", "line 3: `Variables` is given twice"),
        ("echo '{a}", "a = { min = 0, max = 1 }", "cannot split"),
    ],
)
def test_bad_input_names_its_cause(command, tmp_path, program, line, cause):
    (tmp_path / "v.toml").write_text(f"[variables]\n{line}\n")
    done = command("minimize", "--command", program, "--variables", tmp_path / "v.toml")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_example_is_interrupted_and_resumed(tmp_path, tmp_path_factory, skerry_argv):
    tools = tmp_path_factory.mktemp("tools")
    (tools / "hold").touch()
    hold = f"[ -e {tools}/hold ] && [ -e {tmp_path}/servo.ckpt ] && sleep 600"  # from the first save on
    for name, before, argv in [("skerry", "", skerry_argv), ("python3", hold, [sys.executable])]:
        (tools / name).write_text(f'#!/bin/sh\n{before}\nexec {shlex.join(argv)} "$@"\n')
        (tools / name).chmod(0o755)
    settings = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}, "text": True}
    tune = ["sh", EXAMPLE / "tune.sh", "--json"]
    with subprocess.Popen([*tune, "--checkpoint-every", "0.05"], stdout=subprocess.PIPE, **settings) as job:
        while not (tmp_path / "servo.ckpt").exists() and job.poll() is None:
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        partial = json.loads(job.communicate(timeout=600)[0])
    assert job.returncode == 130
    assert 0 < partial["nfev"] < 120

    (tools / "hold").unlink()
    resumed = subprocess.run(tune, capture_output=True, timeout=600, **settings)
    assert f"resuming servo.ckpt after {partial['nfev']} evaluations" in resumed.stderr
    facts = json.loads(resumed.stdout)
    assert (facts["nfev"], facts["violation"]) == (120, 0)
    words = [sys.executable, EXAMPLE / "servo.py", *(f"--{name}={x}" for name, x in facts["x"].items())]
    error, overshoot = map(float, subprocess.check_output(words, text=True).split()[2::3])
    assert error == facts["fun"] < 0.8
    assert overshoot <= 0.01
