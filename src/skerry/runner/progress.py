"""The progress bar."""

import sys
import time
from typing import Any

_QUIET_SECONDS = 0.5  # a shorter run shows no bar


class ProgressBar:
    """Shown on standard error: always, never, or with `show=None` on a terminal and in a notebook."""

    def __init__(self, show: bool | None, max_evals: int | None, max_time: float | None) -> None:
        watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self._show = watched if show is None else show
        self._started = time.perf_counter()
        self._quiet_seconds = 0.0 if show else _QUIET_SECONDS
        self._max_evals, self._max_time = max_evals, max_time
        self._bar: Any = None

    def update(self, nfev: int, cost: float) -> None:
        seconds = time.perf_counter() - self._started
        if not self._show or seconds < self._quiet_seconds:
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{percentage:3.0f}%|{bar}| " if self._max_evals or self._max_time else ""
            self._bar = tqdm(total=1.0, bar_format=layout + "{elapsed}{postfix}", leave=False, miniters=0)
        best = f", best {cost:.8g}" if cost < float("inf") else ""
        self._bar.set_postfix_str(f"{nfev:,} evaluations{best}", refresh=False)
        local = max(nfev / (self._max_evals or float("inf")), seconds / (self._max_time or float("inf")))
        self._bar.update(min(1.0, local) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
