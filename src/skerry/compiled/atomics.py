"""Operations on one element of an int64 array that order memory between threads. For kernels only."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_element(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.int64), generate


@intrinsic
def store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], _element(context, builder, signature, args), "release", 8)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64), generate


@intrinsic
def exchange(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store the value, and return the one that it replaced."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", _element(context, builder, signature, args), args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), generate


@intrinsic
def fetch_add(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Add the value, and return what was there before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _element(context, builder, signature, args), args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), generate
