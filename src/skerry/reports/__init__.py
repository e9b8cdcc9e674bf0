"""Plots and HTML pages. They need the extra `report`."""

import os
from typing import Any

from matplotlib.figure import Figure

from skerry.reports.front import front_page
from skerry.reports.page import Page
from skerry.reports.run import run_page
from skerry.results.front import Front
from skerry.results.result import Result

__all__ = ["plot", "write_report"]


def plot(result: Any) -> Figure:
    """Draw the charts of a result's page in one pyplot figure."""
    return _page(result, None).figure()


def write_report(result: Any, path: str | os.PathLike[str], *, command: str | None = None) -> None:
    """Write one HTML file that shows a result and works offline."""
    _page(result, command).write(path)


def _page(result: Any, command: str | None) -> Page:
    if isinstance(result, Front):
        return front_page(result, command)
    if isinstance(result, Result):
        return run_page(result, command)
    # Each application has kernels to load, so only the one that made the result is imported.
    if type(result).__module__.startswith("skerry.circuits"):
        from skerry.reports.circuit import circuit_page

        return circuit_page(result, command)
    if type(result).__module__.startswith("skerry.categories"):
        from skerry.reports.categories import categories_page

        return categories_page(result, command)
    raise TypeError(f"expected a result of skerry, not {type(result).__name__}")
