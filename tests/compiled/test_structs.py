import numpy as np
import pytest
from numba.core.errors import TypingError

from skerry.compiled import Floats, Rng, Struct, kernel, virtual
from skerry.compiled.together import compiling_together


class Scratch(Struct, saved=False):
    space: Floats


class Shape(Struct):
    calls: int
    scratch: Scratch

    @virtual
    def area(self, scale: float) -> float:
        return 0.0


class Rectangle(Shape):
    sides: Floats

    @kernel
    def area(self, scale):
        self.calls += 1
        if scale < 0:
            raise ValueError("negative")
        return scale * self.sides[0] * self.sides[1]


class Drawing(Struct):
    shapes: list[Shape]

    @kernel
    def total(self, scale):
        total = 0.0
        for shape in self.shapes:
            total += shape.area(scale)
        return total


def test_kernels_call_overrides_and_share_fields_with_python():
    rectangle = Rectangle(sides=np.array([2.0, 3.0]))
    drawing = Drawing(shapes=[Shape(), rectangle])
    assert drawing.total(2.0) == 12
    rectangle.sides = np.array([5.0, 5.0])
    assert drawing.total(1.0) == 25
    assert rectangle.calls == 2
    with pytest.raises(ValueError, match="negative"):
        drawing.total(-1.0)


def test_state_is_writable_and_leaves_out_unsaved_structs():
    rectangle = Rectangle(sides=np.ones(2), scratch=Scratch(space=np.ones(9)))
    state = dict(Drawing(shapes=[rectangle]).saved_arrays())
    assert set(state) == {"shapes.0.calls", "shapes.0.sides"}
    state["shapes.0.calls"][0] = 7
    assert rectangle.calls == 7


@pytest.mark.parametrize("sides", [np.ones(2, int), np.ones((2, 2)), np.ones(4)[::2], [1.0, 2.0]])
def test_a_field_refuses_an_array_that_kernels_would_misread(sides):
    with pytest.raises(TypeError, match="sides"):
        Rectangle(sides=sides)


def test_random_words_are_splitmix64():
    rng, position, mask = Rng(position=42), 42, 2**64 - 1
    for _ in range(5):
        word = position = (position + 0x9E3779B97F4A7C15) & mask
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & mask
        word = (word ^ word >> 27) * 0x94D049BB133111EB & mask
        assert rng.word() == word ^ word >> 31


def test_a_struct_that_does_not_compile_spoils_no_later_call():
    class Broken(Shape):
        @kernel
        def area(self, scale):
            return self.missing

    with pytest.raises(TypingError), compiling_together():
        Broken(), Broken()
    assert Shape().area(1.0) == 0
