"""What the rewriting of a design leaves in it, to be found again once Yosys has elaborated it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

EDGES_TAG = 0x5CE2_2A17
PULL = "skerry_pull"  # on a net
PULL_SOURCE = "skerry_pull_source"  # on a copy of the nets that are pulled
STAGED_NAME = "skerry-design.sv"


def staged_top(name: str) -> str:
    """Yosys takes no top module whose name needs escaping."""
    return name if name.isidentifier() else "skerry_top"


class Mark(NamedTuple):
    kind: str  # a `StopKind`, "image", "unsupported" (by the simulator), "fault", or "suspect" if Yosys fails
    file: str
    line: int
    cause: str

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass
class RewrittenText:
    top: str
    port_order: list[str]
    text: str = ""
    places: list[tuple[str, int]] = field(
        default_factory=list
    )  # the file and line of each line from the second
    marks: list[Mark] = field(default_factory=list)
    has_tri_states: bool = False
    delays: dict[str, str] = field(
        default_factory=dict
    )  # a place for each kind that was dropped; "" for none

    @property
    def uneven_delay(self) -> str | None:
        """The place of a delay that could decide whether a clock or its data comes first."""
        kinds = [kind for kind in self.delays if kind]
        is_even = len(self.delays) == 1 and not any(kind.startswith("net") for kind in kinds)
        return self.delays[kinds[0]] if kinds and not is_even else None

    def place(self, staged: str) -> str | None:
        """The original place of the first one that Yosys names."""
        line = re.search(rf"{re.escape(STAGED_NAME)}:(\d+)", staged)
        if line is None or not 0 <= int(line[1]) - 2 < len(self.places):
            return None
        return "{}, line {}".format(*self.places[int(line[1]) - 2])
