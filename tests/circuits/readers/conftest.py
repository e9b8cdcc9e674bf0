"""Icarus Verilog and Verilator as the judges of what a design does."""

import shutil
import subprocess

import numpy as np
import pytest

from skerry.circuits import Simulator
from skerry.circuits.netlist import whole_words

BENCH = """
module bench;
  reg clock = 0;
  reg [{inputs}:0] rows [0:{last}];
  reg [{inputs}:0] row = 0;
  wire [{outputs}:0] sampled;
  integer cycle, word;
  {top} {parameters} dut({pins});
  initial begin
    $readmemb("rows.txt", rows);
    #1 {zeroing}
    for (cycle = 0; cycle <= {last}; cycle = cycle + 1) begin
      #1 row = rows[cycle];
      #1 $display("row %b", sampled);
      clock = 1;
      #1 clock = 0;
    end
    #1 $finish;
  end
endmodule
"""


def bench_text(netlist, top, cycles, parameters, has_unknowns):
    def pins(ports, vector):
        for name, bits in ports.items():
            is_clock = vector == "row" and bits[0] in netlist.clocks
            yield f".{name}({'clock' if is_clock else f'{vector}[{bits[-1]}:{bits[0]}]'})"

    words = netlist.words
    registers, memories = (whole_words(words.registers), netlist.memories) if has_unknowns else ((), ())
    # Icarus numbers unnamed generate blocks in its own way.
    zeroing = [f"if (^dut.{name} === 1'bx) dut.{name} = 0;" for name in registers if "genblk" not in name]
    for memory in memories:
        first, name = memory.first_address, f"dut.{memory.name}[word]"
        zeroing.append(
            f"for (word = {first}; word < {first + memory.depth}; word++) if (^{name} === 1'bx) {name} = 0;"
        )
    return BENCH.format(
        inputs=len(netlist.input_nodes) - 1,
        outputs=len(netlist.output_nodes) - 1,
        last=cycles - 1,
        top=top,
        parameters=f"#({', '.join(f'.{k}({v})' for k, v in parameters.items())})" if parameters else "",
        pins=", ".join([*pins(words.inputs, "row"), *pins(words.outputs, "sampled")]),
        zeroing="\n".join(zeroing) or ";",
    )


@pytest.fixture
def agree(tmp_path):
    """Check that skerry's outputs are a simulator's, where those are not x or z, and return them."""

    def check(netlist, files, top, stimulus, tool="iverilog", options=(), parameters=None):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
        is_icarus = tool == "iverilog"
        text = bench_text(netlist, top, len(stimulus), parameters, is_icarus)
        (tmp_path / "bench.sv").write_text(text)
        np.savetxt(tmp_path / "rows.txt", np.fliplr(stimulus), "%d", delimiter="")
        if is_icarus:
            build, program = ["iverilog", "-g2012", "-s", "bench", "-o", "bench"], ["vvp", "-n", "bench"]
        else:
            build = (
                "verilator --binary --top-module bench --timescale 1ns/1ns -Wno-fatal -Wno-lint -Wno-style"
            )
            build = [
                *build.split(),
                "--x-assign",
                "0",
                "--x-initial",
                "0",
                "-MAKEFLAGS",
                "OPT_FAST=-O0 OPT_GLOBAL=-O0",
            ]
            program = ["obj_dir/Vbench"]
        built = subprocess.run(
            [*build, *options, *files, "bench.sv"], cwd=tmp_path, capture_output=True, text=True
        )
        assert built.returncode == 0, built.stderr
        printed = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, timeout=20).stdout
        expected = np.array([list(line[:3:-1]) for line in printed.splitlines() if line.startswith("row ")])

        outputs = Simulator(netlist, workers=1).run(stimulus)
        assert outputs.shape == expected.shape
        defined = np.isin(expected, ["0", "1"])
        wrong = np.argwhere(defined & (outputs != (expected == "1")))
        assert not len(wrong), f"{netlist.output_names[wrong[0][1]]} differs in cycle {wrong[0][0]}"
        assert defined.mean() > 0.5
        return outputs

    return check


@pytest.fixture
def random_rows():
    def rows(netlist, cycles, seed=0):
        return np.random.default_rng(seed).integers(0, 2, (cycles, len(netlist.input_nodes)))

    return rows
