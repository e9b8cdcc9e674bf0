"""Logic with no clock that reads what it assigns is refused only if the read can come first."""

import numpy as np
import pytest

from skerry.circuits import Simulator, partition
from skerry.errors import InputError

pytest.importorskip("pyosys")

PORTS = "input clk, input [7:0] a, b, output logic [15:0] y"
UP, DOWN = "for (i = 0; i < 4; i = i + 1)", "for (i = 3; i >= 0; i = i - 1)"
LINK = "v[i] = v[i + 1] ^ a[i];"
FUNCTION = (
    "function [4:0] f(input [7:0] a); reg [4:0] v; integer i; begin v[4] = a[7]; {} f = v; end endfunction"
)
TASK = "task link(input integer i, input [7:0] a); v[i] = v[i + 1] ^ a[i]; endtask"


def design(block, beside=""):
    return f"reg [7:0] v; reg u; integer i, j; {beside} always @* begin : all y = 0; {block} end"


STALE = {
    "a whole variable": design("y = v; v = a;"),
    "a bit that a signal selects": design("y = v[a[1:0]]; v = b;"),
    "a word that a signal selects": design("y = m[a[1:0]]; m[b[1:0]] = a;", "reg [7:0] m [0:3];"),
    "a chain in the wrong order": design(f"v[4] = a[7]; {UP} {LINK} y = v[4:0];"),
    "a chain in one assignment": design("v = {v[6:0] ^ b[6:0], a[0]}; y = v;"),
    "a chain in a while loop": design(f"v[4] = a[7]; i = 0; while (i < 4) begin {LINK} i++; end y = v[4:0];"),
    "a chain that a signal ends": design(f"v[4] = a[7]; for (i = 0; i < b[1:0]; i++) {LINK} y = v[0];"),
    "a chain in a foreach": design("v[0] = a[7]; foreach (b[k]) if (k > 0) v[k] = v[k - 1] ^ a[k]; y = v;"),
    "a chain through a task": design(f"v[4] = a[7]; {UP} link(i, a); y = v[4:0];", TASK),
    "a chain in a function": f"{FUNCTION.format(f'{UP} {LINK}')} assign y = f(a);",
    "a function's last call": "function f(input [7:0] a); reg u; if (a[0]) u = a[1]; f = u; endfunction "
    "assign y = f(a);",
    "a task's last output": design(
        "copy(a, y[0]); copy(b, y[1]);", "task copy(input [7:0] a, output u); if (a[0]) u = a[1]; endtask"
    ),
    "a carry that is not set first": design(f"{UP} begin y[i] = u; u = a[i]; end"),
    "a last round that reads too far": design(
        f"{UP} begin v[i] = a[i]; y[i] = v[i / 3 * 4]; end v[4] = b[0];"
    ),
    "an if with no else": design("if (a[0]) v = 0; y = v; v = b;"),
    "an else that does not assign": design("if (a[0]) v = 0; else y[8] = 1; y[7:0] = v; v = b;"),
    "an incomplete case": design("case (a[1:0]) 0: v = 1; 1, 2: v = 2; endcase y = v; v = b;"),
    "a default that does not assign": design("case (a[1:0]) 0: v = 1; default: ; endcase y = v; v = b;"),
    "an if in a loop": design(f"{UP} begin if (b[i]) u = a[i]; y[i] = u; end"),
    "a test that has changed": design("u = a[0]; if (u) v = a; u = a[1]; if (u) y = v; v = b;"),
    "half of a test": design("if (a[0] && a[1]) v = a; if (a[0]) y = v; v = b;"),
    "a loop that may not run": design("repeat (a[1:0]) v = a; y = v; v = b;"),
    "a break": design(f"{UP} begin if (a[i]) break; u = b[i]; end y = u; u = 0;"),
    "a continue": design(f"{UP} begin if (a[i]) continue; u = b[i]; end y = u; u = 0;"),
    "a disable": design("begin : part if (a[0]) disable part; v = a; end y = v; v = b;"),
    "a write that a signal selects": design("v[a[2:0]] = 1; y = v; v = b;"),
    "a shift that leaves a bit": design("repeat (7) v = {v[6:0], a[0]}; y = v;"),
    "a shift that leaves a bit for another block": design("repeat (7) v = v << 1 | a[0];", "wire w = v[7];"),
    "a shift that is read on the way": design(f"{UP} begin v = {{v[5:0], a[i], b[i]}}; y[i] = v[7]; end"),
    "a shift that a signal may skip": design(f"{UP} if (b[i]) v = {{v[5:0], a[1:0]}}; y = v; v = 0;"),
    "a shift over an assigned bit": design("v[7:1] = a; v = v << 1; y = v;"),
    "a shift over a bit that may be assigned": design(
        "if (a[0]) v[7:1] = b; v = v << 1; if (a[0]) y = v; v = 0;"
    ),
    "a shift with feedback": design("repeat (8) v = {v[6:0], v[7] ^ a[0]}; y = v; v = a;"),
    "a rotation": design("repeat (8) v = {v[6:0], v[7]}; y = v; v = a;"),
    "a shift that copies the sign": design("repeat (8) v = $signed(v) >>> 1; y = v; v = a;"),
    "a shift in a function that is called twice": "function [7:0] v(input [3:0] a); v = {v[3:0], a}; "
    "endfunction assign y = {v(a), v(b)};",
    "tests that miss a value": design("if (a[1:0] == 0) v = a; else if (a[1:0] > 1) v = b; y = v; v = 0;"),
    "tests that miss an order": design("if (a < b) v = a; else if (a > b) v = b; y = v; v = 0;"),
    "tests of two widths": design("if (a + b != 8'd0) v = a; else if (a + b == 0) v = b; y = v; v = 0;"),
}
FRESH = {
    "bits that are shifted out": design("for (i = 0; i < 8; i++) v = {v[6:0], a[i]}; y = v;"),
    "bits that are shifted out to the right": design(f"{UP} v = {{a[i], b[i], v[7:2]}}; y = v;"),
    "bits that are shifted out of a function": "function [3:0] f(input [7:0] a); integer i; "
    f"{UP} f = f << 1 | a[i]; endfunction assign y = {{f(a), f(b)}};",
    "a divider that does not clear its quotient": design(
        "for (i = 7; i >= 0; i--) begin y = {y, a[i]}; v <<= 1; "
        "if (y >= b[3:0]) begin y -= b[3:0]; v[0] = 1; end end y = {y, v};"
    ),
    "tests of every value": design(
        "if (a[1:0] == 0) v = a; else if (a[1:0] == 2'd1) v = b; else if (a[1:0] > 1) v = 3; v++; y = v;"
    ),
    "tests of every order": design(
        "if (a > b) v = a - b; else if (a < b) v = b - a; else if (a == b) v = 0; v++; y = v;"
    ),
    "a test and its opposite": design("if (a[1:0]) v = a; if (a[1:0] == 0) v = b; v++; y = v;"),
    "the bounds of a vector": design(
        "v[$left(v)] = a[7]; for (i = $high(v) - 1; i >= $low(v); i--) v[i] = v[i + 1] ^ a[i]; y = v;"
    ),
    "a chain downwards": design(f"v[4] = a[7]; {DOWN} {LINK} y = v[4:0];"),
    "a chain upwards": design(f"v[0] = b[7]; {UP} v[i + 1] = v[i] & a[i] | b[i]; y = v[4:0];"),
    "a chain with its start inside": design(f"{UP} v[i] = i == 0 ? b[0] : v[i - 1] ^ a[i]; y = v[3:0];"),
    "a chain whose start is a case": design(
        f"{UP} case (i) 0: v[0] = b[0]; default: v[i] = v[i - 1] ^ a[i]; endcase y = v[3:0];"
    ),
    "a chain that a signal ends": design(
        "v[0] = a[7]; for (i = 0; i < b[1:0]; i++) begin v[i + 1] = v[i] ^ a[i]; y[i] = v[i]; end v = 0;"
    ),
    "a chain with its own counter": design(
        "v[0] = b[0]; j = 0; repeat (4) begin v[j + 1] = v[j] ^ a[j]; j += 1; end y = v[4:0];"
    ),
    "a chain through a task": design(f"v[4] = a[7]; {DOWN} link(i, a); y = v[4:0];", TASK),
    "a chain in a function": f"{FUNCTION.format(f'{DOWN} {LINK}')} assign y = f(a);",
    "a chain in a foreach": design(
        "foreach (m[k]) m[k] = k > 0 && m[k - 1] ^ a[k]; y = {m[3], m[2]};", "reg m [0:3];"
    ),
    "a tree": design(
        f"{UP} m[i + 4] = a[2 * i +: 2]; for (int k = 3; k; k--) m[k] = m[2 * k] + m[2 * k + 1]; y = m[1];",
        "reg [7:0] m [1:7];",
    ),
    "bits that another block assigns": design(
        f"{UP} v[i] = v[i + 4] ^ a[i]; y = v;", "always @* v[7:4] = b;"
    ),
    "a case that has every value": design(
        f"{UP} begin casez (b[2 * i +: 2]) 0: u = a[i]; 1: u = 1; 2'b1?: u = 0; endcase y[i] = u; end"
    ),
    "the same test twice": design(f"{UP} begin if (a[i] || b[i]) u = a[7]; if (a[i] || b[i]) y[i] = u; end"),
    "a test in an operand": design(
        f"{UP} begin if (b[i]) u = a[i]; y[i] = b[i] && u; y[i + 4] = !b[i] ? 0 : u; end"
    ),
    "a round that is left": design(
        f"{UP} begin : round if (a[i]) disable round; else u = b[i]; y[i] = u; end"
    ),
    "a loop that is left": design(
        f"{UP} begin v[i] = i ? v[i - 1] ^ a[i] : 1; y[i] = v[i]; if (b[i]) disable all; end v = 0;"
    ),
    "the bit that was just selected": design(
        f"{UP} begin v[b[2 * i +: 2]] = a[i]; y[i] = v[b[2 * i +: 2]]; end v = 0;"
    ),
    "a latch that is read while it is closed": design(
        "if (a[0] && a[1]) y = v; else v = b;", "initial v = 0;"
    ).replace("@*", "@(a, b, v)"),
}


@pytest.mark.parametrize("name", STALE)
def test_a_read_that_can_come_first_is_refused(read, name):
    netlist = read(STALE[name], PORTS)
    assert partition(netlist, 1).k == 1
    with pytest.raises(InputError, match=r"t.sv, line 2: .* reads [uvm] before it assigns it"):
        Simulator(netlist)


@pytest.mark.parametrize("name", FRESH)
def test_a_read_of_what_is_already_assigned_is_as_in_icarus(read, agree, random_rows, name):
    netlist = read(FRESH[name], PORTS)
    assert len(np.unique(agree(netlist, random_rows(netlist, 100)), axis=0)) > 2
