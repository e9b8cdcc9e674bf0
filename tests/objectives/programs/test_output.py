import math

import pytest

from skerry.objectives.failures import ProgramFailed
from skerry.objectives.programs import Program


@pytest.mark.parametrize(
    ("output", "cost"),
    [
        ("1.5", 1.5),
        ("step 1 of 2\r\n -2e-3\r\n\r\n", -0.002),
        ("Cost = 9\nCOST: 1.0D+02\ndone in 3 s", 100),
        ("cost = 5\nElapsed: 3", 5),
        ("cost = ?\ncost = 5\n3", 5),
        ("step 9: cost = 9\rstep 10: cost = 7", 7),
        ("step 9: cost = 9\ncost = 7", 7),
        ("12:00:01 - INFO - cost = 9\n12:00:02 - INFO - cost = 8", 8),
        ("[info] cost: 4;", 4),
        ('{"unit_cost": 1, "cost": 2, "total_cost": 3}', 2),
        ('{\n  "cost": 2,\n  "steps": 3\n}', 2),
        ("setup cost = 5\ncost=4", 4),
        ("cost = 4\nfinal cost = 4.0", 4),
        ("\x1b[32m3\x1b[0m", 3),
        ("\ufeff\u22123.5e\u22121", -0.35),
        ("cost = 0.25-100", 0.25e-100),
        ("{'cost': np.float64(0.5), 'steps': 3}", 0.5),
        ('{"cost": "0.5"}', 0.5),
        ("cost = [0.5]", 0.5),
        ("gain=3 filter=mean cost=0.5 steps=4", 0.5),
        ("steps: 3 cost: 0.5, wall time: 4 s", 0.5),
        ("[1] 0.5", 0.5),
        ("inf", math.inf),
    ],
)
def test_the_cost_is_found_in_the_output(output, cost):
    assert Program("sim").read(output) == [cost]


@pytest.mark.parametrize(
    "output",
    [
        *("5\nElapsed: 3", "Error: solver diverged at step 0", "1\ndone", "0.5\n0 errors", "total cost = 5"),
        *("cost = 900ms", "cost = 1.155s", "cost = 900 ms", "cost = 5%", "cost = 2 k, steps = 3", "12 s"),
        *("cost = 1\nL2 cost = 2", "cost = 2\nfinal cost = 1", "cost = 2\nbest_cost = 1", "L2 cost = 2"),
        *(
            "cost = 1\nbaseline: cost = 2",
            '{"train": {"cost": 1}, "test": {"cost": 2}}',
            "cost = 1\nCOST = 2",
        ),
        *("cost = 1 234.5", "cost = 1\u00a0234.5", "cost = 1,234.5", "cost = 1'234", "1 234.5", "1_000"),
        *(
            "cost = 1.5\u00d710\u207b\u00b3",
            "cost = 1.5 x 10^-3",
            "cost = 2*10^3",
            "cost = 1.5 e-3",
            "cost = 2\u00b2",
        ),
        *("\u20133.0", "cost = \u20133.0", "cost = - 3", "cost = (3)", "cost = <3", "cost = 3 +/- 1"),
        *("1 2", "3,14", "cost = 3,14", "cost = 1\ncost = ?", "v1.2.3", "cost = 0x1F", "cost = 1.2.3"),
        *("cost = 3/4", "cost: 1:23.5", "cost = -1.#IND", "cost = [1, 2]", "cost = 2k", "cost = 1+2j"),
    ],
)
def test_an_unclear_output_fails_with_its_line_and_the_remedy(output):
    with pytest.raises(ProgramFailed, match=r"; print") as raised:
        Program("sim").read(output)
    assert f"`{output.splitlines()[-1]}`" in str(raised.value)


def test_a_name_that_is_given_is_taken_as_it_stands():
    output = "error = 1\nrelative error = 2\nL2 error = 3"
    for name, value in {"error": 1, "relative error": 2, "l2 error": 3}.items():
        assert Program("sim", objective=name).read(output) == [value]
    assert Program("sim", objective="final cost").read("cost = 2\nfinal cost = 1") == [1]
    with pytest.raises(ProgramFailed, match="either value"):
        Program("sim", objective="error").read("error = 2\nfinal error = 1")
    with pytest.raises(ProgramFailed, match="only `L2 error = 3`"):
        Program("sim", objective="error").read("L2 error = 3")


def test_nested_json_with_the_name_twice_is_unclear():
    with pytest.raises(ProgramFailed, match="either value"):
        Program("sim").read('{\n "a": {\n  "cost": 1\n },\n "b": {\n  "cost": 2\n }\n}')


def test_constraints_are_read_by_name():
    program = Program("sim", constraints={"fuel cost": {"min": 1, "max": 4}})
    assert program.read("7\nfuel cost = 5") == program.read("cost = 7\nfuel cost = 5") == [7, 1, -4]
    for output, cause in {"7": "fuel cost = NUMBER", "7\nfuel cost = 5 kg": "not a number alone"}.items():
        with pytest.raises(ProgramFailed, match=cause):
            program.read(output)
