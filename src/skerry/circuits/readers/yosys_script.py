"""Run as a script, with a job as JSON on standard input: synthesise Verilog files to AIGER.

The top module is marked through Yosys's objects, so that its name is never part of a command.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

_PASSES = (
    "hierarchy -check",
    "proc",
    # On a copy with a buffer for each assignment, the check reports faults by the designer's names.
    *("design -push-copy", "insbuf", "flatten", "check", "design -pop"),
    "chformal -remove",
    "delete t:$print",
    "synth -flatten -noabc",
    "async2sync",
    "dffunmap",
    "setundef -undriven -zero -init",
    "aigmap",
    "opt_clean -purge",
    "check -assert",
    "splitnets -ports",  # or the symbols would number each bus from 0, whatever its range
)
_EDGES = {"$_DFF_P_": "posedge", "$_DFF_N_": "negedge"}
_STACK_BYTES = 2**29  # Yosys recurses along paths of logic


def _mark_top(yosys: Any, design: Any, top: str | None) -> None:
    modules = {str(module.name).removeprefix("\\"): module for module in design.modules_.values()}
    if top is None:
        used = {
            str(cell.type).removeprefix("\\")
            for module in modules.values()
            for cell in module.cells_.values()
        }
        roots = sorted(set(modules) - used)
        if len(roots) != 1:
            sys.exit(f"ERROR: name the top module with --top; {_listed(roots or sorted(modules))}")
        (top,) = roots
    if top not in modules:
        sys.exit(f"ERROR: there is no module {top!r}; {_listed(sorted(modules))}")
    for name, module in modules.items():
        module.set_bool_attribute(design.id_add("\\top"), name == top)


def _listed(names: list[str]) -> str:
    if not names:
        return "no module is defined"
    return f"there are {', '.join(names[:12])}{' and more' if len(names) > 12 else ''}"


def _facts(yosys: Any, design: Any) -> dict[str, list[str]]:
    """What AIGER does not keep: the order of the ports, and what clocks the latches."""
    module, clock = design.top_module(), design.id_add("\\C")
    clocks = set()
    for cell in module.cells_.values():
        if edge := _EDGES.get(str(cell.type)):
            clocks.add(f"{edge} {yosys.log_signal(cell.getPort(clock))}")
        elif str(cell.type) == "$_FF_":
            clocks.add("level-sensitive latches")
    ports = {str(port).removeprefix("\\"): module.wire(port) for port in module.ports}
    inputs = [name for name, wire in ports.items() if wire.port_input]
    return {"ports": list(ports), "inputs": inputs, "clocks": sorted(clocks)}


def _synthesise(folder: str, dialects: dict[str, list[str]], top: str | None, aiger: str, facts: str) -> None:
    from pyosys import libyosys as yosys

    os.chdir(folder)
    design = yosys.Design()

    def call(*words: str) -> None:
        yosys.Pass.call(design, yosys.StringVector(words))

    for stem, dialect in dialects.items():
        call("read_verilog", *dialect, "-DSYNTHESIS", "-I", stem, f"{stem}.v")
    _mark_top(yosys, design, top)
    for command in _PASSES:
        call(*command.split())
    call("write_aiger", "-symbols", aiger)
    Path(facts).write_text(json.dumps(_facts(yosys, design)))


if __name__ == "__main__":
    threading.stack_size(_STACK_BYTES)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_synthesise, **json.load(sys.stdin)).result()
