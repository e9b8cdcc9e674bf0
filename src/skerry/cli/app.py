"""`skerry app`."""

import argparse
import contextlib
from pathlib import Path

from skerry.errors import check_count, needing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="ratings, or saved work (.skerry); by default, the latest work in this folder",
    )
    parser.add_argument(
        "--port", type=int, default=0, metavar="N", help="to listen on (default: any free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(arguments: argparse.Namespace) -> None:
    port = check_count("--port", arguments.port, least=0, most=65535)
    with needing_extra("app"):
        import skerry.reports.page  # noqa: F401  (Its absence must not come out only when the work is done.)
        from skerry.app.desk import Desk
        from skerry.app.server import PageServer

    with contextlib.closing(Desk(Path.cwd())) as desk:
        server = PageServer(desk, port)
        desk.begin(arguments.files)
        print(f"The page is at {server.address}", flush=True)
        print("Your work is saved as you go. Keep this window open, and press Ctrl-C to end.", flush=True)
        if not arguments.no_browser:
            import threading
            import webbrowser

            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.serve()
