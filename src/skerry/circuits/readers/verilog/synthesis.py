"""Try the ways of reading a design, from a simulator's to a synthesis tool's, and build its netlist."""

import contextlib
import dataclasses
import functools
import re
from pathlib import Path
from typing import Any, NamedTuple

from skerry.circuits.netlist import Netlist
from skerry.circuits.origin import Declared, VerilogOrigin
from skerry.circuits.readers.clocking.start import start_conditions
from skerry.circuits.readers.source import Source, some
from skerry.circuits.readers.verilog.audit import audit
from skerry.circuits.readers.verilog.cell_types import check_cells
from skerry.circuits.readers.verilog.elaborated import ElaboratedModule, FlatModule
from skerry.circuits.readers.verilog.findings import Findings
from skerry.circuits.readers.verilog.first_release import as_first_released
from skerry.circuits.readers.verilog.gates.flattening import GateNetlist, power_pins_in_use
from skerry.circuits.readers.verilog.gates.library import CellLibrary
from skerry.circuits.readers.verilog.gates.modules import NotStructuralError
from skerry.circuits.readers.verilog.images import check_images
from skerry.circuits.readers.verilog.options import VerilogOptions
from skerry.circuits.readers.verilog.parsing import Dialect, FrontEndError, ParsedDesign
from skerry.circuits.readers.verilog.ports import collapse_ports
from skerry.circuits.readers.verilog.shapes import VariableShapes, declared
from skerry.circuits.readers.verilog.yosys import elaborate
from skerry.errors import InputError

# Designs keep from Verilator what needs four values or timing, and skerry has neither.
_VERILATOR = Dialect(("VERILATOR", "verilator"))
_ANY_SIMULATOR = Dialect()
_SYNTHESIS = Dialect(("SYNTHESIS", "YOSYS"), is_synthesis=True)


class _Reading(NamedTuple):
    flat: FlatModule
    findings: Findings
    ports: list[Declared]
    variables: list[Declared]
    cell_models: str = ""


def synthesise_design(
    options: VerilogOptions, keep_arrays: bool, consulted: set[Path], with_tables: bool = True
) -> Netlist:
    """Without `with_tables`, the tables that Yosys makes of case statements hold 0, as in release 0.2."""
    (flat, findings, ports, variables, models), obstacle = _first_reading(options, consulted)
    tables = _take_tables(flat, remove=not with_tables)
    module = ElaboratedModule(flat, options, keep_arrays, with_lags=False)
    consulted.update(module.images)
    check_images(module.images)
    try:
        lowered = module.lowered()
    except InputError:
        if findings.not_gates:  # That is the true cause, whatever Yosys has made of it.
            raise InputError(findings.not_gates[0]) from None
        raise
    findings.check_against(flat.module.get("memories", ()), module.latch_variables)
    obstacle = obstacle or next(iter(findings.not_gates + findings.obstacles), None)
    misread = [*(f"a case with many constant arms ({place})" for place in tables), *findings.misread]
    if not lowered.netlist.why_not_simulated and module.lags_may_matter(lowered):
        module = ElaboratedModule(flat, options, keep_arrays, with_lags=True)
        lowered = module.lowered()
        misread.append(f"a net that lags behind its driver ({module.design.lags[0].place})")
    misread += [f"an assertion ({findings.place(each)})" for each in findings.skipped_assertions]
    if lowered.order.heeds_blocking:
        misread.append("a clock or reset that is assigned with =")

    netlist, design = lowered.netlist, findings.design
    refusal = netlist.why_not_simulated
    if obstacle:
        cause, *advice = obstacle.split("; ")
        if _mentioned("SYNTHESIS", consulted) and "SYNTHESIS" not in options.define:
            advice.append("if synthesis is meant to skip that, give -D SYNTHESIS")
        refusal = "; ".join([f"{cause}, so the design can be partitioned but not simulated", *advice])
    skipped = list(dict.fromkeys(map(findings.place, findings.skipped_assertions)))
    notes = [f"assertions that skerry cannot check are skipped: {some(skipped)}"] if skipped else []
    timings = [*findings.registers.values(), *findings.lagging_nets.values()]
    origin = VerilogOrigin(
        options=options,
        top=design.top,
        files=[file.absolute() for file in design.files],
        include=[folder.absolute() for folder in (*options.include, Path())],
        macros=dict.fromkeys(design.dialect.macros, "1") | options.define,
        plain_files=[file.absolute() for file in design.plain_files],
        longest_delay=max((span.most for each in timings for span in each.spans), default=0),
        images={
            str(named): (named if named.exists() else beside).absolute()
            for named, beside in zip(module.images[::2], module.images[1::2])
            if not named.is_absolute() and (named.is_file() or beside.is_file())
        },
        ports=ports,
        flip_flops=[
            each
            for each in variables
            if each.name in findings.registers
            or (not findings.variables and each.name not in module.latch_variables)
        ],
        latches=[each for each in variables if each.name in module.latch_variables],
        start=start_conditions(module.design, lowered),
        cell_models=models,
    )
    files = sorted(path.absolute() for path in {*consulted, *options.lists} if path.is_file())
    given = [file.absolute() for file in options.files]
    return dataclasses.replace(
        netlist,
        files=files,
        notes=netlist.notes + notes,
        why_not_simulated=refusal,
        origin=origin,
        misread_by_0_2=misread[0] if misread else None,
        as_read_by_0_2=functools.partial(synthesise_design, options, keep_arrays, set(), False)
        if tables
        else None,
        as_first_released=functools.partial(as_first_released, given, design.top, options.name, files),
    )


def _first_reading(options: VerilogOptions, consulted: set[Path]) -> tuple[_Reading, str | None]:
    """Return the first reading that works, and, if that is a synthesis tool's, why the others failed."""
    consulted.update(options.liberty)
    library = CellLibrary(options.liberty) if options.liberty else None
    for dialect in (_VERILATOR, _ANY_SIMULATOR):
        try:
            return _read(options, dialect, consulted, library), None
        except FrontEndError as error:
            obstacle = str(error)
        if not _mentioned("VERILATOR", consulted):
            break
    return _read(options, _SYNTHESIS, consulted, library), obstacle


def _read(
    options: VerilogOptions, dialect: Dialect, consulted: set[Path], library: CellLibrary | None
) -> _Reading:
    design, models = ParsedDesign(options, dialect, consulted, library.names if library else ()), ""
    if library is not None:
        with contextlib.suppress(NotStructuralError):
            gates = GateNetlist(design, library)
            return _Reading(
                gates.flat,
                Findings(design),
                gates.ports,
                gates.registers(),
                _models(design, library, gates.power_pins)[1],
            )
        every_model, models = _models(design, library, power_pins_in_use(design))
        design.add_cell_models(every_model)
    findings = audit(design)
    if findings.not_gates and not dialect.is_synthesis:
        raise FrontEndError(findings.not_gates[0])
    module, text = elaborate(findings)
    check_cells(module, text, options.name)
    if design.has_tri_states:
        collapse_ports(module, findings.inner_outputs)
    parts_of = VariableShapes(design, findings.variables).parts
    flat = FlatModule(module, text, design.port_order(), parts_of, findings.registers, findings.lagging_nets)
    ports = [port for port in design.top_instance().body.portList if hasattr(port, "type")]
    return _Reading(
        flat,
        findings,
        [each for port in ports if (each := declared(port.name, port))],
        [each for name, symbol in findings.variables.items() if (each := declared(name, symbol))],
        models,
    )


def _models(
    design: ParsedDesign, library: CellLibrary, power_pins: dict[str, dict[str, None]]
) -> tuple[str, str]:
    """Return Verilog for the cells in use, and for those of them that the design's files do not define."""
    models = {name: library.model(name, list(pins)) for name, pins in power_pins.items()}
    return "".join(models.values()), "".join(
        text for name, text in models.items() if name not in design.modules
    )


def _take_tables(flat: FlatModule, remove: bool) -> list[str | None]:
    """Return the places of the tables that Yosys has made of case statements."""
    cells: dict[str, Any] = flat.module["cells"]
    for name in [name for name, cell in cells.items() if remove and cell["type"] == "$meminit"]:
        del cells[name]
    tables = (memory for memory in flat.module.get("memories", {}).values() if memory["hide_name"])
    return [flat.text.place(table["attributes"].get("src", "")) for table in tables]


def _mentioned(macro: str, files: set[Path]) -> bool:
    """Return whether a file names the macro, or tests for it in small letters."""
    pattern = re.compile(rf"{macro}|def\s+{macro.lower()}".encode())
    return any(pattern.search(Source.load(file).data) for file in files if file.is_file())
