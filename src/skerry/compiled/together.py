"""Compiling on all cores. Numba holds one lock, so other processes do part of the work and fill the cache."""

import collections
import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import event

from skerry.compiled.cache import can_store
from skerry.compiled.internals import Types, compiling, warm_up
from skerry.processes.cores import usable_cores
from skerry.processes.ending import APART
from skerry.processes.mpi_launchers import launched_rank

_MOST_HELPERS = 7
_KERNELS_PER_HELPER = 3  # fewer would not pay for its start
_HELPER = "import sys; sys.path.insert(0, sys.argv[1]); from skerry.compiled.together import serve; serve()"


class KernelCall(NamedTuple):
    kernel: Any
    arguments: Types

    def compile(self) -> None:
        self.kernel.dispatcher().compile(self.arguments)

    def is_missing(self) -> bool:
        is_loaded = self.arguments in self.kernel.dispatcher().overloads
        return not is_loaded and self.kernel.store.lacks(self.arguments)


class _Backlog(threading.local):
    def __init__(self) -> None:
        self.is_open = False
        self.calls: dict[KernelCall, None] = {}
        self.actions: collections.deque[Any] = collections.deque()  # methods of unfinished structs


backlog = _Backlog()


@contextlib.contextmanager
def compiling_together(expected: Iterable[KernelCall] = ()) -> Iterator[None]:
    """Put off compiling the structs that are made in here until a kernel is called, or until the end.

    All that they need, and the `expected` calls, are then compiled side by side.
    """
    was_open, backlog.is_open = backlog.is_open, True
    backlog.calls |= dict.fromkeys(expected)
    try:
        yield
    finally:
        backlog.is_open = was_open
    clear_backlog()


def when_compiled(calls: Iterable[KernelCall], action: Callable[[], None]) -> None:
    if backlog.is_open:
        backlog.calls |= dict.fromkeys(calls)
        backlog.actions.append(action)
    else:
        action()


def clear_backlog() -> None:
    """After Ctrl-C the rest stays in the backlog, so that no kernel ever meets an unfinished struct."""
    calls, backlog.calls = backlog.calls, {}
    missing = collections.deque(filter(KernelCall.is_missing, calls))
    count = min(usable_cores() - 1, len(missing) // _KERNELS_PER_HELPER, _MOST_HELPERS)
    if count and launched_rank() is None and can_store():  # The other cores are the other ranks'.
        with event.trigger_event("numba:compile", {"dispatcher": None, "args": ()}), compiling():
            _share_out(missing, count)
    while backlog.actions:
        action = backlog.actions.popleft()
        try:
            action()
        except KeyboardInterrupt:
            backlog.actions.appendleft(action)
            raise
        except Exception:
            # Others of a kind that does not compile would fail in the next run.
            kind = type(action.__self__)
            others = [each for each in backlog.actions if type(each.__self__) is not kind]
            backlog.actions = collections.deque(others)
            raise


def _share_out(missing: collections.deque[KernelCall], count: int) -> None:
    """Neighbours have callees in common, so this process works from one end, and helpers from the other."""
    with contextlib.ExitStack() as stack:
        helpers = []
        for _ in range(count):
            with contextlib.suppress(OSError):
                helpers.append(stack.enter_context(contextlib.closing(_Helper(missing))))
        while call := _take(missing.popleft):
            call.compile()
        for helper in helpers:
            helper.wait()


def _take(pop: Callable[[], KernelCall]) -> KernelCall | None:
    try:
        return pop()
    except IndexError:
        return None


class _Helper:
    """If it fails, its kernel is not in the cache, and is compiled here when it is needed."""

    def __init__(self, missing: collections.deque[KernelCall]) -> None:
        words = [sys.executable, "-P", "-c", _HELPER, str(Path(__file__).parents[2])]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process: Any = subprocess.Popen(words, bufsize=0, stderr=subprocess.DEVNULL, **pipes, **APART)
        self._is_ready = False
        self._thread = threading.Thread(target=self._feed, args=(missing,), daemon=True)
        self._thread.start()

    def _feed(self, missing: collections.deque[KernelCall]) -> None:
        with contextlib.suppress(OSError, ValueError, pickle.PicklingError, AttributeError):
            while self._process.stdout.read(1):
                self._is_ready = True
                if (call := _take(missing.pop)) is None:
                    return
                self._process.stdin.write(pickle.dumps(call))

    def wait(self) -> None:
        if self._is_ready:
            self._thread.join()

    def close(self) -> None:
        with self._process:
            self._process.kill()


def serve() -> None:
    gc.disable()
    warm_up()
    while os.write(1, b".") and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.load(sys.stdin.buffer).compile()
