"""Check each statement and expression that a design can reach, and note those that must be rewritten."""

from collections.abc import Callable
from typing import Any

import pyslang
from pyslang.ast import Expression, ExpressionKind, Statement, StatementKind, VisitAction
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog import vocabulary
from skerry.circuits.readers.verilog.findings import Findings, Pieces
from skerry.circuits.readers.verilog.parsing import FrontEndError
from skerry.circuits.readers.verilog.properties import clocked_check
from skerry.circuits.readers.verilog.syntax import LOOPS, ancestors
from skerry.circuits.readers.verilog.usage import UsageFinder, constant_of, integer_of, without_conversions

_SHORT_CIRCUITS = ("LogicalAnd", "LogicalOr", "LogicalImplication")
_INDEX_BITS = 32  # Yosys takes an index of this width or more for what it is.
_WIDEST_LOOP_BOUND = 10  # bits of a signal that ends a loop
_ADVICE_ON_DELAYS = "; --ignore-delays leaves out the delays in always blocks"


class ProcedureAudit:
    def __init__(self, findings: Findings, usage: UsageFinder, scope: Any) -> None:
        """`scope` is any symbol of the design. Constants are evaluated in it."""
        self._findings, self._usage, self._scope = findings, usage, scope
        self._subroutines: set[Any] = set()
        self._may_drop_delays = False
        self._checks: dict[Any, Callable[[Any], Any]] = {
            StatementKind.Block: self._block,
            StatementKind.VariableDeclaration: self._declaration,
            StatementKind.Conditional: self._conditional,
            StatementKind.Case: self._case,
            StatementKind.ForLoop: self._for_loop,
            StatementKind.Disable: self._disable,
            StatementKind.Timed: self._timed,
            StatementKind.ImmediateAssertion: self._immediate_assertion,
            StatementKind.ConcurrentAssertion: self._concurrent_assertion,
            ExpressionKind.Assignment: self._assignment,
            ExpressionKind.BinaryOp: self._binary,
            ExpressionKind.ConditionalOp: lambda node: self._no_effects(node.left, node.right),
            ExpressionKind.ElementSelect: self._element,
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
        self.check(node.symbol.initializer)

    def _conditional(self, node: Any) -> Any:
        """A branch that a parameter turns off may hold anything."""
        value = self._constant(node.conditions[0].expr)
        if value is None:
            return None
        if value.hasUnknown() and not value.isTrue():  # Yosys would take both branches.
            self._findings.wrappers[node.conditions[0].expr.syntax] = ["(|("], [") === 1'b1)"]
        self.check(node.ifTrue if value.isTrue() else node.ifFalse)
        return VisitAction.Skip

    def _case(self, node: Any) -> None:
        """Yosys takes x in a label for a wildcard. No signal is ever x, so such a label never matches."""
        if node.condition.name not in ("Normal", "WildcardJustZ"):
            return
        if "x" in self._unknown_digits(node.expr):
            self._findings.cannot_simulate(node, "a case on a constant that holds x")
        written = [item for item in node.syntax.items if item.kind == SyntaxKind.StandardCaseItem]
        for item, syntax in zip(node.items, written):
            digits = [self._unknown_digits(label) for label in item.expressions]
            if node.condition.name == "Normal" and {"z"} in digits:
                self._findings.cannot_simulate(node, "a case that tests for z")
            labels = [label for label in syntax.expressions if not isinstance(label, pyslang.parsing.Token)]
            kept = [piece for label, each in zip(labels, digits) if "x" not in each for piece in (",", label)]
            pieces: Pieces | None = None
            if len(kept) < 2 * len(labels):
                pieces = [*kept[1:], ":", syntax.clause] if kept else []
                self._findings.was_misread(syntax, "a case with x in a label")
            self._findings.replace(syntax, pieces)

    def _unknown_digits(self, expression: Any) -> set[str]:
        """Return which of x and z the expression holds, if it is a constant."""
        value = self._constant(expression)
        if value is None or not value.hasUnknown() or not isinstance(value.value, pyslang.SVInt):
            return set()
        return {
            digit for digit, count in (("x", value.value.countXs()), ("z", value.value.countZs())) if count
        }

    def _for_loop(self, node: Any) -> None:
        """Yosys unrolls a loop until its condition is a constant 0, so `i < signal` needs a fixed bound."""
        test = node.stopExpr
        if test is None or test.kind != ExpressionKind.BinaryOp or not test.op.name.startswith("LessThan"):
            return
        limit = without_conversions(test.right)
        is_narrow = not limit.type.isSigned and limit.type.bitWidth <= _WIDEST_LOOP_BOUND
        if is_narrow and self._constant(limit) is None and not self._usage.of(test).writes:
            counter, bound = without_conversions(test.left).syntax, limit.syntax
            before = ["((", counter, ") >= 2 ** $bits(", bound, ") ? 1'b0 : ("]
            self._findings.wrappers[test.syntax] = before, ["))"]

    def _disable(self, node: Any) -> Any:
        """Leaving a block is breaking out of a loop that runs once."""
        findings, target = self._findings, node.target.symbol.syntax
        around = list(ancestors(node.syntax))
        if target in around and target.kind == SyntaxKind.TaskDeclaration:
            findings.replace(node.syntax, ["return;"])
        elif target in around and target.kind == SyntaxKind.SequentialBlockStatement and not _escapes(target):
            flag = f"skerry_left{target.sourceRange.start.offset}"
            findings.replace(node.syntax, [f"begin {flag} = 1; break; end"])
            for loop in around[: around.index(target)]:
                if loop.kind in LOOPS:
                    earlier = findings.wrappers.get(loop, (["begin"], ["end"]))[1]
                    findings.wrappers[loop] = (
                        ["begin"],
                        list(dict.fromkeys([f"if ({flag}) break;", *earlier])),
                    )
            declarations = [item for item in target.items if not item.kind.name.endswith("Statement")]
            once = (
                f"automatic bit {flag} = 0, {flag}_done; for ({flag}_done = 0; !{flag}_done; {flag}_done = 1)"
            )
            head = [target.label, target.begin, target.blockName, *declarations]
            findings.replace(
                target, [*head, once, "begin", *list(target.items)[len(declarations) :], "end end"]
            )
        else:
            findings.cannot_build(node, "this use of disable")
        return VisitAction.Skip

    def _timed(self, node: Any) -> None:
        self._timing(node, node.timing)

    def _assignment(self, node: Any) -> None:
        timing = node.timingControl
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
            if node.isDeferred:
                self._findings.cannot_simulate(node, "a deferred assertion whose action assigns")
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
        left, right = self._unknown_digits(node.left), self._unknown_digits(node.right)
        syntax, digits = node.syntax, left | right
        while syntax is not None and syntax.kind == SyntaxKind.ParenthesizedExpression:
            syntax = syntax.expression
        if syntax is None:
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
        if any(self._usage.of(operand).writes for operand in operands):
            self._findings.cannot_simulate(
                operands[0], "an assignment in an operand that may not be evaluated"
            )

    def _element(self, node: Any) -> None:
        """Yosys takes the index of a memory to be unsigned."""
        index = node.selector
        if node.value.type.isUnpackedArray and index.type.isSigned and index.type.bitWidth < _INDEX_BITS:
            syntax = without_conversions(index).syntax
            self._findings.wrappers[syntax] = [f"{_INDEX_BITS}'($bits(", *syntax, ")'("], ["))"]
            self._findings.was_misread(node, "a signed index")

    def _call(self, node: Any) -> Any:
        findings, name = self._findings, node.subroutineName
        if name in vocabulary.STOPS or vocabulary.REPORTS.fullmatch(name):
            return self._report(node)
        if name in vocabulary.ANSWERS or name in vocabulary.IMAGE_TASKS:
            return VisitAction.Skip
        if not node.type.isVoid and self._constant(node) is not None:
            if name == "$isunknown":
                findings.replace(node.syntax, None)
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
        if subroutine in self._subroutines:
            return
        self._subroutines.add(subroutine)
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


def _escapes(block: Any) -> bool:
    """Return whether a break or continue in the block belongs to a loop around it."""
    jumps: list[Any] = []
    block.visit(lookup_table={SyntaxKind.JumpStatement: jumps.append})
    owners = (next(each for each in ancestors(jump) if each.kind in LOOPS or each is block) for jump in jumps)
    return any(owner is block for owner in owners)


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
