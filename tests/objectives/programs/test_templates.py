import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skerry
from skerry import Choice, InputError, Integer, Program

EXAMPLE = Path(__file__).parents[3] / "examples" / "tune_circuit"
SPACE = {"n": Integer(1, 40)}


def test_only_the_variables_are_filled_in_and_only_in_the_copy():
    deck = b'cost = {n}\r\n{other} {{other}} {n*2} { n } {{n}} {"a":{n}} \xb5 {kind}'
    Path("deck").write_bytes(deck)
    Path("deck").chmod(0o444)
    space = SPACE | {"kind": Choice(["é\\1 {n}"])}
    result = skerry.minimize(
        Program("head -n 1 deck", templates="deck"), space, max_evals=20, workers=4, rng=1
    )
    assert list(result.evaluations.fun) == [x["n"] for x in result.evaluations.x]
    filled = b'cost = %d\r\n{other} {{other}} {n*2} { n } {n} {"a":%d} \xb5 ' % (result.fun, result.fun)
    assert (result.folder / "deck").read_bytes() == filled + "é\\1 {n}".encode()
    assert Path("deck").read_bytes() == deck


@pytest.mark.parametrize("name", ["case/deck", "{here}/case/deck", "inside", "outside", "linked/deck"])
def test_a_template_is_found_by_any_path_and_a_call_by_hand_leaves_it_alone(name, tmp_path, monkeypatch):
    for deck in (tmp_path / "project/case/deck", tmp_path / "other/deck", tmp_path / "third/deck"):
        deck.parent.mkdir(parents=True)
        deck.write_text("{n}")
    monkeypatch.chdir("project")
    for link, target in {"inside": "case/deck", "outside": "../third/deck", "linked": "../other"}.items():
        Path(link).symlink_to(target)
    name = name.format(here=Path.cwd())
    program = Program(["cat", name], templates=[name])
    assert (program({"n": 7}), program({"n": 8}), Path(name).read_text()) == (7, 8, "{n}")


def test_an_edit_during_a_run_changes_nothing_and_one_between_runs_is_noticed():
    def edit(_):
        Path("deck").write_text("-{n}")

    Path("deck").write_text("{n}")
    program = Program("sh -c 'cat de*'", templates="deck")
    assert skerry.minimize(program, SPACE, method="de", max_evals=60, callback=edit, rng=1).fun > 0
    skerry.minimize(program, SPACE, max_evals=5, checkpoint="run")
    Path("deck").write_text("-{n}.0")
    with pytest.raises(InputError, match="deck` has changed"):
        skerry.minimize(program, SPACE, max_evals=9, checkpoint="run")


@pytest.mark.parametrize(
    ("top", "deck", "cause"),
    [
        (
            "templates = ['deck']",
            "{a} {{b}} {B}",
            "does not use the variable b; put {b} in it or in a template",
        ),
        ("templates = ['deck', 'v.toml']", "{a} {b}", "the template v.toml has none of the variables"),
        ("templates = 'missing'", "", "the template missing cannot be read"),
        ("templates = '.'", "", "the template . cannot be read"),
        ("templates = [1]", "", "line 1: `templates` takes the names of files"),
        ("templates = 'deck'\nshared = 'deck'", "{a} {b}", "cannot be in `shared`"),
        ("templates = 'link'\nshared = 'deck'", "{a} {b}", "cannot be in `shared`"),
        ("templates = 'deck'\nshared = '.'", "{a} {b}", "cannot be in `shared`"),
        ("templates = '../deck'", "{a} {b}", "must lie in"),
        ("[constraints]\ntemplates = ['deck']", "{a} {b}", "line 2: put `templates` at the top"),
    ],
)
def test_bad_input_names_its_cause(command, top, deck, cause, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    for name in ("deck", "../deck"):
        Path(name).write_text(deck)
    Path("link").symlink_to("deck")
    Path("v.toml").write_text(f"{top}\n[variables]\na = 1\nb = 2")
    done = command("minimize", "--command", "cat deck", "--variables", "v.toml")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert Path("deck").read_text() == Path("../deck").read_text() == deck


def test_a_failure_gives_the_values():
    Path("deck").write_text("{n}")
    with pytest.raises(RuntimeError, match="filled with n = 7"):
        Program("false", templates="deck")({"n": 7})


@pytest.mark.skipif(not shutil.which("ngspice"), reason="no ngspice")
def test_the_ngspice_example(tmp_path):
    shutil.copytree(EXAMPLE, "example", ignore=shutil.ignore_patterns("skerry-runs"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    facts = json.loads(subprocess.check_output(["sh", "example/tune.sh", "--json"], env=environment))
    printed = subprocess.check_output(["ngspice", "-b", "amplifier.cir"], cwd=facts["folder"], text=True)
    values = {name: float(number) for name, number in re.findall(r"^(\w+) = (\S+)$", printed, re.MULTILINE)}
    assert facts["success"] and values["power"] == facts["fun"] < 1.32
    assert values["gain"] >= 20 and values["flatness"] >= math.sqrt(0.4999) and values["headroom"] >= 2
