"""Calling Python from a kernel."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from skerry.compiled.kernels import kernel
from skerry.compiled.structs import Struct


class CallbackFailed(Exception):
    """A callback has raised. A kernel cannot pass that exception on, so it waits in `Callback.error`."""


@intrinsic
def _call_address(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.IntType(64), []).as_pointer()), [])

    return types.int64(types.int64), generate


class Callback(Struct, saved=False):
    """A Python method without arguments, which takes the GIL. This does not keep its object alive."""

    address: int

    def __init__(self, method: Callable[[], None]) -> None:
        self.error: BaseException | None = None
        reference: Any = weakref.WeakMethod(method)

        def guarded() -> bool:
            try:
                reference()()
            except BaseException as error:
                self.error = error
            return self.error is not None

        self._entry = ctypes.CFUNCTYPE(ctypes.c_int64)(guarded)
        super().__init__(address=ctypes.cast(self._entry, ctypes.c_void_p).value)

    @kernel
    def call(self) -> None:
        if _call_address(self.address):
            raise CallbackFailed
