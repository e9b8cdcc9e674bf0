"""Icarus Verilog and Verilator judge what a design does, through `simulate(against=...)`."""

import shutil

import numpy as np
import pytest

from skerry.circuits import simulate


@pytest.fixture
def agree():
    """Check that a simulator gives the same outputs and registers as skerry, and return the outputs."""

    def check(netlist, stimulus, against="icarus", **options):
        if not shutil.which({"icarus": "iverilog"}.get(against, against)):
            pytest.skip(f"needs {against}")
        run = simulate(netlist, stimulus=stimulus, against=against, **{"workers": 1} | options)
        assert run.comparison.known_bits > run.comparison.unknown_bits
        return run.outputs

    return check


@pytest.fixture
def random_rows():
    def rows(netlist, cycles, seed=0):
        return np.random.default_rng(seed).integers(0, 2, (cycles, len(netlist.input_nodes)))

    return rows
