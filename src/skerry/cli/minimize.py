"""`skerry minimize`."""

import argparse
import functools
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skerry.cli.common import add_run_arguments, search_and_show, to_json
from skerry.errors import InputError, check_count

if TYPE_CHECKING:
    from skerry.results import Result


def _bounds(text: str) -> list[tuple[float, float]]:
    try:
        return [(float(low), float(high)) for low, high in (pair.split(":") for pair in text.split(","))]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected LOW:HIGH or LOW:HIGH,LOW:HIGH,..., not {text!r}"
        ) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "function", help="FILE.py:FUNCTION, or one of sphere, rastrigin, rosenbrock, ackley and griewank"
    )
    parser.add_argument(
        "--bounds", type=_bounds, metavar="LOW:HIGH", help="one pair, or one for each variable"
    )
    parser.add_argument("--dim", type=int, metavar="D", help="the number of variables")
    parser.add_argument("--batch", action="store_true", help="the function takes one candidate per row")
    parser.add_argument("--max-evals", type=float, metavar="N", help="stop after this many evaluations")
    parser.add_argument("--target", type=float, metavar="COST", help="stop at a cost this low")
    add_run_arguments(
        parser, "auto, de, cma, som, pga, fasga, faspga or dm-faspga", "write the result as JSON"
    )


def _load_function(text: str) -> Any:
    from skerry.benchmarks import BY_NAME

    file, _, name = text.rpartition(":")
    if not file:
        if text.lower() not in BY_NAME:
            raise InputError(
                f"unknown function {text!r}; use FILE.py:FUNCTION or one of {', '.join(BY_NAME)}"
            )
        return BY_NAME[text.lower()]
    # As for a script, the file's neighbours can be imported.
    sys.path.insert(0, str(Path(file).resolve().parent))
    function = runpy.run_path(file).get(name)
    if not callable(function):
        raise InputError(f"{file} has no function named {name!r}")
    return function


def _space(arguments: argparse.Namespace, function: Any) -> list[tuple[float, float]]:
    from skerry.benchmarks import Benchmark
    from skerry.spaces.box import MAX_VARIABLES

    if arguments.bounds is None and not isinstance(function, Benchmark):
        raise InputError("give the range of the variables with --bounds LOW:HIGH")
    bounds = arguments.bounds or function.bounds(1)
    if len(bounds) == 1 and arguments.dim is None:
        raise InputError("give the number of variables with --dim")
    if len(bounds) == 1:
        return bounds * check_count("--dim", arguments.dim, most=MAX_VARIABLES)
    if arguments.dim not in (None, len(bounds)):
        raise InputError(f"--bounds has {len(bounds)} pairs, but --dim is {arguments.dim}")
    return bounds


def _show(arguments: argparse.Namespace, result: "Result") -> None:
    names = ("x", "fun", "success", "message", "nfev", "nit", "violation", "failures", "migrants", "messages")
    facts = {name: getattr(result, name) for name in (*names, "seed", "seconds")}
    facts["alternatives"] = [vars(alternative) for alternative in result.alternatives]
    if arguments.json:
        print(to_json(facts))
    else:
        print(f"best cost    {result.fun:.12g}")
        print(f"at           {to_json(result.x)}")
        failures = f" ({result.failures:,} failed)" if result.failures else ""
        print(f"evaluations  {result.nfev:,}{failures} in {result.seconds:.2f} s, seed {result.seed}")
        print(f"ended        {result.message}")
    if arguments.output:
        arguments.output.write_text(to_json(facts) + "\n", encoding="utf-8")


def run(arguments: argparse.Namespace) -> None:
    from skerry.optimize import minimize

    function = _load_function(arguments.function)
    limits = {"max_evals": arguments.max_evals, "target": arguments.target}
    space = _space(arguments, function)
    search = functools.partial(minimize, function, space, batch=arguments.batch, **limits)
    search_and_show(arguments, search, functools.partial(_show, arguments))
