"""Mutation of coded variables that learns how far to step. It is ours, not Li's.

At any stage of a search, a variable's high bits are settled and its low bits do not matter yet, so flips
that are spread evenly mostly miss. Here a share of them become steps of about the size that last paid off.
"""

import numpy as np

from skerry.compiled import Ints, Rng, Struct, fill, kernel
from skerry.engine.group import Group
from skerry.spaces.binary import from_gray

_MEMORY = 8
_BELOW, _CHOICES = 2, 4  # a step's highest bit is one of four, from two below a remembered one


class Focus(Struct):
    share: float
    bits: int
    gray: bool
    recent: Ints  # a ring of the bits that were changed with success
    newest: int
    highest: Ints  # by child, the highest bit of its changes, or -1

    def __init__(self, share: float, bits: int, gray: bool, children: int) -> None:
        recent = np.linspace(bits // 2, bits - 1, _MEMORY).astype(np.int64)
        super().__init__(share=share, bits=bits, gray=gray, recent=recent, highest=np.full(children, -1))

    @kernel
    def mutate(self, children: Group, changes: int, rng: Rng) -> None:
        genomes, size, highest, bits = children.genomes, children.size, self.highest, self.bits
        fill(highest, -1)
        steps = int(changes * self.share + rng.random())
        for change in range(changes):
            row, gene = rng.below(size), rng.below(genomes.shape[1])
            if change < steps:
                word = int(np.int64(rng.word()))
                bit = self.recent[word % _MEMORY] + word // _MEMORY % _CHOICES - _BELOW
                bit = max(0, min(bit, bits - 1))
                # The word's top bits are the sign, and the size from 2**bit to twice that.
                step = (word >> (63 - bit) & ((1 << bit) - 1)) | 1 << bit
                genomes[row, gene] = self._moved(genomes[row, gene], step if word >= 0 else -step)
            else:
                bit = rng.below(bits)
                genomes[row, gene] ^= 1 << bit
            highest[row] = max(highest[row], bit)

    @kernel(inline=True)
    def _moved(self, code: int, step: int) -> int:
        value = max(0, min((from_gray(code) if self.gray else code) + step, (1 << self.bits) - 1))
        return value ^ (value >> 1) if self.gray else value

    @kernel
    def learn(self, children: Group, parents: Group, rng: Rng) -> None:
        """Remember the bit that made the best child, or a random one if a parent is as good."""
        best = 0
        for row in range(1, children.size):
            if children.beats(row, children, best):
                best = row
        bit = self.highest[best] if children.beats(best, parents, 0) else rng.below(self.bits)
        if bit >= 0:
            self.newest = (self.newest + 1) % _MEMORY
            self.recent[self.newest] = bit
