"""Verilator on the same gates as skerry, for benchmarks/simulation.py. Builds are kept in a cache folder.

The model is written the way that Verilator runs fastest. Its inputs are registered, and either edge of the
clock ends a cycle, so one call of `eval` is one cycle and evaluates each gate once. GCC gets -O2, which
was twice as fast as Verilator's default of -Os, and no slower than -O3.
"""

import hashlib
import json
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skerry.circuits.writers.verilog import expression

VERILATE = ["verilator", "--cc", "--exe", "--build", "-O3", "--x-assign", "fast", "--x-initial", "fast"]
VERILATE += ["--noassert", "-Wno-fatal", "-Wno-lint", "--prefix", "Vtop", "-CFLAGS", "-march=native"]

GATES_HARNESS = """
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
#include "Vtop.h"
int main(int, char** argv) {  // stimulus file, file for the first pass's outputs, rows, seconds, threads
    VerilatedContext context;
    context.threads(atoi(argv[5]));
    Vtop top{&context};
    const size_t rows = atol(argv[3]), in = sizeof top.in, out = sizeof top.out;
    std::vector<char> inputs(rows * in), outputs(rows * out);
    if (!fread(inputs.data(), in, rows, fopen(argv[1], "rb"))) return 1;
    top.eval();
    auto pass = [&] {
        for (size_t row = 0; row < rows; row++) {
            memcpy(&outputs[row * out], &top.out, out);
            memcpy(&top.in, &inputs[(row + 1 == rows ? 0 : row + 1) * in], in);
            top.clk ^= 1;
            top.eval();
        }
    };
    pass();
    fwrite(outputs.data(), out, rows, fopen(argv[2], "wb"));
    double best = 1e9;
    for (double spent = 0; spent < atof(argv[4]);) {
        auto start = std::chrono::steady_clock::now();
        pass();
        double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        best = std::min(best, seconds);
        spent += seconds;
    }
    printf("%f\\n", rows / best);
}
"""


def padded(count):
    """Wider than 64 bits, so that a port is always an array of 32-bit words."""
    return max(96, -(-count // 32) * 32)


def gates_verilog(netlist):
    inputs, outputs = padded(len(netlist.input_nodes)), padded(len(netlist.output_nodes))
    lines = [f"module top(input clk, input [{inputs - 1}:0] in, output [{outputs - 1}:0] out);"]
    lines += [f"reg n{node} = 0;" for node in netlist.input_nodes]
    lines += [
        f"reg n{node} = {int(bit == 1)};" for node, bit in zip(netlist.latch_values, netlist.latch_initial)
    ]
    for node in np.flatnonzero(netlist.function_of >= 0):
        pins = [
            f"n{pin}" for pin in netlist.fanins[netlist.fanin_start[node] : netlist.fanin_start[node + 1]]
        ]
        lines.append(f"wire n{node} = {expression(netlist.functions[netlist.function_of[node]], pins)};")
    for bit, (node, inverted) in enumerate(zip(netlist.output_nodes, netlist.output_inverted)):
        lines.append(f"assign out[{bit}] = {'~' * int(inverted)}n{node};")
    lines.append("always @(posedge clk or negedge clk) begin")
    lines += [f"n{node} <= in[{bit}];" for bit, node in enumerate(netlist.input_nodes)]
    for value, node, inverted in zip(netlist.latch_values, netlist.latch_inputs, netlist.latch_inverted):
        lines.append(f"n{value} <= {'~' * int(inverted)}n{node};")
    return "\n".join([*lines, "end", "endmodule", ""])


@dataclass
class Build:
    program: Path
    cpu_seconds: float


def build(cache, verilog, harness, options, may_build=True):
    """The cached build of these sources; None if there is none and `may_build` is false."""
    command = [*VERILATE, *options, "top.v", "harness.cpp"]
    version = subprocess.check_output(["verilator", "--version"], text=True)
    folder = Path(cache, hashlib.sha256(repr((version, command, verilog, harness)).encode()).hexdigest()[:16])
    record = folder / "build.json"
    if not record.exists():
        if not may_build:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "top.v").write_text(verilog)
        (folder / "harness.cpp").write_text(harness)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        record.write_text(json.dumps({"cpu_seconds": seconds}))
    return Build(folder / "obj_dir" / "Vtop", **json.loads(record.read_text()))


def build_gates(cache, netlist, threads=1, may_build=True):
    options = ["-MAKEFLAGS", "OPT_FAST=-O2", *(["--threads", str(threads)] if threads > 1 else [])]
    return build(cache, gates_verilog(netlist), GATES_HARNESS, options, may_build)


def run_gates(model, netlist, stimulus, seconds, threads=1):
    """Cycles a second in the fastest pass over the stimulus, whose first row is 0, and the outputs."""
    rows = np.zeros((len(stimulus), padded(stimulus.shape[1])), np.uint8)
    rows[:, : stimulus.shape[1]] = stimulus
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in"), Path(folder, "out")
        np.packbits(rows, axis=1, bitorder="little").tofile(given)
        rate = subprocess.check_output(
            [model.program, given, found, *map(str, (len(rows), seconds, threads))]
        )
        outputs = np.unpackbits(
            np.fromfile(found, np.uint8).reshape(len(rows), -1), axis=1, bitorder="little"
        )
    return float(rate), outputs[:, : len(netlist.output_nodes)]


RTL_HARNESS = """
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include "Vtop.h"
int main(int, char** argv) {  // cycles
    Vtop top;
    const long cycles = atol(argv[1]);
    auto start = std::chrono::steady_clock::now();
    for (long cycle = 0; cycle < cycles; cycle++) {
        top.clk = 0;
        top.eval();
        top.clk = 1;
        top.eval();
    }
    double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    printf("%f %u\\n", cycles / seconds, top.checksum);
}
"""


def build_rtl(cache, verilog, may_build=True):
    """For a module `top` with the input `clk` and the output `checksum`."""
    options = ["-MAKEFLAGS", "OPT_FAST=-O2", "--top-module", "top", "--no-timing"]
    return build(cache, verilog, RTL_HARNESS, options, may_build)


def run_rtl(model, cycles):
    rate, checksum = subprocess.check_output([model.program, str(cycles)]).split()
    return float(rate), int(checksum)
