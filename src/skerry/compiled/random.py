"""Random streams for kernels: SplitMix64 (Steele, Lea and Flood, 2014), whose whole state is one word."""

import math

import numpy as np

from skerry.compiled.arrays import Ints
from skerry.compiled.kernels import kernel
from skerry.compiled.structs import Struct

_STEP = np.uint64(0x9E3779B97F4A7C15)

# The ziggurat of Marsaglia and Tsang (2000): 256 layers of equal area under the normal density.
_TAIL, _AREA = 3.654152885361009, 0.004928673233974658


def _layer_widths() -> np.ndarray:
    widths = [_AREA / math.exp(-0.5 * _TAIL**2), _TAIL]
    while len(widths) < 256:
        widths.append(math.sqrt(-2.0 * math.log(_AREA / widths[-1] + math.exp(-0.5 * widths[-1] ** 2))))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.array([math.exp(-0.5 * width**2) for width in _WIDTHS.tolist()])


@kernel(inline=True)
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel(inline=True)
def derive(key: np.uint64, part: int) -> np.uint64:
    """A key for one part of what `key` stands for, independent of the other parts' keys."""
    return scramble(key + _STEP * np.uint64(part + 1))


@kernel(inline=True)
def to_unit(word: np.uint64) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53


class Rng(Struct):
    position: np.uint64

    @kernel(inline=True)
    def word(self) -> np.uint64:
        """64 random bits."""
        self.position += _STEP
        return scramble(self.position)

    @kernel(inline=True)
    def set_aside(self, count: int) -> np.uint64:
        """A key from which `derive` gives the next `count` words. A loop that draws so can vectorise."""
        key = self.position
        self.position += _STEP * np.uint64(count)
        return key

    @kernel(inline=True)
    def random(self) -> float:
        """Uniform on [0, 1)."""
        return to_unit(self.word())

    @kernel(inline=True)
    def below(self, count: int) -> int:
        """Uniform on 0 to count - 1, for a count below 2**31."""
        return np.int64(self.word() >> np.uint64(32)) * count >> 32  # type: ignore[return-value]

    @kernel(inline=True)
    def normal(self) -> float:
        while True:
            word = np.int64(self.word())
            layer = word & 255
            value = (word >> 11) * 2.0**-52 * _WIDTHS[layer]
            if abs(value) < _WIDTHS[layer + 1]:
                return value
            if layer == 0:
                return math.copysign(self._normal_tail(), value)
            height = _HEIGHTS[layer] + self.random() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
            if height < math.exp(-0.5 * value * value):
                return value

    @kernel
    def _normal_tail(self) -> float:
        while True:
            excess = -math.log(1.0 - self.random()) / _TAIL
            if -2.0 * math.log(1.0 - self.random()) > excess * excess:
                return _TAIL + excess

    @kernel
    def shuffle(self, items: Ints) -> None:
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]
