"""Objects with named fields that Python and kernels share.

A kernel receives a struct as one pointer: nothing is copied and no references are counted, where a named
tuple would be flattened at each call. Virtual methods let one compiled engine drive any strategy.
"""

import functools
import inspect
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numba import types
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from skerry.compiled.fields import (
    PADDING,
    ArrayField,
    Field,
    FunctionField,
    ListField,
    ScalarField,
    StructField,
    VirtualField,
    address_of,
    compiled_type,
    make_field,
)
from skerry.compiled.internals import SAFE_CONVERSION, call_template, method_type, register_attributes
from skerry.compiled.kernels import Function, is_kernel, kernel
from skerry.compiled.together import KernelCall, when_compiled


class StructType(types.Type):
    def __init__(self, struct: Any) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__qualname__}")

    @property
    def key(self) -> Any:
        return self.struct

    def can_convert_to(self, context: Any, other: Any) -> Any:
        is_base = isinstance(other, StructType) and issubclass(self.struct, other.struct)
        return SAFE_CONVERSION if is_base else None

    def __reduce__(self) -> Any:
        return getattr, (self.struct, "_numba_type_")


register_model(StructType)(models.OpaqueModel)


def virtual(method: Function) -> Function:
    """A compiled method that a subclass may replace with a `@kernel`. It needs full annotations."""
    compiled = kernel(method)
    compiled.__dict__["is_virtual"] = True
    return compiled


class Struct:
    """Annotate the fields, and set them by keyword or by assignment. Numbers start as 0, arrays as empty.

    A field is an int, float, bool, np.uint64, an array (`Floats`, `IntRows`, ...), a struct, a list of
    structs, or a `Callable[[...], ...]` that holds a compiled function. Kernels can assign to numbers and
    to the elements of arrays. A struct or function field must be set before a kernel uses it.

    `class Graph(Struct, saved=False)` marks a problem's data or scratch space, which checkpoints leave out.
    """

    _fields: ClassVar[dict[str, Field]] = {}
    _size: ClassVar[int] = 0
    _saved: ClassVar[bool] = True
    _numba_type_: ClassVar[Any] = None

    def __init_subclass__(cls, saved: bool | None = None) -> None:
        cls._saved = cls._saved if saved is None else saved
        cls._numba_type_ = StructType(cls)
        cls._fields = dict(cls._fields)
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            if name in cls._fields:
                raise TypeError(f"{cls.__name__} declares {name}, which its base already has")
            setattr(cls, name, cls._add(make_field(name, cls._size, annotation)))
        for name, method in vars(cls).copy().items():
            if getattr(method, "is_virtual", False):
                cls._add(VirtualField(name, cls._size, _signature(cls, method)))

    @classmethod
    def _add(cls, field: Field) -> Field:
        cls._fields[field.name] = field
        cls._size += field.words
        if isinstance(field, FunctionField):
            lower_builtin(field, StructType, types.VarArg(types.Any))(field.call)
        return field

    def __init__(self, **values: Any) -> None:
        self._words = bytearray(8 * (self._size + 2 * PADDING))
        self._address = address_of(self._words) + 8 * PADDING
        for name, value in values.items():
            self._fields[name].__set__(self, value)
        if calls := virtual_calls(type(self)):  # type: ignore[arg-type]
            when_compiled(calls.values(), self._link_virtual_methods)

    def _link_virtual_methods(self) -> None:
        for field, address in _virtual_addresses(type(self)).items():  # type: ignore[arg-type]
            field.write(self, address)

    @classmethod
    def call_of(cls, name: str) -> KernelCall:
        """A method's call with the types of its annotations, for `compiling_together` to expect."""
        return KernelCall(method := getattr(cls, name), _signature(cls, method).args)

    def __reduce__(self) -> Any:
        raise TypeError(
            f"{type(self).__name__} holds addresses and cannot be copied; save its saved_arrays()"
        )

    def saved_arrays(self, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
        """Every saved number and array below this struct, by dotted name, as a view that can be written."""
        for name, field in self._fields.items() if self._saved else ():
            if isinstance(field, ScalarField):
                yield prefix + name, field.view(self)
            elif name not in vars(self):
                continue
            elif isinstance(field, ListField):
                for index, item in enumerate(getattr(self, name)):
                    yield from item.saved_arrays(f"{prefix}{name}.{index}.")
            elif isinstance(field, ArrayField):
                yield prefix + name, getattr(self, name)
            elif isinstance(field, StructField):
                yield from getattr(self, name).saved_arrays(f"{prefix}{name}.")


@functools.cache
def virtual_calls(struct: Any) -> dict[VirtualField, KernelCall]:
    return {
        field: field.call_in(struct) for field in struct._fields.values() if isinstance(field, VirtualField)
    }


@functools.cache
def _virtual_addresses(struct: Any) -> dict[VirtualField, int]:
    """The methods are compiled here."""
    return {field: field.address(*call) for field, call in virtual_calls(struct).items()}


def _signature(struct: type[Struct], method: Any) -> Any:
    annotations = inspect.get_annotations(method, eval_str=True)
    returned = compiled_type(annotations.pop("return"))
    return returned(struct._numba_type_, *map(compiled_type, annotations.values()))


@functools.cache
def _method_type(struct_type: StructType, name: str) -> Any:
    struct = struct_type.struct
    if isinstance(field := struct._fields.get(name), FunctionField):
        return method_type(field, struct_type, field.type.return_type, field.given_types)
    callee = getattr(struct, name).callee
    template = call_template(
        callee, lambda args, kwargs: callee.signature((struct_type, *args), kwargs).as_method()
    )
    return types.BoundFunction(template, struct_type)


def _member_type(struct_type: Any, name: str) -> Any:
    field = struct_type.struct._fields.get(name)
    if isinstance(field, FunctionField) or is_kernel(getattr(struct_type.struct, name, None)):
        return _method_type(struct_type, name)
    return None if field is None else field.type


register_attributes(StructType, _member_type)


@lower_getattr_generic(StructType)
def _load_field(context: Any, builder: Any, struct_type: Any, struct: Any, name: str) -> Any:
    return struct_type.struct._fields[name].load(context, builder, struct)


@lower_setattr_generic(StructType)
def _store_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field = signature.args[0].struct._fields[name]
    if not isinstance(field, ScalarField):
        raise TypeError(f"a kernel can assign only to fields that are numbers, not to {name}")
    field.store(context, builder, args[0], context.cast(builder, args[1], signature.args[1], field.type))


@lower_cast(StructType, StructType)
def _cast_to_base(context: Any, builder: Any, source: Any, target: Any, struct: Any) -> Any:
    if not issubclass(source.struct, target.struct):
        raise TypeError(f"{source} is not a {target}")
    return struct


@unbox(StructType)
def _unbox(struct_type: Any, struct: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(struct, "_address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(pointer)
