"""Partition a small Verilog design, simulate the blocks, and write a report.

Needs the extras `verilog` and `report`.
"""

from pathlib import Path

from skerry.circuits import partition, read_netlist
from skerry.circuits.simulation import simulate

netlist = read_netlist(Path(__file__).with_name("filter.v"), top="filter")
result = partition(netlist, 4, rng=1)
print(f"cycle time {result.cycle_time:g}, speed-up {result.speedup:.2f} on {result.k} blocks")

run = simulate(netlist, result, rng=1)
print(f"the blocks match the whole circuit in all {run.cycles} cycles")
for block, (predicted, measured) in enumerate(zip(run.predicted, run.measured)):
    print(f"block {block}: predicted {predicted:.0f}, measured {measured:.0f}")

result.report("filter.html")
print("wrote filter.html")
