"""Record chosen words of the slots in every cycle, for waveforms and for the check."""

from collections.abc import Callable

import numpy as np

from skerry.circuits.simulation.compiler.layout import SlotLayout
from skerry.circuits.simulation.cycles import CycleLoop

Listener = Callable[[np.ndarray], None]  # takes an array by cycle, slot and word, which is then reused

_TRACE_WORDS = 2**18
_UNLIMITED = 2**62


class Tracer:
    def __init__(self, loop: CycleLoop, layout: SlotLayout) -> None:
        self._loop, self._layout = loop, layout
        self._wanted: dict[Listener, np.ndarray] = {}  # indices of words: by parity, slot and word

    def add(self, listener: Listener, slots: np.ndarray, words: range) -> None:
        self.flush()
        self._wanted[listener] = self._layout.by_parity(slots)[:, :, None] * self._layout.words + np.array(
            words
        )
        self._arrange()

    def remove(self, listener: Listener) -> None:
        try:
            self.flush()
        finally:
            del self._wanted[listener]
            self._arrange()

    def make_room(self) -> int:
        """The cycles that may run before the next call."""
        if not self._wanted:
            return _UNLIMITED
        if self._loop.traced == len(self._loop.trace):
            self.flush()
        return len(self._loop.trace) - self._loop.traced

    def flush(self) -> None:
        cycles, self._loop.traced, first = self._loop.traced, 0, 0
        for listener, words in self._wanted.items() if cycles else ():
            listener(
                self._loop.trace[:cycles, first : first + words[0].size].reshape(cycles, *words[0].shape)
            )
            first += words[0].size

    def _arrange(self) -> None:
        columns = [words.reshape(2, words[0].size) for words in self._wanted.values()]
        watched = self._loop.watched = np.hstack([np.empty((2, 0), np.int64), *columns]).astype(np.int32)
        cycles = max(1, _TRACE_WORDS // (watched.shape[1] + 1)) if columns else 0
        self._loop.trace = np.zeros((cycles, watched.shape[1]), np.uint32)
