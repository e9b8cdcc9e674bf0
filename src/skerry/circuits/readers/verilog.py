"""Verilog, which Yosys synthesises to AIGER in a process of its own, as it exits on an error."""

import contextlib
import dataclasses
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skerry.circuits.netlist import Netlist
from skerry.circuits.readers.aiger import read_aiger
from skerry.circuits.readers.source import Files, Source, paths, some
from skerry.errors import InputError, import_extra

_SCRIPT = Path(__file__).with_name("yosys_script.py")
_AIGER, _FACTS = "skerry.aig", "skerry.json"
_UNDRIVEN = re.compile(r"Warning: Wire (.*) is used but has no driver")
_TWO_DRIVERS = re.compile(r"Warning: multiple conflicting drivers for (.*):")
_CONSTANT_DRIVER = re.compile(r"Warning: Drivers conflicting with a constant.*\n(?:.*\n)?")
_LOOP = re.compile(r"Warning: found logic loop.*\n((?:[ \t].*\n)*)")
_CELL_TYPE = re.compile(r"cell \S+ \((\S+)\)")
_RING_CELLS = {"$not", "$logic_not", "$pos", "$_BUF_"}


class _Design(NamedTuple):
    aiger: bytes
    log: str
    ports: list[str]  # each bit, as declared
    inputs: list[str]
    clocks: list[str]


def read_verilog(files: Sequence[Path], top: str | None) -> Netlist:
    design = _synthesise(files, top)
    netlist = read_aiger(Source(", ".join(map(str, files)), design.aiger))
    rank = {port: position for position, port in enumerate(design.ports)}

    def declared_order(symbols: list[str]) -> np.ndarray:
        # A symbol lists all the names of its net. Assertions are no ports, and stay last.
        ranks = [min(rank.get(name, len(rank)) for name in symbol.split()) for symbol in symbols]
        return np.argsort(ranks, kind="stable")

    outputs = declared_order(netlist.output_names)
    return dataclasses.replace(
        netlist,
        input_nodes=netlist.input_nodes[declared_order(list(map(netlist.name, netlist.input_nodes)))],
        output_nodes=netlist.output_nodes[outputs],
        output_inverted=netlist.output_inverted[outputs],
        output_names=[netlist.output_names[output] for output in outputs],
        notes=_notes(design),
    )


def _notes(design: _Design) -> list[str]:
    notes = []
    if undriven := list(dict.fromkeys(map(_plain, _UNDRIVEN.findall(design.log)))):
        notes.append(f"nets with no driver are taken as 0: {some(undriven)}")
    clocks = list(map(_plain, design.clocks))
    if len(clocks) > 1 or any(clock.split()[1] not in design.inputs for clock in clocks):
        notes.append(
            f"all latches are taken to change on one clock edge, though the design has {some(clocks)}"
        )
    return notes


def synthesise(files: Files, top: str | None = None) -> bytes:
    """The flattened design as binary AIGER. Without `top`, just one module must be used by no other."""
    return _synthesise(paths(files), top).aiger


def _synthesise(files: Sequence[Path], top: str | None) -> _Design:
    if importlib.util.find_spec("pyosys") is None:
        import_extra("pyosys", "verilog")
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        stems = _stage(files, Path(scratch))
        dialects = {stem: ["-sv"] for stem in stems}
        log, cause = _run_yosys(scratch, dialects, top)
        # Many .v files use SystemVerilog, but in others its keywords, such as `bit`, are names.
        if cause and "syntax error" in cause:
            dialects |= {
                stem: [] for stem, file in zip(stems, files) if ".sv" not in map(str.lower, file.suffixes)
            }
            plain_log, plain_cause = _run_yosys(scratch, dialects, top)
            if _progress(plain_log, plain_cause) > _progress(log, cause):
                log, cause = plain_log, plain_cause
        if cause is None:
            facts = json.loads(Path(scratch, _FACTS).read_bytes())
            return _Design(Path(scratch, _AIGER).read_bytes(), log, **facts)

    def original(staged: re.Match[str]) -> str:
        file = dict(zip(stems, files)).get(staged[1])
        return staged[0] if file is None else f"{file}" if staged[2] else f"{file.parent}/"

    cause = re.sub(r"(skerry-\d+)(?:(/?\.v\b)|/)", original, cause)
    if place := re.match(r"(.+?):([1-9]\d*): (.*)", cause, re.DOTALL):
        raise InputError(f"{place[1]}, line {place[2]}: {place[3]}")
    raise InputError(f"{', '.join(map(str, files))}: {cause}")


def _run_yosys(folder: str, dialects: dict[str, list[str]], top: str | None) -> tuple[str, str | None]:
    """The log, and the fault in the design if there is one."""
    job = {"folder": folder, "dialects": dialects, "top": top, "aiger": _AIGER, "facts": _FACTS}
    yosys = subprocess.run(
        [sys.executable, "-P", _SCRIPT],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    return yosys.stdout, _fault(yosys.stdout, yosys.returncode)


def _progress(log: str, cause: str | None) -> tuple[int, int]:
    """How far parsing got: the files that it finished, and then the line."""
    line = re.match(r".+?:(\d+): ", cause or "")
    return log.count("Successfully finished Verilog frontend"), int(line[1]) if line else 0


def _stage(files: Sequence[Path], scratch: Path) -> list[str]:
    """Copy each file to STEM.v, as Yosys gives meaning to quotes, wildcards and dashes in names.

    The names are the same in every run, as they become part of the names and the order of nets. Links let
    `include and $readmemh find what lies beside the original, or in the current folder.
    """
    stems = [f"skerry-{index}" for index in range(len(files))]
    for file, stem in zip(files, stems):
        text = f'`line 1 "{stem}/.v" 0\n{Source.load(file).text()}'
        (scratch / f"{stem}.v").write_text(text, encoding="utf-8")
        (scratch / stem).symlink_to(file.absolute().parent)
    for name in (_AIGER, _FACTS):  # so that no link takes their place
        (scratch / name).touch()
    for entry in Path.cwd().iterdir():
        with contextlib.suppress(FileExistsError):
            (scratch / entry.name).symlink_to(entry)
    return stems


def _fault(log: str, status: int) -> str | None:
    # Yosys only warns of two drivers, and goes on with one of them.
    if drivers := _TWO_DRIVERS.search(log):
        return f"net {_plain(drivers[1])} has two drivers"
    if constant := _CONSTANT_DRIVER.search(log):
        return f"a net has two drivers, one of them a constant: {_plain(constant[0].partition(':')[2])}"
    # Most loops between words, or through a constant, are gone after synthesis. So are rings of inverters,
    # but those are real.
    loops = _LOOP.findall(log)
    if "problems in 'check -assert'" not in log:
        loops = [loop for loop in loops if set(_CELL_TYPE.findall(loop)) <= _RING_CELLS]
    if loops:
        wires = dict.fromkeys(map(_plain, re.findall(r"wire (\\\S+(?: \[\d+\])?)", "".join(loops))))
        return f"combinational loop through {', '.join(list(wires)[:8]) or 'unnamed nets'}"
    if status == 0:
        return None
    if empty := re.search(r"Unsupported cell type: ([^$\s]\S*)", log):
        return f"module {empty[1]} is empty or a black box; every module needs a body"
    if "Can't find top module" in log:
        return "the top module is empty"
    if error := re.search(r"^(.*)ERROR: (.*)", log, re.MULTILINE):
        return error[1] + error[2]
    return f"Yosys stopped with status {status}: {log[-300:].strip()}"


def _plain(name: str) -> str:
    return " ".join(name.replace("\\", "").replace(" [", "[").split())
