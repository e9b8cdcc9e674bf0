"""Rewrite the branches and loops that Yosys does not take, or takes otherwise than a simulator."""

from typing import Any

from pyslang.ast import ExpressionKind, StatementKind, VisitAction
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog.findings import Findings, Pieces
from skerry.circuits.readers.verilog.syntax import LOOPS, ancestors, found, separated
from skerry.circuits.readers.verilog.usage import (
    UsageFinder,
    constant_of,
    unknown_digits,
    without_conversions,
)

_WIDEST_BOUND = 10  # bits of a signal that ends a loop


class ControlFlowAudit:
    def __init__(self, findings: Findings, usage: UsageFinder, scope: Any) -> None:
        self._findings, self._usage, self._scope = findings, usage, scope

    def known_condition(self, node: Any) -> None:
        """Yosys would take both branches of an `if` whose condition is x as the design starts."""
        self._findings.wrappers[_text_of(node.conditions[0].expr)] = ["(|("], [")) === 1'b1"]

    def case(self, node: Any) -> None:
        """Yosys takes x in a label for a wildcard. No signal is ever x, so such a label never matches."""
        kind, labels = node.condition.name, [label for item in node.items for label in item.expressions]
        varying = [label for label in labels if constant_of(label, self._scope) is None]
        if not varying and unknown_digits(node.expr, self._scope):
            self.case_as_tests(node)
            return
        if any(map(self._holds_unknown, [node.expr, *(varying if kind != "WildcardXOrZ" else ())])):
            self._findings.cannot_simulate(
                node, "x or z in a case's selector, or beside a signal in its label"
            )
        if kind not in ("Normal", "WildcardJustZ"):
            return
        for item, syntax in zip(node.items, _labelled_items(node)):
            digits = [unknown_digits(label, self._scope) for label in item.expressions]
            if node.condition.name == "Normal" and {"z"} in digits:
                self._findings.cannot_simulate(node, "a case that tests for z")
            labels = separated(syntax.expressions)
            kept = [piece for label, each in zip(labels, digits) if "x" not in each for piece in (",", label)]
            pieces: Pieces | None = None
            if len(kept) < 2 * len(labels):
                pieces = [*kept[1:], ":", syntax.clause] if kept else []
                self._findings.was_misread(syntax, "a case with x in a label")
            self._findings.replace(syntax, pieces)

    def _holds_unknown(self, expression: Any) -> bool:
        expression = without_conversions(expression)
        if expression.kind == ExpressionKind.Concatenation:
            return any(map(self._holds_unknown, expression.operands))
        return bool(unknown_digits(expression, self._scope))

    def case_as_tests(self, node: Any) -> None:
        """In an initial block Yosys carries out the default too, so a case there becomes a chain of `if`."""
        kind, selector = node.condition.name, node.syntax.expr
        labels = [separated(item.expressions) for item in _labelled_items(node)]
        if kind != "Normal" and unknown_digits(node.expr, self._scope):
            self._findings.cannot_simulate(node, "a case with wildcards on a constant that holds x or z")
        given = (label for item in node.items for label in item.expressions)
        if kind == "WildcardJustZ" and any("x" in unknown_digits(label, self._scope) for label in given):
            self._findings.cannot_simulate(node, "x in a label of a casez in an initial block")
        if self._usage.of(node.expr).writes:
            self._findings.cannot_simulate(node, "an assignment in the selector of this case")
        # All labels and the selector are sized together, as the branches of one ?: are.
        sizes = [piece for each in labels for label in each for piece in ("1'b0 ? (", label, ") :")]
        sized = ["(", *sizes, "(", selector, "))"]
        operator = "===" if kind == "Normal" else "==?"
        pieces: Pieces = ["begin"]
        for item, each in zip(_labelled_items(node), labels):
            if kind == "Inside":
                tests = ["|| ((", selector, ") inside {", *item.expressions, "})"]
            else:
                tests = [piece for label in each for piece in ("|| (", *sized, operator, "(", label, "))")]
            pieces += ["if ((1'b0", *tests, ") === 1'b1) begin", item.clause, "end else"]
        default = next(
            (item.clause for item in node.syntax.items if item.kind == SyntaxKind.DefaultCaseItem), ";"
        )
        self._findings.replace(node.syntax, [*pieces, default, "end"])
        self._findings.was_misread(node, "a case in an initial block")

    def loop(self, node: Any) -> None:
        syntax, findings = node.syntax, self._findings
        if node.kind == StatementKind.RepeatLoop:
            self._repeat(node)
        elif node.kind == StatementKind.DoWhileLoop:
            test = [
                "for (bit skerry_first = 1; skerry_first ? 1'b1 : |(",
                syntax.expr,
                "); skerry_first = 0)",
            ]
            findings.replace(syntax, [*test, syntax.statement])
        elif node.kind == StatementKind.ForeverLoop:
            findings.replace(syntax, ["while (1'b1)", syntax.statement])
        elif self._bound(node.stopExpr if node.kind == StatementKind.ForLoop else node.cond):
            return
        if not self._counts_by_itself(node):
            findings.has_open_loops = True

    def _is_narrow_signal(self, expression: Any) -> bool:
        kind = without_conversions(expression).type
        is_narrow = kind.isIntegral and not kind.isSigned and kind.bitWidth <= _WIDEST_BOUND
        return is_narrow and constant_of(expression, self._scope) is None

    def _repeat(self, node: Any) -> None:
        count = node.syntax.expr
        test: Pieces = ["skerry_done < skerry_count"]
        if self._is_narrow_signal(node.count):
            test = ["skerry_done >= 2 ** $bits(", count, ") ? 1'b0 :", *test]
        size = "$bits(", count, ")'(", count, ")"
        head = ["for (int skerry_count =", *size, ", skerry_done = 0;", *test, "; skerry_done++)"]
        self._findings.replace(node.syntax, [*head, node.syntax.statement])

    def _bound(self, test: Any) -> bool:
        """Yosys unrolls a loop until its condition is a constant 0, so `i < signal` needs a fixed bound."""
        if test is None or test.kind != ExpressionKind.BinaryOp or not test.op.name.startswith("LessThan"):
            return False
        limit = without_conversions(test.right)
        is_plain = limit.kind.name.endswith(("Value", "Select", "MemberAccess"))
        if not is_plain or not self._is_narrow_signal(limit) or self._usage.of(test).writes:
            return False
        # The counter keeps the width that it has in the loop's own test, where it may wrap round.
        counter = ["{1'b0 ? (", limit.syntax, ") : (", _text_of(test.left), ")}"]
        before = ["((", *counter, ">= 2 ** $bits(", limit.syntax, ")) === 1'b1 ? 1'b0 : ("]
        self._findings.wrappers[test.syntax] = before, ["))"]
        return True

    def _counts_by_itself(self, node: Any) -> bool:
        """Return whether the loop's head reads nothing but its own counters."""
        if node.kind == StatementKind.RepeatLoop:
            return constant_of(node.count, self._scope) is not None
        if node.kind != StatementKind.ForLoop or node.stopExpr is None:
            return False
        counters = {write.symbol for step in node.steps for write in self._usage.of(step).writes}
        starts = [*node.initializers, *(variable.initializer for variable in node.loopVars)]
        head = [part for part in (*starts, node.stopExpr, *node.steps) if part is not None]
        return all(read.symbol in counters for part in head for read in self._usage.of(part).reads)

    def disable(self, node: Any) -> Any:
        """Leaving a block is breaking out of a loop that runs once."""
        findings, target = self._findings, node.target.symbol.syntax
        around = list(ancestors(node.syntax))
        if target in around and target.kind == SyntaxKind.TaskDeclaration:
            findings.replace(node.syntax, ["return;"])
        elif target in around and target.kind == SyntaxKind.SequentialBlockStatement and not _escapes(target):
            flag = f"skerry_left{target.sourceRange.start.offset}"
            findings.replace(node.syntax, [f"begin {flag} = 1; break; end"])
            for loop in (
                each for each in around[: around.index(target)] if each.kind in LOOPS or _is_named(each)
            ):
                after = findings.wrappers.get(loop, (["begin"], ["end"]))[1]
                findings.wrappers[loop] = ["begin"], list(dict.fromkeys([f"if ({flag}) break;", *after]))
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


def _text_of(expression: Any) -> Any:
    return without_conversions(expression).syntax


def _labelled_items(case: Any) -> list[Any]:
    return [item for item in case.syntax.items if item.kind == SyntaxKind.StandardCaseItem]


def _is_named(node: Any) -> bool:
    """A named block may itself become a loop."""
    return node.kind == SyntaxKind.SequentialBlockStatement and bool(node.blockName or node.label)


def _escapes(block: Any) -> bool:
    """Return whether a break or continue in the block belongs to a loop around it."""
    jumps = found(block, SyntaxKind.JumpStatement)
    owners = (next(each for each in ancestors(jump) if each.kind in LOOPS or each is block) for jump in jumps)
    return any(owner is block for owner in owners)
