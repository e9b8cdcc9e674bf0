"""What communication costs in the simulator, and how well the cost model predicts the blocks' times.

    python benchmarks/simulation.py FOLDER_OF_CIRCUITS

Run it on an idle machine.
Errors are the blocks' summed differences between measured and predicted cost, over the predicted.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np

from skerry.circuits import partition, read_netlist
from skerry.circuits.search.partition import DEFAULT_COMM_COST
from skerry.circuits.simulation import simulate
from skerry.runner import usable_cores

CIRCUITS = ("s38417.bench", "s38584.bench", "b17.bench", "b18_opt.bench", "picorv32.aig", "rocket_tile.aig")
CANDIDATES = (0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 8)


def error_at(run, comm_cost):
    return dataclasses.replace(run, comm_cost=comm_cost).model_error


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", type=float, default=1.0, help="seconds of search for each partition")
    parser.add_argument("--cycles", type=int, default=5000)
    arguments = parser.parse_args()
    print(
        f"| Circuit | Blocks | ns a gate | Measured comm. cost | Error at 0 | Error at {DEFAULT_COMM_COST:g} "
        f"| Speed-up predicted | From block times | Wall clock, {usable_cores()} cores |"
    )
    print("|---" * 9 + "|")
    runs = []
    for name in CIRCUITS:
        netlist = read_netlist(arguments.folder / name)
        for k in (2, 4, 15):
            result = partition(netlist, k, max_time=arguments.time, rng=1, progress=False)
            run = simulate(netlist, result, cycles=arguments.cycles, rng=1)
            runs.append(run)
            print(
                f"| {name} | {k} | {run.gate_ns:.2f} | {run.measured_comm_cost:.2f} | {error_at(run, 0):.1%} "
                f"| {run.model_error:.1%} | {run.predicted_speedup:.2f} | {run.block_speedup:.2f} "
                f"| {run.wall_speedup:.2f} |",
                flush=True,
            )
    low, middle, high = np.nanpercentile([run.measured_comm_cost for run in runs], (25, 50, 75))
    print(f"\nMeasured communication cost: median {middle:.2f}, quartiles {low:.2f} and {high:.2f}.\n")
    print("| Communication cost | " + " | ".join(f"{cost:g}" for cost in CANDIDATES) + " |")
    print("|---" * (1 + len(CANDIDATES)) + "|")
    errors = (np.mean([error_at(run, cost) for run in runs]) for cost in CANDIDATES)
    print("| Mean error | " + " | ".join(f"{error:.1%}" for error in errors) + " |")


if __name__ == "__main__":
    main()
