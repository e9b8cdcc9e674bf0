"""A synchronous circuit as arrays, whatever file it came from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skerry.compiled import Bytes, Flags, Indices, Ints

NO_FUNCTION = -1
UNKNOWN = 2  # a latch's initial value where the file gives none


class Function(NamedTuple):
    """What a gate computes: whether any cube matches its inputs or, with `parity`, their exclusive or.

    A cube has a character for each input: 0, 1, or - for either.
    """

    width: int
    cubes: tuple[str, ...] = ()
    inverted: bool = False
    parity: bool = False


ZERO = Function(0)
ONE = Function(0, ("",))


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """Nodes are numbered so that every gate follows its fan-ins, and all latches share one clock.

    Primary inputs, constants and latch values are nodes with no fan-in and weight 0. Latches, inputs and
    outputs keep the file's order, and the names within each of these three lists are distinct. A gate may
    take the same node twice.

    RepCut's graph has no logic, latches or inputs. Its sinks are the outputs, and any node may have a weight.
    """

    source: str
    fanin_start: Ints  # node n takes fanins[fanin_start[n] : fanin_start[n + 1]]
    fanins: Indices
    weights: Ints
    latch_values: Indices
    latch_inputs: Indices  # the node that gives each latch's next state
    output_nodes: Indices
    input_nodes: Indices
    latch_names: list[str]
    output_names: list[str]
    names: dict[int, str]  # by node, for those that have one
    functions: list[Function]  # each distinct function once
    function_of: Indices  # by node: an index into `functions`, or NO_FUNCTION
    latch_inverted: Flags  # the next state is the complement of its node
    output_inverted: Flags
    latch_initial: Bytes  # 0, 1 or UNKNOWN
    graph_ids: Ints | None = None  # each node's id in RepCut's graph
    notes: list[str] = field(default_factory=list)  # what the reader assumed, for the user to see

    @property
    def node_count(self) -> int:
        return len(self.weights)

    @property
    def gate_count(self) -> int:
        return int(np.count_nonzero((self.weights > 0) | (np.diff(self.fanin_start) > 0)))

    @property
    def has_logic(self) -> bool:
        return self.graph_ids is None

    def name(self, node: int) -> str:
        return self.names.get(int(node)) or f"n{node}"

    def __repr__(self) -> str:
        return (
            f"<Netlist {self.source}: {self.gate_count:,} gates, {len(self.latch_values):,} latches, "
            f"{len(self.input_nodes):,} inputs, {len(self.output_nodes):,} outputs>"
        )


def distinct(names: list[str]) -> list[str]:
    """The names, with ~2, ~3 and so on after those that repeat."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    copies: dict[str, int] = {}
    renamed = []
    for name in names:
        unique = name
        if name in copies:
            while unique in taken:
                copies[name] += 1
                unique = f"{name}~{copies[name]}"
            taken.add(unique)
        else:
            copies[name] = 1
        renamed.append(unique)
    return renamed
