"""Replacing a file, and keeping two runs off one."""

import errno
import json
import os
import resource
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import skerry
from skerry.files import write_text
from skerry.locks import exclusive

SEARCH = ["minimize", "sphere", "--dim", "2", "--max-evals", "9"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fails_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/3", "all.txt"])
def test_a_file_that_the_shell_has_opened_is_added_to(skerry_argv, name):
    Path("all.txt").write_text("before\n")
    script = '{ "$@"; echo after; } >> all.txt 3>> all.txt'
    subprocess.run(["sh", "-c", script, "sh", *skerry_argv, *SEARCH, "--json", "-o", name], check=True)
    before, written, printed, after = Path("all.txt").read_text().splitlines()
    assert (before, after, json.loads(written)["nfev"]) == ("before", "after", 9) and written == printed


def test_the_result_of_an_interrupted_run_goes_to_the_stream_too(command):
    Path("m.py").write_text("n = iter([1, 2])\ndef f(x):\n    return next(n, 0) or exit(1)")
    with Path("all.txt").open("w") as file:
        print("before", file=file, flush=True)
        stream = f"/dev/fd/{file.fileno()}"
        command("minimize", "m.py:f", "--bounds", "0:1", "--dim", 1, "-o", stream)
        for option in ("--log", "--checkpoint"):
            assert "must be a file of its own" in command(*SEARCH, option, stream).stderr
    before, written = Path("all.txt").read_text().splitlines()
    assert (before, json.loads(written)["nfev"]) == ("before", 2)


@pytest.mark.parametrize("text", ["new", "a longer text"])
def test_hard_links_are_kept(text):
    Path("a").write_text("the old")
    os.link("a", "b")
    write_text("a", text)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": text, "b": text}


def test_a_linked_file_is_as_it_was_if_the_disk_fills(monkeypatch):
    Path("a").write_text("old")
    os.link("a", "b")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The disk fills just when the draft is whole.
    monkeypatch.setattr(os, "fsync", lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (5, limits[1])))
    try:
        with pytest.raises(OSError, match="too large"):
            write_text("a", "a longer text")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "old", "b": "old"}


def test_a_checkpoint_is_never_rewritten_in_place():
    skerry.minimize(sum, [(0, 1)], max_evals=5, checkpoint="run")
    os.link("run", "backup")
    saved = Path("backup").read_bytes()
    skerry.minimize(sum, [(0, 1)], max_evals=9, checkpoint="run")
    assert Path("backup").read_bytes() == saved != Path("run").read_bytes()


@pytest.mark.parametrize("may_give_away", [True, False])
def test_the_owner_group_and_permissions_are_kept(may_give_away, monkeypatch):
    groups = {4321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("this user is in only one group")
    Path("a").write_text("old")
    os.chown("a", os.geteuid() or 1234, min(groups))
    Path("a").chmod(0o660)
    old = Path("a").stat()
    if not may_give_away:
        monkeypatch.setattr(os, "chown", fails_with(errno.EPERM))
    write_text("a", "new")
    new = Path("a").stat()
    assert (new.st_uid, new.st_gid, new.st_mode) == (old.st_uid, old.st_gid, old.st_mode)
    assert Path("a").read_text() == "new"


def test_a_file_that_is_mounted_by_itself_is_written(monkeypatch):
    Path("a").write_text("old")
    monkeypatch.setattr(Path, "replace", fails_with(errno.EBUSY))
    write_text("a", "new")
    assert [path.read_text() for path in Path().iterdir()] == ["new"]


def test_the_file_is_synced_before_it_is_renamed_and_its_folder_after(monkeypatch):
    synced = []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda handle: synced.append((stat.S_ISDIR(os.fstat(handle).st_mode), Path("a").exists())),
    )
    write_text("a", "new")
    assert synced == [(False, False), (True, True)]


HOLDER = """
import fcntl, os, pathlib, sys
from skerry.locks import exclusive

def refuse(*_):
    raise OSError(int(sys.argv[1]), "no locks")

if int(sys.argv[1]):
    fcntl.flock = fcntl.lockf = refuse
with exclusive(pathlib.Path("run"), "checkpoint"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("cause", [0, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_two_runs_never_share_a_file_even_where_there_are_no_locks(cause, monkeypatch):
    if cause:
        monkeypatch.setattr("fcntl.flock", fails_with(cause))
        monkeypatch.setattr("fcntl.lockf", fails_with(cause))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, str(cause)], **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        for _ in range(2):
            with pytest.raises(skerry.InputError, match="in use by another run"):
                skerry.minimize(sum, [(0, 1)], max_evals=5, checkpoint="run")
        holder.send_signal(signal.SIGKILL)
    with exclusive(Path("run"), "checkpoint"), pytest.raises(skerry.InputError, match="in use"):
        skerry.minimize(sum, [(0, 1)], max_evals=5, checkpoint="run")
    assert skerry.minimize(sum, [(0, 1)], max_evals=5, checkpoint="run").nfev == 5
    assert os.listdir() == ["run"]  # noqa: PTH208
