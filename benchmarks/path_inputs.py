"""Write the made-up inputs of paths.py into the current folder, for one size: 0, 1 or 2."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from skerry.categories import synthetic

GATES = (200, 20_000, 200_000)
CATEGORIES = (10, 50, 500)
PAIRS = (200, 10_000, 100_000)
VERILOG_STAGES = (1, 8, 80)
INPUTS = 8


def write_lines(name, *parts):
    Path(name).write_text("".join(f"{line}\n" for part in parts for line in part))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def write_circuit(count, rng):
    """AND gates in modules of 100, each with ten latches. A few pins read any latch."""
    latches = count // 10
    first = 1 + INPUTS + latches
    gates = {}
    for index in range(count):
        module, place = divmod(index, 100)
        near = [*range(1 + INPUTS + 10 * module, 11 + INPUTS + 10 * module)]
        near += range(first + index - place, first + index)
        pins = [near[rng.integers(len(near))], near[-1 - rng.integers(min(len(near), 15))]]
        pins[0] = int(rng.integers(1, first)) if rng.random() < 0.03 else pins[0]
        gates[first + index] = sorted(pins, reverse=True)
    states = {1 + INPUTS + latch: first + latch // 10 * 100 + 90 + latch % 10 for latch in range(latches)}
    last, inputs = first + count - 1, range(1, 1 + INPUTS)
    write_lines(
        "c.bench",
        [f"INPUT(n{node})" for node in inputs] + [f"OUTPUT(n{last})"],
        (f"n{latch} = DFF(n{state})" for latch, state in states.items()),
        (f"n{gate} = AND(n{a}, n{b})" for gate, (a, b) in gates.items()),
    )
    Path("c.bench.gz").write_bytes(gzip.compress(Path("c.bench").read_bytes()))
    write_lines(
        "c.blif",
        [".model c", ".inputs " + " ".join(f"n{node}" for node in inputs), f".outputs n{last}"],
        (f".latch n{state} n{latch} 0" for latch, state in states.items()),
        (f".names n{a} n{b} n{gate}\n11 1" for gate, (a, b) in gates.items()),
        [".end"],
    )
    header = f"{last} {INPUTS} {latches} 1 {count}"
    write_lines(
        "c.aag",
        [f"aag {header}", *(2 * node for node in inputs)],
        [*(f"{2 * latch} {2 * state}" for latch, state in states.items()), 2 * last],
        (f"{2 * gate} {2 * a} {2 * b}" for gate, (a, b) in gates.items()),
    )
    write_lines("c.aig", [f"aig {header}", *(2 * state for state in states.values()), 2 * last])
    with Path("c.aig").open("ab") as file:
        file.writelines(varint(2 * (gate - a)) + varint(2 * (a - b)) for gate, (a, b) in gates.items())
    successors = [[] for _ in range(last)]
    for gate, pins in gates.items():
        for pin in set(pins):
            successors[pin - 1].append(gate - 1)
    nodes = (" ".join(map(str, ["DefNode", 1.0, *following])) for following in successors)
    write_lines("c.graph", [f"{sum(map(len, successors))} {last}"], nodes)


def write_verilog(stages):
    write_lines(
        "c.v",
        ["module c(input clock, input [31:0] r0, output [31:0] out);"],
        (
            f"reg [31:0] r{n + 1}; always @(posedge clock) r{n + 1} <= (r{n + 1} + r{n}) ^ (r{n} >> 3);"
            for n in range(stages)
        ),
        [f"assign out = r{stages}; endmodule"],
    )


def write_ratings(categories, count):
    pairs, planted = synthetic(categories, max(2, categories // 6), count, rng=77)
    table = pd.DataFrame(pairs, columns=["first", "second"])
    table.to_csv("pairs.csv", index=False)
    table.to_excel("pairs.xlsx", index=False)
    pd.crosstab(table["first"], table["second"]).rename_axis(None).to_csv("matrix.csv")
    raters = {"rater 1": table["first"], "rater 2": table["second"], "rater 3": table["first"]}
    pd.DataFrame(raters).to_csv("raters.csv", index=False)
    by_rating = pd.DataFrame(raters).set_axis([1, 2, 3], axis=1).stack().rename_axis(["item", "rater"])
    by_rating.rename("label").to_csv("ratings.csv")
    pd.DataFrame(planted.items(), columns=["category", "group"]).to_csv("groups.csv", index=False)


if __name__ == "__main__":
    size = int(sys.argv[1])
    write_circuit(GATES[size], np.random.default_rng(77))
    write_verilog(VERILOG_STAGES[size])
    write_ratings(CATEGORIES[size], PAIRS[size])
    write_lines("gain.toml", ["[variables]", 'gain = { type = "real", min = 0, max = 1 }'])
    write_lines("model.py", ["def cost(x):", "    return ((x - 0.3) ** 2).sum()"])
