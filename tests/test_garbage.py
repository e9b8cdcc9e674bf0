import contextlib
import gc
import weakref
from pathlib import Path

import pytest

import skerry
from skerry.categories import read_pairs
from skerry.circuits import partition, simulate
from skerry.garbage import collection_paused


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_is_collected_in_a_loop_that_uses_a_name_of_the_package():
    alive = weakref.WeakSet()
    for _ in range(100_000):
        alive.add(Cycle())
        assert skerry.InputError
    assert len(alive) < 50_000


@pytest.mark.parametrize("was_on", [False, True])
def test_a_pause_leaves_the_collector_as_it_was(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(KeyError), collection_paused():
            assert not gc.isenabled()
            raise KeyError
        assert gc.isenabled() == was_on
    finally:
        gc.enable()


def often_failing(x):
    if x[0] > 0.5:
        raise ValueError("too far")
    return x @ x


def stopped_by_a_failure(_):
    with contextlib.suppress(ValueError):
        skerry.minimize(often_failing, BOX, max_evals=300, rng=1)


def fit_that_fails_at_first(_):
    options = {"x0": [0.9] * 3, "on_failure": "continue", "max_evals": 100, "rng": 1}
    skerry.minimize(lambda x: x - often_failing(x), BOX, residuals=True, **options)


BOX, RING = [(0, 1)] * 3, Path(__file__).parent / "checkpoints" / "ring.bench"
JOBS = {
    "minimize": lambda _: skerry.minimize(sum, BOX, max_evals=300, rng=1),
    "failures": lambda _: skerry.minimize(often_failing, BOX, max_evals=300, rng=1, on_failure="continue"),
    "fit": lambda _: skerry.minimize(lambda x: x - 0.3, BOX, residuals=True, max_evals=100, rng=1),
    "error": stopped_by_a_failure,
    "failing fit": fit_that_fails_at_first,
    "pareto": lambda _: skerry.pareto(lambda x: (x[0], 1 - x[0] + x[1]), BOX, max_evals=3000, rng=1),
    "simulate": lambda _: simulate(RING, partition(RING, 2, rng=1), cycles=10),
    "ratings": read_pairs,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_job_frees_its_memory_without_the_collector(job, tmp_path):
    """The collector counts objects and not bytes, so large arrays in a cycle would pile up, run after run."""
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("item,rater,label\n1,ann,joy\n1,bo,joy\n2,ann,fear\n2,bo,joy\n3,ann,fear\n3,bo,fear\n")
    job(ratings)  # Compiling leaves garbage of its own.
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        job(ratings)
        gc.collect()
        left = {type(each).__name__ for each in gc.garbage if str(type(each)).startswith("<class 'skerry.")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert left <= {"Callback"}  # A callback is in a cycle with its entry point, but holds no array.
