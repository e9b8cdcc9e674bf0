"""Array types for annotations, and what kernels use in place of slice assignment, which compiles slowly."""

from typing import Annotated, Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from skerry.compiled.internals import array_of
from skerry.compiled.kernels import kernel

# Struct fields take their compiled type from the last two: the element, and the number of dimensions.
Floats = Annotated[NDArray[np.float64], np.float64, 1]
FloatRows = Annotated[NDArray[np.float64], np.float64, 2]
Ints = Annotated[NDArray[np.int64], np.int64, 1]
IntRows = Annotated[NDArray[np.int64], np.int64, 2]
Indices = Annotated[NDArray[np.int32], np.int32, 1]
IndexRows = Annotated[NDArray[np.int32], np.int32, 2]
Bytes = Annotated[NDArray[np.uint8], np.uint8, 1]
Flags = Annotated[NDArray[np.bool_], np.bool_, 1]


@intrinsic
def as_floats(_: Any, genes: Any) -> Any:
    """In a kernel, `genes.view(np.float64)` at no cost, for contiguous int64 arrays."""
    if genes.dtype != types.int64 or genes.layout != "C":
        return None
    floats = genes.copy(dtype=types.float64)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(genes)(context, builder, args[0])
        shape = [builder.extract_value(source.shape, axis) for axis in range(genes.ndim)]
        return array_of(context, builder, floats, source.data, shape)

    return floats(genes), generate


@intrinsic
def flat(_: Any, rows: Any) -> Any:
    """In a kernel, contiguous rows as one vector, at no cost. One long loop beats many short ones."""
    if rows.layout != "C":
        return None
    vector = rows.copy(ndim=1)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(rows)(context, builder, args[0])
        return array_of(context, builder, vector, source.data, [source.nitems])

    return vector(rows), generate


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """In a kernel, the number of bits that are set."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def short_loops(_: Any) -> Any:
    """Call first in a kernel whose loops run over tens of items, and whose array arguments do not overlap.

    LLVM then vectorises with masks, where it would unroll so far that short loops stay scalar.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        for argument in builder.function.args:
            if argument.type.is_pointer:
                argument.add_attribute("noalias")
        return context.get_dummy_value()

    return types.none(), generate


@kernel(inline=True)
def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """The two must be the same or not overlap."""
    short_loops()
    for index in range(len(source)):
        target[index] = source[index]


@kernel(inline=True)
def fill(target: NDArray[Any], value: Any) -> None:
    for index in range(len(target)):
        target[index] = value


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high
