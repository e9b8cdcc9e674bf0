"""Split the PicoRV32 processor into 15 blocks for parallel simulation.

Needs the extra `demo`. Leaves the netlist and the result under build/.
"""

import json
from pathlib import Path

import pythondata_cpu_picorv32

from skerry.circuits import partition, read_netlist
from skerry.circuits.readers import synthesise
from skerry.circuits.simulation import simulate

BLOCKS = 15

build = Path("build")
build.mkdir(exist_ok=True)
aiger, summary = build / "picorv32.aig", build / "picorv32.json"

print("Synthesising PicoRV32 with Yosys", flush=True)
aiger.write_bytes(synthesise([Path(pythondata_cpu_picorv32.data_location, "picorv32.v")], top="picorv32"))
netlist = read_netlist(aiger)
print(f"{netlist.gate_count:,} gates, {len(netlist.latch_names):,} latches", flush=True)

result = partition(netlist, BLOCKS, rng=1)
facts = {
    "comm_cost": result.costs.comm_cost,
    "cycle_time": result.cycle_time,
    "loads": result.loads.tolist(),
    "latches": result.latches.tolist(),
    "outputs": result.outputs.tolist(),
}
summary.write_text(json.dumps(facts) + "\n")
print(f"cycle time  {result.cycle_time:,g} gate evaluations, against {result.total:,} on one core")
print(
    f"speed-up    {result.speedup:.2f} on {BLOCKS} blocks, at communication cost {facts['comm_cost']:g}",
    flush=True,
)

run = simulate(netlist, result, rng=1)
print(f"simulated   {run.cycles:,} cycles, each equal to the whole circuit's")
print(f"wrote       {aiger} and {summary}")
