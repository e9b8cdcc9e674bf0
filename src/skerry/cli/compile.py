"""`skerry compile`."""

import argparse
import contextlib
import io
import time

from skerry.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Kernels go to SKERRY_CACHE_DIR if that is set, and serve this type of processor."


def run(arguments: argparse.Namespace) -> None:
    from skerry.cache import cache_folder
    from skerry.cli.rehearsal import rehearse
    from skerry.compiled.cache import can_store

    if not can_store():
        raise InputError(f"{cache_folder()}: cannot write there; name another folder in SKERRY_CACHE_DIR")
    started = time.perf_counter()
    print(f"compiling into {cache_folder()}", flush=True)
    with contextlib.redirect_stderr(io.StringIO()):
        rehearse()
    print(f"done in {time.perf_counter() - started:.1f} s")
