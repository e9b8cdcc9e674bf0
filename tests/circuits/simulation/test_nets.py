"""Internal nets that a test bench reads, traces and forces."""

from pathlib import Path

import numpy as np
import pytest
from vcdvcd import VCDVCD

from skerry.circuits import Simulator, partition, read_netlist, simulate
from skerry.errors import InputError

pytest.importorskip("pyosys")

CPU = """module top(input tick, input [7:0] a, output reg [7:0] q, output [7:0] y);
  wire [7:0] sum;
  wire [7:0] unread = ~a, fixed = 3;
  adder alu(q, a, sum);
  always @(posedge tick) q <= sum;
  assign y = sum ^ fixed;
endmodule
module adder(input [7:0] x, z, output [7:0] sum); assign sum = x + z; endmodule
"""


@pytest.fixture(autouse=True)
def design(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cpu.v").write_text(CPU)


def test_a_net_is_read_and_forced_and_released():
    simulator = Simulator(read_netlist("cpu.v", nets=["alu.*", "unread", "fixed"]))
    assert simulator.nets == dict.fromkeys(["alu.sum", "alu.x", "alu.z", "unread", "fixed"], 8)
    simulator["a"] = 5
    simulator.step(2)
    assert (simulator["alu.sum"], simulator["alu.sum[3]"], simulator["unread"]) == (15, 1, 250)
    simulator.force("alu.sum", 40)
    assert (simulator["alu.sum"], simulator["y"], simulator["q"]) == (40, 43, 10)
    simulator.step(3)
    simulator.release("alu.sum")
    simulator.force("fixed", 0)
    assert (simulator["q"], simulator["alu.sum"], simulator["y"]) == (40, 45, 45)


@pytest.mark.parametrize("blocks", [1, 3])
def test_each_lane_has_its_own_fault(four_cores, blocks):
    netlist = read_netlist("cpu.v", nets="sum")
    simulator = Simulator(netlist, partition("cpu.v", blocks, rng=0), lanes=70, workers=blocks)
    for bit in range(8):
        simulator.force(f"sum[{bit}]", 1, lanes=bit)
    simulator.force("sum", [7, 9], lanes=[68, 69])
    simulator.release("sum", lanes=np.arange(70) == 2)
    outputs = simulator.run(np.zeros((2, 9), int))
    expected = [1, 2, 0, 8, 16, 32, 64, 128, *[0] * 60, 7, 9]
    assert outputs.shape == (2, 16, 70)
    assert (outputs[1, :8].T @ 2 ** np.arange(8)).tolist() == simulator["sum"].tolist() == expected


def test_visible_nets_change_nothing_until_they_are_forced(agree, random_rows):
    netlist = read_netlist("cpu.v", nets="*")
    rows = random_rows(netlist, 100)
    assert (agree(netlist, rows) == Simulator("cpu.v").run(rows)).all()
    assert simulate("cpu.v", partition(netlist, 2, rng=0), cycles=10).checked


def test_a_partition_fits_without_the_registers_that_only_its_nets_need():
    Path("cpu.v").write_text(CPU.replace("assign y", "reg n; always @(posedge tick) n <= !n; assign y"))
    partition(read_netlist("cpu.v", nets="n"), 2, rng=0).save("blocks.json")
    assert simulate("cpu.v", "blocks.json", cycles=10).checked


def test_the_command_traces_nets(command):
    done = command(
        "simulate", "cpu.v", "--vcd", "cpu.vcd", "--signals", "alu.sum,q", "--cycles", 30, "--seed", 1
    )
    assert done.returncode == 0
    dump = VCDVCD("cpu.vcd")
    sums, values = (
        [int(dump[name][10 * cycle], 2) for cycle in range(30)] for name in ("cpu.alu.sum", "cpu.q")
    )
    assert sums[:-1] == values[1:] and len(set(sums)) > 5


def test_the_nets_of_other_formats():
    Path("c.bench").write_text("INPUT(a)\nOUTPUT(y)\nn = NOT(a)\nq = DFF(n)\ny = AND(n, q)\n")
    simulator = Simulator(read_netlist("c.bench", nets="n"), lanes=2)
    simulator.force("n", 0, lanes=1)
    simulator.step()
    assert [simulator[name].tolist() for name in "nqy"] == [[1, 0]] * 3


def test_the_nets_of_aiger_are_its_named_inputs_and_its_latches():
    Path("c.aag").write_text("aag 3 1 1 1 1\n2\n4 7\n5\n6 2 4\ni0 a\nl0 q\no0 y\n")
    simulator = Simulator(read_netlist("c.aag", nets="*"), lanes=2)
    assert simulator.nets == {"a": 1, "q": 1}
    simulator.force("q", 0, lanes=1)
    simulator.step()
    assert simulator["y"].tolist() == [0, 1]


def test_an_escaped_name_keeps_its_backslash_beside_a_bus():
    Path("e.v").write_text(
        r"module e(input a, output [2:0] y); wire \w[0] = a; wire [1:0] w = {a, !a}; assign y = {w, \w[0] }; "
        "endmodule"
    )
    simulator = Simulator(read_netlist("e.v", nets=["w", r"\w[0]"]), lanes=2)
    simulator.force("w[0]", 0, lanes=0)
    simulator.force(r"\w[0]", 1, lanes=1)
    assert simulator["y"].tolist() == [0b000, 0b011]


def test_errors():
    with pytest.raises(InputError, match=r"matches 'alu.carry\*', and no net does"):
        read_netlist("cpu.v", nets="alu.carry*")
    with pytest.raises(InputError, match=r"nets=\[...\]"):
        Simulator("cpu.v")["unread"]
    simulator = Simulator(read_netlist("cpu.v", nets="sum"), lanes=4)
    for call, fault in [
        (lambda: simulator.force("unread", 1), "not among the visible nets"),
        (lambda: simulator.force("sum", 256), "cannot hold 256"),
        (lambda: simulator.force("sum", 1, lanes=4), "the lanes go from 0 to 3"),
        (lambda: simulator.force("sum", [1, 2, 3], lanes=[0, 1]), "one for each of the lanes named"),
        (lambda: simulator.__setitem__("sum", 1), "use force"),
    ]:
        with pytest.raises(InputError, match=fault):
            call()
    assert simulator["sum"].tolist() == [0] * 4
