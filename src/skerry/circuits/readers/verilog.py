"""Verilog, which Yosys synthesises to AIGER in a process of its own, as it exits on an error."""

import contextlib
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from skerry.circuits.readers.source import Source
from skerry.errors import InputError, import_extra

_SCRIPT = Path(__file__).with_name("yosys_script.py")
_AIGER = "skerry.aig"
_TWO_DRIVERS = re.compile(r"Warning: multiple conflicting drivers for (.*):")
_CONSTANT_DRIVER = re.compile(r"Warning: Drivers conflicting with a constant.*\n(?:.*\n)?")
_LOOP = re.compile(r"Warning: found logic loop.*\n((?:[ \t].*\n)*)")
_CELL_TYPE = re.compile(r"cell \S+ \((\S+)\)")
_RING_CELLS = {"$not", "$logic_not", "$pos", "$_BUF_"}


def synthesise(files: Sequence[Path], top: str | None = None) -> bytes:
    """The flattened design as binary AIGER. Without `top`, just one module must be used by no other."""
    if importlib.util.find_spec("pyosys") is None:
        import_extra("pyosys", "verilog")
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        stems = _stage(files, Path(scratch))
        yosys = subprocess.run(
            [sys.executable, "-P", _SCRIPT],
            input=json.dumps({"folder": scratch, "stems": stems, "top": top, "aiger": _AIGER}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        cause = _fault(yosys.stdout, yosys.returncode)
        if cause is None:
            return Path(scratch, _AIGER).read_bytes()

    def original(staged: re.Match[str]) -> str:
        file = dict(zip(stems, files)).get(staged[1])
        return staged[0] if file is None else f"{file}" if staged[2] else f"{file.parent}/"

    cause = re.sub(r"(skerry-\d+)(?:(/?\.v\b)|/)", original, cause)
    if place := re.match(r"(.+?):([1-9]\d*): (.*)", cause, re.DOTALL):
        raise InputError(f"{place[1]}, line {place[2]}: {place[3]}")
    raise InputError(f"{', '.join(map(str, files))}: {cause}")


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
    (scratch / _AIGER).touch()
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
    if error := re.search(r"^(.*)ERROR: (.*)", log, re.MULTILINE):
        return error[1] + error[2]
    return f"Yosys stopped with status {status}: {log[-300:].strip()}"


def _plain(name: str) -> str:
    return " ".join(name.replace("\\", "").replace(" [", "[").split())
