"""Write the parsed design out again, so that Yosys builds what a simulator would run.

Yosys follows the rules of synthesis: it trusts hints such as parallel_case, guesses which of several edges is
the clock, and knows no $finish. So hints are dropped here, and the rest is put in forms that pass through
Yosys untouched, for `cells` and `elaborated` to find again:

- a stop, a memory image or what cannot be simulated becomes $display("skerry:N:"), for `marks[N]`;
- several edges become one, of an exclusive or over them and `EDGES_TAG`;
- a pull-up or pull-down becomes an attribute.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pyslang.parsing import Token, TokenKind
from pyslang.syntax import SyntaxKind

from skerry.circuits.readers.verilog.marks import (
    EDGES_TAG,
    PULL,
    PULL_SOURCE,
    Mark,
    RewrittenText,
    staged_top,
)
from skerry.circuits.readers.verilog.parsing import ParsedDesign
from skerry.circuits.readers.verilog.properties import clocked_check
from skerry.circuits.readers.verilog.syntax import (
    REPORTS,
    SIGNALS,
    clocked_block,
    found,
    has_digit,
    has_tri_states,
    is_a,
    is_only_written,
    is_stub,
    system_name,
    unheeded,
)

Pieces = list[Any]  # nodes, tokens, text and functions to call, in the order in which they are written

_STOPS = ("$stop", "$finish", "$error", "$fatal")
_ANSWERS = {  # with no plusargs, no files to write and no unknown values
    "$test$plusargs": "0",
    "$value$plusargs": "0",
    "$fopen": "32'h80000003",
    "$isunknown": "1'b0",
}
_NOT_BITS = ("RealType", "ShortRealType", "RealTimeType", "StringType", "EventType", "CHandleType")
_DELAY_TOKENS = (TokenKind.IntegerLiteral, TokenKind.RealLiteral, TokenKind.TimeLiteral, TokenKind.Identifier)
_PULLS = {"tri0": 0, "supply0": 0, "pulldown": 0, "tri1": 1, "supply1": 1, "pullup": 1}


class Rewriter:
    def __init__(self, design: ParsedDesign, image_folders: dict[int, str]) -> None:
        """`image_folders` says, by mark, where an image lies that is not in the current folder."""
        self.design, self.image_folders = design, image_folders
        self.result = RewrittenText(top=design.top, port_order=design.port_order())
        self._in_initial = False
        self._signals: set[str] = set()  # of the current module, like the next
        self._arrays: set[str] = set()
        kinds = {
            "ModuleDeclaration": self._module,
            "ModuleHeader": self._header,
            "AttributeInstance": self._attribute,
            "ExpressionStatement": self._statement,
            "InvocationExpression": self._call,
            "EventControlWithExpression": self._events,
            "TimingControlStatement": self._timed_statement,
            "TimingControlExpression": self._timed_expression,
            "AlwaysCombBlock": lambda node: ["always @*", node.statement],  # or Yosys would allow no latch
            "InitialBlock": self._initial,
            "CaseStatement": self._case,
            "ConditionalStatement": self._without_hint,
            "ImmediateAssertStatement ImmediateAssumeStatement": self._immediate_assertion,
            "ImmediateAssertionMember": lambda node: ["always @*", node.statement],
            "ConcurrentAssertionMember": self._concurrent_assertion,
            "AssertPropertyStatement AssumePropertyStatement": lambda node: [
                self._unsupported_property(node)
            ],
            "ImmediateCoverStatement CoverPropertyStatement": lambda node: [";"],
            "FinalBlock": lambda node: ["initial begin end"],
            "SpecifyBlock TimeUnitsDeclaration DPIExport": lambda node: [],
            "PropertyDeclaration SequenceDeclaration DefaultDisableDeclaration": lambda node: [],
            "ClockingDeclaration": lambda node: None if len(node.items) else [],
            "NetDeclaration ImplicitAnsiPort PortDeclaration": self._net,
            "DataDeclaration": self._variable,
            "ContinuousAssign": self._without_delay,
            "PrimitiveInstantiation": self._primitive,
            "CaseEqualityExpression CaseInequalityExpression": self._case_equality,
        }
        self._handlers: dict[Any, Callable[[Any], Pieces | None]] = {
            getattr(SyntaxKind, kind): handler for names, handler in kinds.items() for kind in names.split()
        }

    def text(self) -> RewrittenText:
        pieces: Pieces = []
        for member, is_needed in self.design.members():
            pieces += _net_type_directives(member)
            if is_needed:
                pieces.append(member)
                self.result.has_tri_states = self.result.has_tri_states or has_tri_states(member)
        self.result.text = " ".join(self._words(pieces))
        return self.result

    def _words(self, pieces: Pieces) -> Iterator[str]:
        """A new line starts wherever the original's does, and `places` says which that is."""
        waiting, places = pieces[::-1], self.result.places
        while waiting:
            piece = waiting.pop()
            if isinstance(piece, Token):
                if not (word := piece.rawText):
                    continue
                if (not piece.isOnSameLine or not places) and (
                    [place := self.design.place(piece.location)] != places[-1:]
                ):
                    places.append(place)
                    yield "\n"
                # Escaped, a name cannot be taken for a keyword of a later standard.
                yield f"\\{piece.valueText}" if piece.kind == TokenKind.Identifier else word
            elif isinstance(piece, str):
                yield piece
            elif callable(piece):
                piece()
            elif piece is not None:
                handler = self._handlers.get(piece.kind)
                replaced = handler(piece) if handler else None
                if replaced is not None:
                    places.append(self.design.place(piece.getFirstToken().location))
                    yield "\n"
                waiting += (list(piece) if replaced is None else replaced)[::-1]

    def _mark(self, node: Any, kind: str, cause: str = "", argument: str = "1'b0") -> str:
        self.result.marks.append(Mark(kind, *self.design.place(node.getFirstToken().location), cause))
        return f'$display("skerry:{len(self.result.marks) - 1}:%h", {argument});'

    def _module(self, node: Any) -> Pieces | None:
        declarations = found(node, *SIGNALS, SyntaxKind.ImplicitAnsiPort)
        declared = [item for each in declarations for item in found(each, SyntaxKind.Declarator)]
        self._signals = {item.name.valueText for item in declared}
        self._arrays = {item.name.valueText for item in declared if len(item.dimensions)}
        if not is_stub(node):
            return None
        cause = f"module {node.header.name.valueText} is empty or a black box; every module needs a body"
        return [node.header, *node.members, "initial", self._mark(node, "fault", cause), node.endmodule]

    def _header(self, node: Any) -> Pieces | None:
        if node.name.valueText != self.design.top:
            return None
        return [staged_top(self.design.top) if is_a(child, TokenKind.Identifier) else child for child in node]

    def _attribute(self, node: Any) -> Pieces:
        specs = found(node, SyntaxKind.AttributeSpec)
        return ["(* keep *)"] if any(spec.name.valueText == "keep" for spec in specs) else []

    def _initial(self, node: Any) -> Pieces:
        def set_flag(value: bool) -> Callable[[], None]:
            return lambda: setattr(self, "_in_initial", value)

        return [set_flag(True), *node, set_flag(False)]

    def _statement(self, node: Any) -> Pieces | None:
        expression = node.expr
        if expression.kind == SyntaxKind.NonblockingAssignmentExpression:
            if self._in_initial:
                return [expression.left, "=", expression.right, ";"]
            if expression.right.kind != SyntaxKind.TimingControlExpression:
                self.result.delays.setdefault("", "")
            if has_digit(expression.right, "z?") and clocked_block(node) is not None:
                return ["begin", *node, self._mark(node, "unsupported", "a register that holds z"), "end"]
        # Yosys makes a memory only of an array that is written with <=.
        if expression.kind == SyntaxKind.AssignmentExpression and is_only_written(expression, self._arrays):
            return [expression.left, "<=", expression.right, ";"]
        name = system_name(expression)
        if name in _STOPS:
            return [self._mark(node, name)]
        if REPORTS.fullmatch(name):
            return [";"]
        if name in ("$readmemh", "$readmemb") and found(expression, SyntaxKind.OrderedArgument):
            file, *rest = expression.arguments.parameters
            folder = self.image_folders.get(len(self.result.marks), "")
            path = ["{", _string(folder), ", string'(", file, ")}"]
            mark = self._mark(node, "image", argument="skerry_image")
            naming = ["begin automatic bit [4095:0] skerry_image = {>>{string'(", file, ")}};", mark]
            return [*naming, name, "(string'(", *path, ")", *rest, "); end"]
        return None

    def _call(self, node: Any) -> Pieces | None:
        answer = _ANSWERS.get(system_name(node))
        return [answer] if answer else None

    def _events(self, node: Any) -> Pieces | None:
        events = found(node.expr, SyntaxKind.SignalEventExpression)
        directions = [event.edge.rawText for event in events]
        if not any(directions) or directions in (["posedge"], ["negedge"]):
            return None
        if any(event.iffClause for event in events):
            return None
        pieces: Pieces = [f"@(posedge ^{{32'd{EDGES_TAG}"]
        for event, direction in zip(events, directions):
            for sign in {"posedge": [""], "negedge": ["~"]}.get(direction, ["", "~"]):
                pieces += [f", {sign}1'(", event.expr, ")"]
        return [*pieces, "})"]

    def _timed_statement(self, node: Any) -> Pieces | None:
        """A block that misses a change of what it reads keeps stale values, which no gate does."""
        if not (missing := unheeded(node) & self._signals):
            return None
        mark = self._mark(node, "unsupported", f"a sensitivity list that lacks {min(missing)}")
        return [node.timingControl, "begin", node.statement, mark, "end"]

    def _timed_expression(self, node: Any) -> Pieces | None:
        """A delay as in `q <= #1 d` is taken to be shorter than the clock's phases."""
        is_delay = node.timing.kind == SyntaxKind.DelayControl
        if not is_delay or node.parent.kind != SyntaxKind.NonblockingAssignmentExpression:
            return None
        self._note_delay(node.timing, "<=")
        return [node.expr]

    def _note_delay(self, delay: Any, use: str) -> None:
        length = "".join(token.rawText for token in found(delay, *_DELAY_TOKENS))
        place = "{}, line {}".format(*self.design.place(delay.getFirstToken().location))
        self.result.delays.setdefault("" if length == "0" else use + length, place)

    def _without_delay(self, node: Any) -> Pieces | None:
        if node.delay is None:
            return None
        self._note_delay(node.delay, "net")
        return [child for child in node if child is None or child.kind != node.delay.kind]

    def _without_hint(self, node: Any) -> Pieces | None:
        if not (hint := node.uniqueOrPriority):
            return None
        return [child for child in node if child is None or child.kind != hint.kind]

    def _case(self, node: Any) -> Pieces | None:
        labels = (label for item in node.items for label in getattr(item, "expressions", ()))
        if node.caseKeyword.rawText == "case" and any(has_digit(label, "z") for label in labels):
            mark = self._mark(node, "unsupported", "a case that tests for z")
            return ["begin", *(self._without_hint(node) or node), mark, "end"]
        return self._without_hint(node)

    def _immediate_assertion(self, node: Any) -> Pieces:
        passed = node.action.statement or ";"
        return ["begin if (", node.expr, ") begin", passed, "end else", self._mark(node, "assertion"), "end"]

    def _concurrent_assertion(self, member: Any) -> Pieces:
        node = member.statement
        if node.kind not in (SyntaxKind.AssertPropertyStatement, SyntaxKind.AssumePropertyStatement):
            return ["initial begin end"]
        if (check := clocked_check(node)) is None:
            return ["initial", self._unsupported_property(node)]
        return ["always", *check, self._mark(node, "assertion"), "end"]

    def _unsupported_property(self, node: Any) -> str:
        return self._mark(node, "unsupported", "an assertion over a sequence")

    def _variable(self, node: Any) -> None:
        if node.type.kind.name in _NOT_BITS and node.parent.kind != SyntaxKind.FunctionDeclaration:
            cause = f"a variable of type {node.type.getFirstToken().rawText} cannot be made of gates"
            self._mark(node, "suspect", cause)

    def _net(self, node: Any) -> Pieces | None:
        is_net = node.kind == SyntaxKind.NetDeclaration
        holder = node if is_net else node.header
        net_type = getattr(holder, "netType", None)
        children = (self._without_delay(node) if is_net else None) or list(node)
        if not isinstance(net_type, Token) or net_type.rawText not in _PULLS:
            return children if is_net and node.delay else None
        flat = [part for child in children for part in (holder if is_a(child, holder.kind) else [child])]
        plain = ["wire" if is_a(child, net_type.kind) else child for child in flat]
        return [f"(* {PULL}={_PULLS[net_type.rawText]} *)", *plain]

    def _primitive(self, node: Any) -> Pieces | None:
        if node.type.rawText not in _PULLS:
            return self._without_delay(node)
        pins = found(node, SyntaxKind.OrderedPortConnection)
        nets = ["{", *[piece for pin in pins for piece in (",", pin)][1:], "}"]
        name = f"skerry_pull{len(self.result.places)}"
        attribute = f"(* {PULL_SOURCE}={_PULLS[node.type.rawText]} *)"
        return [attribute, "wire [$bits(", *nets, f") - 1:0] {name} =", *nets, ";"]

    def _case_equality(self, node: Any) -> Pieces | None:
        """No value is ever x. Yosys would not tell such a test from one for z."""
        if has_digit(node.left, "x") or has_digit(node.right, "x"):
            return ["1'b0" if node.kind == SyntaxKind.CaseEqualityExpression else "1'b1"]
        return None


def _string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def _net_type_directives(member: Any) -> Iterator[str]:
    for trivia in member.getFirstToken().trivia:
        directive = trivia.syntax()
        if is_a(directive, SyntaxKind.DefaultNetTypeDirective):
            yield f"`default_nettype {directive.netType.rawText}"
        elif is_a(directive, SyntaxKind.ResetAllDirective):
            yield "`resetall"
