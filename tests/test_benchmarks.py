import numpy as np
import pytest

import skerry
from skerry.benchmarks import BY_NAME

NAIVE = {
    "sphere": lambda x: (x**2).sum(),
    "rastrigin": lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(),
    "rosenbrock": lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    "ackley": lambda x: (
        20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean())
    ),
    "griewank": lambda x: 1 + (x**2).sum() / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod(),
}


@pytest.mark.parametrize("name", BY_NAME)
@pytest.mark.parametrize("dimension", [1, 20, 37])
def test_matches_the_textbook_formula(name, dimension):
    function, rng = BY_NAME[name], np.random.default_rng(0)
    points, shift = rng.uniform(-function.limit, function.limit, (200, dimension)), rng.random(dimension)
    assert function(points) == pytest.approx([NAIVE[name](x) for x in points], rel=1e-14, abs=1e-12)
    assert function.shifted(shift)(points[0]) == pytest.approx(NAIVE[name](points[0] - shift), rel=1e-12)


@pytest.mark.parametrize("name", BY_NAME)
@pytest.mark.parametrize("dimension", [1, 3, 21])
def test_a_point_is_rounded_alike_alone_and_in_a_batch(name, dimension):
    function = BY_NAME[name].shifted(0.1)
    points = np.random.default_rng(0).uniform(-2, 2, (1000, dimension))
    assert function(points).tolist() == [function(point) for point in points]


def test_rastrigin_is_accurate_at_its_peaks():
    assert BY_NAME["rastrigin"]([0.5] * 20) == pytest.approx(405, abs=1e-12, rel=0)


@pytest.mark.parametrize("name", BY_NAME)
def test_threads_that_share_an_islands_trials_get_the_same_costs(name, monkeypatch):
    def search(workers):
        function = BY_NAME[name].shifted(0.25)
        result = skerry.minimize(
            function, [(-2, 2)] * 37, method="som", max_evals=1e5, rng=1, workers=workers
        )
        return result.fun, result.failures, result.history.mean.tobytes()

    expected = search(1)
    for threshold in ("_COSTLY_SECONDS", "_EVIDENCE_SECONDS"):
        monkeypatch.setattr(f"skerry.backends.threads.{threshold}", 0)
    assert search(2) == expected
