"""Partition the PicoRV32 processor, and run a program on its blocks from a test bench in Python.

Needs the extra `demo`. Leaves the partition in build/picorv32.json.
"""

import time
from pathlib import Path

import pythondata_cpu_picorv32

from skerry.circuits import Simulator, partition, read_netlist

BLOCKS = 4
CONSOLE = 0x1000_0000  # a word that is written here is printed


def load(path):
    words = [line.split("//")[0].strip() for line in path.read_text().splitlines()]
    program = b"".join(int(word, 16).to_bytes(4, "little") for word in words if word)
    return bytearray(program.ljust(1024, b"\0"))


def run(cpu, memory):
    """Be the processor's memory and console until it traps. Return what it printed."""
    printed = ""
    while not cpu["trap"]:
        if cpu["mem_valid"]:
            address, strobes = cpu["mem_addr"], cpu["mem_wstrb"]
            if not strobes:
                cpu["mem_rdata"] = int.from_bytes(memory[address : address + 4], "little")
            elif address == CONSOLE:
                printed += chr(cpu["mem_wdata"])
            else:
                for byte, value in enumerate(cpu["mem_wdata"].to_bytes(4, "little")):
                    if strobes >> byte & 1:
                        memory[address + byte] = value
        cpu.step()
    return printed


print("Synthesising PicoRV32", flush=True)
netlist = read_netlist(Path(pythondata_cpu_picorv32.data_location, "picorv32.v"), top="picorv32")
print(f"circuit     {netlist.gate_count:,} gates, {len(netlist.latch_names):,} latches", flush=True)

result = partition(netlist, BLOCKS, rng=1)
Path("build").mkdir(exist_ok=True)
result.save("build/picorv32.json")
print(
    f"partition   {BLOCKS} blocks; the slowest costs {result.cycle_time:,g} of {result.total:,}", flush=True
)

cpu = Simulator(netlist, result)
cpu.step(4)
cpu["resetn"] = cpu["mem_ready"] = 1
assert not cpu["trap"]
started = time.perf_counter()
printed = run(cpu, load(Path(__file__).with_name("primes.hex")))
seconds = time.perf_counter() - started
print(f"program     {printed.strip()}")
print(f"simulated   {cpu.cycle:,} cycles, at {cpu.cycle / seconds:,.0f} cycles a second with the test bench")
