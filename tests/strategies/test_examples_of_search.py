import runpy
from pathlib import Path

import numpy as np

import skerry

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
    others = [
        skerry.minimize(example["daily_cost"], example["space"], max_evals=400, rng=seed)
        for seed in range(2, 10)
    ]
    # One seed in four misses this bound, so it is on the median.
    assert np.median([found, *(true_cost(**other.x, runs=300) for other in others)]) < 1.02 * min(grid)
