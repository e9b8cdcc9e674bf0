"""Check each statement and expression that a design can reach, and note those that must be rewritten."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyslang
from pyslang.ast import Expression, ExpressionKind, Statement, StatementKind, VisitAction
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog import vocabulary
from skerry.circuits.readers.verilog.control_flow import ControlFlowAudit
from skerry.circuits.readers.verilog.findings import Findings, Pieces
from skerry.circuits.readers.verilog.parsing import FrontEndError
from skerry.circuits.readers.verilog.properties import clocked_check
from skerry.circuits.readers.verilog.syntax import LOOPS, ancestors
from skerry.circuits.readers.verilog.usage import (
    UsageFinder,
    constant_of,
    integer_of,
    unknown_digits,
    without_conversions,
)
from skerry.errors import InputError

_SHORT_CIRCUITS = ("LogicalAnd", "LogicalOr", "LogicalImplication")
_INDEX_BITS = 32  # Yosys takes an index of this width or more for what it is.
_ADVICE_ON_DELAYS = "; --ignore-delays leaves out the delays in always blocks"


class ProcedureAudit:
    def __init__(self, findings: Findings, usage: UsageFinder, scope: Any) -> None:
        """`scope` is any symbol of the design. Constants are evaluated in it."""
        self._findings, self._usage, self._scope = findings, usage, scope
        self._subroutines: set[Any] = set()
        self._flow = ControlFlowAudit(findings, usage, scope)
        self._is_initial = self._may_drop_delays = False
        self._checks: dict[Any, Callable[[Any], Any]] = {
            StatementKind.Block: self._block,
            StatementKind.VariableDeclaration: self._declaration,
            StatementKind.Conditional: self._conditional,
            StatementKind.Case: self._case,
            **{
                StatementKind[f"{kind}Loop"]: self._flow.loop
                for kind in ("For", "While", "DoWhile", "Repeat", "Forever")
            },
            StatementKind.Disable: self._flow.disable,
            StatementKind.Timed: self._timed,
            StatementKind.ImmediateAssertion: self._immediate_assertion,
            StatementKind.ConcurrentAssertion: self._concurrent_assertion,
            ExpressionKind.Assignment: self._assignment,
            ExpressionKind.UnaryOp: self._unary,
            ExpressionKind.BinaryOp: self._binary,
            ExpressionKind.ConditionalOp: lambda node: self._no_effects(node.left, node.right),
            ExpressionKind.ElementSelect: self._element,
            ExpressionKind.RangeSelect: lambda node: self._wrapping_index(node, node.left),
            ExpressionKind.Call: self._call,
        }

    def check(self, node: Any) -> None:
        if node is not None:
            if node.bad:
                raise FrontEndError(self._findings.design.first_error())
            node.visit(self._node)

    def check_always(self, body: Any) -> None:
        self._may_drop_delays = self._findings.design.options.ignore_delays
        self.check(body)
        self._may_drop_delays = False

    def check_initial(self, body: Any) -> None:
        self._is_initial = True
        self.check(body)
        self._is_initial = False

    def _constant(self, expression: Any) -> Any:
        return constant_of(expression, self._scope)

    def _node(self, node: Any) -> Any:
        kind = node.kind
        if isinstance(node, Expression):
            is_known, kind_of_value = kind.name in vocabulary.EXPRESSIONS, node.type
            if not is_known or not is_bits(kind_of_value):
                if self._constant(node) is None:
                    what = f"a value of type {kind_of_value}" if is_known else vocabulary.in_words(kind.name)
                    self._findings.cannot_build(node, what)
                return VisitAction.Skip
        elif not isinstance(node, Statement):
            return VisitAction.Skip  # A timing control is checked with its statement or assignment.
        elif kind.name not in vocabulary.STATEMENTS:
            self._findings.cannot_build(node, vocabulary.in_words(kind.name))
            return VisitAction.Skip
        return self._checks[kind](node) if kind in self._checks else None

    def _block(self, node: Any) -> None:
        if node.blockKind.name != "Sequential":
            self._findings.cannot_build(node, "a fork")

    def _declaration(self, node: Any) -> None:
        """Yosys ignores the initial value of a static variable in a block."""
        variable, declaration = node.symbol, node.symbol.syntax.parent
        self.check(variable.initializer)
        if variable.initializer is None or variable.lifetime.name != "Static":
            return
        around = list(ancestors(declaration))
        if any(each.kind.name in ("FunctionDeclaration", "TaskDeclaration") for each in around):
            return
        if self._is_initial and not any(each.kind in LOOPS for each in around):  # It is reached only once.
            modifiers = [each for each in declaration.modifiers if each.rawText != "static"]
            self._findings.replace(
                declaration, [*modifiers, "automatic", declaration.type, *declaration.declarators, ";"]
            )
        elif (value := self._constant(variable.initializer)) is None or value.isTrue():
            cause = f"the initial value of {variable.name}, which is static; declare it in the module"
            self._findings.cannot_simulate(node, cause)

    def _conditional(self, node: Any) -> Any:
        """A branch that a parameter turns off may hold anything."""
        value = self._constant(node.conditions[0].expr)
        if self._is_initial if value is None else value.hasUnknown():
            self._flow.known_condition(node)
        if value is None:
            return None
        self.check(node.ifTrue if value.isTrue() else node.ifFalse)
        return VisitAction.Skip

    def _case(self, node: Any) -> Any:
        """An arm that a parameter turns off may hold anything."""
        if self._is_initial:
            self._flow.case_as_tests(node)
        else:
            self._flow.case(node)
        selector = self._constant(node.expr) if node.condition.name == "Normal" else None
        if selector is None or selector.hasUnknown():
            return None
        for item in node.items:
            labels = list(map(self._constant, item.expressions))
            if any(label is None for label in labels):
                return None
            if selector in labels:
                self.check(item.stmt)
                return VisitAction.Skip
        self.check(node.defaultCase)
        return VisitAction.Skip

    def _timed(self, node: Any) -> None:
        self._timing(node, node.timing)

    def _assignment(self, node: Any) -> None:
        timing = node.timingControl
        if node.isCompound:
            self._evaluated_once(node.left)
        if node.left.kind == ExpressionKind.Streaming:
            width, source = node.left.bitstreamWidth, without_conversions(node.right)
            given = (
                source.bitstreamWidth
                if source.kind == ExpressionKind.Streaming
                else source.type.bitstreamWidth
            )
            if given != width or width % max(1, node.left.sliceSize):
                self._findings.cannot_simulate(node, "an assignment to a stream that leaves bits over")
        if timing is not None and node.isNonBlocking and timing.kind.name == "Delay":
            self._findings.replace(timing.syntax, [])
        elif timing is not None:
            self._timing(node, timing)

    def _timing(self, node: Any, timing: Any) -> None:
        is_delay = timing.kind.name == "Delay"
        if is_delay and self._may_drop_delays:
            self._findings.replace(timing.syntax, [])
        else:
            self._findings.cannot_build(node, "a delay or a wait", _ADVICE_ON_DELAYS if is_delay else "")

    def _actions(self, assertion: Any) -> list[Any]:
        if assertion.ifFalse is not None and not self._usage.of(assertion.ifFalse).stops:
            self._findings.was_misread(assertion, "an assertion whose else does not end the run")
        return [action for action in (assertion.ifTrue, assertion.ifFalse) if action is not None]

    def _immediate_assertion(self, node: Any) -> Any:
        actions = self._actions(node)
        if any(self._usage.of(part).writes for part in (node.cond, *actions)):
            self._findings.needed_assertions.add(node.syntax)
            self._findings.was_misread(node, "an assertion whose action assigns")
            if node.isDeferred or node.assertionKind.name.startswith("Cover"):
                self._findings.cannot_simulate(node, "a cover or a deferred assertion whose action assigns")
            return None
        self._check_or_skip(node, [node.cond, *actions])
        return VisitAction.Skip

    def _concurrent_assertion(self, node: Any) -> Any:
        actions = self._actions(node)
        if any(self._usage.of(action).writes for action in actions):
            self._findings.cannot_simulate(node, "a concurrent assertion whose action assigns")
        if node.assertionKind.name in ("Assert", "Assume"):
            if clocked_check(node.syntax) is None:
                self._findings.skipped_assertions[node.syntax] = None
            else:
                self._check_or_skip(node, [*_conditions(node), *actions])
        elif node.assertionKind.name == "Expect":
            self._findings.cannot_build(node, "a delay or a wait")
        return VisitAction.Skip

    def _check_or_skip(self, assertion: Any, parts: list[Any]) -> None:
        """What cannot be simulated in an assertion costs only that assertion."""
        findings, subroutines = self._findings, set(self._subroutines)
        counts = len(findings.not_gates), len(findings.obstacles)
        for part in parts:
            self.check(part)
        if counts != (len(findings.not_gates), len(findings.obstacles)):
            del findings.not_gates[counts[0] :], findings.obstacles[counts[1] :]
            findings.skipped_assertions[assertion.syntax] = None
            self._subroutines = subroutines  # Another caller must meet the same faults.

    def _binary(self, node: Any) -> None:
        operator = node.op.name
        if operator in _SHORT_CIRCUITS:
            self._no_effects(node.right)
        elif operator in ("Equality", "Inequality", "CaseEquality", "CaseInequality"):
            self._comparison(node, operator)

    def _comparison(self, node: Any, operator: str) -> None:
        """No signal is ever x, and Yosys would not tell a test for x from one for z."""
        left, right = unknown_digits(node.left, self._scope), unknown_digits(node.right, self._scope)
        syntax, digits = node.syntax, left | right
        while syntax is not None and syntax.kind == SyntaxKind.ParenthesizedExpression:
            syntax = syntax.expression
        if syntax is None or self._is_initial:  # There Yosys works on constants, x included.
            return
        pieces: Pieces | None = None
        if ("x" in digits if operator.startswith("Case") else digits) and self._constant(node) is None:
            signal, pattern = (syntax.right, syntax.left) if left else (syntax.left, syntax.right)
            pieces = {
                "CaseInequality": ["1'b1"],
                "Inequality": ["((", signal, ") !=? (", pattern, "))"],
            }.get(operator, ["1'b0"])
            self._no_effects(node)
            self._findings.was_misread(node, "a comparison with x")
        self._findings.replace(syntax, pieces)

    def _no_effects(self, *operands: Any) -> None:
        """Yosys evaluates every operand, where a simulator leaves some out."""
        for operand in operands:
            usage = self._usage.of(operand)
            assertions = [_assertion_around(stop.own_syntax) for stop in usage.stops]
            if usage.writes or None in assertions:
                self._findings.cannot_simulate(
                    operand, "a side effect in an operand that may not be evaluated"
                )
            else:
                self._findings.skipped_assertions |= dict.fromkeys(assertions)

    def _unary(self, node: Any) -> None:
        if node.op.name.endswith("crement"):
            self._evaluated_once(node.operand)

    def _evaluated_once(self, target: Any) -> None:
        """Yosys evaluates the target of += or ++ twice."""
        if self._usage.of(target).writes:
            self._findings.cannot_simulate(target, "an assignment in the index of what += or ++ changes")

    def _element(self, node: Any) -> None:
        """Yosys takes the index of a memory to be unsigned."""
        index = node.selector
        self._wrapping_index(node, index)
        if node.value.type.isUnpackedArray and index.type.isSigned and index.type.bitWidth < _INDEX_BITS:
            syntax = without_conversions(index).syntax
            self._findings.wrappers[syntax] = [f"{_INDEX_BITS}'($bits(", *syntax, ")'("], ["))"]
            self._findings.was_misread(node, "a signed index")

    def _wrapping_index(self, node: Any, index: Any) -> None:
        """Simulators take an unsigned index of 32 bits, such as `a - 4`, to be negative if it wraps round."""
        whole = node.value.type
        is_unsigned = not index.type.isSigned and index.type.bitWidth == _INDEX_BITS
        if is_unsigned and whole.hasFixedRange and whole.fixedRange.lower < 0:
            self._findings.wrappers[without_conversions(index).syntax] = ["$signed("], [")"]
            self._findings.was_misread(node, "a negative index")

    def _call(self, node: Any) -> Any:
        findings, name = self._findings, node.subroutineName
        if name in vocabulary.STOPS or vocabulary.REPORTS.fullmatch(name):
            return self._report(node)
        if name in vocabulary.IMAGE_TASKS:
            self._image(node)
        if name in vocabulary.ANSWERS or name in vocabulary.IMAGE_TASKS:
            return VisitAction.Skip
        if not node.type.isVoid and self._constant(node) is not None:
            if name == "$isunknown":
                findings.replace(node.syntax, None)
            elif not node.isSystemCall and any(map(_has_initial_state, node.subroutine)):
                findings.cannot_simulate(node, f"constant arguments to {name}, which has a static variable")
            return VisitAction.Skip
        if not node.isSystemCall:
            self._subroutine(node)
        elif name in ("next", "prev") and node.type.isEnum:
            self._enum_step(node)
        elif name == "$isunknown":
            findings.replace(node.syntax, ["1'b0"])
            self._no_effects(node)
            if findings.design.has_tri_states:
                findings.cannot_simulate(node, "$isunknown in a design whose nets can float")
        elif name not in vocabulary.FUNCTIONS:
            findings.cannot_build(node, name if name.startswith("$") else f"the method {name}")
        return None

    def _image(self, node: Any) -> None:
        """Yosys would read a folder without end."""
        name = self._constant(node.arguments[0])
        if not self._is_initial:
            self._findings.cannot_build(node, f"{node.subroutineName} outside an initial block")
        elif name is not None and (text := name.convertToStr().value) and Path(text).is_dir():
            raise InputError(f"{self._findings.place(node)}: the memory image {text} is a folder")

    def _report(self, node: Any) -> Any:
        """The task is left out, but not what its arguments assign."""
        acting = [argument for argument in node.arguments if self._usage.of(argument).writes]
        if acting and not node.subroutineName.startswith(("$display", "$write", "$fdisplay", "$fwrite")):
            self._findings.cannot_simulate(node, f"an assignment in an argument of {node.subroutineName}")
        elif acting:
            tests = [piece for each in acting for piece in ("if (", without_conversions(each).syntax, ");")]
            self._findings.replace(node.syntax.parent, ["begin", *tests, "end"])
            self._findings.was_misread(node, f"an assignment in an argument of {node.subroutineName}")
        for argument in acting:
            self.check(argument)
        return VisitAction.Skip

    def _subroutine(self, node: Any) -> None:
        subroutine = node.subroutine
        if (subroutine, self._is_initial) in self._subroutines:
            return
        self._subroutines.add((subroutine, self._is_initial))
        if subroutine.syntax is None or subroutine.syntax.kind == SyntaxKind.DPIImport:
            self._findings.cannot_build(node, f"{subroutine.name}, which is not written in Verilog,")
        elif any(argument.direction.name == "Ref" for argument in subroutine.arguments):
            self._findings.cannot_build(subroutine, "a ref argument")
        else:
            self.check(subroutine.body)

    def _enum_step(self, node: Any) -> None:
        value, *count = node.arguments
        steps = integer_of(count[0], self._scope) if count else 1
        name = node.syntax.left if node.syntax.kind == SyntaxKind.InvocationExpression else node.syntax
        if steps is None or name.kind not in (SyntaxKind.ScopedName, SyntaxKind.MemberAccessExpression):
            self._findings.cannot_build(node, f"this use of {node.subroutineName}")
            return
        self._no_effects(value)
        members = [member.value.value for member in node.type.canonicalType]
        codes = [member.toString(pyslang.LiteralBase.Binary, True) for member in members]
        steps *= 1 if node.subroutineName == "next" else -1
        pieces: Pieces = ["type(", name.left, ")'("]
        for position, code in enumerate(codes):
            pieces += [name.left, f"== {code} ? {codes[(position + steps) % len(codes)]} :"]
        self._findings.replace(node.syntax, [*pieces, "'0)"])


def is_bits(kind: Any) -> bool:
    """Return whether a type is a fixed number of bits. That of a task's call or of a stream has none."""
    while kind.isUnpackedArray and kind.hasFixedRange:
        kind = kind.arrayElementType
    if kind.isUnpackedStruct:
        return all(is_bits(member.type) for member in kind.canonicalType if member.kind.name == "Field")
    return (kind.isIntegral and not kind.isTaggedUnion) or kind.isVoid


def _assertion_around(syntax: Any) -> Any:
    return next((each for each in ancestors(syntax) if each.kind.name.startswith("Immediate")), None)


def _has_initial_state(member: Any) -> bool:
    return (
        member.kind.name == "Variable" and member.lifetime.name == "Static" and member.initializer is not None
    )


def _conditions(assertion: Any) -> list[Any]:
    """Return the boolean expressions of a property, and those of the named properties that it uses."""
    found = []

    def note(node: Any) -> Any:
        if not isinstance(node, Expression) or node.kind == ExpressionKind.AssertionInstance:
            return VisitAction.Skip if isinstance(node, Statement) and node is not assertion else None
        found.append(node)
        return VisitAction.Skip

    assertion.visit(note)
    return found
