"""Read a circuit from any of the formats that skerry knows."""

import os
from collections.abc import Sequence
from pathlib import Path

from skerry.circuits.netlist import Netlist
from skerry.circuits.readers.aiger import read_aiger
from skerry.circuits.readers.bench import read_bench
from skerry.circuits.readers.repcut import read_graph
from skerry.circuits.readers.source import Source
from skerry.errors import InputError

__all__ = ["Files", "read_netlist"]

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_READERS = {".bench": read_bench, ".aig": read_aiger, ".aag": read_aiger, ".graph": read_graph}


def read_netlist(path: Files, top: str | None = None) -> Netlist:
    file = Path(path if isinstance(path, str | os.PathLike) else path[0])
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if suffix not in _READERS:
        raise InputError(f"{file}: the name must end in one of {', '.join(_READERS)}")
    return _READERS[suffix](Source.load(file))
