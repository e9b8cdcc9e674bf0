"""The arguments that name a circuit, for `skerry partition` and `skerry simulate`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skerry.circuits import Netlist


def add_netlist_arguments(parser: argparse.ArgumentParser, formats: str) -> None:
    parser.add_argument("netlist", type=Path, nargs="*", help=formats)
    parser.set_defaults(options_between_files=True)
    group = parser.add_argument_group("the design")
    group.add_argument("--top", metavar="MODULE", help="the top module")
    repeatable = (
        ("-I", "include", "FOLDER", "look here for `include files"),
        ("-D", "define", "NAME[=VALUE]", "define a macro"),
        ("-G", "parameters", "NAME=VALUE", "set a parameter of the top module"),
        ("-f", "file_lists", "FILE", "read more files and options from this list"),
        ("--clock", "clock", "INPUT", "the clock, where that cannot be told; several tick together"),
        ("--liberty", "liberty", "FILE", "the standard cells of a gate netlist"),
    )
    for flag, name, metavar, summary in repeatable:
        group.add_argument(flag, dest=name, action="append", default=[], metavar=metavar, help=summary)
    group.add_argument(
        "--ignore-delays",
        action="store_true",
        help="take every delay to be 0, even where a race depends on it",
    )


def load_netlist(arguments: argparse.Namespace, files: Sequence[Path]) -> "Netlist":
    from skerry.circuits import read_netlist

    plus: dict[str, list[str]] = {"incdir": [], "define": []}
    paths = []
    for file in files:
        _, option, *values = f"{file}+".split("+")
        if str(file).startswith("+") and option in plus:
            plus[option] += filter(None, values)
        else:
            paths.append(file)
    return read_netlist(
        paths,
        arguments.top,
        include=arguments.include + plus["incdir"],
        define=arguments.define + plus["define"],
        parameters=arguments.parameters,
        file_lists=arguments.file_lists,
        clock=arguments.clock,
        liberty=arguments.liberty,
        ignore_delays=arguments.ignore_delays,
    )
