"""`skerry simulate`."""

import argparse
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from skerry.cli.common import to_json
from skerry.errors import InputError

if TYPE_CHECKING:
    from skerry.circuits.simulation import Simulation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("netlist", type=Path, nargs="+", help=".bench, BLIF, AIGER, or Verilog files")
    parser.add_argument("partition", type=Path, help="what skerry partition wrote with -o or --json")
    parser.add_argument("--top", metavar="MODULE", help="the top module")
    parser.add_argument("--cycles", type=float, metavar="N", help="cycles of random inputs (default: 2000)")
    parser.add_argument(
        "--comm-cost", type=float, metavar="GATES", help="for the predicted costs, as in skerry partition"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="the most threads (default: one a core)")
    parser.add_argument("--seed", type=int, help="repeat the random inputs")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _figure(value: float, layout: str) -> str:
    return format(value, layout) if math.isfinite(value) else "-"


def _print_summary(run: "Simulation") -> None:
    print(f"{run.netlist.source}: the blocks match the whole circuit in all {run.cycles:,} cycles\n")
    print("block        load   transfers   predicted    measured  nanoseconds")
    rows = zip(run.loads, run.transfers, run.predicted, run.measured, run.load_ns + run.exchange_ns)
    for block, row in enumerate(rows):
        print(f"{block:>5}" + "".join(f"{_figure(value, ',.0f'):>12}" for value in row))
    print(f"\none gate       {_figure(run.gate_ns, '.2f')} ns, the unit of the costs above")
    print(f"model error    {_figure(run.model_error, '.1%')}")
    print(f"communication  {_figure(run.measured_comm_cost, '.2f')} measured, {run.comm_cost:g} assumed")
    print(
        f"speed-up       {_figure(run.predicted_speedup, '.2f')} predicted; "
        f"{_figure(run.block_speedup, '.2f')} from the measured times, given a core for each block"
    )
    print(
        f"on this run    {run.wall_speedup:.2f} with {len(run.loads)} block(s) on {run.threads} thread(s): "
        f"{run.cycles / run.seconds:,.0f} cycles a second, seed {run.seed}"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.netlist[0].suffix.lower() == ".json":
        raise InputError(f"give the netlist first, and then the partition file {arguments.netlist[0]}")

    from skerry.circuits.simulation import MismatchError, simulate

    options = {name: getattr(arguments, name) for name in ("top", "cycles", "comm_cost", "workers")}
    try:
        simulation = simulate(arguments.netlist, arguments.partition, rng=arguments.seed, **options)
    except MismatchError as error:
        print(f"skerry: {error}", file=sys.stderr)
        return 1
    for note in simulation.netlist.notes:
        print(f"skerry: note: {note}", file=sys.stderr)
    if arguments.json:
        print(to_json(simulation.figures()))
    else:
        _print_summary(simulation)
    return 0
