import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import skerry
from skerry import InputError, Integer, Program
from skerry.objectives.programs import listing
from skerry.objectives.programs.folders import RunFolders

SPACE = {"n": Integer(1, 40)}
WRAPPER = """#!/bin/sh
cd "$(dirname "$0")"
[ -e scratch ] || [ "$(cat case/input.dat)" != old ] && exit 1
echo $1 > case/input.dat
mkdir scratch
rm notes.txt || exit 1
sleep 0.01
echo "cost = $(( ($(cat case/input.dat) - $(cat ../data/centre)) * $(cat weight) ))"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A wrapper that rewrites, makes and removes files, and reads some from the folder above."""
    files = {"run.sh": WRAPPER, "case/input.dat": "old", "notes.txt": "", "w": "3", "../data/centre": "-2"}
    for name, text in files.items():
        (path := tmp_path / "project" / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path / "project")
    Path("run.sh").chmod(0o755)
    Path("weight").symlink_to("w")
    return Path.cwd()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "skerry-runs" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def search(program, **options):
    return skerry.minimize(program, SPACE, **{"method": "de", "max_evals": 24, "rng": 1, **options})


@pytest.fixture(params=["one", "four", "threads", "processes"])
def workers(request):
    if request.param in ("one", "four"):
        yield {"one": None, "four": 4}[request.param]
    elif request.param == "threads":
        with ThreadPoolExecutor(4) as executor:
            yield executor
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
            yield executor


def test_evaluations_share_no_file_and_leave_the_users_alone(project, workers):
    before = contents(project.parent)
    result = search(Program("./run.sh {n}"), workers=workers)
    assert result.fun == 3 * (result.x["n"] + 2)
    assert contents(project.parent) == before
    assert list(project.glob("skerry-runs/*/*")) == [result.folder]
    assert (result.folder / "case/input.dat").read_text() == f"{result.x['n']}\n"
    assert (result.folder / "skerry-stdout.txt").read_text() == f"cost = {result.fun:.0f}\n"


def test_the_users_edits_during_a_run_reach_no_evaluation():
    files = {"touched": "1", "rewritten": "10", "removed": "100", "deck": "{n}"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("sim.sh").write_text(
        "echo $(($(cat touched) + $(cat rewritten) + $(cat removed) + $(cat deck)))\n"
        "[ ! -e added ] || exit 1; touch touched; echo 0 > rewritten; rm removed"
    )

    edited_after = []

    def edit(state):
        if not edited_after:
            edited_after.append(state.nfev)
            for name in ("touched", "rewritten", "deck", "added"):
                Path(name).write_text("5000")
            Path("removed").unlink()

    result = search(Program("sh sim.sh", templates="deck"), workers=2, callback=edit, max_evals=40)
    assert edited_after[0] < 35
    assert list(result.evaluations.fun) == [111 + x["n"] for x in result.evaluations.x]


def test_a_process_that_joins_late_starts_from_the_same_files():
    Path("deck").write_text("old")
    first, late = (RunFolders(Path.cwd(), Path.cwd() / "runs/1", (), ("deck",)) for _ in range(2))
    first.publish_snapshot()
    for name in ("deck", "added"):
        Path(name).write_text("edited")
    with late.lend_copy(late.open()) as copy:
        assert {path.name: path.read_text() for path in copy.place.iterdir()} == {"deck": "old"}
    assert list(late.templates.values()) == [b"old"]
    late.remove_copies()
    first.clear()


@pytest.mark.parametrize(
    "command",
    [
        "sh {project}/run.sh",
        "timeout 60 sh {project}/run.sh",
        "env A=1 nice {project}/run.sh",
        f"{Path(sys.executable).with_name('mpiexec')} -n 1 {{project}}/run.sh",
        "env SCRIPT={project}/run.sh sh -c '$SCRIPT $0'",
        "sh -c 'cd {project} && ./run.sh $0'",
        "sh -c 'cd ${{0#-C}} && ./run.sh $1' -C{project}/",
        "sh -c 'cd $CASE/.. && ./run.sh $0'",
        "timeout 60 run.sh",
        "timeout 60 {project}/../alias/run.sh",
        "timeout 60 '{project.parent}/an alias/run.sh'",
        "timeout 60 ../alias/run.sh",
        "timeout 60 up/project/run.sh",
    ],
)
def test_every_path_into_the_users_folder_leads_to_the_copy(project, command, monkeypatch):
    for alias in ("alias", "an alias"):
        (project.parent / alias).symlink_to(project)
    Path("up").symlink_to(project.parent)
    monkeypatch.setenv("PATH", f"{project}:{os.environ['PATH']}")
    monkeypatch.setenv("CASE", str(project / "case"))
    before = contents(project)
    result = search(Program(command.format(project=project) + " {n}"), workers=4, max_evals=8)
    assert list(result.evaluations.fun) == [3 * (x["n"] + 2) for x in result.evaluations.x]
    assert contents(project) == before


@pytest.mark.parametrize("kind", ["link", "cache"])
def test_a_linked_folder_and_a_cache_are_copied_too(project, kind):
    if kind == "link":
        Path("case").symlink_to(Path("case").rename(project.parent / "data" / "case"))
        Path("case/again").symlink_to(".")
    else:
        Path("case/CACHEDIR.TAG").touch()
    before = contents(project.parent)
    result = search(Program("./run.sh {n}"), workers=4)
    assert list(result.evaluations.fun) == [3 * (x["n"] + 2) for x in result.evaluations.x]
    assert contents(project.parent) == before


def test_a_link_to_a_file_that_is_yet_to_be_written_stays_in_the_copy():
    Path("latest").symlink_to(Path.cwd() / "out")
    assert search(Program("sh -c 'echo $0 > latest; cat out' {n}")).success
    assert not Path("out").exists()


def test_a_program_that_a_function_calls_on_workers_has_its_own_folder(project):
    program, before = Program("./run.sh {n}"), contents(project)
    with ThreadPoolExecutor(4) as threads:
        result = search(lambda x: program(x) + 1, workers=threads)
    assert result.fun == 3 * (result.x["n"] + 2) + 1
    assert contents(project) == before


def test_a_large_input_is_copied_once_for_each_worker_and_never_if_shared(tmp_path):
    for name in ("mesh.bin", "restart.bin", "table.h5"):
        Path(name).write_bytes(bytes(2**21))
    script = "stat -Lc '%n %i %z' mesh.bin table.h5 >> seen; echo >> restart.bin; wc -c < restart.bin"
    result = search(Program(["sh", "-c", script, "{n}"], shared=["seen", "*.h5"]), workers=2)
    seen = Path("seen").read_text().splitlines()
    assert len(seen) - 2 * result.nfev in (0, 2)  # One more run may be traced.
    assert len({line for line in seen if "mesh" in line}) <= 2
    assert {int(line.split()[1]) for line in seen if "table" in line} == {Path("table.h5").stat().st_ino}
    assert set(result.history.mean[-1]) == {result.fun} == {Path("restart.bin").stat().st_size + 1}
    assert not (result.folder / "mesh.bin").exists()


def test_the_best_folder_is_that_of_the_best_feasible_evaluation():
    program = Program(
        "sh -c 'echo $0 > n; echo $(($0 / 4)); echo size: $0' {n}", constraints={"size": {"min": 9}}
    )
    result = search(program, constraints={"type": "ineq", "fun": lambda x: x["n"] - 20}, workers=2)
    assert int((result.folder / "n").read_text()) == result.x["n"] >= 20


def test_beaten_evaluations_are_removed_as_the_run_goes(tmp_path):
    count = f"ls {tmp_path}/skerry-runs/*/candidates 2> /dev/null | wc -l >> {tmp_path}/counts; echo $0"
    program = Program(["sh", "-c", count, "{x0}"], shared="counts")
    skerry.minimize(program, [(0, 1)], method="de", max_evals=20, rng=1)
    assert max(map(int, Path("counts").read_text().split())) <= 3


def test_failed_evaluations_keep_their_folders(command):
    Path("v.toml").write_text("folders = 'kept'\n[variables]\nn = { type = 'integer', min = 1, max = 4 }")
    Path("sim.sh").write_text("echo $1 > n; case $1 in 1) exit 3;; 2) echo nan;; *) echo $1; esac")
    words = [
        "minimize",
        "--command",
        "sh sim.sh {n}",
        "--variables",
        "v.toml",
        "--seed",
        1,
        "--max-evals",
        20,
    ]
    stopped = command(*words).stderr.partition("printed and wrote is in ")[2].splitlines()[0]
    assert Path(stopped, "n").read_text() == "1\n"
    facts = json.loads(command(*words, "--on-failure", "continue", "--json").stdout)
    assert len(facts["failed_folders"]) == facts["failures"]
    assert {Path(folder, "n").read_text() for folder in facts["failed_folders"]} == {"1\n", "2\n"}
    assert Path(facts["folder"], "skerry-command.txt").read_text() == "sh sim.sh 3\n"
    summary = command(*words, "--on-failure", "continue").stdout
    assert f"its files    {Path.cwd()}/kept/" in summary
    assert f"failed ones  {Path.cwd()}/kept/" in summary


def test_an_exception_says_where_the_folders_are():
    with pytest.raises(RuntimeError, match="printed and wrote is in") as raised:
        search(Program("sh -c '[ $0 -gt 10 ] && echo $0' {n}"), x0={"n": 30})
    assert raised.value.result.failed_folders == [raised.value.folder]
    assert raised.value.result.folder.is_dir()


def test_copying_the_folder_leaves_the_checkpoint_locked_and_a_resumed_run_has_the_best_folder():
    script = (
        "import pathlib, skerry.locks\nwith skerry.locks.exclusive(pathlib.Path('run'), 'checkpoint'): pass"
    )
    refusals = []

    def try_the_lock(_):
        refusals.append(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr)
        return True

    program = Program("sh -c 'echo $0 | tee n' {n}")
    search(program, checkpoint="run", x0={"n": 1}, callback=try_the_lock)
    assert "in use by another run" in refusals[0]
    assert (search(program, checkpoint="run", x0={"n": 1}).folder / "n").read_text() == "1\n"


def test_a_noisy_program_keeps_the_folder_of_the_solution_that_is_returned():
    program = Program("bash -c 'echo $0 > x; echo $0e$((RANDOM % 2))' {x0}")
    result = skerry.minimize(program, [(1, 2)], max_evals=150, rng=1, workers=2)
    assert float((result.folder / "x").read_text()) == result.x[0]


def test_a_folder_past_the_limit_is_refused_unless_it_is_shared(monkeypatch):
    Path("old").mkdir()
    Path("old/dump").touch()
    os.truncate("old/dump", listing.MOST_BYTES + 1)
    with pytest.raises(InputError, match="over 8 GB, much of that in old; name"):
        search(Program("echo {n}"))
    assert search(Program("echo {n}", shared="old")).success
    search(Program("sh -c 'echo $0 | tee here' {n}", shared="."))
    assert Path("here").exists()


def test_only_the_first_and_the_latest_failures_keep_their_folders():
    program = Program("sh -c 'echo $0 | tee n; [ $0 = 1 ]' {n}")
    result = search(program, x0={"n": 1}, max_evals=40, on_failure="continue", log="log.csv")
    failed = [
        line.partition(",")[0] for line in Path("log.csv").read_text().splitlines()[1:] if "status" in line
    ]
    assert len(failed) == result.failures > 20
    assert [(folder / "n").read_text().strip() for folder in result.failed_folders] == failed[:10] + failed[
        -10:
    ]


@pytest.mark.parametrize("method", ["auto", "de", "som"])
def test_folders_of_equal_evaluations_do_not_pile_up_and_the_result_has_its_own(tmp_path, method):
    count = f"ls {tmp_path}/skerry-runs/*/candidates 2> /dev/null | wc -l >> counts; echo $0 > x; echo 1"
    program = Program(["sh", "-c", count, "{x0}"], shared="counts")
    result = skerry.minimize(program, [(0, 1)], method=method, max_evals=80, rng=1)
    assert 10 < max(map(int, Path("counts").read_text().split())) <= 23
    assert float((result.folder / "x").read_text()) == result.x[0]


def test_a_result_whose_folder_was_removed_gets_it_back(monkeypatch):
    monkeypatch.setattr(
        "skerry.runner.program_folders.CandidatePruner._enter",
        lambda self, folder, _: self._folders.prune(folder),
    )
    result = search(Program("sh -c 'echo $0 | tee n' {n}"))
    assert int((result.folder / "n").read_text()) == result.x["n"]
