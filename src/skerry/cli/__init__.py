"""The `skerry` command.

Each command's module has `add_arguments(parser)` and `run(arguments)`, and imports the library only inside
`run`, so that help and errors in the arguments come at once.
"""

import argparse
import gc
import importlib
import re
import sys

from skerry._version import __version__
from skerry.cli.common import one_voice
from skerry.errors import InputError, MissingExtraError

_COMMANDS = {
    "minimize": "minimise a function or an external program",
    "partition": "split a circuit into blocks for parallel simulation",
    "simulate": "simulate a partitioned circuit on threads, and check it",
    "cluster": "regroup a coding scheme so that it is more reliable",
    "study": "repeat the experiments of the two papers",
}


def _parser(wanted: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="skerry", description="Optimise with islands of evolving solutions."
    )
    parser.add_argument("--version", action="version", version=f"skerry {__version__}")
    commands = parser.add_subparsers(dest="command_name", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # Lets values such as -5:5 and -1e-3 follow an option.
        command._negative_number_matcher = re.compile(r"^-\.?\d")
        if name == wanted:
            module = importlib.import_module(f"skerry.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        gc.set_threshold(100_000)  # importing and compiling make many objects and little garbage
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    arguments = _parser(argv[0] if argv else None).parse_args(argv)
    try:
        with one_voice(arguments):
            return arguments.run(arguments) or 0
    except (InputError, MissingExtraError) as error:
        print(f"skerry: {error}", file=sys.stderr)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"skerry: {error.filename}: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2
