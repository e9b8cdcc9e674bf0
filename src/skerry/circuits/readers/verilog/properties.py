"""Concurrent assertions of the simple kinds, as conditions on present and past values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog.syntax import found, is_a

_NAMED = (SyntaxKind.PropertyDeclaration, SyntaxKind.SequenceDeclaration)
_DEFAULTS = (SyntaxKind.ClockingDeclaration, SyntaxKind.DefaultDisableDeclaration)


def clocked_check(assertion: Any) -> list[Any] | None:
    """Return the pieces of `@(clock) begin if (it fails)`, or None if the assertion is not that simple."""
    if assertion.parent.kind != SyntaxKind.ConcurrentAssertionMember:
        return None
    members = [member for member in _members_in_scope(assertion) if member.kind in (*_NAMED, *_DEFAULTS)]
    named = {member.name.valueText: member for member in members if member.kind in _NAMED}
    specs = [assertion.propertySpec]
    if is_a(name := _boolean(specs[0].expr), SyntaxKind.IdentifierName):
        declared = named.get(name.identifier.valueText)
        if declared and declared.kind == _NAMED[0] and not declared.portList and not len(declared.variables):
            specs.append(declared.propertySpec)
    defaults = {
        member.kind: member for member in members[::-1] if member.getFirstToken().rawText == "default"
    }
    clocks = [[spec.clocking] for spec in specs[::-1] if spec.clocking]
    if default := defaults.get(SyntaxKind.ClockingDeclaration):
        clocks.append(["@", default.event])
    disables = [*(spec.disable for spec in specs), defaults.get(SyntaxKind.DefaultDisableDeclaration)]
    active = next((["!(", disable.expr, ")"] for disable in disables if disable), ["1'b1"])

    implication = _implication(specs[-1].expr)
    uses_named = any(token.valueText in named for token in found(specs[-1].expr, TokenKind.Identifier))
    if not clocks or implication is None or uses_named:
        return None
    condition = ["(", implication.condition or "1'b1", ")"]
    for _ in range(implication.delay):
        condition = ["$past(", *active, "&&", *condition, ")"]
    return [*clocks[0], "begin if (", *active, "&&", *condition, "&& !(", *implication.consequence, "))"]


def _members_in_scope(node: Any) -> Iterator[Any]:
    while (node := node.parent) is not None:
        yield from getattr(node, "members", ())


class _Implication(NamedTuple):
    condition: Any
    delay: int
    consequence: list[Any]


def _boolean(node: Any) -> Any:
    """The expression, if a property or sequence is no more than one."""
    wrappers = (
        "SimplePropertyExpr",
        "SimpleSequenceExpr",
        "ParenthesizedPropertyExpr",
        "ParenthesizedSequenceExpr",
    )
    while node.kind.name in wrappers and not getattr(node, "repetition", None):
        node = node.expr
    return None if node.kind.name.endswith(("PropertyExpr", "SequenceExpr")) else node


def _claim(node: Any) -> list[Any] | None:
    """Return the pieces of `b` or of `not b`."""
    while node.kind == SyntaxKind.ParenthesizedPropertyExpr:
        node = node.expr
    if node.kind == SyntaxKind.UnaryPropertyExpr and node.op.rawText == "not":
        inner = _claim(node.expr)
        return inner and ["!(", *inner, ")"]
    return None if _boolean(node) is None else [_boolean(node)]


def _implication(node: Any) -> _Implication | None:
    """Take apart the forms `b`, `a |-> b`, `a |=> b` and `a |-> ##2 b`."""
    while node.kind == SyntaxKind.ParenthesizedPropertyExpr:
        node = node.expr
    if node.kind != SyntaxKind.ImplicationPropertyExpr:
        claim = _claim(node)
        return None if claim is None else _Implication(None, 0, claim)
    delay, right = int(node.op.rawText == "|=>"), node.right
    if right.kind == SyntaxKind.SimplePropertyExpr and right.expr.kind == SyntaxKind.DelayedSequenceExpr:
        step, *others = right.expr.elements
        if right.expr.first or others or not is_a(step.delayVal, SyntaxKind.IntegerLiteralExpression):
            return None
        delay, right = delay + int(step.delayVal.literal.valueText), step.expr
    condition, consequence = _boolean(node.left), _claim(right)
    return None if condition is None or consequence is None else _Implication(condition, delay, consequence)
