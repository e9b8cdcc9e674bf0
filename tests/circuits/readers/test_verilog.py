import gzip
import runpy
from pathlib import Path

import numpy as np
import pytest

from skerry.circuits import read_netlist
from skerry.circuits.readers import synthesise
from skerry.circuits.simulation import simulate
from skerry.errors import InputError

pytest.importorskip("pyosys")

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
INVERTER = "module inverter(input a, output y); assign y = ~a; endmodule\n"


def outputs_of(netlist, stimulus):
    one_block = {"latches": [0] * len(netlist.latch_names), "outputs": [0] * len(netlist.output_names)}
    return simulate(netlist, one_block, stimulus=stimulus).outputs.tolist()


def test_partitioned_blocks_agree_with_icarus_on_the_source(agree):
    netlist, rng = read_netlist(EXAMPLES / "filter.v"), np.random.default_rng(1)
    rows = rng.integers(0, 2, (300, len(netlist.input_nodes)))
    rows[:, netlist.words.inputs["clear"]] = rng.random((300, 1)) < 0.05
    blocks = {"latches": rng.integers(5, size=len(netlist.latch_names)), "outputs": rng.integers(5, size=48)}
    assert len(np.unique(agree(netlist, rows, partition=blocks), axis=0)) > 250


def test_several_files_with_odd_names_includes_and_memory_images(tmp_path):
    folder = tmp_path / 'my "rtl"; log x'
    folder.mkdir()
    (tmp_path / "width.vh").write_text("`define WIDTH 2\n")
    (tmp_path / "table.hex").write_text("1\n2\n")
    (folder / "-a*; write_json b.v").write_bytes(
        b'\xef\xbb\xbf`include "../width.vh"\r\n'
        b"module \\top;x (input a, output [`WIDTH-1:0] y); wire n; inverter i(a, n);\r\n"
        b'reg [1:0] rom [0:1]; initial $readmemh("../table.hex", rom); assign y = rom[n]; endmodule\r\n'
    )
    (folder / "[i].sv.gz").write_bytes(gzip.compress(INVERTER.encode(), mtime=0))
    netlist = read_netlist([folder / "-a*; write_json b.v", folder / "[i].sv.gz"], top="top;x")
    assert netlist.output_names == ["y[0]", "y[1]"]
    assert outputs_of(netlist, [[0], [1]]) == [[0, 1], [1, 0]]


def test_names_do_not_depend_on_the_run_or_the_files_place(tmp_path, monkeypatch):
    text = """`include "parts/inverter.vh"
    module m(input c, a, output reg y); function f(input x); f = ~x; endfunction
    wire n; inverter i(a, n); always @(posedge c) y <= f(y) & n; endmodule"""
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/inverter.vh").write_text(INVERTER)
    files = [tmp_path / "a.v", tmp_path / "parts/b.v"]
    for file in files:
        file.write_text(text)
    monkeypatch.chdir(tmp_path)
    assert synthesise(files[:1]) == synthesise(files[1:])


def test_top_is_a_name_and_never_a_command(tmp_path):
    (tmp_path / "i.v").write_text(INVERTER)
    with pytest.raises(InputError, match=r"there is no module .*; there are inverter"):
        read_netlist(tmp_path / "i.v", top=f"inverter; write_json {tmp_path}/written")
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module m(input a, output y);\nassign y = ;\nendmodule", r"design\.v, line 2: syntax error"),
        (INVERTER + "module m(input a, output y); assign y = a; endmodule", "--top; there are inverter, m"),
        ("module m(input a, output y); gone g(a, y); endmodule", "gone"),
        ("module m(input bit,\noutput y);\nassign y = ;\nendmodule", "line 3: syntax error"),
        ("module m(output y);\nlogic [1:0] x;\nassign y = ;\nendmodule", "line 3: syntax error"),
        (
            "module b(input a, output y); endmodule module m(input a, output y); b u(a, y); endmodule",
            "module b is empty",
        ),
        ("module m; endmodule", "no latch and no output"),
        (INVERTER + "module m(output y); inverter i(y, y); endmodule", "combinational loop through .*y"),
        (
            "module m(input a, b, output y); assign y = ~a; assign y = a & b; endmodule",
            "net m.y has two drivers",
        ),
        (
            "module m(input a, b, output y); wire w = y ^ b; assign y = w & a; endmodule",
            "loop through .*[wy]",
        ),
    ],
)
def test_errors(tmp_path, text, message):
    (tmp_path / "design.v").write_text(text)
    with pytest.raises(InputError, match=message):
        read_netlist(tmp_path / "design.v")


def design(folder, text):
    (folder / "design.v").write_text(text)
    return read_netlist(folder / "design.v")


def test_ports_keep_their_declared_order_and_ranges(tmp_path):
    netlist = design(
        tmp_path,
        """module m(input z, input [5:4] b, input a, output y, output [0:1] x, output w);
        assign y = ~z, x[0] = b[4], x[1] = b[5], w = a; endmodule""",
    )
    assert list(map(netlist.name, netlist.input_nodes)) == ["z", "b[4]", "b[5]", "a"]
    assert netlist.output_names == ["y", "x[1]", "x[0]", "w"]
    assert outputs_of(netlist, np.eye(4)) == [[0, 0, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1]]


def test_plain_verilog_may_use_systemverilogs_keywords_as_names(tmp_path):
    netlist = design(tmp_path, "module m(input bit, output byte); assign byte = ~bit; endmodule")
    assert netlist.output_names == ["byte"]


def test_an_undriven_net_is_zero_with_a_note(tmp_path):
    netlist = design(tmp_path, "module m(input a, output y); wire open; assign y = a | open; endmodule")
    assert netlist.notes == ["nets with no driver are taken as 0: m.open"]


def test_a_loop_between_words_is_none_between_bits(tmp_path):
    text = "module m(input [1:0] a, output [3:0] y); assign y[1:0] = a, y[3:2] = y[1:0] * a; endmodule"
    (tmp_path / "design.v").write_text(text)
    assert outputs_of(read_netlist(tmp_path / "design.v"), [[1, 1]]) == [[1, 1, 1, 0]]


def test_the_example_partitions_simulates_and_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(EXAMPLES / "partition_filter.py"))
    assert example["result"].speedup > 2
    assert "match the whole circuit in all 2000 cycles" in capsys.readouterr().out
    assert "filter.v" in (tmp_path / "filter.html").read_text()
