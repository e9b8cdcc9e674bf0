"""Optimisation with parallel island-model evolutionary algorithms."""

import importlib
from typing import TYPE_CHECKING, Any

from skerry._version import __version__

if TYPE_CHECKING:
    from skerry import benchmarks, methods
    from skerry.errors import InputError
    from skerry.optimize import minimize
    from skerry.results import Result
    from skerry.spaces.box import Box
    from skerry.spaces.partition import Partition

__all__ = ["Box", "InputError", "Partition", "Result", "__version__", "benchmarks", "methods", "minimize"]

# Each name is imported on first use, so that `skerry --help` does not wait for NumPy and Numba.
_HOMES = {
    "Box": "spaces.box",
    "InputError": "errors",
    "Partition": "spaces.partition",
    "Result": "results",
    "minimize": "optimize",
}
_MODULES = ("benchmarks", "categories", "circuits", "methods")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"skerry.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"skerry.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'skerry' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
