"""Between slots, which hold one bit of every lane, and numbers, which hold every bit of one lane."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from skerry.circuits.simulation.compiler.layout import WORD_BITS
from skerry.compiled import IndexRows, Struct, kernel

Words = Annotated[NDArray[np.uint32], np.uint32, 1]
WordRows = Annotated[NDArray[np.uint32], np.uint32, 2]


def word_count(bits: int) -> int:
    return max(1, -(-bits // WORD_BITS))


class Bus(Struct, saved=False):
    """Some signals as a number for each lane. Bits beyond the last lane mean nothing in any slot."""

    values: WordRows  # all slots
    slots: IndexRows  # by parity of the cycle, and by bit from the lowest
    numbers: WordRows  # by word of the number, from the lowest, and by lane

    def __init__(self, values: WordRows, slots: IndexRows, lanes: int) -> None:
        numbers = np.zeros((word_count(slots.shape[1]), lanes), np.uint32)
        super().__init__(values=values, slots=slots, numbers=numbers)

    @kernel
    def read(self, parity: int) -> None:
        """From the slots into `numbers`."""
        values, lanes = self.values, self.numbers.shape[1]
        for word in range(len(self.numbers)):
            slots = self.slots[parity, word * WORD_BITS : (word + 1) * WORD_BITS]
            if lanes == 1:
                number = 0
                for bit in range(len(slots)):
                    number |= (values[np.uint32(slots[bit]), 0] & 1) << bit
                self.numbers[word, 0] = number
                continue
            for first in range(0, lanes, WORD_BITS):
                numbers = self.numbers[word, first : first + WORD_BITS]
                for lane in range(len(numbers)):
                    numbers[lane] = 0
                for bit in range(len(slots)):
                    bits = values[slots[bit], first // WORD_BITS]
                    for lane in range(len(numbers)):
                        numbers[lane] |= (bits >> lane & 1) << bit

    @kernel
    def write(self, parity: int) -> None:
        """From `numbers` into the slots."""
        values, lanes = self.values, self.numbers.shape[1]
        for word in range(len(self.numbers)):
            slots = self.slots[parity, word * WORD_BITS : (word + 1) * WORD_BITS]
            if lanes == 1:
                number = self.numbers[word, 0]
                for bit in range(len(slots)):
                    values[np.uint32(slots[bit]), 0] = number >> bit
                continue
            for first in range(0, lanes, WORD_BITS):
                numbers = self.numbers[word, first : first + WORD_BITS]
                for bit in range(len(slots)):
                    bits = 0
                    for lane in range(len(numbers)):
                        bits |= (numbers[lane] >> bit & 1) << lane
                    values[slots[bit], first // WORD_BITS] = bits
