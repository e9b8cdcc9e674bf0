"""All that rests on names which Numba does not promise to keep. A new series of Numba is checked here."""

import contextlib
import functools
import gc
import inspect
import operator
import pickle
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, Protocol

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import caching, cgutils, compiler, serialize, typed_passes, typing, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, fold_arguments
from numba.extending import infer_getattr, lower_builtin

SAFE_CONVERSION = Conversion.safe

Types = tuple[Any, ...]


class CodeStore(Protocol):
    """Keeps one function's machine code, by the types of its arguments."""

    def read(self, arguments: Types) -> bytes | None: ...

    def write(self, arguments: Types, content: Callable[[], bytes]) -> None: ...


def processor() -> Any:
    return cpu_target.target_context.codegen().magic_tuple()


def warm_up() -> None:
    """Load what the first compilation would."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is meant for the user's functions. And looking for garbage would take a tenth."""
    with global_compiler_lock:
        was_disabled, numba.config.DISABLE_JIT, collects = numba.config.DISABLE_JIT, 0, gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = was_disabled
            if collects:
                gc.enable()


def always_jit(function: Callable[..., Any], **options: Any) -> Any:
    """As `numba.njit`, for a function that kernels must be able to call."""
    with compiling():
        dispatcher = numba.njit(**options)(function)
    dispatcher.compile = compiling()(dispatcher.compile)
    return dispatcher


def kernel_dispatcher(function: Callable[..., Any], options: dict[str, Any], store: CodeStore) -> Any:
    """A kernel as Python sees it."""
    dispatcher = always_jit(_with_own_builtins(function), nogil=True, pipeline_class=_Compiler, **options)
    dispatcher._cache = _StoredCode(store)
    return dispatcher


def kernel_options(allocates: bool, fastmath: Any, inline: bool) -> dict[str, Any]:
    given = {"fastmath": fastmath, "forceinline": inline, "_nrt": allocates}
    return {"error_model": "numpy", "no_cfunc_wrapper": True, **given}


class _StoredCode(caching.NullCache):
    def __init__(self, store: CodeStore) -> None:
        self._store = store

    def load_overload(self, arguments: Types, context: Any) -> Any:
        if (content := self._store.read(arguments)) is None:
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, arguments: Types, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            self._store.write(arguments, lambda: serialize.dumps(_stored_form(result)))


def _stored_form(result: Any) -> tuple[Any, ...]:
    """What Numba would cache, less the bitcode, which takes longer to load than all the rest.

    Numba keeps bitcode for linking into callers, but those compile their own `Callee`. It must only learn
    which entry points the machine code has, so a module of placeholders with their names stands in.
    """
    (name, kind, (machine_code, _)), description, *others = result._reduce()
    placeholders = ir.Module()
    for entry_point in (description.llvm_func_name, description.llvm_cpython_wrapper_name):
        ir.GlobalVariable(placeholders, ir.IntType(8), entry_point).initializer = ir.IntType(8)(0)
    bitcode = binding.parse_assembly(str(placeholders)).as_bitcode()
    return (name, kind, (machine_code, bitcode)), description, *others


class _Compiler(compiler.Compiler):
    """Numba's, less the passes that find nothing to do in a kernel."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        idle = {typed_passes.NopythonRewrites, untyped_passes.WithLifting}
        if not any(isinstance(constant, CodeType) for constant in self.state.func_id.code.co_consts):
            idle |= {untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction}
        if not self.state.flags.nrt:
            idle.add(typed_passes.IRLegalization)  # It marks where references are released.
        pipeline.passes = [step for step in pipeline.passes if step[0] not in idle]
        pipeline.finalize()
        return [pipeline]


class _CalleeLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # What short_loops() asks for is lost when the kernel is inlined, so it has to happen now.
        own = (function for function in self._final_module.functions if function.linkage.name == "external")
        if any(b"optsize" in attribute for function in own for attribute in function.attributes):
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Callee:
    """A kernel as other kernels see it.

    Numba would optimise each callee and turn it into machine code before linking it, and do so again for
    each kind of caller. Here it is lowered once and optimised with its caller, which shortens a first run.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._compiled: dict[Types, Any] = {}
        lower_builtin(self, types.VarArg(types.Any))(self._call)

    def signature(self, args: Types, kwargs: Any) -> Any:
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

    @compiling()
    def _compile(self, arguments: Types) -> Any:
        flags = compiler.Flags()
        cpu_target.options.parse_as_flags(
            flags, {**self._options, "nopython": True, "no_cpython_wrapper": True}
        )
        flags.no_compile = True
        typing_context, context = cpu_target.typing_context, cpu_target.target_context
        library = _CalleeLibrary(context.codegen(), self._function.__qualname__)
        function = _with_own_builtins(self._function)
        return compiler.compile_extra(
            typing_context, context, function, arguments, None, flags, {}, library, _Compiler
        )

    def _call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = self._compiled[tuple(signature.args)]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, result.signature, args)


def call_template(callee: Any, resolve: Callable[[Types, Any], Any]) -> type:
    """What Numba's typing needs for a call that is lowered under the key `callee`."""
    members = {"key": callee, "generic": lambda self, args, kwargs: resolve(args, kwargs)}
    return type("Call", (AbstractTemplate,), members)


def method_type(callee: Any, receiver: Any, returned: Any, arguments: Types) -> Any:
    """The type of a method with one signature, to which arguments are converted."""
    call = typing.signature(returned, *arguments, recvr=receiver)
    select = functools.partial(cpu_target.typing_context.resolve_overload, callee, [call])
    return types.BoundFunction(call_template(callee, select), receiver)


def register_attributes(kind: type, resolve: Callable[[Any, str], Any]) -> None:
    members = {"key": kind, "generic_resolve": lambda self, owner, name: resolve(owner, name)}
    infer_getattr(type("Attributes", (AttributeTemplate,), members))


class _Extreme:
    """`min` or `max` of some numbers, by Python's rule. Numba would compile a function for each use."""

    def __init__(self, is_better: Callable[[Any, Any], Any]) -> None:
        self._is_better = is_better
        self._numba_type_ = types.Function(call_template(self, self._signature))
        lower_builtin(self, types.VarArg(types.Any))(self._call)

    def _signature(self, args: Types, kwargs: Any) -> Any:
        common = cpu_target.typing_context.unify_types(*map(types.unliteral, args))
        is_number = isinstance(common, types.Number | types.Boolean)
        return typing.signature(common, *[common] * len(args)) if is_number else None

    def _call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_better = context.get_function(self._is_better, types.boolean(*signature.args[:2]))
        return functools.reduce(lambda best, x: builder.select(is_better(builder, (x, best)), x, best), args)


_BUILTINS = {"min": _Extreme(operator.lt), "max": _Extreme(operator.gt)}


def _with_own_builtins(function: Any) -> Any:
    if not function.__module__.startswith("skerry."):
        return function
    names = _BUILTINS | function.__globals__
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def native_address(dispatcher: Any, arguments: Types) -> tuple[int, Any]:
    """Compile for these argument types. Return the machine code's address and its return type."""
    if arguments not in dispatcher.overloads:
        dispatcher.compile(arguments)
    result = dispatcher.overloads[arguments]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result.signature.return_type


def can_compile(dispatcher: Any, arguments: Types) -> bool:
    """False if the function was given signatures, and this is none of them."""
    return dispatcher._can_compile or arguments in dispatcher.overloads


def starts_threads(dispatcher: Any, arguments: Types) -> bool:
    """Whether it, or anything that it calls, has a parallel loop. It must not have come from a cache."""
    try:
        dispatcher.overloads[arguments].library.get_function("numba_parallel_for")
    except NameError:
        return False
    return True


def call_by_address(context: Any, builder: Any, load: Callable[[Any], Any], kind: Any, args: Any) -> Any:
    """Generate a call that passes exceptions on. `load` gives the address, as the pointer that it is told."""
    returned, arguments = kind.return_type, kind.args
    function = load(context.call_conv.get_function_type(returned, arguments).as_pointer())
    status, value = context.call_conv.call_function(builder, function, returned, arguments, args)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return value


def array_of(context: Any, builder: Any, array_type: Any, data: Any, shape: list[Any]) -> Any:
    """Generate the code for a C-ordered array that borrows the memory at `data`."""
    model = context.data_model_manager[array_type]
    # Numba's own way goes through memory, in four times as many instructions, which take time to compile.
    array = model.get_value_type()(None)
    strides = [item_size := context.get_constant(types.intp, _item_size(array_type.dtype))]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    data = builder.bitcast(data, array.type.elements[model.get_field_position("data")])
    scalars = {"nitems": functools.reduce(builder.mul, shape), "itemsize": item_size, "data": data}
    for name, value in scalars.items():
        array = builder.insert_value(array, value, model.get_field_position(name))
    for name, values in {"shape": shape, "strides": strides}.items():
        for axis, value in enumerate(values):
            array = builder.insert_value(array, value, [model.get_field_position(name), axis])
    return array


@functools.cache
def _item_size(item: Any) -> int:
    return cpu_target.target_context.get_abi_sizeof(cpu_target.target_context.get_data_type(item))
