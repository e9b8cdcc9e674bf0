"""Verilog that synthesis tools read in their own way, or not at all."""

import numpy as np
import pytest

from skerry.circuits import DesignError, Simulator, partition, read_netlist
from skerry.circuits.readers import synthesise
from skerry.errors import InputError

pytest.importorskip("pyosys")


AS_ICARUS = {
    "pull-ups": """tri1 p; wire q, r; supply1 one; pullup (q); assign p = a[0] ? a[1] : 1'bz;
        bufif1 (q, a[2], a[3]); assign r = a[0] ? (a[1] ? 1'bz : a[2]) : 1'bz;
        assign y = {p, q & one, r === 1'bz, a[0] !== 1'bx};""",
    "a bus": """reg [3:0] r = 0, d; always @(posedge clk) r <= r + y; always @* d = a[0] ? r : 'z;
        assign y = d; assign y = a[0] ? {4{1'bz}} : a;""",
    "set and reset": """reg [3:0] r = 0; reg set = 0, clear = 0;
        always @(negedge clk) {set, clear} <= a[1:0] & a[3:2];
        always @(posedge clk or posedge set or posedge clear)
          if (clear) r <= 0; else if (set) r <= 9; else r <= r + 1;
        assign y = r;""",
    "a load": """reg [3:0] r = 0, n = 0; always @(posedge clk) n <= n + 1;
        always @(posedge clk or posedge a[0]) r <= #0 a[0] ? n : r + 1; assign y = r;""",
    "a counter that clears itself": """reg [3:0] r = 0; wire clear = r == 10;
        always @(posedge clk or posedge clear) if (clear) r <= 0; else r <= r + 1; assign y = r;""",
    "a ripple counter": """reg [3:0] r; initial r <= 0; always @(posedge clk) r[0] <= ~r[0];
        for (genvar i = 1; i < 4; i++) always @(posedge r[i - 1]) r[i] <= ~r[i]; assign y = r;""",
    "two phases of latches": """reg [3:0] m = 0, s = 0; always @* if (!clk) m = s + a;
        always @* if (clk) s = m; assign y = s;""",
    "hints": """reg [3:0] r = 0;
        always @* (* full_case *) case (a[1:0]) 0: r = a; 1: r = 7; endcase assign y = r;""",
    "always_comb that holds": """reg [3:0] r = 0; wire open = a[0];
        always_comb if (open) r = a; assign y = r;""",
    "ifndef SYNTHESIS": """reg [3:0] r; always @(posedge clk) r <= r + 1; assign y = r;
        `ifndef SYNTHESIS
        initial if (!$test$plusargs("quiet")) r = 5;
        `endif""",
    "an array with a reset": """reg [3:0] m [0:64]; integer i; assign y = m[a[1:0]];
        always @(posedge clk or posedge a[3])
          if (a[3]) for (i = 0; i <= 64; i++) m[i] <= 0; else m[a[2:1]] <= m[a[1:0]] + 1;""",
    "a memory written with =": """reg [3:0] m [0:255]; always @(posedge clk) m[{a[1:0], 6'd1}] = a;
        assign y = m[{a[3:2], 6'd1}];""",
}


@pytest.mark.parametrize("name", AS_ICARUS)
def test_as_icarus(read, agree, random_rows, name):
    netlist = read(AS_ICARUS[name])
    assert len(np.unique(agree(netlist, random_rows(netlist, 200)), axis=0)) > 2
    assert netlist.gate_count < 500


@pytest.mark.parametrize(
    ("body", "kind", "cycle"),
    [
        ("always @(posedge clk) if (y == 5) $stop;", "$stop", 5),
        ('always @(negedge clk) if (y == 5) $fatal(1, "late");', "$fatal", 4),
        ('always_comb assert (y != 5) else $error("five");', "assertion", 4),
        ("assert property (@(posedge clk) disable iff (y < 4) y[0] |=> y != 2 && y != 8);", "assertion", 8),
        (
            "default clocking @(posedge clk); endclocking default disable iff y < 4; "
            "property even; !y[0]; endproperty if (1) assert property (even); else cover property (a);",
            "assertion",
            5,
        ),
        ("assert property (@(posedge clk) $rose(y[1]) |-> ##2 y < 9);", "assertion", 12),
    ],
)
def test_a_failure_ends_the_run(read, body, kind, cycle):
    netlist = read(f"reg [3:0] r; always @(posedge clk) r <= r + 1; assign y = r;\n{body}")
    with pytest.raises(DesignError) as error:
        Simulator(netlist, workers=1).step(99)
    stop = error.value.stop
    assert (stop.kind, stop.place[-12:], stop.cycle) == (kind, "t.sv, line 3", cycle)


def test_finish_ends_the_run_after_its_cycle(read):
    netlist = read(
        "reg [3:0] r; always @(posedge clk) begin r <= r + 1; if (r == 2) $finish; end assign y = r;"
    )
    assert Simulator(netlist, workers=1).run(np.zeros((9, 5), int))[:, :2].tolist() == [
        [0, 0],
        [1, 0],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("always @(posedge a[0]) r[3] <= a[1];", r"clk, a\[0\] are independent clocks.*--clock"),
        ("wire b = a[1]; always @(a) r[3] = b;", "a sensitivity list that lacks b"),
        ("always @(posedge clk) r[3] <= a[0] ? 1'bz : 1;", "a register that holds z"),
        ("always @* case (a[0]) 1'bz: r[3] = 1; default: r[3] = 0; endcase", "a case that tests for z"),
        ("always @(posedge clk) #1 r[3] <= 1;", "a delay or a wait"),
        ("always @(posedge r[0]) r[3] <= #1 r[1];", "this delay may decide a race"),
        ("wire next = ~r[3]; always @* if (a[0]) r[3] = next;", r"latch r\[3\] feeds itself"),
        ("`ifndef SYNTHESIS always @(posedge clk) r[3] <= $random; `endif", r"\$random.*-D SYNTHESIS"),
    ],
)
def test_what_cannot_be_simulated_can_still_be_partitioned(read, body, cause):
    netlist = read(f"reg [3:0] r; always @(posedge clk) r[2:0] <= r[2:0] + 1; assign y = r;\n{body}")
    assert partition(netlist, 1).total > 5
    with pytest.raises(InputError, match=f"t.sv, line 3: .*{cause}"):
        Simulator(netlist)


def test_independent_clocks_in_a_stated_relation(read):
    body = "reg [1:0] p, q; always @(posedge clk) p <= p + 1; always @(posedge slow) q <= p; assign y = q;"
    ports, slow = "input clk, slow, output [1:0] y", [0, 1, 1, 0, 0, 0, 1, 0]
    for clock, expected in ((["clk", "slow"], [0, 0, 1, 2, 3, 0, 1, 2]), ("clk", [0, 1, 1, 1, 1, 1, 2, 2])):
        outputs = Simulator(read(body, ports, clock=clock), workers=1).run([[0, level] for level in slow])
        assert (outputs @ [1, 2]).tolist() == expected


def test_an_inout_port_reads_the_outside_while_it_is_released(read):
    netlist = read("assign pad = drive ? 1'b0 : 1'bz; assign y = pad;", "input drive, inout pad, output y")
    assert Simulator(netlist, workers=1).run([[0, 0], [0, 1], [1, 1]]).tolist() == [[0, 0], [1, 1], [0, 0]]


def test_registers_go_by_the_names_of_their_parts(read):
    simulator = Simulator(
        read("""struct packed {logic valid; logic [0:2] tag;} entry; logic [1:0][1:0] pair;
        logic [3:0] unread, stack [1:2]; (* keep *) logic [3:0] cycles; logic [3:0] fixed = 6;
        always_ff @(posedge clk) begin
          entry <= a; pair <= entry; stack[a[0] + 1] <= a;
          unread <= a + 1; cycles <= cycles + 1; fixed <= fixed;
        end
        assign y = pair ^ stack[a[1] + 1] ^ fixed;"""),
        workers=1,
    )
    simulator["a"] = 0b1101
    simulator.step(2)
    names = ("entry.valid", "entry.tag", "pair[1]", "pair", "stack[2]", "cycles", "fixed")
    assert [simulator[name] for name in names] == [1, 0b101, 0b11, 0b1101, 0b1101, 2, 6]
    assert "unread" not in simulator.registers


def test_synthesise_gives_the_same_circuit_as_aiger(read, random_rows, tmp_path):
    netlist = read("""reg [3:0] m [0:127], r = 5;
        always @(posedge clk) begin m[a] <= r; r <= r + m[~a] + 1; end assign y = ~r;""")
    (tmp_path / "t.aig").write_bytes(synthesise(tmp_path / "t.sv"))
    aiger, rows = read_netlist(tmp_path / "t.aig"), random_rows(netlist, 100)
    assert (len(netlist.memories), aiger.output_names) == (1, netlist.output_names)
    assert (Simulator(aiger, workers=1).run(rows) == Simulator(netlist, workers=1).run(rows)).all()
