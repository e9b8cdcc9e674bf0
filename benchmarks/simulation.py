"""The simulator beside Verilator, and the cost model beside the simulator.

    python benchmarks/simulation.py FOLDER_OF_CIRCUITS [TABLE ...] [--only NAME,...] [--no-build]

speed    one lane and 256 lanes, on the circuits of 5,000 gates or more
threads  two threads, on those of 50,000 gates or more
start    from the file to the first cycle, in a new process, and for a million gates
rtl      PicoRV32 with a memory, where Verilator has the RTL and skerry the gates
model    what communication costs, and how well the cost model predicts the blocks' times
comm     how fast partitions run that were made with each communication cost

Verilator's builds take about half an hour and are kept in --cache. Time on an idle machine. A rate is that
of the fastest pass over one stimulus, and both simulators' outputs must be equal.
"""

import argparse
import dataclasses
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import verilator_peer

from skerry.circuits import Simulator, partition, read_netlist, simulate
from skerry.circuits.search.partition import DEFAULT_COMM_COST

LANES = 256
ROUNDS, ROUND_SECONDS = 3, 0.08  # the simulators take turns
PASS_GATES = 5 * 10**7
MOST_BUILT_GATES = 400_000  # Verilator takes about 1.5 ms a gate, which here makes ten minutes
MODEL_CIRCUITS = (
    "s38417.bench",
    "s38584.bench",
    "b17.bench",
    "b18_opt.bench",
    "picorv32.aig",
    "rocket_tile.aig",
)
COMM_COSTS = (0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 8)
SEARCHED_COSTS = (0, 0.5, 2, 8)

SYSTEM = """
module top(input clk, output reg [31:0] checksum = 0);
    reg [31:0] ram [0:255];
    reg [31:0] rdata = 0;
    reg [3:0] awake = 0;
    reg ready = 0;
    wire valid, trap;
    wire [31:0] address, wdata;
    wire [3:0] strobes;
    integer i;
    initial begin
        for (i = 0; i < 256; i = i + 1) ram[i] = 0;
        PROGRAM
    end
    picorv32 cpu(.clk(clk), .resetn(awake[3]), .trap(trap), .mem_valid(valid), .mem_ready(ready),
        .mem_addr(address), .mem_wdata(wdata), .mem_wstrb(strobes), .mem_rdata(rdata), .pcpi_wr(1'b0),
        .pcpi_rd(32'b0), .pcpi_wait(1'b0), .pcpi_ready(1'b0), .irq(32'b0));
    always @(posedge clk) begin
        awake <= trap ? 0 : {awake[2:0], 1'b1};
        ready <= valid && !ready;
        rdata <= ram[address[9:2]];
        if (valid && ready) checksum <= {checksum[30:0], checksum[31]} + address + (|strobes ? wdata : rdata);
        if (valid && ready && !address[28])
            for (i = 0; i < 4; i = i + 1) if (strobes[i]) ram[address[9:2]][8 * i +: 8] <= wdata[8 * i +: 8];
    end
endmodule
"""


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def figure(value, layout):
    return "-" if value is None else format(value, layout)


def ratio(top, bottom):
    return top / bottom if bottom else None


def summary(what, ratios):
    if ratios := [each for each in ratios if each]:
        mean = statistics.geometric_mean(ratios)
        print(f"{what}: geometric mean {mean:.2f} of {len(ratios)}, {min(ratios):.2f} to {max(ratios):.2f}")


def circuits(arguments, least_gates):
    paths = [path for path in arguments.folder.iterdir() if path.suffix in (".bench", ".blif", ".aig")]
    netlists = [read_netlist(path) for path in paths if not arguments.only or path.name in arguments.only]
    large = [netlist for netlist in netlists if netlist.gate_count >= least_gates]
    return [(Path(each.source).name, each) for each in sorted(large, key=lambda each: each.gate_count)]


def peer(arguments, netlist, threads=1):
    if netlist.gate_count > MOST_BUILT_GATES:
        return None
    return verilator_peer.build_gates(arguments.cache, netlist, threads, arguments.build)


def random_stimulus(netlist, *lanes):
    cycles = max(8, PASS_GATES // netlist.gate_count // (8 if lanes else 1))
    stimulus = np.random.default_rng(1).integers(0, 2, (cycles, len(netlist.input_nodes), *lanes), np.uint8)
    stimulus[0] = 0
    return stimulus


def fastest_pass(run, cycles):
    best, end = np.inf, time.perf_counter() + ROUND_SECONDS
    while (started := time.perf_counter()) < end:
        run()
        best = min(best, time.perf_counter() - started)
    return cycles / best


def our_timer(simulator, stimulus, **options):
    return partial(fastest_pass, partial(simulator.run, stimulus, **options), len(stimulus))


def peer_timer(model, netlist, stimulus, outputs, threads=1):
    def rate():
        cycles, found = verilator_peer.run_gates(model, netlist, stimulus, ROUND_SECONDS, threads)
        if not np.array_equal(found, outputs):
            sys.exit(f"{netlist.source}: Verilator's outputs differ")
        return cycles

    return rate if model else None


def in_turns(*timers):
    rounds = [[timer and timer() for timer in timers] for _ in range(ROUNDS)]
    return [max(rates) if rates[0] else None for rates in zip(*rounds)]


def speed(arguments):
    heading(
        "Circuit", "Gates", "Verilator, cycles/s", "skerry", "Ratio", f"{LANES} lanes, packed", "Unpacked"
    )
    ratios = []
    for name, netlist in circuits(arguments, 5000):
        model, stimulus, wide = (
            peer(arguments, netlist),
            random_stimulus(netlist),
            random_stimulus(netlist, LANES),
        )
        if model is None and not arguments.only:
            continue
        one, many = Simulator(netlist, workers=1), Simulator(netlist, lanes=LANES, workers=1)
        if check_last_lane := peer_timer(model, netlist, wide[:, :, -1], many.run(wide)[:, :, -1]):
            check_last_lane()
        theirs, ours, packed, unpacked = in_turns(
            peer_timer(model, netlist, stimulus, one.run(stimulus)),
            our_timer(one, stimulus),
            our_timer(many, np.packbits(wide, axis=2, bitorder="little"), packed=True),
            our_timer(many, wide),
        )
        ratios.append([ratio(rate, theirs) for rate in (ours, LANES * packed, LANES * unpacked)])
        shown = map(figure, (theirs, ours, *ratios[-1]), (",.0f", ",.0f", ".2f", ".0f", ".0f"))
        row(name, f"{netlist.gate_count:,}", *shown)
    for what, column in zip(("One lane", "Lane-cycles, packed", "Lane-cycles, unpacked"), zip(*ratios)):
        summary(what, column)


def threads(arguments):
    heading(
        "Circuit", "One thread, cycles/s", "Two", "Ratio", "Verilator, one", "Verilator, two", "Ratio of two"
    )
    ratios = []
    for name, netlist in circuits(arguments, 50_000):
        one, two, stimulus = (
            Simulator(netlist, workers=1),
            Simulator(netlist, workers=2),
            random_stimulus(netlist),
        )
        outputs = two.run(stimulus)
        if not np.array_equal(outputs, one.run(stimulus)):
            sys.exit(f"{name}: the outputs of two threads differ")
        alone, shared, their_one, their_two = in_turns(
            our_timer(one, stimulus),
            our_timer(two, stimulus),
            *(
                peer_timer(peer(arguments, netlist, count), netlist, stimulus, outputs, count)
                for count in (1, 2)
            ),
        )
        ratios.append((shared / alone, ratio(shared, their_two)))
        cells = alone, shared, ratios[-1][0], their_one, their_two, ratios[-1][1]
        row(name, *map(figure, cells, (",.0f", ",.0f", ".2f") * 2))
    for what, column in zip(("Over one thread", "Over Verilator's two"), zip(*ratios)):
        summary(what, column)


def first_cycle(path, cache):
    """The processor seconds and peak MiB of a new process that simulates one cycle."""
    code = "import sys; from skerry.circuits import Simulator; Simulator(sys.argv[1]).step()"
    code += "; print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    before = os.times()
    peak = subprocess.check_output(
        [sys.executable, "-c", code, path], env=os.environ | {"SKERRY_CACHE_DIR": cache}
    )
    return sum(os.times()[2:4]) - sum(before[2:4]), int(peak) // 1024


def write_copies(source, path, copies):
    text = re.sub(r"#.*", "", source.read_text())
    nets = re.compile(r"\b\w+\b(?!\s*\()")
    path.write_text("".join(nets.sub(rf"\g<0>_{copy}", text) for copy in range(copies)))


def start(arguments):
    """skerry's own kernels, which are compiled once for a machine, are in the cache; the circuit is not."""
    cache = arguments.cache / "skerry"

    def measure(name, netlist, model):
        for kind in ("circuits", "partitions"):
            shutil.rmtree(cache / kind, ignore_errors=True)
        (cold, peak), (warm, _) = (first_cycle(netlist.source, str(cache)) for _ in range(2))
        theirs = model and model.cpu_seconds
        cells = theirs, cold, ratio(theirs or 0, cold) or None, warm, peak
        row(name, f"{netlist.gate_count:,}", *map(figure, cells, (".0f", ".2f", ".0f", ".2f", ",")))
        return cells[2]

    for name in ("rocket_tile.aig", "s27.bench", "tseng.blif"):
        first_cycle(arguments.folder / name, str(cache))
    heading("Circuit", "Gates", "Verilator's build, s", "skerry, s", "Ratio", "Again, s", "Peak MiB")
    ratios = [measure(name, netlist, peer(arguments, netlist)) for name, netlist in circuits(arguments, 5000)]
    if not arguments.only or "million" in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            write_copies(arguments.folder / "b18_opt.bench", Path(folder, "million.bench"), 15)
            measure("15 copies of b18_opt", read_netlist(Path(folder, "million.bench")), None)
    summary("Verilator's build over skerry's start", ratios)


def rtl(arguments, cycles=200_000):
    import pythondata_cpu_picorv32

    words = re.findall(
        r"^\w{8}", (Path(__file__).parents[1] / "examples/primes.hex").read_text(), re.MULTILINE
    )
    program = " ".join(f"ram[{index}] = 32'h{word};" for index, word in enumerate(words))
    verilog = Path(pythondata_cpu_picorv32.data_location, "picorv32.v").read_text() + SYSTEM.replace(
        "PROGRAM", program
    )
    model = verilator_peer.build_rtl(arguments.cache, verilog)
    (arguments.cache / "system.v").write_text(verilog)
    netlist = read_netlist(arguments.cache / "system.v", "top")
    theirs, checksum = max(verilator_peer.run_rtl(model, cycles) for _ in range(ROUNDS))
    heading(
        f"PicoRV32 and 1 KiB, {netlist.gate_count:,} gates", "Cycles/s", "Lane-cycles/s", "Over Verilator"
    )
    row("Verilator on the RTL", f"{theirs:,.0f}", f"{theirs:,.0f}", "1.00")
    for lanes in (1, 32, 256, 512):
        simulator = Simulator(netlist, lanes=lanes, workers=1)
        simulator.step(cycles)
        if np.any(simulator["checksum"] != checksum):
            sys.exit("PicoRV32: Verilator's checksum differs")
        (ours,) = in_turns(partial(fastest_pass, partial(simulator.step, 20_000), 20_000))
        row(
            f"skerry, {lanes} lane(s)", f"{ours:,.0f}", f"{lanes * ours:,.0f}", f"{lanes * ours / theirs:.2f}"
        )


def model(arguments):
    """An error is the blocks' summed differences between measured and predicted cost, over the predicted."""

    def error_at(run, comm_cost):
        return dataclasses.replace(run, comm_cost=comm_cost).model_error

    costs = "ns a gate", "Comm. cost", "Error at 0", f"Error at {DEFAULT_COMM_COST:g}"
    heading("Circuit", "Blocks", *costs, "Speed-up predicted", "From block times", "Wall clock")
    runs = []
    for name in arguments.only or MODEL_CIRCUITS:
        netlist = read_netlist(arguments.folder / name)
        for k in (2, 4, 15):
            run = simulate(
                netlist, partition(netlist, k, max_evals=4, rng=1, progress=False), cycles=200, rng=1
            )
            runs.append(run)
            speedups = (
                f"{each:.2f}" for each in (run.predicted_speedup, run.block_speedup, run.wall_speedup)
            )
            errors = f"{error_at(run, 0):.1%}", f"{run.model_error:.1%}"
            row(name, k, f"{run.gate_ns:.3f}", f"{run.measured_comm_cost:.2f}", *errors, *speedups)
    low, middle, high = np.nanpercentile([run.measured_comm_cost for run in runs], (25, 50, 75))
    print(f"\nMeasured communication cost: median {middle:.2f}, quartiles {low:.2f} and {high:.2f}.")
    heading("Communication cost", *COMM_COSTS)
    row("Mean error", *(f"{np.mean([error_at(run, cost) for run in runs]):.1%}" for cost in COMM_COSTS))


def comm(arguments):
    heading("Cycles/s on two threads, partitioned at", *SEARCHED_COSTS)
    relative = []
    for name in arguments.only or MODEL_CIRCUITS:
        netlist = read_netlist(arguments.folder / name)
        found = (
            partition(netlist, 2, comm_cost=cost, max_evals=4, rng=1, progress=False)
            for cost in SEARCHED_COSTS
        )
        stimulus = random_stimulus(netlist)
        rates = in_turns(*(our_timer(Simulator(netlist, each, workers=2), stimulus) for each in found))
        relative.append([rate / max(rates) for rate in rates])
        row(name, *(f"{rate:,.0f}" for rate in rates))
    row("Mean share of the fastest", *(f"{share:.1%}" for share in np.mean(relative, axis=0)))


def main():
    tables = {table.__name__: table for table in (speed, threads, start, rtl, model, comm)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=list(tables))
    parser.add_argument("--cache", type=Path, default=Path("build/verilator"))
    parser.add_argument(
        "--only", type=lambda text: text.split(","), help="the circuits' file names, or million"
    )
    parser.add_argument(
        "--no-build", dest="build", action="store_false", help="use only Verilator's kept builds"
    )
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments)


if __name__ == "__main__":
    main()
