import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skerry

PROBE = "from skerry.outer import outer; print(outer(1))"


@pytest.fixture
def package(tmp_path):
    """A copy of the compiling layer, with a kernel whose callee is in another file."""
    source, copy = Path(skerry.__file__).parent, tmp_path / "skerry"
    shutil.copytree(source / "compiled", copy / "compiled")
    (copy / "__init__.py").touch()
    head = "from skerry.compiled import kernel\n"
    (copy / "inner.py").write_text(head + "@kernel\ndef inner(x):\n    return x + 1\n")
    (copy / "outer.py").write_text(
        head + "from skerry.inner import inner\n@kernel\ndef outer(x):\n    return 10 * inner(x)\n"
    )
    return copy


def start(package, cache):
    environment = {**os.environ, "PYTHONPATH": str(package.parent), "SKERRY_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-B", "-c", PROBE], env=environment, **pipes)


def test_a_kernel_compiles_once_and_again_after_its_callee_changes(package, tmp_path):
    output, message = start(package, tmp_path / "cache").communicate()
    assert output == "20\n"
    assert "compiling" in message
    assert start(package, tmp_path / "cache").communicate() == ("20\n", "")
    inner = package / "inner.py"
    inner.write_text(inner.read_text().replace("+ 1", "+ 2"))
    assert start(package, tmp_path / "cache").communicate()[0] == "30\n"


def test_first_runs_at_once_leave_a_sound_cache(package, tmp_path):
    runs = [start(package, tmp_path / "cache") for _ in range(4)]
    assert [run.communicate()[0] for run in runs] == ["20\n"] * 4
    assert start(package, tmp_path / "cache").communicate() == ("20\n", "")


def test_works_with_no_writable_cache(package, tmp_path):
    (tmp_path / "file").touch()
    assert start(package, tmp_path / "file" / "cache").communicate()[0] == "20\n"
