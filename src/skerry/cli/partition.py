"""`skerry partition`."""

import argparse
import functools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skerry.backends.ranks import Ranks
from skerry.cli.common import add_run_arguments, search_and_show
from skerry.cli.netlists import add_netlist_arguments, load_netlist
from skerry.errors import InputError, protect_inputs
from skerry.tables.json_text import to_json

if TYPE_CHECKING:
    from skerry.circuits import Partitioning


def _counts(text: str) -> list[int]:
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number or a list like 2,4,8, not {text!r}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_netlist_arguments(parser, ".bench, BLIF, AIGER, RepCut's graph, or Verilog files")
    parser.add_argument(
        "-k", type=_counts, metavar="K[,K...]", help="the number of blocks; give several to compare them"
    )
    parser.add_argument(
        "--comm-cost",
        type=float,
        metavar="GATES",
        help="what each side pays for a latch that crosses blocks (default: 0.5)",
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="score and improve this partition")
    parser.add_argument("--max-evals", type=float, metavar="N", help="stop after this many partitions")
    parser.add_argument("--islands", type=int, metavar="N", help="each can use a thread (default: 4; som: 7)")
    parser.add_argument("--super-cones", type=int, metavar="N", help="STEP groups, for --method som")
    parser.add_argument("--target", type=float, metavar="GATES", help="stop at a cycle time this low")
    parser.add_argument(
        "--netlists", type=Path, metavar="FOLDER", help="write a BLIF file for each block, or rcp_output.txt"
    )
    add_run_arguments(parser, "auto, or som for the paper's pipeline", "write the partition file")


def _print_summary(result: "Partitioning") -> None:
    netlist, costs = result.netlist, result.costs
    print(
        f"{netlist.source}: {netlist.gate_count:,} gates, {len(result.latches):,} latches, "
        f"{len(result.outputs):,} outputs\n"
    )
    if result.others:
        print("blocks  cycle time  lower bound  speed-up  efficiency  replication")
        for row in result.sweep:
            print(
                f"{row.k:>6}  {row.cycle_time:>10,.10g}  {row.lower_bound:>11,}  {row.speedup:>8.2f}  "
                f"{row.speedup / row.k:>10.0%}  {row.replication:>11.1%}"
            )
        print(f"\nThe fastest is k = {result.k}:\n")
    print("block        load  replicated  communication        cost")
    for block, (load, shared, talk) in enumerate(zip(costs.loads, costs.replicated, costs.communication)):
        print(f"{block:>5}  {load:>10,}  {shared:>10,}  {talk:>13,.10g}  {load + talk:>10,.10g}")
    before = "" if result.start_cycle_time is None else f", from {result.start_cycle_time:,.10g} at the start"
    limit = f", the cone of {result.largest_cone}" if result.limited_by_cone else ""
    print(f"\ncycle time     {result.cycle_time:,.10g}{before}")
    print(f"lower bound    {result.lower_bound:,}{limit}")
    print(f"speed-up       {result.speedup:.2f} with k = {result.k}")
    print(f"replication    {result.replication:.1%} more gate evaluations")
    print(f"communication  {costs.traffic.sum():,} latch values a cycle, at {costs.comm_cost:g} to each side")
    if searches := [row.search for row in result.sweep if row.search]:
        count, seconds = sum(search.nfev for search in searches), sum(search.seconds for search in searches)
        print(f"search         {count:,} partitions in {seconds:.2f} s, seed {result.seed}")
    print(f"ended          {result.message}")


def _show(arguments: argparse.Namespace, result: "Partitioning") -> None:
    _print_result(arguments, result)
    if arguments.output:
        result.save(arguments.output)
    if arguments.netlists:
        result.write_blocks(arguments.netlists)


def _print_result(arguments: argparse.Namespace, result: "Partitioning") -> None:
    from skerry.circuits.partition_file import FORMAT

    for note in filter(None, [*result.netlist.notes, result.netlist.why_not_simulated]):
        print(f"skerry: note: {note}", file=sys.stderr)
    if not arguments.json:
        _print_summary(result)
        return
    names = ("total", "largest_cone", "largest_cone_size", "start_cycle_time", "seed", "latches", "outputs")
    facts = result.figures() | {"comm_cost": result.costs.comm_cost, "traffic": result.costs.traffic}
    facts |= {name: getattr(result, name) for name in names}
    print(to_json({"format": FORMAT} | facts | {"sweep": [row.figures() for row in result.sweep]}))


def _check_targets(arguments: argparse.Namespace, sources: list[Path]) -> None:
    protect_inputs((arguments.output, arguments.report, arguments.checkpoint), sources, "the netlist")
    protect_inputs((arguments.report, arguments.checkpoint), [arguments.start], "the partition to start from")
    if folder := arguments.netlists:
        from skerry.circuits.writers import check_folder

        check_folder(sources[0], folder)
        for path in (arguments.output, arguments.report, arguments.checkpoint):
            if path and path.resolve() == folder.resolve():
                raise InputError(f"{path} cannot be both a file and the folder of --netlists")
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{folder}: cannot write to a folder there")


def run(arguments: argparse.Namespace) -> None:
    if arguments.k is None and arguments.start is None:
        raise InputError("give the number of blocks with -k")
    names = ("comm_cost", "start", "max_evals", "target", "islands", "super_cones")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}

    def search(**options: Any) -> "Partitioning":
        with Ranks.of(options["comm"]).errors_on_all_ranks():
            netlist = load_netlist(arguments, arguments.netlist)
            if options["comm"] is None or options["comm"].rank == 0:
                _check_targets(arguments, netlist.files or [Path(netlist.source)])

        from skerry.circuits import partition

        return partition(netlist, arguments.k, **given, **options)

    search_and_show(arguments, search, functools.partial(_show, arguments))
