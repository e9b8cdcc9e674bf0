import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import skerry
from skerry import Choice, Integer, Real
from skerry.backends.pool.workers import ExecutorWorkers
from skerry.methods import BY_NAME, Auto
from skerry.objectives.failures import WorkerDied

BOUNDS = [(-2, 3)] * 3


def search(fun, space=BOUNDS, **options):
    return skerry.minimize(fun, space, **{"method": "som", "rng": 5, "max_evals": 1500, **options})


def essence(result):
    return str(result.x), result.fun, result.nfev, result.failures, result.history.best.tobytes()


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.startswith("Z")


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(4) as executor:
        yield executor


@pytest.fixture
def once_stopping(monkeypatch, patient):
    """Takes a function, to call when a run has cancelled the tasks that had not begun."""

    def register(function):
        withdraw = ExecutorWorkers.withdraw
        monkeypatch.setattr(ExecutorWorkers, "withdraw", lambda self: (withdraw(self), function())[0])

    return register


@pytest.mark.parametrize("method", BY_NAME)
def test_the_order_of_answers_changes_nothing(method, threads):
    def erratic(x):
        time.sleep(0.002 * (os.urandom(1)[0] < 8))
        return x @ x

    found = search(erratic, method=method, workers=threads)
    alone = search(lambda x: x @ x, method=Auto(parallel=4) if method == "auto" else method)
    assert essence(found) == essence(alone) and found.repeatable


def test_closures_named_variables_and_constraints_run_in_processes(tmp_path):
    space, scale = {"a": Real(0, 5), "n": Integer(1, 4), "f": Choice(abs, lambda v: v * v)}, 3

    def limit(x):
        (tmp_path / str(os.getpid())).touch()
        return x["a"] - 2

    options = {
        "fun": lambda x: scale * x["f"](x["a"]) + x["n"],
        "constraints": {"type": "ineq", "fun": limit},
    }
    result = search(space=space, workers=2, **options)
    assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}
    assert essence(result) == essence(search(space=space, **options))
    assert result.fun == pytest.approx(7, abs=0.3)


def test_a_script_needs_no_main_guard(tmp_path):
    script = "import skerry\nprint(skerry.minimize(lambda x: x[0], [(0, 1)], workers=2, max_evals=99).nfev)"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=600
    )
    assert done.stdout == "99\n", done.stderr


@pytest.mark.parametrize(("method", "workers"), [("som", 16), ("auto", 4)])
def test_all_workers_are_busy_from_the_first_population_on(method, workers):
    together, calls = threading.Barrier(workers, timeout=60), iter(range(10**6))
    with ThreadPoolExecutor(workers) as executor:
        search(lambda x: together.wait() if next(calls) < workers else 0.0, method=method, workers=executor)
    assert not together.broken


def test_other_islands_go_on_while_one_evaluation_is_slow(threads):
    calls, overtaken = iter(range(10**6)), threading.Event()

    def one_slow(x):
        call = next(calls)
        if call == 0:
            assert overtaken.wait(60)
        if call > 7 * 42 + 100:
            overtaken.set()
        return x @ x

    search(one_slow, workers=threads)


def test_on_a_dask_cluster(tmp_path, set_clock, once_stopping):
    def held(x):
        (tmp_path / f"begun-{os.getpid()}").touch()
        while not (tmp_path / "stopping").exists():
            time.sleep(0.01)
        return 1.0

    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    shift, here = np.arange(3) / 2, os.getpid()
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        executor = client.get_executor()
        options = {"workers": executor, "max_evals": 400}
        result = search(lambda x: sum((x - shift) ** 2) + (os.getpid() == here), **options)
        assert essence(result) == essence(search(lambda x: sum((x - shift) ** 2), max_evals=400))
        with pytest.raises(ZeroDivisionError):
            search(lambda x: 1 // 0, **options)
        set_clock(lambda: len(list(tmp_path.glob("begun-*"))))
        once_stopping((tmp_path / "stopping").touch)
        late = search(held, workers=executor, max_time=2, method="de")
        assert ((late.evaluations.island >= 0).sum(), late.fun) == (2, 1)
        assert executor.submit(abs, -1).result() == 1


def test_an_exception_in_a_worker_keeps_its_type_traceback_candidate_and_the_best():
    class Diverged(Exception):
        def __init__(self, step, size):
            super().__init__(f"at step {step}")
            self.size = size

    def fragile(x):
        if x @ x < 0.05:
            raise Diverged(3, 0.5)
        return x @ x

    with pytest.raises(Diverged, match="at step 3") as caught:
        search(fragile, workers=2, max_evals=10**5)
    error = caught.value
    assert "raise Diverged(3, 0.5)" in "".join(traceback.format_exception(error))
    assert error.size == 0.5
    assert error.candidate @ error.candidate < 0.05 <= error.result.fun < 1


def test_evaluations_under_way_are_kept_after_an_exception(threads, once_stopping):
    costs, calls = [], itertools.count()
    together, stopping = threading.Barrier(4, timeout=60), threading.Event()
    once_stopping(stopping.set)

    def fragile(x):
        if next(calls) < 4:
            if together.wait() == 0:
                raise ValueError
            assert stopping.wait(60)
        costs.append(x @ x)
        return x @ x

    with pytest.raises(ValueError) as caught:
        search(fragile, workers=threads)
    assert (caught.value.result.nfev, caught.value.result.fun) == (len(costs), min(costs))
    assert len(costs) >= 3


def test_failures_rank_worst_wherever_they_run(threads, capsys):
    def fragile(x):
        if np.any(x[..., 0] > 1):
            raise ValueError("too far")
        return (x * x).sum(axis=-1)

    expected = search(lambda x: np.nan if x[0] > 1 else (x * x).sum())
    assert expected.failures > 50
    for options in ({}, {"workers": threads}, {"batch": True}, {"batch": True, "workers": threads}):
        assert essence(search(fragile, on_failure="continue", **options)) == essence(expected)
        assert capsys.readouterr().err.count("too far") == 1


def test_dead_and_late_workers_are_replaced_and_only_their_points_fail(tmp_path, set_clock):
    points = []
    search(lambda x: points.append(x[0]) or 0, max_evals=250)
    deadly, endless = points[200], points[7]

    def hazardous(x):
        if x[0] == deadly:
            os.kill(os.getpid(), signal.SIGKILL)
        if x[0] == endless and hangs:
            child = subprocess.Popen(["sleep", "600"])
            (tmp_path / "child").write_text(str(child.pid))
            child.wait()
        return x @ x

    options, hangs = {"workers": 2, "on_failure": "continue", "max_evals": 250}, False
    expected = search(lambda x: np.nan if x[0] == deadly else x @ x, max_evals=250)
    assert essence(search(hazardous, **options)) == essence(expected)
    hangs, log, child = True, tmp_path / "log.csv", tmp_path / "child"
    # Time passes only when the endless evaluation is the last one left, but for the two repeats.
    set_clock(lambda: child.exists() and child.read_text() != "" and log.read_text().count("\n") >= 1 + 247)
    assert search(hazardous, timeout=0.5, log=log, **options).failures == 2
    assert not is_alive(child.read_text())


@pytest.mark.parametrize("mishap", ["raises", "dies", "lingers"])
def test_a_mishap_among_cheap_evaluations_that_travel_together(mishap, monkeypatch):
    monkeypatch.setattr("skerry.backends.pool.backend._BRIEF_SECONDS", 10.0)  # as on an idle machine
    points, here, options = [], os.getpid(), {"method": Auto(parallel=2), "max_evals": 3000}
    search(lambda x: points.append(x) or np.sin(9 * x).sum(), **options)
    unlucky = next(x for x in points[2000:] if (x == points).all(axis=1).sum() == 1)

    def cost(x):
        if (x == unlucky).all():
            if os.getpid() == here:
                return np.nan
            {"raises": lambda: 1 / 0, "dies": lambda: os._exit(1), "lingers": lambda: time.sleep(0.3)}[
                mishap
            ]()
            return np.nan
        return np.sin(9 * x).sum()

    expected = search(cost, **options)
    assert expected.failures == 1
    assert essence(search(cost, workers=2, on_failure="continue", **options)) == essence(expected)


def test_by_default_a_dead_or_late_worker_stops_the_run(threads):
    with pytest.raises(WorkerDied, match="exit status 9") as caught:
        search(lambda x: os._exit(9), workers=2)
    assert caught.value.candidate.shape == (3,)
    with pytest.raises(TimeoutError, match=r"0\.05 s"):
        search(lambda x: threading.Event().wait(), timeout=0.05)
    released = threading.Event()
    with pytest.raises(TimeoutError, match=r"0\.05 s"):
        search(lambda x: released.wait(600), timeout=0.05, workers=threads)
    released.set()


@pytest.mark.parametrize("max_evals", [3, 10**9])
def test_a_run_in_which_everything_fails_stops_early_with_the_first_cause(max_evals, tmp_path, set_clock):
    calls = []
    set_clock(lambda: 0.001 * len(calls))

    def broken(x):
        calls.append(x)
        raise KeyError(f"call {len(calls)}")

    with pytest.raises(KeyError, match="'call 1'"):
        search(broken, on_failure="continue", max_evals=max_evals, checkpoint=tmp_path / "run")
    assert len(calls) < 300
    assert not any(tmp_path.iterdir())


def test_an_objective_that_cannot_travel_is_refused_but_runs_on_threads(threads):
    lock = threading.Lock()
    with pytest.raises(skerry.InputError, match="cannot be sent"):
        search(lambda x: lock.locked(), workers=2)
    assert search(lambda x: lock.locked(), workers=threads).nfev == 1500


@numba.njit
def laborious(x):
    total = 0.0
    for step in range(20_000):
        total += np.sin(x[0] * step) ** 2
    return x[1] ** 2 + total / 20_000 + 1 / int(abs(x[1]) > 1e-4)


def test_threads_share_one_island_of_a_costly_numba_objective(monkeypatch):
    from skerry.backends.threads import ThreadBackend

    backends, run = [], ThreadBackend.run
    monkeypatch.setattr(ThreadBackend, "run", lambda self, *rest: backends.append(self) or run(self, *rest))

    def has_been_shared(state):
        handouts = getattr(backends[-1]._loop, "handouts", ())
        return state.nfev >= 1200 and sum(handout.points.any() for handout in handouts) > 1

    options = {"method": "fasga", "max_evals": 10**5, "space": [(1, 2)] * 2}
    shared = search(laborious, workers=3, callback=has_been_shared, **options)
    assert shared.nfev < 10**5
    alone = search(laborious, workers=1, callback=lambda state: state.nfev >= shared.nfev - 1, **options)
    assert essence(shared) == essence(alone)


@pytest.mark.parametrize("workers", [1, 3])
def test_an_exception_in_a_numba_objective_shows_its_line(workers):
    with pytest.raises(ZeroDivisionError) as caught:
        search(laborious, [(1, 2), (-0.05, 0.05)], workers=workers, max_evals=10**5)
    assert abs(caught.value.candidate[1]) <= 1e-4
    assert traceback.extract_tb(caught.tb)[-1].line.startswith("return x[1] ** 2")


def test_threads_that_share_an_island_may_be_paused_at_any_moment(tmp_path):
    options = {"method": "cma", "max_evals": 3000, "space": [(1, 2)] * 2}
    paused = search(laborious, workers=3, checkpoint=skerry.Checkpoint(tmp_path / "run", 0.001), **options)
    assert essence(paused) == essence(search(laborious, workers=1, **options))


def test_a_function_from_a_file_on_workers(command, tmp_path, patient):
    (tmp_path / "neighbour.py").write_text("SHIFT = 1\n")
    model = "import os, neighbour\ndef cost(x):\n    return os._exit(5) if x[0] > 0.99 else neighbour.SHIFT\n"
    (tmp_path / "model.py").write_text(model)
    done = command(
        "minimize",
        f"{tmp_path}/model.py:cost",
        "--bounds",
        "0:1",
        "--dim",
        1,
        "--workers",
        2,
        "--method",
        "som",
        "--seed",
        1,
    )
    assert (done.returncode, "exit status 5" in done.stderr) == (2, True)
    assert "best cost    1\n" in done.stdout


def test_what_scipy_users_pass():
    for make in (np.random.SeedSequence, np.random.PCG64, np.random.RandomState):
        seeds = [search(skerry.benchmarks.sphere, rng=make(n), workers=-1).seed for n in (1, 1, 2)]
        assert seeds[0] == seeds[1] != seeds[2]
    with pytest.raises(skerry.InputError, match="one real number"):
        search(numba.njit(lambda x: x))


def test_evaluations_under_way_are_kept_when_time_is_up(tmp_path, set_clock, once_stopping):
    begun, stopping = [], threading.Event()
    set_clock(lambda: len(begun))
    once_stopping(stopping.set)

    def held(x):
        begun.append(x)
        assert is_witness.pop() if is_witness else stopping.wait(60)
        return x[0]

    with ThreadPoolExecutor(2) as executor:
        options = {"workers": executor, "max_time": 2, "checkpoint": tmp_path / "run", "method": "som"}
        is_witness = []
        first = skerry.minimize(held, [(0, 1)], **options)
        assert first.nfev == len(begun) >= 2
        stopping.clear()
        is_witness.append(True)  # A resumed run first evaluates its best point again.
        assert skerry.minimize(held, [(0, 1)], **options).nfev == len(begun) - 1 >= first.nfev + 2


def test_an_exit_on_an_executor_is_not_taken_for_a_time_out():
    def leave(x):
        raise SystemExit(3)

    with ThreadPoolExecutor(1) as executor, pytest.raises(SystemExit):
        skerry.minimize(leave, [(0, 1)], workers=executor, timeout=100)
