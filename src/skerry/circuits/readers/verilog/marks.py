"""What the rewriting of a design leaves in it, to be found again once Yosys has elaborated it."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

EDGES_TAG = 0x5CE2_2A17
PULL = "skerry_pull"  # on a net
SUPPLY = "skerry_supply"  # on a net whose pull is stronger than any driver
PULL_SOURCE = "skerry_pull_source"  # on a copy of the nets that are pulled
STAGED_NAME = "skerry-design.sv"


def staged_top(name: str) -> str:
    """Yosys takes no top module whose name needs escaping."""
    return name if name.isidentifier() else "skerry_top"


class Mark(NamedTuple):
    kind: str  # a `StopKind`, "image" or "fault"
    file: str
    line: int
    cause: str

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass
class RewrittenText:
    top: str
    text: str = ""
    places: list[tuple[str, int]] = field(
        default_factory=list
    )  # the file and line of each line from the second
    marks: list[Mark] = field(default_factory=list)
    has_tri_states: bool = False
    assertions: list[tuple[range, Any]] = field(default_factory=list)  # the lines of each, and its syntax

    def place(self, staged: str) -> str | None:
        """The original place of the first one that Yosys names."""
        line = staged_line(staged)
        if line is None or not 0 <= line - 2 < len(self.places):
            return None
        return "{}, line {}".format(*self.places[line - 2])


def staged_line(staged: str) -> int | None:
    line = re.search(rf"{re.escape(STAGED_NAME)}:(\d+)", staged)
    return int(line[1]) if line else None
