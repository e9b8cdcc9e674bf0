"""Seeded random Verilog, which skerry must run as Icarus does."""

import random

import numpy as np
import pytest

from skerry.circuits import read_netlist, simulate

pytest.importorskip("pyosys")

BINARY = "+ - * & | ^ ~^ << >> >>> <<< < <= > >= == != === !== && ||"
UNARY = "- ~ ! & | ^ ~& ~| ~^"


class Writer:
    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.widths = {"a": 8, "b": 5, "c": 1}

    def operand(self):
        draw = self.draw
        name, width = draw.choice(list(self.widths.items()))
        low = draw.randrange(width)
        forms = [
            name,
            name,
            f"$signed({name})",
            f"{width}'{draw.choice(['', 's'])}d{draw.getrandbits(width)}",
        ]
        return draw.choice(forms + [f"{name}[{draw.randrange(low, width)}:{low}]"] * (width > 1))

    def expression(self, depth=2):
        draw = self.draw
        if depth == 0:
            return self.operand()
        a, b, c = (self.expression(depth - 1) for _ in range(3))
        return draw.choice(
            [
                *(f"({a} {draw.choice(BINARY.split())} {b})" for _ in range(6)),
                f"({draw.choice(UNARY.split())} {a})",
                f"({a} ? {b} : {c})",
                f"{{{a}, {b}}}",
                f"({b} == 0 ? {c} : {a} {draw.choice('/%')} {b})",
                f"$signed({a} ** b[1:0])",
                f"a[b[1:0] {draw.choice(['+: 3', '+ 3 -: 4'])}]",
            ]
        )

    def statement(self, target, operator, depth=2):
        draw = self.draw
        if depth == 0 or draw.random() < 0.3:
            part = draw.choice(["", "", "[b[1:0]]", "[2:1]"])
            return f"{target}{part} {operator} {self.expression()};"
        first, second, third = (self.statement(target, operator, depth - 1) for _ in range(3))
        return draw.choice(
            [
                f"begin if ({self.expression(1)}) {first} end",
                f"if ({self.expression(1)}) {first} else {second}",
                f"begin {first} {second} end",
                f"case (a[1:0]) 0: {first} 1, 2: {second} default: {third} endcase",
                f"casez (b[2:0]) 3'b1??: {first} 3'b?1?: {second} 3'b001: {third} endcase",
            ]
        )


def module(body, widths):
    total = sum(widths.values())
    return (
        f"module t(input clk, run, input [7:0] a, input [4:0] b, input c, output [{total - 1}:0] y);\n"
        + "\n".join(body)
        + f"\nassign y = {{{', '.join(widths)}}};\nendmodule\n"
    )


def arithmetic(seed):
    writer, body = Writer(seed), []
    for index in range(30):
        name, width = f"w{index}", writer.draw.randint(4, 12)
        if index % 3:
            body.append(f"wire [{width - 1}:0] {name} = {writer.expression()};")
        else:
            steps = f"{name} = a; {writer.statement(name, '=')}"
            body.append(f"reg [{width - 1}:0] {name}; always @* begin {steps} end")
        writer.widths[name] = width
    return module(body, writer.widths)


def clocking(seed):
    """`run` is 0 until the nets have left x, as Icarus takes that for an edge."""
    writer = Writer(seed)
    draw = writer.draw
    starts = {f"r{index}": draw.getrandbits(4) for index in range(7)}
    writer.widths |= dict.fromkeys(starts, 4)
    body = [f"reg [3:0] {name} = {start};" for name, start in starts.items()]
    body += [
        "reg half = 0, quarter = 0, open = 0, late = 0, flag = 0;",
        "always @(posedge clk) if (run) begin half <= ~half; flag <= a[0] & a[1]; end",
        "always @(posedge half) if (run) quarter <= ~quarter;",
        "always @* if (!clk) open = run & (c ^ r0[0]);",
        "always @(negedge clk) if (run) late <= b[0];",
        "wire gated = clk & open, gated_late = clk & late, clear = flag & a[2];",
        "reg [3:0] held = 0; always @* if (half) held = r1 ^ a[3:0];",
        "reg [3:0] large_array [3:70], small_array [0:5]; integer i;",
        "initial for (i = 3; i <= 70; i++) begin large_array[i] = i; small_array[i % 6] = i; end",
    ]
    clocks = ["posedge clk", "negedge clk", "posedge gated", "negedge gated", "posedge gated_late"]
    clocks += ["posedge half", "negedge half", "posedge quarter"]
    reads = ["large_array[3 + {r2[1:0], a[0]}]", "small_array[r3[1:0]]"]
    for name, start in starts.items():
        clock, step = draw.choice(clocks), writer.statement(name, "<=", 1)
        step = f"if (run) begin {name} <= {name} + {draw.choice(reads)} + 1; if (a[7]) {step} end"
        # A wire that changes just as a divided clock does is a race.
        reset = draw.choice([None, None, "flag", "clear" if clock in clocks[:5] else "flag"])
        if reset:
            body.append(f"always @({clock} or posedge {reset}) if ({reset}) {name} <= {start}; else {step}")
        else:
            body.append(f"always @({clock}) {step}")
    for array in ("large_array", "small_array"):
        writes = f"if (c) {array}[b[3:0]] <= r4; if (a[4]) {array}[r5][2:1] <= r6;"
        body.append(f"always @({draw.choice(clocks)}) if (run) begin {writes} end")
    return module(body, dict.fromkeys([*starts, "held"], 4))


@pytest.mark.parametrize(
    ("write", "seed"), [*((arithmetic, s) for s in range(3)), *((clocking, s) for s in range(8))]
)
def test_as_icarus(agree, random_rows, tmp_path, write, seed):
    (file := tmp_path / "t.sv").write_text(write(seed))
    netlist = read_netlist(file)
    stimulus = random_rows(netlist, 200, seed)
    stimulus[:, 1] = 1
    outputs = agree(netlist, stimulus)
    assert len(np.unique(outputs, axis=0)) > 50
    if seed == 0:
        rng = np.random.default_rng(0)
        blocks = {
            "latches": rng.integers(3, size=len(netlist.latch_names)),
            "outputs": rng.integers(3, size=outputs.shape[1]),
        }
        assert (simulate(netlist, blocks, stimulus=stimulus).outputs == outputs).all()
