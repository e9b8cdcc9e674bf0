import shutil
import subprocess
import sys
from pathlib import Path


def test_ci_fails_on_a_skip_that_it_does_not_expect(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_file.py").write_text("import pytest\npytest.importorskip('no_such_library')\n")
    (tmp_path / "test_each.py").write_text(
        "import pytest\n"
        "@pytest.mark.skip(reason='no Chromium')\n"
        "def test_unexpected(): pass\n"
        "@pytest.mark.skip(reason='Optuna 4 has no set_constraint')\n"
        "def test_expected(): pass\n"
    )
    argv = [sys.executable, "-m", "pytest", "-q", "--strict-skips", "--continue-on-collection-errors"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "1 skipped, 2 errors" in done.stdout
    assert "unexpected skip: no Chromium" in done.stdout and "no_such_library" in done.stdout
