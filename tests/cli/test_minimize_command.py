import json

import pytest

from skerry.benchmarks import rastrigin


def test_built_in_function(command):
    done = command("minimize", "rastrigin", "--dim", 5, "--method", "som", "--max-evals", "2e4", "--json")
    facts = json.loads(done.stdout)
    assert facts["nfev"] == 20000
    assert facts["fun"] == pytest.approx(rastrigin(facts["x"]))


def test_function_from_a_file_with_negative_bounds(command, tmp_path):
    (tmp_path / "model.py").write_text("def cost(x):\n    return abs(x[0] + 2) + abs(x[1] - 7)\n")
    output = tmp_path / "result.json"
    done = command("minimize", f"{tmp_path}/model.py:cost", "--bounds", "-5:5,0:9", "--seed", 1, "-o", output)
    assert done.returncode == 0
    assert json.loads(output.read_text())["x"] == pytest.approx([-2, 7], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rastrigin", "--dim"),
        ("nothing --dim 2", "unknown function"),
        ("missing.py:f --dim 2 --bounds 0:1", "missing.py"),
        ("sphere --dim 2 --bounds 3:1", "reversed"),
        ("sphere --dim 2 --bounds 1", "LOW:HIGH"),
        ("sphere --dim 3 --bounds 0:1,0:1", "2 pairs"),
        ("sphere --dim 2 --method best", "unknown method"),
        ("sphere --dim 2 --max-evals 0", "at least 1"),
        ("sphere --dim 2 -o no/such/folder.json", "does not exist"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(command, arguments, cause):
    done = command("minimize", *arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
