"""Questions about slang's syntax trees."""

import re
from typing import Any

from pyslang.parsing import Token, TokenKind
from pyslang.syntax import SyntaxKind

REPORTS = re.compile(
    r"\$(f?(display|write|strobe|monitor)[bho]?|monitoro(n|ff)|dump\w+|fflush|fclose|info|warning|timeformat"
    r"|printtimescale|writemem[bh])"
)
_TRI_STATE_GATES = ("bufif0", "bufif1", "notif0", "notif1")
_NAMES = (SyntaxKind.IdentifierName, SyntaxKind.IdentifierSelectName)
_LITERALS = (SyntaxKind.IntegerVectorExpression, SyntaxKind.UnbasedUnsizedLiteralExpression)
_ASSIGNMENTS = (SyntaxKind.AssignmentExpression, SyntaxKind.NonblockingAssignmentExpression)
SIGNALS = (SyntaxKind.DataDeclaration, SyntaxKind.NetDeclaration, SyntaxKind.PortDeclaration)
_DECLARATIONS = (*SIGNALS, SyntaxKind.ParameterDeclarationStatement)
_PULL_TOKENS = (
    TokenKind.Supply0Keyword,
    TokenKind.Supply1Keyword,
    TokenKind.Tri0Keyword,
    TokenKind.Tri1Keyword,
)


def found(node: Any, *kinds: Any) -> list[Any]:
    """The nodes or tokens of these kinds, at any depth."""
    items: list[Any] = []
    node.visit(lookup_table=dict.fromkeys(kinds, items.append))
    return items


def is_a(child: Any, kind: Any) -> bool:
    return child is not None and child.kind == kind


def _read_names(node: Any) -> list[Any]:
    """The signals that are read, other than by the tasks that only report."""
    reports = (
        call for call in found(node, SyntaxKind.InvocationExpression) if REPORTS.fullmatch(system_name(call))
    )
    skipped = {name.identifier.location for call in reports for name in found(call, *_NAMES)}
    return [name for name in found(node, *_NAMES) if name.identifier.location not in skipped]


def system_name(expression: Any) -> str:
    if expression.kind == SyntaxKind.InvocationExpression:
        expression = expression.left
    return expression.systemIdentifier.valueText if expression.kind == SyntaxKind.SystemName else ""


def has_digit(node: Any, digits: str) -> bool:
    """Whether the expression is made of literals, and has one of these digits."""
    if node.kind == SyntaxKind.ConditionalExpression:
        return has_digit(node.left, digits) or has_digit(node.right, digits)
    if node.kind == SyntaxKind.MultipleConcatenationExpression:
        return any(has_digit(literal, digits) for literal in found(node.concatenation, *_LITERALS))
    return node.kind in _LITERALS and any(digit in node.getLastToken().rawText.lower() for digit in digits)


def clocked_block(node: Any) -> Any:
    """The statement with edges that holds the node, or None."""
    while node is not None and node.kind != SyntaxKind.TimingControlStatement:
        node = node.parent
    edges = node is not None and found(node.timingControl, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword)
    return node if edges else None


def is_only_written(assignment: Any, arrays: set[str]) -> bool:
    """Whether it is to a word of an array that its clocked block never reads, and writes only with =."""
    name = assignment.left.getFirstToken().valueText
    if name not in arrays or (block := clocked_block(assignment)) is None:
        return False
    writes = [item.left.getFirstToken().valueText for item in found(block, SyntaxKind.AssignmentExpression)]
    uses = [token.valueText for token in found(block, TokenKind.Identifier)]
    return uses.count(name) == writes.count(name)


def unheeded(statement: Any) -> set[str]:
    """The names that a statement with a sensitivity list reads, and neither writes nor waits for."""
    events = found(statement.timingControl, SyntaxKind.SignalEventExpression)
    if not events or any(event.edge.rawText for event in events):
        return set()
    heeded = {_text(name) for name in _read_names(statement.timingControl)}
    for name in _read_names(statement.timingControl):
        if not found(name, SyntaxKind.BitSelect):
            heeded.add(name.identifier.valueText)
    for assignment in found(statement.statement, *_ASSIGNMENTS):
        target = assignment.left
        parts = target.expressions if target.kind == SyntaxKind.ConcatenationExpression else [target]
        heeded |= {part.getFirstToken().valueText for part in parts if not isinstance(part, Token)}
    read = _read_names(statement.statement)
    return {name.identifier.valueText for name in read if _text(name) not in heeded} - heeded


def _text(name: Any) -> str:
    return "".join(str(name).split())


def is_stub(module: Any) -> bool:
    """Whether it has outputs and nothing that could drive them."""
    if any(member.kind not in _DECLARATIONS for member in module.members):
        return False
    declarations = found(module, *SIGNALS, SyntaxKind.ImplicitAnsiPort)
    is_driven = any(found(item, TokenKind.Equals, *_PULL_TOKENS) for item in declarations)
    return bool(found(module, TokenKind.OutputKeyword)) and not is_driven


def has_tri_states(node: Any) -> bool:
    gates = found(node, SyntaxKind.PrimitiveInstantiation)
    return any(gate.type.rawText in _TRI_STATE_GATES for gate in gates) or any(
        has_digit(literal, "z") for literal in found(node, *_LITERALS)
    )
