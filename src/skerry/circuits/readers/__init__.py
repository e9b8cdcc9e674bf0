"""Read a circuit from any of the formats that skerry knows."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from skerry.circuits.netlist import Netlist
from skerry.circuits.readers.aiger import read_aiger
from skerry.circuits.readers.bench import read_bench
from skerry.circuits.readers.blif import read_blif
from skerry.circuits.readers.repcut import read_graph
from skerry.circuits.readers.source import Files, Source, paths
from skerry.circuits.readers.verilog import read_verilog, synthesise
from skerry.errors import InputError

__all__ = ["Files", "read_netlist", "synthesise"]

_FLAT = {".bench": read_bench, ".aig": read_aiger, ".aag": read_aiger, ".graph": read_graph}
_BLIF = (".blif", ".eblif")
_VERILOG = (".v", ".sv")


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """A large file makes millions of lists and no garbage, so looking for garbage only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_collection()
def read_netlist(path: Files, top: str | None = None) -> Netlist:
    """Read one netlist, or synthesise one or more Verilog files. Any file may be gzipped.

    The end of the name gives the format: .bench, .blif, .aig, .aag, .graph (RepCut), .v or .sv.
    `top` names the top module of Verilog, or a BLIF model other than the first.
    """
    files = paths(path)
    suffixes = [_suffix(file) for file in files]
    if all(suffix in _VERILOG for suffix in suffixes):
        netlist = read_verilog(files, top)
    elif len(files) > 1:
        raise InputError(f"{', '.join(map(str, files))}: only Verilog can come in several files")
    elif suffixes[0] in _BLIF:
        netlist = read_blif(Source.load(files[0]), top)
    elif top is not None:
        raise InputError(f"{files[0]}: this format has no modules, so leave out --top")
    else:
        netlist = _FLAT[suffixes[0]](Source.load(files[0]))
    if not len(netlist.latch_values) and not len(netlist.output_nodes):
        raise InputError(f"{netlist.source}: the circuit has no latch and no output")
    return netlist


def _suffix(file: Path) -> str:
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    known = (*_FLAT, *_BLIF, *_VERILOG)
    if suffix not in known:
        file.stat()  # a missing file is the likelier mistake
        raise InputError(f"{file}: the name must end in one of {', '.join(known)}, to give the format")
    return suffix


def is_netlist_name(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith((*_FLAT, *_BLIF, *_VERILOG))
