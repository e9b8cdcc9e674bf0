"""Try the ways of reading a design, from a simulator's to a synthesis tool's."""

import dataclasses
import functools
from pathlib import Path

from skerry.circuits.netlist import Netlist
from skerry.circuits.readers.source import Source
from skerry.circuits.readers.verilog.elaborated import ElaboratedModule
from skerry.circuits.readers.verilog.first_release import as_first_released
from skerry.circuits.readers.verilog.options import VerilogOptions
from skerry.circuits.readers.verilog.parsing import Dialect, FrontEndError, ParsedDesign
from skerry.circuits.readers.verilog.shapes import VariableShapes
from skerry.circuits.readers.verilog.yosys import elaborate

# Designs keep from Verilator what needs four values or timing, and skerry has neither.
_VERILATOR = Dialect(("VERILATOR",))
_ANY_SIMULATOR = Dialect()
_SYNTHESIS = Dialect(("SYNTHESIS", "YOSYS"), is_synthesis=True)


def synthesise_design(options: VerilogOptions, keep_arrays: bool, consulted: set[Path]) -> Netlist:
    def elaborated(dialect: Dialect) -> ElaboratedModule:
        design = ParsedDesign(options, dialect, consulted)
        module = ElaboratedModule(*elaborate(design), VariableShapes(design), options.name, keep_arrays)
        consulted.update(module.images)
        return module

    module, obstacle = None, None
    for dialect in (_VERILATOR, _ANY_SIMULATOR):
        try:
            module, obstacle = elaborated(dialect), None
            break
        except FrontEndError as error:
            obstacle = str(error)
        if not _mentioned("VERILATOR", consulted):
            break
    module = module or elaborated(_SYNTHESIS)
    if module.unsupported and not obstacle:
        obstacle = f"{module.unsupported.place}: skerry cannot simulate {module.unsupported.cause}"

    netlist = module.netlist(options.clocks)
    refusal = netlist.why_not_simulated
    if obstacle:
        refusal = f"{obstacle}, so the design can be partitioned but not simulated"
        if _mentioned("SYNTHESIS", consulted) and "SYNTHESIS" not in options.define:
            refusal += "; if synthesis is meant to skip that, give -D SYNTHESIS"
    files = sorted(path.absolute() for path in {*consulted, *options.lists} if path.is_file())
    given = [file.absolute() for file in options.files]
    return dataclasses.replace(
        netlist,
        files=files,
        why_not_simulated=refusal,
        as_first_released=functools.partial(as_first_released, given, module.text.top, options.name, files),
    )


def _mentioned(macro: str, files: set[Path]) -> bool:
    return any(macro.encode() in Source.load(file).data for file in files if file.is_file())
