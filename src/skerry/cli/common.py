"""What the searching commands share."""

import argparse
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from skerry.errors import InputError, import_extra
from skerry.viewing import Viewable

Found = TypeVar("Found", bound=Viewable)


def add_run_arguments(parser: argparse.ArgumentParser, methods: str, output: str) -> None:
    search = parser.add_argument_group("search")
    search.add_argument("--method", default="auto", help=f"{methods} (default: auto)")
    search.add_argument("--seed", type=int, help="repeat a run exactly")
    search.add_argument("--time", type=float, metavar="SECONDS", help="stop after this long")
    search.add_argument("--workers", type=int, metavar="N", help="threads or processes to use")
    search.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="save the run here, and resume from it"
    )
    search.add_argument("--mpi", action="store_true", help="spread the islands over the ranks of mpiexec")
    results = parser.add_argument_group("results")
    results.add_argument("--json", action="store_true", help="print the result as JSON")
    results.add_argument("-o", "--output", type=Path, metavar="FILE", help=output)
    results.add_argument("--report", type=Path, metavar="FILE.html", help="write a page that shows the run")


def run_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords that every front door takes. Files are checked first, so that no search is wasted."""
    for path in (arguments.output, arguments.report, arguments.checkpoint):
        check_writable(path)
    if arguments.report:
        import_extra("skerry.reports", "report")
    return {
        "method": arguments.method,
        "rng": arguments.seed,
        "max_time": arguments.time,
        "workers": arguments.workers,
        "checkpoint": arguments.checkpoint,
        "comm": import_extra("mpi4py.MPI", "mpi").COMM_WORLD if arguments.mpi else None,
    }


def check_writable(path: Path | None) -> None:
    if path is None:
        return
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path}: cannot write a file there")


def search_and_show(
    arguments: argparse.Namespace, search: Callable[..., Found], show: Callable[[Found], None]
) -> None:
    """Call `search(**run_options)` and show what it returns; after Ctrl-C, the exception's `result`."""
    options = run_options(arguments)
    speaks = options["comm"] is None or options["comm"].rank == 0
    try:
        found = search(**options)
    except KeyboardInterrupt as interrupt:
        if speaks and "result" in vars(interrupt):
            show(vars(interrupt)["result"])
        raise
    if speaks:
        show(found)
        if arguments.report:
            found.report(arguments.report)


def to_json(value: Any) -> str:
    """Strict JSON: arrays become lists, and numbers that are not finite become null."""
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
