"""Circuit partitioning against Mt-KaHyPar on RepCut's proxy hypergraph. Both use one thread.

    python benchmarks/circuits.py DATA/circuits speed     # time to match one run of its best preset
    python benchmarks/circuits.py DATA/circuits large     # whole processes on the largest circuits
    python benchmarks/circuits.py DATA/circuits quality   # 5 CPU-seconds a case, against reference.tsv
    python benchmarks/circuits.py DATA/circuits unseen    # cases outside reference.tsv, with communication
    python benchmarks/circuits.py DATA/circuits ablation  # the islands against their parts

Times are CPU seconds. Mt-KaHyPar is timed on a proxy that is already built; skerry's times include finding
the cones and building its hypergraph.
"""

import argparse
import csv
import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

import mtkahypar
import numpy as np

from skerry.circuits import Memetic, partition, read_netlist
from skerry.circuits.search.cones import Cones
from skerry.circuits.search.costs import Costs
from skerry.circuits.search.partition import DEFAULT_COMM_COST
from skerry.methods import FuzzyControl, NoMigration

PRESETS = mtkahypar.PresetType
LARGE = ["vexriscv_linux.aig", "leon3mp.aig", "ILA_Piccolo_ADD_problem.aig"]
UNSEEN = [
    ("s35932.bench", 24),
    ("clma.blif", 6),
    ("tseng.blif", 8),
    ("riscv_core_lut6.blif", 12),
    ("s38417.blif", 64),
    ("b14.blif", 3),
    ("i2c.aig", 5),
    ("rocket_tile.aig", 6),
]
HARD = [
    ("s38417.bench", 32),
    ("s15850.bench", 15),
    ("b17.bench", 15),
    ("b22.bench", 15),
    ("picorv32.aig", 32),
    ("rocket21-1c.graph", 32),
    ("rocket_tile.aig", 15),
]
VARIANTS = {
    "default": Memetic(),
    "no migration": Memetic(migration=NoMigration(interval=1)),
    "fuzzy control": Memetic(control=FuzzyControl()),
    "local search, iterated": Memetic(islands=1, population=1, crossover_rate=0),
    "local search, restarted": Memetic(islands=1, population=1000, newcomer_wait=0),
}

load = functools.cache(read_netlist)


@functools.cache
def peer():
    return mtkahypar.initialize(1, False)


def mt_kahypar(netlist, k, preset, imbalance=0.03):
    """Its blocks, as a function from the communication cost to their cycle time, and its time."""
    cones = Cones.of(netlist)
    graph, _ = cones.hypergraph(0)
    vertices, edges, pin_count = graph.shape
    pins, sizes, weights = graph.pins[:pin_count], np.diff(graph.start[: edges + 1]), graph.weight[:edges]
    masses = graph.private + np.bincount(pins, np.repeat(weights / sizes, sizes), vertices)
    context = peer().context_from_preset(preset)
    context.set_partitioning_parameters(k, imbalance, mtkahypar.Objective.KM1)
    context.logging = False
    mtkahypar.set_seed(0)
    proxy = peer().create_hypergraph(
        context,
        vertices,
        edges,
        [edge.tolist() for edge in np.split(pins, graph.start[1:edges])],
        np.maximum(1, np.rint(masses)).astype(int).tolist(),
        weights.tolist(),
    )
    found, seconds = timed(proxy.partition, context)
    blocks = np.array(found.get_partition())
    return lambda comm_cost: Costs.of(cones, blocks, k, comm_cost).cycle_time, seconds


def timed(function, *args, **kwargs):
    started = time.process_time()
    return function(*args, **kwargs), time.process_time() - started


def search_for(seconds, netlist, k, **options):
    """The best that was known at the last look before the CPU time ran out."""
    deadline, seen = time.process_time() + seconds, []

    def look(snapshot):
        if time.process_time() > deadline and seen:
            return True
        seen.append(snapshot.fun)
        return False

    result = partition(netlist, k, workers=1, max_time=1e6, callback=look, **options)
    return result.cycle_time if time.process_time() <= deadline or not seen else round(seen[-1], 2)


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(f"{c:.6g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def reference(data):
    with (data / "reference.tsv").open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            yield case.pop("circuit"), *map(int, case.values())


def quality(data, seconds):
    heading("Circuit", "Blocks", "Lower bound", "Mt-KaHyPar", "Annealing", "skerry", "Against each")
    ratios = []
    for name, k, bound, *others in reference(data):
        ours = search_for(seconds, load(data / name), k, comm_cost=0, rng=0)
        ratios.append([ours / other for other in others])
        row(name, k, bound, *others, ours, ", ".join(f"{ratio - 1:+.1%}" for ratio in ratios[-1]))
    for label, column in zip(("Mt-KaHyPar", "annealing"), zip(*ratios)):
        print(f"\nAgainst {label}: {geometric_mean(column) - 1:+.2%}, at worst {max(column) - 1:+.2%}")


def speed(data, seconds):
    heading("Circuit", "Blocks", "Its cycle time", "Its seconds", "skerry's, median of 3", "Ratio")
    ratios = []
    for name, k, *_ in reference(data):
        netlist = load(data / name)
        cycle_time, theirs = mt_kahypar(netlist, k, PRESETS.HIGHEST_QUALITY)
        options = {"comm_cost": 0, "target": cycle_time(0), "max_time": seconds, "workers": 1}
        runs = [timed(partition, netlist, k, rng=seed, **options) for seed in range(3)]
        ours = median(spent if found.cycle_time <= cycle_time(0) else np.inf for found, spent in runs)
        ratios.append(ours / theirs)
        row(name, k, cycle_time(0), f"{theirs:.3f}", f"{ours:.3f}", f"{ratios[-1]:.3f}")
    print(f"\nTime ratio: geometric mean {geometric_mean(ratios):.3f}, at worst {max(ratios):.3f}")


def large(data, _):
    heading("Circuit, 32 blocks", "Tool", "Pins", "Lower bound", "Cycle time", "Seconds", "Peak MiB")
    rows = []
    # First, while this process is small: a child's peak memory starts from its parent's.
    for name in LARGE:
        command = [sys.executable, "-m", "skerry", "partition", data / name, "-k", "32", "--comm-cost", "0"]
        options = ["--seed", "0", "--workers", "1", "--json"]
        with subprocess.Popen(command + options, stdout=subprocess.PIPE) as child:
            facts, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
        spent = f"{usage.ru_utime + usage.ru_stime:.2f}"
        rows.append((name, facts["lower_bound"], facts["cycle_time"], spent, usage.ru_maxrss // 1024))
    for name, *cells in rows:
        row(name, "skerry, whole process", Cones.of(load(data / name)).hypergraph(0)[0].shape[2], *cells)
    result, spent = timed(partition, data / LARGE[0], 32, comm_cost=0, rng=0, workers=1)
    row(LARGE[0], "skerry, file to result", "", "", result.cycle_time, f"{spent:.2f}", "")
    cycle_time, spent = mt_kahypar(result.netlist, 32, PRESETS.QUALITY)
    row(LARGE[0], "Mt-KaHyPar quality, proxy alone", "", "", cycle_time(0), f"{spent:.2f}", "")


def unseen(data, _):
    """skerry's defaults against the best of four runs, each of which is scored under both costs."""
    costs = (0, DEFAULT_COMM_COST)
    tools = [f"{tool}, cost {cost}" for cost in costs for tool in ("Mt-KaHyPar", "skerry")]
    heading("Circuit", "Blocks", *tools)
    for label, cases in (("outside reference.tsv", UNSEEN), ("used in tuning", HARD)):
        ratios = []
        for name, k in cases:
            netlist = load(data / name)
            settings = [(PRESETS.QUALITY, 0.015), *((PRESETS.DEFAULT, slack) for slack in (0.03, 0.1, 0.5))]
            runs = [mt_kahypar(netlist, k, *setting)[0] for setting in settings]
            theirs = [min(cycle_time(cost) for cycle_time in runs) for cost in costs]
            ours = [partition(netlist, k, comm_cost=cost, rng=0, workers=1).cycle_time for cost in costs]
            ratios.append(np.divide(ours, theirs))
            row(name, k, theirs[0], ours[0], theirs[1], ours[1])
        means = [f"{geometric_mean(column) - 1:+.1%}" for column in zip(*ratios)]
        row(f"**Cases {label}**", "", "", means[0], "", means[1])


def ablation(data, seconds):
    heading("Search", *(f"{name} {k}" for name, k in HARD), "Against the default")
    means = {}
    for label, method in VARIANTS.items():
        found = [
            search_for(seconds, load(data / name), k, comm_cost=0, rng=0, method=method) for name, k in HARD
        ]
        means[label] = geometric_mean(found)
        row(label, *found, f"{means[label] / means['default'] - 1:+.2%}")


def main():
    tables = {table.__name__: table for table in (speed, large, quality, unseen, ablation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seconds", type=float, default=5.0, help="of CPU time for each search")
    arguments = parser.parse_args()
    for name in ("s1423.bench", "i2c.aig"):
        partition(arguments.data / name, 4, max_evals=2)  # compiles or loads the kernels
    tables[arguments.table](arguments.data, arguments.seconds)


if __name__ == "__main__":
    main()
