"""Verilog, which Yosys synthesises to AIGER in a process of its own, as it exits on an error."""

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
_LINKED_NAME = "skerry-source.v"
_TWO_DRIVERS = re.compile(r"Warning: multiple conflicting drivers for (.*):")
_CONSTANT_DRIVER = re.compile(r"Warning: Drivers conflicting with a constant.*\n(?:.*\n)?")
_LOOP = re.compile(r"Warning: found logic loop.*\n((?:[ \t].*\n)*)")


def synthesise(files: Sequence[Path], top: str | None = None) -> bytes:
    """The flattened design as binary AIGER. Without `top`, just one module must be used by no other."""
    if importlib.util.find_spec("pyosys") is None:
        import_extra("pyosys", "verilog")
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        copies = [_stage(file, Path(scratch, str(index))) for index, file in enumerate(files)]
        aiger = Path(scratch, "design.aig")
        job = {"files": list(map(str, copies)), "top": top, "aiger": str(aiger)}
        yosys = subprocess.run(
            [sys.executable, "-P", _SCRIPT],
            input=json.dumps(job),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        cause = _fault(yosys.stdout, yosys.returncode)
        if cause is None:
            return aiger.read_bytes()
    for file, copy in zip(files, copies):
        cause = cause.replace(str(copy), str(file))
        for folder in (f"{copy.parent}.folder", str(copy.parent)):
            cause = cause.replace(folder, str(file.parent))
    if place := re.match(r"(.+?):([1-9]\d*): (.*)", cause, re.DOTALL):
        raise InputError(f"{place[1]}, line {place[2]}: {place[3]}")
    raise InputError(f"{', '.join(map(str, files))}: {cause}")


def _stage(file: Path, folder: Path) -> Path:
    """Copy the file under a name of ours, as Yosys gives meaning to quotes, wildcards and dashes in names.

    Links to its neighbours let `include and $readmemh find what they would beside the original.
    """
    text = "\n".join(Source.load(file).lines())
    folder.mkdir()
    home = file.absolute().parent
    Path(f"{folder}.folder").symlink_to(home)
    for neighbour in home.iterdir():
        if neighbour.name != _LINKED_NAME:
            (folder / neighbour.name).symlink_to(neighbour)
    (folder / _LINKED_NAME).write_text(text, encoding="utf-8")
    return folder / _LINKED_NAME


def _fault(log: str, status: int) -> str | None:
    # Yosys only warns of two drivers, and goes on with one of them.
    if drivers := _TWO_DRIVERS.search(log):
        return f"net {_plain(drivers[1])} has two drivers"
    if constant := _CONSTANT_DRIVER.search(log):
        return f"a net has two drivers, one of them a constant: {_plain(constant[0].partition(':')[2])}"
    if status == 0:
        return None
    if loops := _LOOP.findall(log):
        # The first report has the designer's names, which synthesis may remove.
        wires = re.findall(r"wire (\\\S+(?: \[\d+\])?)", "".join(loops))
        return (
            f"combinational loop through {', '.join(list(dict.fromkeys(map(_plain, wires)))[:8]) or 'gates'}"
        )
    if error := re.search(r"^(.*)ERROR: (.*)", log, re.MULTILINE):
        return error[1] + error[2]
    return f"Yosys stopped with status {status}: {log[-300:].strip()}"


def _plain(name: str) -> str:
    return " ".join(name.replace("\\", "").replace(" [", "[").split())
