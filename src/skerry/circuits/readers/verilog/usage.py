"""What a piece of slang's elaborated tree reads and writes, the subroutines that it calls included."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyslang import SVInt
from pyslang.ast import EvalContext, ExpressionKind, StatementKind, SymbolKind, VisitAction
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog.syntax import ancestors
from skerry.circuits.readers.verilog.vocabulary import REPORTS, STOPS

NAMES = (ExpressionKind.NamedValue, ExpressionKind.HierarchicalValue)
_SELECTS = (ExpressionKind.ElementSelect, ExpressionKind.RangeSelect, ExpressionKind.MemberAccess)
_SIGNALS = (SymbolKind.Net, SymbolKind.Variable, SymbolKind.FormalArgument)
_READ_NO_VALUE = (
    *("$bits", "$size", "$left", "$right", "$low", "$high", "$increment"),
    *("$dimensions", "$unpacked_dimensions", "$value$plusargs"),
)


class Access(NamedTuple):
    symbol: Any
    expression: Any  # the name, with its selects
    order: int  # of execution, in a block with no loop
    syntax: Any  # the text in the block itself: for an access in a subroutine, the call
    is_direct: bool = True  # it is not in a subroutine
    assignment: Any = None  # for a write, unless it is by ++ or --

    @property
    def is_nonblocking(self) -> bool:
        return self.assignment is not None and self.assignment.isNonBlocking


class StoppingCall(NamedTuple):
    """An assertion or a task that may end the run."""

    syntax: Any  # as in `Access`
    own_syntax: Any


@dataclass
class Usage:
    reads: list[Access] = field(default_factory=list)  # without those of tasks that only print
    writes: list[Access] = field(default_factory=list)
    stops: list[StoppingCall] = field(default_factory=list)
    temporaries: set[Any] = field(default_factory=set)  # the subroutines' own, which they assign and read


def constant_of(expression: Any, scope: Any) -> Any:
    """Return slang's `ConstantValue` for the expression, or None if it has none."""
    try:
        value = expression.eval(EvalContext(scope))
        return None if value.value is None else value
    except RuntimeError:  # pyslang cannot hand over some values, such as associative arrays.
        return None


def integer_of(expression: Any, scope: Any) -> int | None:
    value = constant_of(expression, scope)
    return None if value is None or value.hasUnknown() else int(value.convertToInt().value)


def unknown_digits(expression: Any, scope: Any) -> set[str]:
    """Return which of x and z the expression holds, if it is a constant."""
    value = constant_of(expression, scope)
    if value is None or not value.hasUnknown() or not isinstance(bits := value.value, SVInt):
        return set()
    return {digit for digit, count in (("x", bits.countXs()), ("z", bits.countZs())) if count}


def without_conversions(expression: Any) -> Any:
    while expression.kind == ExpressionKind.Conversion and expression.isImplicit:
        expression = expression.operand
    return expression


def bits_of(access: Access, evaluate: Callable[[Any], int | None] | None = None) -> tuple[int, bool]:
    """Return a mask of the bits that the access may touch, and whether it touches exactly those.

    `evaluate` gives the value of an index, if it is known. By default, only constants are.
    """
    selects, expression = [], access.expression
    while expression.kind in _SELECTS:
        selects.append(expression)
        expression = expression.value
    first, bits = 0, (1 << expression.type.bitstreamWidth) - 1
    for select in reversed(selects):
        offset = _offset(select, evaluate or (lambda index: integer_of(index, access.symbol)))
        if offset is None:
            return bits, False
        first += offset
        end = min(max(0, first + select.type.bitstreamWidth), bits.bit_length())
        bits &= (1 << end) - (1 << min(max(0, first), end))
    return bits, True


def _offset(select: Any, evaluate: Callable[[Any], int | None]) -> int | None:
    """Return the first bit of a select, counted from the lowest index of what it selects from."""
    whole = select.value.type
    if select.kind == ExpressionKind.MemberAccess:
        return getattr(select.member, "bitOffset", None)
    ends = [select.selector] if select.kind == ExpressionKind.ElementSelect else [select.left, select.right]
    indices = [index for end in ends if (index := evaluate(end)) is not None]
    if len(indices) < len(ends) or not whole.hasFixedRange:
        return None
    if len(ends) == 2 and select.selectionKind.name != "Simple":
        indices[1] = indices[0] + (indices[1] - 1) * (1 if select.selectionKind.name == "IndexedUp" else -1)
    bounds = whole.fixedRange
    return (min(indices) - bounds.lower) * (whole.bitstreamWidth // bounds.width)


def is_inert(read: Access, usage: Usage) -> bool:
    """Return whether the read is in a statement that only prints."""
    statement = next((each for each in ancestors(read.syntax) if each.kind.name.endswith("Statement")), None)
    if statement is None or statement.kind not in (SyntaxKind.ConditionalStatement, SyntaxKind.CaseStatement):
        return False
    jumps: list[Any] = []
    kinds = (SyntaxKind.JumpStatement, SyntaxKind.DisableStatement, SyntaxKind.ReturnStatement)
    statement.visit(lookup_table=dict.fromkeys(kinds, jumps.append))
    acts = [*(write.syntax for write in usage.writes), *(stop.syntax for stop in usage.stops)]
    return not jumps and not any(statement in ancestors(act) for act in acts)


class UsageFinder:
    def __init__(self) -> None:
        self._subroutines: dict[Any, Usage] = {}

    def of(self, node: Any) -> Usage:
        return Collector(self).collect(node)

    def of_subroutine(self, subroutine: Any) -> Usage:
        """Return its use of signals that are declared outside it."""
        if subroutine not in self._subroutines:
            self._subroutines[subroutine] = Usage()  # A call from its own body adds nothing.
            usage, inside = self.of(subroutine.body), f"{subroutine.hierarchicalPath}."
            outputs = {formal for formal in subroutine.arguments if formal.direction.name == "Out"}
            reused = (outputs | {read.symbol for read in usage.reads}) & {
                each.symbol for each in usage.writes
            }
            usage.temporaries |= {symbol for symbol in reused if symbol.hierarchicalPath.startswith(inside)}
            for accesses in (usage.reads, usage.writes):
                accesses[:] = [
                    each for each in accesses if not each.symbol.hierarchicalPath.startswith(inside)
                ]
            self._subroutines[subroutine] = usage
        return self._subroutines[subroutine]


class Collector:
    def __init__(self, finder: UsageFinder) -> None:
        self._finder, self._usage = finder, Usage()
        self._handlers: dict[Any, Any] = {
            **dict.fromkeys((*NAMES, *_SELECTS), self._read),
            ExpressionKind.Assignment: self._assignment,
            ExpressionKind.UnaryOp: self._unary,
            ExpressionKind.Call: self._call,
            StatementKind.VariableDeclaration: self._declaration,
            StatementKind.ImmediateAssertion: lambda node: self._usage.stops.append(
                StoppingCall(node.syntax, node.syntax)
            ),
            StatementKind.ConcurrentAssertion: lambda node: VisitAction.Skip,
        }

    def collect(self, node: Any) -> Usage:
        node.visit(lookup_table=self._handlers)
        return self._usage

    @property
    def _order(self) -> int:
        return len(self._usage.reads) + len(self._usage.writes)

    def _note_read(self, access: Access) -> None:
        self._usage.reads.append(access)

    def _note_write(self, access: Access) -> None:
        self._usage.writes.append(access)

    def _signal(self, expression: Any) -> Any:
        """Return the signal that the expression selects from, if any, and collect what its indices use."""
        while expression.kind in _SELECTS:
            if expression.kind == ExpressionKind.ElementSelect:
                self.collect(expression.selector)
            elif expression.kind == ExpressionKind.RangeSelect:
                self.collect(expression.left)
            expression = expression.value
        if expression.kind not in NAMES:
            self.collect(expression)
            return None
        symbol = expression.symbol
        if symbol.kind == SymbolKind.ModportPort:
            return symbol.internalSymbol
        return symbol if symbol.kind in _SIGNALS else None

    def _read(self, expression: Any) -> Any:
        if (symbol := self._signal(expression)) is not None:
            self._note_read(Access(symbol, expression, self._order, expression.syntax))
        return VisitAction.Skip

    def _write(self, target: Any, syntax: Any, assignment: Any) -> None:
        if target.kind == ExpressionKind.Concatenation:
            parts = target.operands
        elif target.kind == ExpressionKind.Streaming:
            parts = [stream.operand for stream in target.streams]
        else:
            parts = []
            if (symbol := self._signal(target)) is not None:
                self._note_write(Access(symbol, target, self._order, syntax, True, assignment))
        for part in parts:
            self._write(part, syntax, assignment)

    def _assignment(self, node: Any) -> Any:
        self.collect(node.right)
        if node.isCompound:
            self.collect(node.left)
        self._write(node.left, node.syntax or node.left.syntax, node)
        return VisitAction.Skip

    def _unary(self, node: Any) -> Any:
        if not node.op.name.endswith("crement"):
            return None
        self.collect(node.operand)
        self._write(node.operand, node.syntax, None)
        return VisitAction.Skip

    def _declaration(self, node: Any) -> None:
        if node.symbol.initializer is not None:
            self.collect(node.symbol.initializer)

    def _call(self, node: Any) -> Any:
        usage, name = self._usage, node.subroutineName
        if node.isSystemCall and not (name in STOPS or REPORTS.fullmatch(name)):
            return VisitAction.Skip if name in _READ_NO_VALUE else None
        for argument in node.arguments:
            if not node.isSystemCall or self._finder.of(argument).writes:
                self.collect(argument)
        inner = Usage() if node.isSystemCall else self._finder.of_subroutine(node.subroutine)
        if name in STOPS:
            usage.stops.append(StoppingCall(node.syntax, node.syntax))
        usage.stops += (stop._replace(syntax=node.syntax) for stop in inner.stops)
        first = self._order
        usage.temporaries |= inner.temporaries
        for note, accesses in ((self._note_read, inner.reads), (self._note_write, inner.writes)):
            for each in accesses:
                note(each._replace(order=first + each.order, syntax=node.syntax, is_direct=False))
        return VisitAction.Skip
