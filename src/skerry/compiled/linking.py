"""Kernels that call kernels.

Numba would optimise each callee and turn it into machine code before linking it, and do so again for each
kind of caller. Here a callee is lowered once and optimised with its caller, which shortens a first run.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, fold_arguments


class _CalleeLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # What short_loops() asks for is lost when the kernel is inlined, so it has to happen now.
        own = (function for function in self._final_module.functions if function.linkage.name == "external")
        if any(b"optsize" in attribute for function in own for attribute in function.attributes):
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Callee:
    """A kernel as other kernels see it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._compiled: dict[tuple[Any, ...], Any] = {}
        lower_builtin(self, types.VarArg(types.Any))(self._call)

    def signature(self, args: tuple[Any, ...], kwargs: Any) -> Any:
        """Compile for these arguments, if that is still to do."""
        parameters = inspect.signature(self._function)
        arguments = fold_arguments(
            parameters,
            args,
            kwargs,
            lambda index, parameter, given: types.unliteral(given),
            lambda index, parameter, default: cpu_target.typing_context.resolve_value_type(default),
            None,
        )
        if arguments not in self._compiled:
            self._compiled[arguments] = self._compile(arguments)
        return typing.signature(self._compiled[arguments].signature.return_type, *arguments).replace(
            pysig=parameters
        )

    def _compile(self, arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        cpu_target.options.parse_as_flags(
            flags, {**self._options, "nopython": True, "no_cpython_wrapper": True}
        )
        flags.no_compile = True
        typing_context, context = cpu_target.typing_context, cpu_target.target_context
        library = _CalleeLibrary(context.codegen(), self._function.__qualname__)
        return compiler.compile_extra(
            typing_context, context, self._function, arguments, None, flags, {}, library
        )

    def _call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = self._compiled[tuple(signature.args)]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, result.signature, args)


def call_template(callee: Any, resolve: Callable[[tuple[Any, ...], Any], Any]) -> type:
    """What Numba's typing needs for a call that is lowered under the key `callee`."""
    members = {"key": callee, "generic": lambda self, args, kwargs: resolve(args, kwargs)}
    return type("Call", (AbstractTemplate,), members)
