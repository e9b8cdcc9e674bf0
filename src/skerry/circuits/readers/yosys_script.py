"""Run as a script, with a job as JSON on standard input: synthesise Verilog files to AIGER.

The top module is marked through Yosys's objects, so that its name is never part of a command.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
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
)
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


def _synthesise(folder: str, stems: list[str], top: str | None, aiger: str) -> None:
    from pyosys import libyosys as yosys

    os.chdir(folder)
    design = yosys.Design()

    def call(*words: str) -> None:
        yosys.Pass.call(design, yosys.StringVector(words))

    for stem in stems:
        call("read_verilog", "-sv", "-DSYNTHESIS", "-I", stem, f"{stem}.v")
    _mark_top(yosys, design, top)
    for command in _PASSES:
        call(*command.split())
    call("write_aiger", "-symbols", aiger)


if __name__ == "__main__":
    threading.stack_size(_STACK_BYTES)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_synthesise, **json.load(sys.stdin)).result()
