"""The one decorator for compiled code."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from skerry.compiled.cache import KernelStore
from skerry.compiled.internals import Callee, call_template, kernel_dispatcher, kernel_options
from skerry.compiled.together import backlog, clear_backlog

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
    In skerry's own kernels, `min` and `max` take two or more numbers, and no array.

    allocates: it makes or returns arrays. Other kernels count no references, which makes them faster.
    reorder:   sums may be reordered and fused, so that they vectorise. NaN and infinity still work.
    inline:    always inline it into its callers.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, reorder=reorder, inline=inline)
    options = kernel_options(allocates, {"reassoc", "contract", "nsz"} if reorder else False, inline)
    store = KernelStore(function)
    dispatcher = functools.cache(lambda: kernel_dispatcher(function, options, store))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if backlog.actions:
            clear_backlog()
        return dispatcher()(*args, **kwargs)

    callee = Callee(function, options)
    numba_type = numba.types.Function(call_template(callee, callee.signature))
    vars(call).update(dispatcher=dispatcher, store=store, callee=callee, _numba_type_=numba_type)
    return call


def is_kernel(function: object) -> bool:
    return isinstance(getattr(function, "callee", None), Callee)
