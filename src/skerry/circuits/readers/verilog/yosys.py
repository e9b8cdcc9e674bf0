"""Elaborate the rewritten design with Yosys's slang front end, into one module of word-wide cells."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from skerry.circuits.readers.verilog.marks import STAGED_NAME, RewrittenText, staged_top
from skerry.circuits.readers.verilog.parsing import FrontEndError, ParsedDesign
from skerry.circuits.readers.verilog.rewriting import Rewriter
from skerry.circuits.readers.verilog.yosys_process import run_yosys
from skerry.errors import InputError

_SLANG = "read_slang --std latest --compat vcs --no-synthesis-define --threads 1 --unroll-limit 4194304"
_LIMITS = "--max-generate-steps 4194304 --max-constexpr-steps 100000000 --max-parse-depth 16384"
# Nothing here may take an undefined value as free to choose, or merge and remove registers.
_PASSES = ("flatten", "opt_muxtree")
_ADVICE = re.compile(r" for synthesis| \(ignore with .*|[,;] (set|use) .*--.*")  # on options that we lack
_POINTER = re.compile(r"\n(.*)\n( *)[~^]")  # a line of the source, and the indent of the mark below it
_NO_IMAGE = re.compile(r"^(.*)ERROR: failed to open file '(.*)'", re.MULTILINE)


def elaborate(design: ParsedDesign) -> tuple[dict[str, Any], RewrittenText]:
    """The module as Yosys writes it in JSON, and the text that its places and marks refer to."""
    reading = [*_SLANG.split(), *_LIMITS.split(), "--top", staged_top(design.top)]
    for name, value in design.options.parameters.items():
        reading += ["-G", f"{name}={value}"]
    if design.dialect.is_synthesis:
        reading.append("--ignore-timing")
    image_folders: dict[int, str] = {}
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        staged, module = Path(scratch, STAGED_NAME), Path(scratch, "module.json")
        while True:
            text = Rewriter(design, image_folders).text()
            staged.write_text(text.text, encoding="utf-8")
            yosys = run_yosys(
                [[*reading, str(staged)], *map(str.split, _PASSES), ["write_json", str(module)]]
            )
            if yosys.returncode == 0:
                (top,) = json.loads(module.read_bytes())["modules"].values()
                return top, text
            # An image that is not in the current folder may lie beside the file that names it.
            failed = {text.place(where) for where, _ in _NO_IMAGE.findall(yosys.stdout)}
            retried = {
                index: f"{Path(mark.file).parent}/"
                for index, mark in enumerate(text.marks)
                if mark.kind == "image" and mark.place in failed and index not in image_folders
            }
            if not retried:
                for where, name in _NO_IMAGE.findall(yosys.stdout)[:1]:
                    cause = f"the memory image is neither {name} nor in the current folder"
                    raise InputError(f"{text.place(where)}: {cause}")
                raise FrontEndError(_first_error(yosys, text, design.options.name))
            image_folders |= retried


def _first_error(yosys: subprocess.CompletedProcess[str], text: RewrittenText, name: str) -> str:
    if error := re.search(r"^(.*?)ERROR: (.*)", yosys.stdout, re.MULTILINE):
        cause = _ADVICE.sub("", error[2]).replace(
            "unsynthesizable timing control", "a delay or a wait cannot be made of gates"
        )
        if cause.startswith("Assert `") or "Feature unimplemented" in cause:
            for mark in (mark for mark in text.marks if mark.kind == "suspect"):
                return f"{mark.place}: {mark.cause}"
            cause = "Yosys cannot elaborate a construct in this design"
        if "language feature" in cause and (shown := _POINTER.match(yosys.stdout, error.end())):
            cause += " at " + repr(shown[1][len(shown[2]) :].partition(" ")[0].lstrip("\\"))
        place = text.place(error[1]) or text.place(yosys.stdout[error.end() :]) or name
        return f"{place}: {cause}"
    return f"{name}: Yosys stopped with status {yosys.returncode}; it may have run out of memory"
