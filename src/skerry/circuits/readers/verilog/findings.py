"""What the audit of a design has found, for the rewriting and for the building of its gates."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from skerry.circuits.readers.clocking.design import Timing
from skerry.circuits.readers.verilog.parsing import ParsedDesign

Pieces = list[Any]  # nodes, tokens, text and functions to call, in the order in which they are written


@dataclass
class Findings:
    design: ParsedDesign
    # Each of these is a place and a cause. Yosys will probably fail on the first kind.
    not_gates: list[str] = field(default_factory=list)
    obstacles: list[str] = field(
        default_factory=list
    )  # Yosys builds these, but not as a simulator runs them.
    misread: list[str] = field(default_factory=list)  # Release 0.2 built another circuit for these.

    replacements: dict[Any, Pieces | None] = field(default_factory=dict)  # by syntax; None leaves it
    wrappers: dict[Any, tuple[Pieces, Pieces]] = field(default_factory=dict)  # what goes before and after
    skipped_assertions: dict[Any, None] = field(default_factory=dict)  # their syntax, in order
    needed_assertions: set[Any] = field(default_factory=set)  # Their actions assign, so none may be skipped.

    longest_array: int = 0  # in elements
    has_open_loops: bool = False  # A loop might go on for as long as a signal says.

    registers: dict[str, Timing] = field(default_factory=dict)  # by name: the variables of clocked blocks
    lagging_nets: dict[str, Timing] = field(default_factory=dict)  # those with a delay, or assigned with <=

    given_z: dict[str, Any] = field(default_factory=dict)  # an assignment of z to each, with no clock
    read_at_start: dict[str, Any] = field(default_factory=dict)  # an initial block's read of each array
    inner_outputs: dict[str, str] = field(default_factory=dict)  # as `collapse_ports` takes them
    variables: dict[str, Any] = field(default_factory=dict)  # the symbols of all that always blocks assign

    def place(self, node: Any) -> str:
        """Return the file and line of a symbol, statement, expression or piece of syntax."""
        location = node.location if hasattr(node, "location") else node.sourceRange.start
        return "{}, line {}".format(*self.design.place(location))

    def cannot_build(self, node: Any, what: str, advice: str = "") -> None:
        self.not_gates.append(f"{self.place(node)}: {what} cannot be made of gates{advice}")

    def cannot_simulate(self, node: Any, what: str) -> None:
        self.obstacles.append(f"{self.place(node)}: skerry cannot simulate {what}")

    def was_misread(self, node: Any, what: str) -> None:
        self.misread.append(f"{what} ({self.place(node)})")

    def replace(self, syntax: Any, pieces: Pieces | None) -> None:
        """All instances of a module share its text, so they must agree on what becomes of it."""
        earlier = self.replacements.setdefault(syntax, pieces)
        if _words(earlier) != _words(pieces):
            self.cannot_simulate(syntax, "this with the different parameters that its instances have")

    def check_against(self, memories: Collection[str], latches: Collection[str]) -> None:
        """Some constructs do harm only if Yosys has made a memory or a latch of the variable."""
        for name, read in self.read_at_start.items():
            if name in memories:
                self.cannot_simulate(read, f"an initial block that reads the memory {name}")
        for name, assignment in self.given_z.items():
            if name in latches:
                self.cannot_simulate(assignment, "a register that holds z")

    def name_of(self, symbol: Any) -> str:
        """Return the name that Yosys gives to a signal."""
        return re.sub(r"\\(\S+) ", r"\1", symbol.hierarchicalPath).removeprefix(f"{self.design.top}.")


def _words(pieces: Pieces | None) -> list[str] | None:
    return None if pieces is None else [piece for piece in pieces if isinstance(piece, str)]
