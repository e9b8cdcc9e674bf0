"""Time the reading of a design as RTL, as a netlist of standard cells, and as ten copies of that netlist.

    python benchmarks/gate_netlists.py sky130hd_tt.lib aes aes/src/rtl/*.v

Yosys maps the design to the library. The netlist must then give the same outputs as the RTL on random inputs,
which holds only for a design with no x and no hints for synthesis. Each read is in a new process, and finds
nothing in the cache. The times are CPU seconds, with those of Yosys included.
"""

import argparse
import multiprocessing
import os
import re
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from skerry.circuits import Simulator, read_netlist
from skerry.circuits.readers.verilog.yosys_process import run_yosys

COPIES = 10


def yosys(*commands):
    done = run_yosys([command.split() if isinstance(command, str) else command for command in commands])
    assert done.returncode == 0, done.stdout[-1000:]


def copies_of(netlist, top):
    """Each copy has its own ports, apart from the clock."""
    ports, instances = [f"input {netlist.clock_name}"], []
    for copy in range(COPIES):
        pins = [f".{netlist.clock_name}({netlist.clock_name})"]
        for direction, words in (("input", netlist.words.inputs), ("output", netlist.words.outputs)):
            for name in words.keys() - {netlist.clock_name}:
                ports.append(f"{direction} [{len(words[name]) - 1}:0] {name}_{copy}")
                pins.append(f".{name}({name}_{copy})")
        instances.append(f"{top} copy{copy} ({', '.join(pins)});")
    return f"module copies({', '.join(ports)});\n{' '.join(instances)}\nendmodule\n"


def timed_read(files, top, liberty):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SKERRY_CACHE_DIR"] = cache
        started = time.process_time()
        gates = read_netlist(files, top, liberty=liberty).gate_count
    seconds = time.process_time() - started + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = re.search(
        r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text()
    )  # `resource` gives the parent's.
    return gates, seconds, int(peak[1]) >> 10


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("liberty")
    parser.add_argument("top")
    parser.add_argument("files", nargs="+")
    options = parser.parse_args()
    top, library = options.top, ["-liberty", options.liberty]
    with tempfile.TemporaryDirectory() as scratch:
        cells, wrapper, copies = (str(Path(scratch, f"{name}.v")) for name in ("cells", "wrapper", "copies"))
        yosys(
            ["read_verilog", *options.files],
            f"synth -top {top} -flatten -nofsm -noabc",
            ["dfflibmap", *library],
            ["abc", *library, "-script", "+strash;map", "-dont_use", "*lpflow*"],
            "opt_clean -purge",
            ["write_verilog", "-noattr", cells],
        )
        netlists = read_netlist(options.files, top), read_netlist(cells, liberty=options.liberty)
        rows = np.random.default_rng(0).random((2000, len(netlists[0].input_nodes), 64)) < 0.5
        for name, bits in netlists[0].words.inputs.items():
            if "reset" in name or "rst" in name:
                rows[:, bits] = ((np.arange(2000) > 2) == name.endswith("n"))[:, None, None]
        of_rtl, of_cells = (Simulator(netlist, lanes=64).run(rows) for netlist in netlists)
        print(f"The outputs {'agree' if (of_rtl == of_cells).all() else 'DIFFER'} in all cycles.\n")
        Path(wrapper).write_text(copies_of(netlists[0], top))
        reading = ["read_liberty", "-lib", options.liberty], ["read_verilog", cells, wrapper]
        yosys(*reading, "hierarchy -top copies", "flatten", ["write_verilog", "-noattr", copies])

        print("| Read as | Gates | Seconds | Peak MiB |\n|---|---|---|---|")
        cases = {
            "RTL": (options.files, top, []),
            "cells": (cells, top, options.liberty),
            f"{COPIES} copies, flat": (copies, "copies", options.liberty),
        }
        for name, case in cases.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print("| {} | {:,} | {:.1f} | {:,} |".format(name, *pool.apply(timed_read, case)), flush=True)


if __name__ == "__main__":
    main()
