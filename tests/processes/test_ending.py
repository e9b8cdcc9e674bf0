import subprocess
import sys
import threading
import time

import psutil
import pytest

import skerry

# The second child leaves the group, as the ranks of mpiexec do.
FAMILY = 'sleep 600 & first=$!; setsid sleep 600 & echo $$ $first $! > "$0.new"; mv "$0.new" "$0"; wait'
OBJECTIVES = {
    "program": "skerry.Program([*words, '{x0}'], shared='pids*')",
    "worker": "lambda x: subprocess.run(words)",
}


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def comes_true(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def all_end(file):
    pids = [int(pid) for pid in file.read_text().split()]
    return comes_true(lambda: not any(map(is_alive, pids)))


def test_a_time_out_ends_the_program_and_its_children(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = skerry.Program(["sh", "-c", FAMILY, tmp_path / "pids", "{x0}"], shared="pids*")
    start = threading.Timer.start  # The time begins to run when the family is complete.
    monkeypatch.setattr(
        threading.Timer, "start", lambda timer: comes_true((tmp_path / "pids").exists) and start(timer)
    )
    with pytest.raises(TimeoutError, match=r"more than 0\.1 s"):
        skerry.minimize(program, [(0, 1)], timeout=0.1, max_evals=1)
    assert all_end(tmp_path / "pids")


@pytest.mark.parametrize("kind", OBJECTIVES)
def test_nothing_runs_on_after_the_run_is_killed(tmp_path, kind):
    words = ["sh", "-c", FAMILY, str(tmp_path / "pids")]
    call = f"skerry.minimize({OBJECTIVES[kind]}, [(0, 1)], timeout=600)"
    script = f"import skerry, subprocess\nwords = {words!r}\n{call}"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as run:
        while not (tmp_path / "pids").exists() and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    assert all_end(tmp_path / "pids")
    assert comes_true(lambda: not list(tmp_path.glob("skerry-runs/*/copies/*")))
