import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# A shell's background jobs ignore Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Open MPI would refuse more ranks than cores, and a container's root.
os.environ |= {
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, which lies beside the project if it is there at all."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no folder of outside data beside the project")
    return folder


@pytest.fixture
def command(capsys):
    """Run the command line in this process, which saves starting Numba again."""
    from skerry.cli import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def skerry_argv():
    """The start of a command line that runs skerry in a new process."""
    return [sys.executable, "-m", "skerry"]
