"""The one decorator for compiled code."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from skerry.compiled.cache import KernelCache
from skerry.compiled.linking import Callee, call_template

Function = TypeVar("Function", bound=Callable[..., Any])


@typing.overload
def kernel(function: Function, /) -> Function: ...
@typing.overload
def kernel(
    *, allocates: bool = False, reorder: bool = False, inline: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, allocates: bool = False, reorder: bool = False, inline: bool = False
) -> Any:
    """Compile a function, or a method of a `Struct`, when it is first needed.

    Called from Python, it releases the GIL and is cached on disk. Called from a kernel, it becomes part
    of that kernel. It checks no bounds, and division by zero gives what it does in NumPy.
    Numba mistypes `:=` in a `while` condition, so avoid that. Only the outermost kernel can print.

    allocates: it makes or returns arrays. Other kernels count no references, which makes them faster.
    reorder:   sums may be reordered and fused, so that they vectorise. NaN and infinity still work.
    inline:    always inline it into its callers.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, reorder=reorder, inline=inline)
    options = {
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }

    @functools.cache
    def dispatcher() -> Any:
        compiled = numba.njit(nogil=True, **options)(function)
        compiled._cache = KernelCache(function)
        return compiled

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return dispatcher()(*args, **kwargs)

    callee = Callee(function, options)
    numba_type = numba.types.Function(call_template(callee, callee.signature))
    vars(call).update(dispatcher=dispatcher, callee=callee, _numba_type_=numba_type)
    return call


def is_kernel(function: object) -> bool:
    return isinstance(getattr(function, "callee", None), Callee)


def native_address(dispatcher: Any, arguments: tuple[Any, ...]) -> tuple[int, Any]:
    """Compile for these argument types. Return the machine code's address and its return type."""
    if arguments not in dispatcher.overloads:
        dispatcher.compile(arguments)
    result = dispatcher.overloads[arguments]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result.signature.return_type
