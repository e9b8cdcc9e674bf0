from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import skerry
from skerry.benchmarks import sphere
from skerry.engine.plan import Plan
from skerry.engine.python_island import PythonIsland
from skerry.methods import FixedRate

BOUNDS = [(-4, 5)] * 3


class Shrinker(PythonIsland):
    def __init__(self, space, fault):
        super().__init__(space, batch_size=6)
        self.centre, self.radius, self.seen, self._fault = np.full(3, 0.9), 0.3, {"costs": []}, fault

    def propose(self):
        if self._fault == "shape":
            return np.zeros((7, 3))
        return self.centre + self.radius * self.random.normal(size=(6, 3))

    def learn(self, trials):
        self.seen["costs"].append(trials.costs.min())
        if self._fault == "raises":
            raise KeyError("mine")
        self.extra = print if self._fault == "unsaveable" else (1, None)
        self.centre = self.population.genomes[0].view(float).copy()
        self.radius = 0.3 * 0.85 ** len(self.seen["costs"])


@dataclass(frozen=True)
class Shrinking:
    fault: str = ""

    def plan(self, problem):
        islands = [Shrinker(problem.space, self.fault) for _ in range(3)]
        return Plan(
            space=problem.space,
            islands=islands,
            opening=18,
            per_epoch=36,
            patience=999,
            migration=FixedRate(rate=0.5),
        )


def search(fun=sphere, fault="", **options):
    return skerry.minimize(fun, BOUNDS, method=Shrinking(fault), max_evals=900, rng=1, **options)


def test_it_gets_threads_workers_checkpoints_and_ask_and_tell(tmp_path):
    expected = search(lambda x: sphere(x))
    assert expected.fun < 1e-4 and expected.migrants > 0 and expected.history.strategies == ["shrinker"] * 3
    search(checkpoint=tmp_path / "run", callback=lambda snapshot: snapshot.nfev > 300)
    optimizer = skerry.Optimizer(BOUNDS, method=Shrinking(), max_evals=900, rng=1)
    while not optimizer.done:
        optimizer.tell(sphere(optimizer.ask()))
    with ThreadPoolExecutor(3) as executor:
        others = [
            search(workers=2),
            search(workers=executor),
            search(checkpoint=tmp_path / "run"),
            optimizer.result(),
        ]
    assert all(np.array_equal(other.evaluations.x, expected.evaluations.x) for other in others)


@pytest.mark.parametrize("fun", [sphere, lambda x: sphere(x)], ids=["compiled", "python"])
def test_its_faults_are_reported_as_they_are(fun, tmp_path):
    with pytest.raises(KeyError, match="mine") as caught:
        search(fun, "raises")
    assert caught.traceback[-1].name == "learn" and caught.value.result.nfev > 0
    with pytest.raises(skerry.InputError, match="up to 6 rows of 3 genes"):
        search(fun, "shape")
    with pytest.raises(skerry.InputError, match=r"Shrinker\.extra holds a builtin"):
        search(fun, "unsaveable", checkpoint=tmp_path / "run")
