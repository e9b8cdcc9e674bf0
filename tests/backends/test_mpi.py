import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mpi4py")
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
SCRIPT = Path(__file__).with_name("on_ranks.py")
PATIENCE = 600
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="no mpiexec")


def launch(ranks, *argv):
    words = [MPIEXEC, "-n", str(ranks), *map(str, argv)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, env=os.environ | {"ON_RANKS": "1"}, **pipes)


def finish(job):
    try:
        output, errors = job.communicate(timeout=PATIENCE)
    finally:
        job.kill()
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)


def test_the_python_calls_on_three_ranks(tmp_path):
    done = finish(launch(3, sys.executable, "-m", "mpi4py", SCRIPT, tmp_path))
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == re.findall(r"^@check\ndef (\w+)", SCRIPT.read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("model", "status", "cause"),
    [
        ("def cost(x):\n    return 1 / (rank - 1)\n", 1, "ZeroDivisionError: division by zero"),
        ("if rank != 1:\n    cost = sum\n", 2, "has no function named 'cost'"),
    ],
    ids=["in the search", "before it"],
)
def test_an_error_on_one_rank_ends_the_job(skerry_argv, tmp_path, model, status, cause):
    (tmp_path / "model.py").write_text(f"from mpi4py import MPI\nrank = MPI.COMM_WORLD.rank\n{model}")
    arguments = f"minimize {tmp_path}/model.py:cost --bounds 0:1 --dim 2 --method som --time 3600 --mpi"
    done = finish(launch(2, *skerry_argv, *arguments.split()))
    assert done.returncode == status
    assert cause in done.stderr
    assert done.stderr.count("skerry: " + str(tmp_path)) + done.stderr.count("raised on rank 1") == 1


def test_a_launcher_that_the_library_does_not_see_is_refused(skerry_argv, tmp_path):
    words = [*skerry_argv, "minimize", "sphere", "--dim", "2", "--mpi", "--checkpoint", tmp_path / "run"]
    foreign = os.environ | {"SLURM_STEP_NUM_TASKS": "2"}
    done = subprocess.run(words, env=foreign, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "each would make a run of its own" in done.stderr


TERMINATED = """
import atexit, itertools, os, signal, sys
calls = itertools.count()

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)

def cost(x):
    if "ON_RANKS" in os.environ and next(calls) == 100:
        terminate()
    return x @ x

# A scheduler signals the ranks one by one, so a signal may come while the result is written, or after.
if "ON_RANKS" in os.environ:
    sys.addaudithook(lambda event, paths: event == "os.rename" and "best" in paths[1] and terminate())
    atexit.register(terminate)
"""


def test_a_terminated_job_is_saved_and_one_process_finishes_it(skerry_argv, command, tmp_path):
    (tmp_path / "model.py").write_text(TERMINATED)
    file, output = tmp_path / "run.ckpt", tmp_path / "best.json"
    search = (
        f"minimize {tmp_path}/model.py:cost --bounds -1:2 --dim 3 --max-evals 1e4 --seed 1 --json".split()
    )
    search += ["--parallel", "2"]
    stopped = finish(launch(2, *skerry_argv, *search, "--mpi", "--checkpoint", file, "-o", output))
    assert stopped.returncode == 143, stopped.stderr
    partial = json.loads(stopped.stdout.splitlines()[0])
    assert partial["message"] == "terminated" and partial == json.loads(output.read_text())

    resumed = command(*search, "--checkpoint", file)
    assert f"after {partial['nfev']:,} evaluations" in resumed.stderr
    assert json.loads(resumed.stdout) | {"seconds": 0} == json.loads(command(*search).stdout) | {"seconds": 0}
