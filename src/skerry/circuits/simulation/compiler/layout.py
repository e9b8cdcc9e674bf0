"""Where each value lives. A slot holds one signal, with a bit for each lane.

The slots are: two frames of latches, two constants, the inputs, the outputs, and each block's scratch space.
A cycle reads one frame and writes the other, and then they change roles. So no latch is copied, and a block
reads the others' latches where they are. No cache line has two writers.
"""

import numpy as np

from skerry.circuits.simulation.compiler.mapping import MappedLogic
from skerry.circuits.simulation.compiler.ordering import BlockOrder
from skerry.compiled import IndexRows, Indices, Ints

CACHE_LINE = 64
WORD_BITS = 32
MAX_LANES = 512


def slot_words(lanes: int) -> int:
    """The words of 32 bits in a slot, which fills a whole register."""
    return next(words for words in (1, 4, 8, 16) if lanes <= words * WORD_BITS)


class SlotLayout:
    """Slots are numbered as in an even cycle, which reads the first frame and writes the second."""

    def __init__(self, logic: MappedLogic, orders: list[BlockOrder], words: int, acting: Ints) -> None:
        """`acting` has the latches that the first thread reads between cycles."""
        self.words, self.size = words, 0
        self._line = CACHE_LINE // (4 * words)
        latch_of = np.full(len(logic.tables), -1)
        latch_of[logic.latches] = np.arange(len(logic.latches))
        taken = (latch_of[order.nodes] for order in orders)
        reads = [np.setdiff1d(latches[latches >= 0], order.latches) for latches, order in zip(taken, orders)]
        readers = np.zeros(len(logic.latches), np.int64)  # a bit for each block, more or less
        for block, latches in enumerate([*reads, np.setdiff1d(acting, orders[0].latches)]):
            readers[latches] |= 1 << block % 62

        self.latches = np.empty(len(logic.latches), np.int32)
        for order in orders:
            # Latches with the same readers share lines. The rest are in the order of their stores.
            latches = order.latches[np.lexsort((order.latch_turns, readers[order.latches]))]
            for group in (latches[readers[latches] == 0], latches[readers[latches] != 0]):
                self.latches[group] = self.reserve(len(group))
        self.frame = self.size
        self.size *= 2
        self.zero, self.one, self.waste = self.reserve(3)  # the last takes what is written to a constant
        self.first_input = self.size
        self.inputs = self.reserve(len(logic.inputs))
        self.outputs = np.empty(len(logic.outputs), np.int32)
        for order in orders:
            self.outputs[order.outputs] = self.reserve(len(order.outputs))
        self.received = [self._lines(latches) for latches in reads]
        self.sent = [self._lines(order.latches[readers[order.latches] != 0]) for order in orders]

    def reserve(self, count: int) -> Indices:
        """New slots, on cache lines of their own."""
        slots = np.arange(self.size, self.size + count, dtype=np.int32)
        self.size += count + -count % self._line
        return slots

    def by_parity(self, slots: np.ndarray) -> IndexRows:
        """A row for even cycles and one for odd cycles, in which the frames have changed places."""
        swapped = np.where(slots < self.frame, slots + self.frame, slots - self.frame)
        return np.array([slots, np.where(slots < 2 * self.frame, swapped, slots)], np.int32)

    def _lines(self, latches: Ints) -> Indices:
        """The first slot of each cache line that holds one of these latches."""
        return np.unique(self.latches[latches] // self._line) * self._line
