"""A design as its file describes it: logic, and things that happen at the edges of any of its signals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from skerry.circuits.netlist import StopKind
from skerry.circuits.readers.clocking.logic import LogicGraph


@dataclass(slots=True, kw_only=True)
class Action:
    """Happens if `enable` is 1 when one of the `edges` rises or, with no edges, for as long as it is 1."""

    edges: tuple[int, ...]
    enable: int
    place: str
    data: list[int] = field(default_factory=list)
    address: list[int] = field(default_factory=list)
    first_bit: int = 0


@dataclass(slots=True)
class StoredBit:
    """A flip-flop or, if its one load has no edges, a level-sensitive latch."""

    name: str
    register: str  # the bits of a register are kept or dropped together
    value: int  # a source
    initial: int
    loads: list[Action]

    @property
    def is_transparent(self) -> bool:
        return bool(self.loads) and not self.loads[0].edges


@dataclass
class StoredArray:
    name: str
    width: int
    first_address: int
    initial: np.ndarray  # as in `Memory`
    writes: list[Action]


@dataclass
class ClockedDesign:
    source: str
    graph: LogicGraph = field(default_factory=LogicGraph)
    inputs: list[tuple[str, int]] = field(default_factory=list)  # name, source
    outputs: list[tuple[str, int]] = field(default_factory=list)
    bits: list[StoredBit] = field(default_factory=list)
    arrays: list[StoredArray] = field(default_factory=list)
    stops: list[tuple[StopKind, Action]] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)  # registers that stay although nothing reads them
    unnamed_clock: int | None = None  # a source that is the clock, but no input

    def add_bit(self, name: str, register: str, initial: int) -> StoredBit:
        self.bits.append(StoredBit(name, register, self.graph.source(), initial, []))
        return self.bits[-1]

    def actions(self) -> Iterator[Action]:
        for bit in self.bits:
            yield from bit.loads
        for array in self.arrays:
            yield from array.writes
        for _, action in self.stops:
            yield action

    def replace_literals(self, replace: Callable[[int], int]) -> None:
        self.outputs = [(name, replace(literal)) for name, literal in self.outputs]
        for action in self.actions():
            action.edges, action.enable = tuple(map(replace, action.edges)), replace(action.enable)
            action.data, action.address = list(map(replace, action.data)), list(map(replace, action.address))
