"""What no digest can see, and two runs on one file."""

import importlib.util
import io
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import skerry

BOUNDS = [(-4, 5)] * 4


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run.ckpt"


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"method": "som", "on_failure": "continue"}])
@pytest.mark.parametrize("vouch", [False, True])
def test_a_changed_data_file_is_refused_even_if_vouched_for(file, options, vouch):
    data = file.with_name("shift.txt")
    data.write_text("1")

    def search(checkpoint, max_evals):
        return skerry.minimize(
            lambda x: np.sum((x - float(data.read_text())) ** 2),
            BOUNDS,
            checkpoint=checkpoint,
            max_evals=max_evals,
            **options,
        )

    search(file, 40)
    before = file.read_bytes()
    data.write_text("1.0001")
    with pytest.raises(skerry.InputError, match="now costs"):
        search(skerry.Checkpoint(file, changed_objective=vouch), 80)
    assert file.read_bytes() == before
    data.write_text("1")
    assert search(file, 80).nfev == 80


def test_a_program_on_the_path_is_checked(file, monkeypatch):
    (tool := file.parent / "bin" / "sim").parent.mkdir()
    tool.write_text("#!/bin/sh\necho $1")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    skerry.minimize(skerry.Program("sim {x0}"), [(1, 2)], max_evals=4, checkpoint=file)
    tool.write_text("#!/bin/sh\necho 7")
    with pytest.raises(skerry.InputError, match="now costs 7"):
        skerry.minimize(skerry.Program("sim {x0}"), [(1, 2)], max_evals=8, checkpoint=file)


def test_a_constraint_that_now_fails_is_refused(file):
    least = [1.0]
    above = {"type": "ineq", "fun": lambda x: x[0] - least[0]}
    skerry.minimize(np.sum, BOUNDS, constraints=above, max_evals=300, checkpoint=file, rng=1)
    least[0] = 4.5
    with pytest.raises(skerry.InputError, match="c0 was 0 at its best solution, and is now -3"):
        skerry.minimize(np.sum, BOUNDS, constraints=above, max_evals=300, checkpoint=file)


def imported(path, source):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_source_counts_but_not_its_comments_or_neighbours(file):
    def search(number, source):
        cost = imported(file.with_name(f"model{number}.py"), source).costs[1]
        return skerry.minimize(cost, BOUNDS, x0=[0] * 4, max_evals=1, checkpoint=file)

    search(1, "costs = [lambda x: 1, lambda x: abs(x[0:2]).sum(), 300]")
    search(2, "# Two costs.\ncosts = [lambda x: 2, lambda x: abs( x[0:2] ).sum(), 600]")
    # The saved best, 0, costs the same under both.
    with pytest.raises(skerry.InputError, match="`objective` has changed"):
        search(3, "costs = [lambda x: 1, lambda x: abs(x[2:4]).sum(), 300]")


@pytest.mark.parametrize("method", ["auto", "de"])
@pytest.mark.parametrize("seed", range(6))
def test_noise_is_no_change_but_a_shift_beyond_it_is(file, method, seed):
    random, offset = np.random.default_rng(seed), [0]

    def search():
        return skerry.minimize(
            lambda x: x @ x + offset[0] + random.normal(),
            BOUNDS,
            method=method,
            max_evals=1500,
            checkpoint=file,
            rng=seed,
        )

    assert search().fun == search().fun
    offset[0] = 7 if method == "auto" else 30
    with pytest.raises(skerry.InputError, match="now costs"):
        search()


HOLDER = """
import os, sys, skerry

def cost(x):
    if os.fork() == 0:  # A child that outlives the run must not keep its lock.
        print(os.getpid(), flush=True)
    sys.stdin.read()
    os._exit(0)

skerry.minimize(cost, [(0, 1)], checkpoint=sys.argv[1])
"""


def test_a_file_in_use_is_refused_until_its_run_is_killed(file):
    with subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", HOLDER, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        child = int(holder.stdout.readline())
        try:
            with pytest.raises(skerry.InputError, match="in use by another run"):
                skerry.minimize(np.sum, [(0, 1)], max_evals=5, checkpoint=file)
            holder.kill()
            holder.wait()
            assert skerry.minimize(np.sum, [(0, 1)], max_evals=5, checkpoint=file).nfev == 5
        finally:
            holder.kill()
            os.kill(child, signal.SIGKILL)
    assert list(file.parent.iterdir()) == [file]


def test_two_threads_cannot_share_a_file_under_any_name(file):
    running, refused = threading.Event(), threading.Event()
    file.with_name("alias").symlink_to(file)
    options = {"space": [(0, 1)], "max_evals": 3, "checkpoint": file}
    first = threading.Thread(
        target=skerry.minimize, args=[lambda x: running.set() or refused.wait(60)], kwargs=options
    )
    first.start()
    running.wait(120)
    with pytest.raises(skerry.InputError, match="in use"):
        skerry.minimize(np.sum, **options | {"checkpoint": "alias"})
    refused.set()
    first.join()


def edits(tree):
    """The tree with one value replaced or removed, for each value near its top."""
    items = (
        tree.items()
        if isinstance(tree, dict)
        else list(enumerate(tree))[:3]
        if isinstance(tree, list)
        else ()
    )
    for key, value in items:
        for other in (None, "text", -1, 2.5, [], {}, *edits(value)):
            changed = tree.copy()
            changed[key] = other
            yield changed
        yield (
            {name: item for name, item in tree.items() if name != key}
            if isinstance(tree, dict)
            else tree[:key]
        )


@pytest.mark.parametrize("format", [1, 2])
def test_an_edited_header_never_gives_a_traceback(file, format):
    def search():
        sphere = skerry.benchmarks.sphere
        return skerry.minimize(
            sphere, [(-1, 2)] * 3, method="cma", max_evals=20_000, checkpoint=file, callback=bool
        )

    file.write_bytes((Path(__file__).parent / "format-1" / "cma.npz").read_bytes())
    if format == 2:
        search()
    members = dict(np.load(io.BytesIO(file.read_bytes())))
    headers = list(edits(json.loads(members["header"].tobytes())))
    refused = 0
    for header in headers[:: 1 + len(headers) // 300]:
        with file.open("wb") as stream:
            np.savez(stream, **members | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
        try:
            result = search()
            assert format == 1 and result.fun == skerry.benchmarks.sphere(result.x)
        except skerry.InputError:
            refused += 1
    assert refused > 80
