import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from skerry.circuits.simulation.stopwatch import read_counter


@pytest.mark.parametrize(
    ("triple", "instruction"), [("arm64-apple-darwin", "CNTVCT"), ("x86_64-linux-gnu", "rdtsc")]
)
def test_the_counter_is_one_that_any_program_may_read(triple, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine()
    except RuntimeError:
        pytest.skip(f"this LLVM cannot compile for {triple}")
    module = ir.Module()
    module.triple = triple
    builder = ir.IRBuilder(
        ir.Function(module, ir.FunctionType(ir.IntType(64), []), "now").append_basic_block()
    )
    builder.ret(read_counter(builder))
    assert instruction in machine.emit_assembly(llvm.parse_assembly(str(module)))
