"""Evaluations that disturb each other stop the run. Noise does not."""

import itertools
import multiprocessing
import random
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import skerry
from skerry import InputError, Program
from skerry.objectives.programs import interference, launcher
from skerry.objectives.programs.running import RunningPrograms


def search(**options):
    program = Program("sh sim.sh {x0}", shared="runs")
    return skerry.minimize(program, [(0, 1)], **{"max_evals": 24, "rng": 1, "workers": 4} | options)


def is_in_company():
    """A comparison runs candidates side by side on threads of its own, and alone on the caller's."""
    return threading.current_thread().name.startswith("company")


@pytest.fixture
def named_company(monkeypatch):
    threads = interference.ThreadPoolExecutor
    monkeypatch.setattr(interference, "ThreadPoolExecutor", lambda count: threads(count, "company"))


@pytest.mark.parametrize("on_failure", ["stop", "continue"])
def test_costs_that_are_wrong_only_in_company(on_failure, monkeypatch, named_company):
    """The programs are real. Their clashes are staged, so that they do not depend on timing."""
    Path("sim.sh").write_text('[ -n "$CLASH" ] && echo $$ || echo $1')
    run, compare, calls = RunningPrograms.run, interference.find_interference, itertools.count()
    comparing, overlap = threading.Event(), threading.Barrier(2)

    def run_with_clashes(self, words, place, environment, *rest):
        if next(calls) < 2:
            overlap.wait(60)
        if is_in_company() or not comparing.is_set():
            environment = environment | {"CLASH": "1"}
        assert not (comparing.is_set() and self._running and not is_in_company())
        run(self, words, place, environment, *rest)

    monkeypatch.setattr(launcher, "can_trace", lambda: False)
    monkeypatch.setattr(RunningPrograms, "run", run_with_clashes)
    monkeypatch.setattr(interference, "find_interference", lambda *pair: comparing.set() or compare(*pair))
    with pytest.raises(InputError, match=r"disturb each other.* 8 of 8 .*one worker"):
        search(on_failure=on_failure)


def test_on_processes_the_comparison_follows_the_search():
    # The first 24 runs are the search. Then come three alone, and rounds of two in company and two alone.
    Path("sim.sh").write_text(
        "grep -qs tracer /proc/$PPID/cmdline && exit\n"
        "n=1; until mkdir runs/$n 2> /dev/null; do n=$((n + 1)); done\n"
        "if [ $n -le 24 ] || { [ $n -ge 28 ] && [ $((n % 4)) -lt 2 ]; }; then echo $n; else echo $1; fi"
    )
    Path("runs").mkdir()
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
        pytest.raises(InputError, match="disturb each other") as caught,
    ):
        search(workers=processes)
    assert caught.value.result.nfev == 24 and not caught.value.result.success


@pytest.mark.parametrize(("workers", "most_extra"), [(1, 0), (4, 5)])
def test_a_noisy_program_goes_on(workers, most_extra):
    """On several workers, two runs are traced, and three more show that the noise is large."""
    Path("sim.sh").write_text("echo >> runs; wc -l < runs")
    result = search(workers=workers)
    assert result.success and result.fun_se > 0
    # One more run may be needed for the folder of the result.
    assert Path("runs").read_text().count("\n") <= result.nfev + most_extra + 1


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3, 0.5])
def test_noise_that_is_a_pass_or_a_fail_is_not_taken_for_interference(rate):
    draws = random.Random(1)

    def rerun():
        return [float(draws.random() < rate)]

    assert not any(interference.find_interference(rerun, [rerun] * 5) for _ in range(100))


@pytest.mark.parametrize(
    ("in_company", "is_stopped"), [([1.0, 3.0], True), (None, True), ([1.0 + 1e-15, 2.0], False)]
)
def test_what_counts_as_another_outcome(in_company, is_stopped, named_company):
    def first():
        return [0.0, 0.0]

    def second():
        return in_company if is_in_company() else [1.0, 2.0]

    assert bool(interference.find_interference(first, [first, lambda: None, second])) == is_stopped


def noisy_candidates(in_company, seed):
    """Return candidates that cost 1 and 2 with some noise. `in_company` gives their costs side by side."""

    def candidate(cost):
        draws = random.Random(seed + cost / 10)
        return lambda: [(in_company(cost, draws) if is_in_company() else cost) + draws.gauss(0, 0.02)]

    return candidate(1), [candidate(2)]


@pytest.mark.parametrize(
    ("in_company", "is_stopped"),
    [
        (lambda cost, draws: 2, True),
        (lambda cost, draws: 3 - cost, True),
        (lambda cost, draws: cost, False),
        (lambda cost, draws: 2 * cost, False),
        (lambda cost, draws: cost * draws.uniform(1, 2), False),
    ],
    ids=["overwritten", "swapped", "undisturbed", "slowed", "slowed unevenly"],
)
def test_a_mix_up_shows_through_noise(in_company, is_stopped, named_company):
    for seed in range(10):
        assert bool(interference.find_interference(*noisy_candidates(in_company, seed))) == is_stopped
