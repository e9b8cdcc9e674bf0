"""Memories as arrays of words, one array for each lane. They are read in a cycle and written after it."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from skerry.circuits.netlist import Memory, Netlist
from skerry.circuits.simulation.buses import Bus, WordRows, Words, word_count
from skerry.circuits.simulation.compiler.layout import WORD_BITS
from skerry.compiled import Indices, Struct, kernel
from skerry.errors import InputError

Contents = Annotated[NDArray[np.uint32], np.uint32, 3]  # by lane, address, and word from the lowest

_MOST_BYTES = 2**33


def check_memory_size(netlist: Netlist, lanes: int, copies: list[int]) -> None:
    size = (
        4
        * lanes
        * sum(count * each.depth * word_count(each.width) for each, count in zip(netlist.memories, copies))
    )
    if size > _MOST_BYTES:
        raise InputError(
            f"{netlist.source}: with {lanes} lane(s) its memories would take {size / 2**30:,.0f} GiB, "
            f"and the limit is {_MOST_BYTES // 2**30}"
        )


def initial_contents(memory: Memory, lanes: int, copies: int) -> np.ndarray:
    """`Contents` for each copy."""
    contents = np.zeros((copies, lanes, memory.depth, word_count(memory.width)), np.uint32)
    # The system gives no memory to the zeros that are never touched.
    filled = np.flatnonzero(memory.initial.any(axis=1))
    contents.view(np.uint8)[:, :, filled, : memory.initial.shape[1]] = memory.initial[filled]
    return contents


@kernel(inline=True)
def _is_within(address: WordRows, lane: int, depth: int) -> bool:
    for word in range(1, len(address)):
        if address[word, lane]:
            return False
    return address[0, lane] < depth


class MemoryReader(Struct, saved=False):
    contents: Contents
    address: Bus
    data: Bus

    @kernel
    def read(self) -> None:
        contents, address, data = self.contents, self.address.numbers, self.data.numbers
        self.address.read(np.int64(0))
        for lane in range(len(contents)):
            within = _is_within(address, lane, contents.shape[1])
            for word in range(len(data)):
                data[word, lane] = contents[lane, address[0, lane], word] if within else 0
        self.data.write(np.int64(0))


class MemoryWriter(Struct, saved=False):
    contents: Contents
    enable: Indices  # its slot, by parity
    address: Bus
    data: Bus  # from the start of `first_word`
    first_word: int
    masks: Words  # by word of the data: the bits that this port writes

    @kernel
    def write(self, parity: int, running: Words) -> None:
        contents, address, data = self.contents, self.address.numbers, self.data.numbers
        enabled, any_enabled = self.data.values[self.enable[parity]], False
        for word in range(len(running)):
            any_enabled |= enabled[word] & running[word] != 0
        if not any_enabled:
            return
        self.address.read(parity)
        self.data.read(parity)
        for lane in range(len(contents)):
            wanted = (enabled[lane // WORD_BITS] & running[lane // WORD_BITS]) >> lane % WORD_BITS & 1
            if wanted and _is_within(address, lane, contents.shape[1]):
                stored = contents[lane, address[0, lane], self.first_word :]
                for word in range(len(data)):
                    stored[word] = stored[word] & ~self.masks[word] | data[word, lane]
