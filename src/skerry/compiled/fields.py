"""The kinds of field that a struct has. Each knows its words in memory, from Python and from kernels."""

import collections.abc
import ctypes
import functools
from struct import Struct as Packing
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from skerry.compiled.internals import array_of, call_by_address, native_address
from skerry.compiled.kernels import is_kernel
from skerry.compiled.together import KernelCall

PADDING = 8  # words on each side of a struct, so that two threads' structs never share a cache line
_NO_BYTES = ctypes.c_char * 0
_WORD = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, np.uint64: types.uint64}


def address_of(memory: Any) -> int:
    """Of a writable buffer. This is three times as fast as an array's `ctypes.data`."""
    return ctypes.addressof(_NO_BYTES.from_buffer(memory))


def compiled_type(annotation: Any) -> Any:
    if annotation is None:
        return types.none
    if get_origin(annotation) is Annotated:
        _, scalar, dimensions = get_args(annotation)
        return types.Array(numba.from_dtype(np.dtype(scalar)), dimensions, "C")
    if get_origin(annotation) is list:
        return types.Array(compiled_type(get_args(annotation)[0]), 1, "C")
    return _SCALARS.get(annotation) or annotation._numba_type_


class Field:
    """Python keeps the value alive in the instance's dictionary. Kernels read the words."""

    def __init__(self, name: str, offset: int, numba_type: Any, codes: str = "q") -> None:
        """`codes` has a letter of the `struct` module for each word."""
        self.name, self.offset, self.type, self.words = name, offset, numba_type, len(codes)
        self._byte, self._pack = 8 * (PADDING + offset), Packing(codes).pack_into

    def __set__(self, struct: Any, value: Any) -> None:
        self._pack(struct._words, self._byte, *self.encode(struct, value))
        struct.__dict__[self.name] = value

    def write(self, struct: Any, value: Any) -> None:
        self._pack(struct._words, self._byte, value)

    def encode(self, struct: Any, value: Any) -> tuple[int, ...]:
        raise NotImplementedError

    def pointer(self, builder: Any, struct: Any, pointee: Any, word: int = 0) -> Any:
        address = builder.gep(builder.bitcast(struct, _WORD.as_pointer()), [_WORD(self.offset + word)])
        return builder.bitcast(address, pointee.as_pointer())

    def load_fixed(self, builder: Any, struct: Any, pointee: Any, word: int = 0) -> Any:
        """Load a word that only Python can change. Saying so lets loops over a field vectorise."""
        value = builder.load(self.pointer(builder, struct, pointee, word))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value


class ScalarField(Field):
    def __init__(self, name: str, offset: int, numba_type: Any) -> None:
        self.dtype = np.dtype(numba_type.name)
        self._unpack = Packing(self.dtype.char).unpack_from
        super().__init__(name, offset, numba_type, self.dtype.char)

    __set__ = Field.write

    def view(self, struct: Any) -> np.ndarray:
        return np.frombuffer(struct._words, self.dtype, 1, self._byte)

    def __get__(self, struct: Any, owner: type) -> Any:
        return self if struct is None else self._unpack(struct._words, self._byte)[0]

    def load(self, context: Any, builder: Any, struct: Any) -> Any:
        pointer = self.pointer(builder, struct, context.get_data_type(self.type))
        return context.unpack_value(builder, self.type, pointer)

    def store(self, context: Any, builder: Any, struct: Any, value: Any) -> None:
        pointer = self.pointer(builder, struct, context.get_data_type(self.type))
        context.pack_value(builder, self.type, value, pointer)


class ArrayField(Field):
    def __init__(self, name: str, offset: int, numba_type: Any) -> None:
        super().__init__(name, offset, numba_type, "q" * (1 + numba_type.ndim))

    @functools.cached_property
    def _dtype(self) -> np.dtype:
        return np.dtype(self.type.dtype.name)

    def encode(self, struct: Any, value: Any) -> tuple[int, ...]:
        flags = value.flags if isinstance(value, np.ndarray) else None
        if not (flags and flags.c_contiguous and value.ndim == self.words - 1 and value.dtype == self._dtype):
            raise TypeError(f"{type(struct).__name__}.{self.name} must be an {self.type}, not {value!r}")
        return address_of(value) if flags.writeable else value.ctypes.data, *value.shape

    def load(self, context: Any, builder: Any, struct: Any) -> Any:
        data = self.load_fixed(builder, struct, cgutils.voidptr_t)
        shape = [self.load_fixed(builder, struct, _WORD, 1 + axis) for axis in range(self.type.ndim)]
        return array_of(context, builder, self.type, data, shape)


class ListField(ArrayField):
    """A list of structs, which kernels see as an array."""

    def encode(self, struct: Any, value: Any) -> tuple[int, ...]:
        addresses = np.array([item._address for item in value], np.int64)
        struct.__dict__[f"_{self.name}_addresses"] = addresses
        return address_of(addresses), len(addresses)


class StructField(Field):
    def encode(self, struct: Any, value: Any) -> tuple[int, ...]:
        if not isinstance(value, self.type.struct):
            raise TypeError(f"{type(struct).__name__}.{self.name} must be a {self.type}, not {value!r}")
        return (value._address,)

    def load(self, context: Any, builder: Any, struct: Any) -> Any:
        return self.load_fixed(builder, struct, cgutils.voidptr_t)


class FunctionField(Field):
    """A kernel or a Numba function, called by its address, so that its caller is compiled only once."""

    passes_struct = False

    @property
    def given_types(self) -> tuple[Any, ...]:
        return self.type.args[self.passes_struct :]

    def encode(self, struct: Any, value: Any) -> tuple[int, ...]:
        return (self.address(value, self.type.args),)

    def address(self, function: Any, arguments: tuple[Any, ...]) -> int:
        address, returned = native_address(
            function.dispatcher() if is_kernel(function) else function, arguments
        )
        if types.unliteral(returned) != self.type.return_type:
            raise TypeError(f"{function.__name__} must return {self.type.return_type}, not {returned}")
        return address

    def call(self, context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        struct, args = args[0], args[not self.passes_struct :]
        load = functools.partial(self.load_fixed, builder, struct)
        return call_by_address(context, builder, load, self.type, args)


class VirtualField(FunctionField):
    """A method that subclasses replace. The struct itself is the first argument."""

    passes_struct = True

    def call_in(self, struct: type) -> KernelCall:
        owner: Any = next(base for base in struct.__mro__ if self.name in vars(base))
        return KernelCall(vars(owner)[self.name], (owner._numba_type_, *self.type.args[1:]))


def make_field(name: str, offset: int, annotation: Any) -> Field:
    if get_origin(annotation) is collections.abc.Callable:
        arguments, returned = get_args(annotation)
        return FunctionField(name, offset, compiled_type(returned)(*map(compiled_type, arguments)))
    numba_type = compiled_type(annotation)
    if isinstance(numba_type, types.Array):
        return (ListField if get_origin(annotation) is list else ArrayField)(name, offset, numba_type)
    return (StructField if hasattr(numba_type, "struct") else ScalarField)(name, offset, numba_type)
