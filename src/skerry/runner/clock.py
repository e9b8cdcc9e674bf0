"""The time that a search has taken. Compiling, on a first run, does not count."""

import contextlib
import time
from typing import Any

from numba.core import event


class SearchClock(event.Listener):
    def __init__(self) -> None:
        self._started, self._stopped_at, self._depth = time.perf_counter(), 0.0, 0

    def without_compiling(self) -> contextlib.AbstractContextManager[Any]:
        return event.install_listener("numba:compile", self)

    def restart(self) -> None:
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return (self._stopped_at if self._depth else time.perf_counter()) - self._started

    def on_start(self, _: Any) -> None:
        self._stopped_at = self._stopped_at if self._depth else time.perf_counter()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        if self._depth == 1:
            self._started += time.perf_counter() - self._stopped_at
        self._depth = max(0, self._depth - 1)
