"""Compile routines to machine code, keep that on disk, and load it."""

import hashlib
import inspect
import marshal
from pathlib import Path

import llvmlite.binding as llvm

from skerry.cache import cached
from skerry.circuits.simulation.compiler.code import Processor, RoutineWriter
from skerry.compiled import IndexRows

_MODULE_ROUTINES = 50  # LLVM's memory grows with the module


class MachineCode:
    """Each block's routines can be called at their `addresses` for as long as this object lives."""

    def __init__(self, blocks: list[list[IndexRows]], processor: Processor, words: int, frame: int) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        target = llvm.Target.from_triple(processor.triple).create_target_machine(
            cpu=processor.name, features=processor.features, opt=1, codemodel="jitdefault", jit=True
        )
        routines = [routine for block in blocks for routine in block]
        names = [f"routine{index}" for index in range(len(routines))]

        def compile_all() -> bytes:
            writer, objects = RoutineWriter(processor, words, frame), []
            for first in range(0, len(routines), _MODULE_ROUTINES):
                share = slice(first, first + _MODULE_ROUTINES)
                with llvm.parse_assembly(writer.module(dict(zip(names[share], routines[share])))) as module:
                    module.triple, module.data_layout = processor.triple, str(target.target_data)
                    objects.append(target.emit_object(module))
            return marshal.dumps(objects)

        key = _digest(routines, (processor, words, frame, llvm.llvm_version_info, marshal.version))
        objects = marshal.loads(cached("circuits", key, compile_all))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        for content in objects:
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(content))
        self._engine.finalize_object()
        addresses = map(self._engine.get_function_address, names)
        self.addresses = [[next(addresses) for _ in block] for block in blocks]


def _digest(routines: list[IndexRows], settings: tuple) -> str:
    digest = hashlib.sha256(repr((settings, list(map(len, routines)))).encode())
    for source in sorted(Path(inspect.getfile(RoutineWriter)).parent.glob("*.py")):
        digest.update(source.read_bytes())
    for steps in routines:
        digest.update(steps.tobytes())
    return digest.hexdigest()
