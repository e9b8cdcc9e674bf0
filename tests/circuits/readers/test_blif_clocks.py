import pytest

from skerry.circuits import Simulator, read_netlist
from skerry.circuits.readers.verilog.yosys_process import run_yosys
from skerry.errors import InputError

# Each kind of flip-flop and latch that Yosys writes.
DESIGN = """module t(input clk, input [7:0] a, output reg [11:0] y = 0);
  reg half = 0, set = 0, clear = 0;
  always @(posedge clk) half <= ~half;
  always @(negedge clk) {set, clear} <= {a[4] & a[5], a[4] | a[7]};
  always @(posedge clk) if (a[0]) y[0] <= a[1];
  always @(posedge clk) if (!a[2]) y[1] <= 1; else y[1] <= y[0];
  always @(posedge clk) if (a[2]) y[2] <= 0; else if (!a[0]) y[2] <= a[1];
  always @(posedge clk) if (a[0]) y[3] <= a[2] ? 1'b1 : a[3];
  always @(posedge clk or posedge set) if (set) y[4] <= 1; else y[4] <= a[1];
  always @(posedge clk or negedge clear) if (!clear) y[5] <= 0; else if (a[3]) y[5] <= a[1];
  always @(posedge clk or posedge set or negedge clear)
    if (!clear) y[6] <= 0; else if (set) y[6] <= 1; else y[6] <= a[0];
  always @(posedge half) y[7] <= y[0];
  always @(negedge half) y[8] <= a[2];
  always @* if (clk) y[9] = y[1];
  always @* if (!half) y[10] = a[3];
  wire gated = clk & set;
  always @(posedge gated) y[11] <= ~y[11];
endmodule
"""


def test_what_yosys_writes_by_default_runs_as_its_source(agree, random_rows, tmp_path):
    pytest.importorskip("pyosys")
    (tmp_path / "t.v").write_text(DESIGN)
    commands = "read_verilog t.v; synth -noabc; write_blif t.blif"
    assert run_yosys([command.split() for command in commands.split(";")], tmp_path).returncode == 0
    assert (tmp_path / "t.blif").read_text().count(".subckt") >= 7
    netlist = read_netlist(tmp_path / "t.blif")
    rows = random_rows(netlist, 300)
    ours = Simulator(netlist, workers=1).run(rows)
    theirs = agree(read_netlist(tmp_path / "t.v"), rows)
    assert (ours == theirs).all()
    assert theirs.any(axis=0).all()


def blif(folder, body, **options):
    (folder / "t.blif").write_text(f".model t\n.inputs a b d\n.outputs y\n{body}\n.end\n")
    return read_netlist(folder / "t.blif", **options)


def test_a_clock_that_cannot_be_told_must_be_named(tmp_path):
    body = ".names a b g\n11 1\n.latch d y re g 0"
    with pytest.raises(InputError, match=r"line 6: any of a, b could be the clock.*--clock"):
        Simulator(blif(tmp_path, body))
    rows = [[0, 0, 1], [0, 1, 1], [0, 0, 0]]
    for netlist in (blif(tmp_path, body, clock="a"), blif(tmp_path, f".clock a\n{body}")):
        assert Simulator(netlist, workers=1).run(rows).tolist() == [[0], [0], [1]]


def test_one_plain_clock_leaves_the_gates_as_they_are(tmp_path):
    netlist = blif(tmp_path, ".names a n\n0 1\n.names d e\n1 1\n.latch e q fe n 0\n.names a q y\n00 0")
    assert (netlist.gate_count, netlist.clocks) == (3, [0])
    assert Simulator(netlist, workers=1).run([[1, 0, 1], [1, 0, 0]]).tolist() == [[0], [1]]
