"""Timing the parts of a cycle by the processor's counter."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skerry.compiled import IntRows, Struct, kernel

# The columns of the ticks. Each gets two laps in a cycle, and IDLE is what two laps themselves take.
WAITING, IDLE, EXCHANGE, FIRST_BLOCK = range(4)


@intrinsic
def _ticks(_: Any) -> Any:
    """The counter, once all earlier loads and stores are done."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")
        counter = ir.FunctionType(ir.IntType(64), [])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, counter, "llvm.readcyclecounter"), []
        )

    return types.int64(), generate


class Stopwatch(Struct, saved=False):
    ticks: IntRows  # by cycle and column; with no rows, nothing is timed
    last: int

    @kernel(inline=True)
    def lap(self, row: int, column: int) -> None:
        if len(self.ticks):
            now = _ticks()
            self.ticks[row, column] += now - self.last
            self.last = now

    @kernel(inline=True)
    def restart(self, row: int) -> None:
        self.lap(row, WAITING)
        self.lap(row, IDLE)

    @kernel
    def now(self) -> int:
        return _ticks()
