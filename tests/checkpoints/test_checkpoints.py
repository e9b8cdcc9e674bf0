import argparse
import itertools
import json
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.optimize import LinearConstraint, NonlinearConstraint

import skerry
from skerry.benchmarks import rastrigin, sphere
from skerry.checkpoints import Checkpoint
from skerry.checkpoints.files import load
from skerry.methods import BY_NAME, SOM

FOLDER = Path(__file__).parent
BOUNDS = [(-4, 5)] * 4


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.ckpt"


def search(fun=rastrigin, space=BOUNDS, **options):
    return skerry.minimize(fun, space, **{"method": "som", "rng": 2, "max_evals": 6001, **options})


def essence(result):
    history = [
        np.asarray(array).tobytes()
        for array in (*vars(result.history).values(), *result.evaluations.rows[:5])
    ]
    return result.x.tolist(), result.fun, result.nfev, result.nit, result.message, result.seed, history


class Crashing:
    """Raises at some calls, and counts the others."""

    def __init__(self, *crashes):
        self.crashes, self.calls, self.answers = crashes, iter(range(10**9)), []

    def __call__(self, x):
        if next(self.calls) in self.crashes:
            raise MemoryError
        self.answers.append(x)
        return rastrigin(x)


@pytest.mark.parametrize("method", BY_NAME)
def test_a_resumed_run_equals_an_unbroken_one_and_repeats_no_evaluation(method, file, capsys, patient):
    fun = Crashing(17, 700, 1501, 2900, 5990)
    with ThreadPoolExecutor(3) as executor:
        for resumes, workers in enumerate((None, executor, None, executor, executor)):
            with pytest.raises(MemoryError) as caught:
                search(fun, method=method, checkpoint=file, workers=workers)
            assert caught.value.result.nfev == len(fun.answers) - resumes == load(file).header.nfev
    result = search(fun, method=method, checkpoint=file, rng=None)
    assert f"resuming {file} after {caught.value.result.nfev:,} evaluations" in capsys.readouterr().err
    assert essence(result) == essence(search(Crashing(), method=method))
    assert len(fun.answers) == 6001 + 5  # Each resume evaluates the best once more.


@pytest.mark.parametrize("method", BY_NAME)
def test_threads_may_be_stopped_anywhere(method, file, lean_record):
    options = {"method": method, "max_evals": 10**6}
    for _ in range(100):  # On a busy machine, the threads may finish before the clock is first read.
        file.unlink(missing_ok=True)
        for stops in itertools.count():
            result = search(checkpoint=file, max_time=0.002 * 2**stops, workers=1 + stops % 3, **options)
            if "time" not in result.message:
                break
        if stops:
            break
    assert stops
    assert essence(result) == essence(search(**options))


@pytest.mark.parametrize("limits", [{}, {"max_evals": None}, {"target": 3.0, "max_evals": 10**6}])
def test_a_finished_run_gives_its_result_again_after_one_check(limits, file, lean_record):
    fun, method = Crashing(), replace(SOM, islands=2, children=10)
    first, count = search(fun, method=method, checkpoint=file, **limits), len(fun.answers)
    assert essence(search(fun, method=method, checkpoint=file, **limits)) == essence(first)
    assert [x.tolist() for x in fun.answers[count:]] == [first.x.tolist()]


@pytest.mark.parametrize("method", BY_NAME)
def test_a_larger_budget_extends_a_run_wherever_it_was_stopped(method, file, tmp_path):
    fun = Crashing()
    first = search(fun, method=method, checkpoint=file, max_evals=333)
    longer = search(fun, method=method, checkpoint=file)
    assert longer.nfev == len(fun.answers) - 1 == 6001
    assert longer.fun < first.fun
    fun = Crashing(300, 4000)
    for max_evals in (333, 6001):
        with pytest.raises(MemoryError):
            search(fun, method=method, checkpoint=tmp_path / "other", max_evals=max_evals)
    assert essence(search(fun, method=method, checkpoint=tmp_path / "other")) == essence(longer)


def test_a_lower_target_or_more_time_extends_a_run(file, set_clock):
    assert search(checkpoint=file, target=20, max_evals=None).fun > 1e-3
    first = search(checkpoint=file, target=1e-3, max_evals=None)
    assert first.fun <= 1e-3
    epochs = []
    set_clock(lambda: len(epochs))
    assert search(checkpoint=file, max_time=3, max_evals=None, callback=epochs.append).nfev > first.nfev


def test_a_smaller_budget_holds_when_every_solution_was_to_be_tried(file):
    fun, space = Crashing(5), {"space": [(0, 49)] * 2, "integrality": [1, 1], "method": "auto"}
    with pytest.raises(MemoryError):
        search(fun, checkpoint=file, **space)
    assert search(fun, checkpoint=file, max_evals=2499, **space).nfev == 2499


def define(source, **names):
    exec(source, names := {"__name__": "notebook", **names})
    return names["cost"]


MODEL = "def helper(x):\n    return x @ x\ndef cost(x, power=1):\n    return helper(x - data) ** power\n"
DATA = np.arange(4.0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"space": [(-4, 6)] * 4}, "another space"),
        ({"method": replace(SOM, crossover_rate=0.5)}, "another method"),
        ({"rng": 3}, "the seed 2, not 3"),
        ({"x0": [0, 0, 0, 0]}, "another starting point"),
        ({"max_evals": 50}, "at least 400"),
        ({"constraints": {"type": "ineq", "fun": sum}}, "constraints"),
        ({"args": (2,)}, "args"),
        ({"fun": sphere}, "objective"),
        ({"fun": define(MODEL, data=DATA + 1)}, "now costs"),
        ({"fun": define(MODEL.replace("x @ x", "x @ x + 1"), data=DATA)}, "now costs"),
        ({"fun": define(MODEL.replace("power=1", "power=2"), data=DATA)}, "`objective` has changed"),
    ],
)
def test_another_problem_is_refused_and_the_file_is_untouched(change, cause, file):
    options = {"fun": define(MODEL, data=DATA), "checkpoint": file, "max_evals": 400}
    search(**options)
    before = file.read_bytes()
    with pytest.raises(skerry.InputError, match=cause):
        search(**options | change)
    assert file.read_bytes() == before


def test_comments_do_not_change_an_objective_and_a_mended_one_can_be_vouched_for(file):
    search(define(MODEL, data=DATA), checkpoint=file, max_evals=400)
    search(define("# A model.\n" + MODEL, data=DATA.copy()), checkpoint=file, max_evals=500)
    mended = define(MODEL.replace("x @ x", "sum(x * x)"), data=DATA)
    search(mended, checkpoint=Checkpoint(file, changed_objective=True), max_evals=600)
    assert search(mended, checkpoint=file, max_evals=700).nfev == 700


def test_loggers_generators_and_unused_settings_are_no_part_of_an_objective(file):
    source = "def cost(x):\n    log.debug('%s', rng)\n    return float(curve(x[0])) * settings.scale\n"

    def model(heights=(1, 0, 1), **settings):
        log = logging.getLogger(f"run {settings}")
        names = {"log": log, "rng": np.random.default_rng(), "curve": CubicSpline([-4, 0, 5], heights)}
        return define(source, settings=argparse.Namespace(**settings), **names)

    search(model(scale=2, workers=1), checkpoint=file, max_evals=9)
    search(model(scale=2, workers=8), checkpoint=file, max_evals=9)
    for other in (model(scale=3), model((1, 0, 2), scale=2)):
        with pytest.raises(skerry.InputError, match="another problem"):
            search(other, checkpoint=file, max_evals=9)


@pytest.mark.parametrize(
    ("setup", "value"),
    [
        ("class Model:\n    scale = NUMBER", "Model.scale"),
        ("class Model:\n    scale = NUMBER\nmodel = Model()", "model.scale"),
        ("class Model:\n    scale = staticmethod(lambda: NUMBER)", "Model.scale()"),
        ("class Model:\n    scale = property(lambda self: NUMBER)\nmodel = Model()", "model.scale"),
        ("state['scale'] = NUMBER", "state['scale']"),
        ("from scipy.stats import norm\nprior = norm(NUMBER)", "prior.mean()"),
        ("import plant.parts", "plant.parts.scale()"),
        ("def scale():\n    import plant.parts\n    return plant.parts.scale()", "scale()"),
        ("def make():\n    from plant import parts\n    return lambda: parts.scale()\nf = make()", "f()"),
    ],
)
def test_an_edit_is_noticed_wherever_it_is_but_a_log_of_calls_is_not(setup, value, file, monkeypatch):
    (file.parent / "plant").mkdir()
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = (
        f"calls, log, state = 0, [], dict(calls=0)\n{setup}\ndef cost(x):\n    global calls\n"
        f"    calls += 1; log.append(x); state['calls'] += 1\n    return x[0] * {value}"
    )

    def start(number, max_evals):
        (file.parent / "plant" / "parts.py").write_text(f"def scale():\n    return {number}")
        try:
            return search(define(source.replace("NUMBER", number)), checkpoint=file, max_evals=max_evals)
        finally:
            for module in ("plant", "plant.parts"):
                sys.modules.pop(module, None)

    start("2", 5)
    assert start("2", 9).nfev == 9
    with pytest.raises(skerry.InputError, match="another problem"):
        start("3", 9)


def test_a_program_is_known_by_its_files_but_not_by_its_log_or_time_out(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    Path("sim.sh").write_text("echo $2 | tee -a $1")
    Path("log").touch()
    program, options = skerry.Program("sh sim.sh log {x0}"), {"space": [(0, 1)], "checkpoint": file}
    search(program, max_evals=3, timeout=100, **options)
    assert search(program, max_evals=5, timeout=200, **options).nfev == 5
    Path("sim.sh").write_text("echo 7")
    with pytest.raises(skerry.InputError, match=r"sim\.sh` has changed"):
        search(program, max_evals=5, **options)


def test_a_cost_given_in_answer_to_ctrl_c_is_not_kept(file):
    calls = itertools.count()

    def careless(x):
        try:
            if next(calls) == 50:
                signal.raise_signal(signal.SIGINT)
            return rastrigin(x)
        except BaseException:
            return -1.0

    with pytest.raises(KeyboardInterrupt):
        search(careless, checkpoint=file)
    assert essence(search(careless, checkpoint=file)) == essence(search())


def test_data_that_is_a_web_of_objects(file):
    class Town:
        pass

    towns = [Town() for _ in range(300)]
    for size, town in enumerate(towns):
        town.size, town.roads = size, towns[:50]
    options = {"fun": lambda x: x[0] * towns[-1].size, "checkpoint": file, "max_evals": 9}
    search(**options)
    search(**options)
    towns[-1].size = 0
    with pytest.raises(skerry.InputError, match="now costs"):
        search(**options)


def test_a_damaged_file_is_refused_and_untouched(file):
    expected = essence(search(checkpoint=file, max_evals=400))
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    np.savez(file.with_suffix(".npz"), header=np.array([{}]))
    cases = [b"", b"notes", whole[:-30], whole[100:], file.with_suffix(".npz").read_bytes()]
    for place in rng.integers(len(whole), size=40):
        cases.append(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
    refused = 0
    for content in cases:
        file.write_bytes(content)
        try:
            assert essence(search(checkpoint=file, max_evals=400)) == expected  # a date in the archive, say
        except skerry.InputError as error:
            refused += "damaged" in str(error) and file.read_bytes() == content
    assert refused > 40


def test_a_later_format_and_an_unwritable_place_are_refused(file, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("skerry.checkpoints.files.FORMAT", 99)
        search(checkpoint=file, max_evals=9)
    with pytest.raises(skerry.InputError, match="needs skerry"):
        search(checkpoint=file, max_evals=9)
    with pytest.raises(skerry.InputError, match="cannot write"):
        search(checkpoint=file.parent / "missing" / "run")


@pytest.mark.parametrize(
    ("number", "kind"),
    [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit), (signal.SIGHUP, SystemExit)],
)
def test_a_signal_saves_at_once_even_in_a_long_evaluation(number, kind, file):
    calls = []

    def slow(x):
        calls.append(x)
        if len(calls) == 500:
            os.kill(os.getpid(), number)
            time.sleep(600)
        return rastrigin(x)

    if (handler := signal.getsignal(number)) is signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    with pytest.raises(kind):
        search(slow, checkpoint=file)
    assert load(file).header.nfev == 499
    assert signal.getsignal(number) is handler
    assert essence(search(slow, checkpoint=file)) == essence(search())


# The callback makes the threads pause for a save after each epoch. The third save is cut short.
KILLED_WHILE_SAVING = """
import functools, importlib, itertools, os, signal, sys
from skerry.cli import main

api, saves = importlib.import_module("skerry.api.minimize"), itertools.count(1)
api.minimize = functools.partial(api.minimize, callback=lambda _: False)

def kill(event, paths):
    if event == "os.rename" and paths[1].endswith("run.ckpt") and next(saves) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
sys.exit(main())
"""


def test_after_kill_9(command, file):
    words = "minimize rastrigin --dim 30 --method som --max-evals 3e6 --seed 1 --json".split()  # noqa: SIM905
    saving = ["--checkpoint", file, "--checkpoint-every", "0.001"]
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *words, *saving]).returncode == -9
    assert 0 < load(file).header.nfev < 3e6
    resumed, unbroken = (json.loads(command(*words, *more).stdout) for more in (["--checkpoint", file], []))
    assert resumed | {"seconds": 0} == unbroken | {"seconds": 0}
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LinearConstraint([[1, 1]], ub=1), LinearConstraint([[1, 2]], ub=1)),
        (NonlinearConstraint(sum, -np.inf, 1), NonlinearConstraint(sum, -np.inf, 2)),
        ({"type": "ineq", "fun": lambda x: x[0]}, {"type": "ineq", "fun": lambda x: x[1]}),
    ],
)
def test_a_changed_constraint_is_another_problem(first, second, file):
    def search(constraint):
        return skerry.minimize(sum, [(0, 1)] * 2, constraints=constraint, max_evals=50, checkpoint=file)

    assert search(first).fun == search(first).fun
    with pytest.raises(skerry.InputError, match="another problem"):
        search(second)
