"""Bit strings packed 64 to a word, lowest bit first. Workers import this, so it does not import Numba."""

import numpy as np


def words_for(length: int) -> int:
    return -(-length // 64)


def pack_bits(bits: np.ndarray) -> np.ndarray:
    """Pack a string of zeros and ones, or each of several rows. The spare bits of the last word are 0."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    padded = np.zeros((*bits.shape[:-1], 8 * words_for(bits.shape[-1])), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(np.int64)


def unpack_bits(length: int, words: np.ndarray) -> np.ndarray:
    """Unpack into 64-bit integers, in which an objective's arithmetic does not overflow."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), -1, length, "little").astype(np.int64)
