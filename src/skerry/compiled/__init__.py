"""What compiled code is written with: kernels, structs with named fields, and random streams."""

from skerry.compiled.arrays import (
    Bytes,
    Flags,
    FloatRows,
    Floats,
    IndexRows,
    Indices,
    IntRows,
    Ints,
    as_floats,
    clip,
    copy_into,
    fill,
    flat,
    popcount,
    short_loops,
)
from skerry.compiled.kernels import kernel
from skerry.compiled.random import Rng
from skerry.compiled.structs import Struct, virtual

__all__ = [
    "Bytes",
    "Flags",
    "FloatRows",
    "Floats",
    "IndexRows",
    "Indices",
    "IntRows",
    "Ints",
    "Rng",
    "Struct",
    "as_floats",
    "clip",
    "copy_into",
    "fill",
    "flat",
    "kernel",
    "popcount",
    "short_loops",
    "virtual",
]
