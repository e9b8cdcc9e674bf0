import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_tuning_beats_the_defaults():
    example = runpy.run_path(EXAMPLES / "tune_model.py")
    assert example["result"].fun < example["error_rate"]({})


def test_the_noisy_simulation_against_long_runs_on_a_grid():
    example = runpy.run_path(EXAMPLES / "noisy_simulation.py")

    def true_cost(level, amount, runs):
        return np.mean([example["daily_cost"]({"level": level, "amount": amount}) for _ in range(runs)])

    result = example["result"]
    found = true_cost(**result.x, runs=300)
    assert abs(result.fun - found) < 4 * result.fun_se  # the error is itself from a dozen draws
    grid = [true_cost(level, amount, 100) for level in (10, 20, 30, 45) for amount in (120, 160, 200)]
    assert found < 1.02 * min(grid)
