"""The value of each net of an elaborated module, built when it is first asked for."""

import re
from collections import defaultdict
from collections.abc import Callable, Container
from typing import Any

from skerry.circuits.readers.clocking.logic import FALSE, TRUE, Lagged, LogicGraph
from skerry.circuits.readers.verilog.cells import Word, WordLogic, constant, number, resized
from skerry.circuits.readers.verilog.marks import EDGES_TAG, PULL, PULL_SOURCE, SUPPLY, RewrittenText
from skerry.errors import InputError

Cell = dict[str, Any]
Net = int | str  # a number, or one of the constants 0, 1, x and z

GATE = "gate"  # the type of a cell from a library. It has one output, and a `Function` of the pins A.
_TAG = [str(bit) for bit in constant(EDGES_TAG, 32)]
_OUTPUT_PINS = ("Y", "Q")
_MAX_DEPTH = 60  # of nets that wait for each other, which keeps within Python's stack


def bit_names(name: str, wire: dict[str, Any]) -> list[str]:
    width, first = len(wire["bits"]), wire.get("offset", 0)
    indices = range(first, first + width)
    return (
        [f"{name}[{index}]" for index in (indices[::-1] if wire.get("upto") else indices)]
        if width > 1
        else [name]
    )


def unmistakable(name: str, *signals: Container[str]) -> str:
    """An escaped name such as \\q[0] keeps its backslash if q is a signal too."""
    stems = (name[: select.start()] for select in re.finditer(r"\[", name))
    return f"\\{name}" if any(stem in each for stem in stems for each in signals) else name


class NetValues:
    """A net that may float has a second signal that says when. Its value is then 0, unless it is pulled up.

    A net that is not ready, because words form a loop or the path is long, gets a source to stand in for it.
    `stand_ins` tells what each of them means.
    """

    def __init__(
        self, module: dict[str, Any], text: RewrittenText, graph: LogicGraph, stateful: Callable[[Cell], Word]
    ) -> None:
        """`stateful` gives the output of a flip-flop, latch or read port."""
        self.module, self.text, self.graph, self.stateful = module, text, graph, stateful
        self.words = WordLogic(graph)
        self.inputs: dict[Net, int] = {}
        self.outside: dict[Net, int] = {}  # what an inout port is given while the design leaves it alone
        self.undriven: list[int] = []
        self.stand_ins: dict[int, int] = {}  # by node: a net, or minus a net for whether it floats
        self.drivers: dict[Net, list[tuple[Cell, int]]] = defaultdict(list)
        for cell in module["cells"].values():
            for pin in ("DATA",) if cell["type"].startswith("$memrd") else _OUTPUT_PINS:
                for position, net in enumerate(cell["connections"].get(pin, ())):
                    self.drivers[net].append((cell, position))
        self.floating_bits: Callable[[Cell], Word]  # of a read port; `ModuleArrays` provides it
        self.forces: dict[Net, tuple[int, int]] = {}  # whether a visible net is forced, and to what
        self.lags: dict[Net, Lagged] = {}
        self._pulls: dict[Net, int] = {}
        self._supplies: dict[Net, int] = {}
        self._find_pulls()
        self._known: dict[Net, int] = {"0": FALSE, "1": TRUE, "x": FALSE, "z": FALSE}
        self._outputs: dict[int, Word | None] = {}  # by the cell's id; None while it is being built
        self._open: set[int] = set()
        self._unresolved: list[int] = []

    def _find_pulls(self) -> None:
        for wire in self.module["netnames"].values():
            attributes = wire["attributes"]
            if SUPPLY in attributes:
                self._supplies |= dict.fromkeys(wire["bits"], number(attributes[SUPPLY]))
            if PULL in attributes:
                self._pulls |= dict.fromkeys(wire["bits"], number(attributes[PULL]))
            for net in wire["bits"] if PULL_SOURCE in attributes else ():
                for cell, position in self.drivers[net]:
                    self._pulls[cell["connections"]["A"][position]] = number(attributes[PULL_SOURCE])

    def built(self, net: Net) -> int | None:
        """Return the net's value, if anything has asked for it."""
        return self._known.get(net)

    def word(self, nets: list[Net]) -> Word:
        known = self._known
        return [known[net] if net in known else self._signal(net) for net in nets]  # type: ignore[arg-type]

    def floats(self, net: Net) -> int:
        if isinstance(net, str):
            return int(net in "xz")  # Yosys has turned most z into x
        return self._known[-net] if -net in self._known else self._signal(-net)

    def edges(self, clock: list[Net], polarity: str) -> tuple[int, ...]:
        if len(clock) > 1:  # A library's flip-flop lists its resets with its clock.
            return tuple(dict.fromkeys(self.word(clock)))
        for cell, _ in self.drivers.get(clock[0], ()):
            if cell["type"] == "$reduce_xor" and cell["connections"]["A"][-len(_TAG) :] == _TAG:
                return tuple(dict.fromkeys(self.word(cell["connections"]["A"][: -len(_TAG)][::-1])))
        return (self.active(clock, polarity),)

    def active(self, pin: list[Net], polarity: str) -> int:
        return self.word(pin)[0] ^ (not number(polarity))

    def resolve_one(self) -> tuple[int, int] | None:
        """A stand-in's node and its meaning, which may hold further stand-ins."""
        if not self._unresolved:
            return None
        node = self._unresolved.pop()
        return node, self.word([self.stand_ins[node]])[0]

    def describe(self, net: int) -> tuple[str | None, str | None]:
        """The net's name and the place where it is declared, if it has them."""
        for name, wire in self.module["netnames"].items():
            if not wire["hide_name"] and net in wire["bits"]:
                name = f"{self.text.top}.{bit_names(name, wire)[wire['bits'].index(net)]}"
                return name, self.text.place(wire["attributes"].get("src", ""))
        return None, None

    def place(self, cell: Cell) -> str:
        return self.text.place(cell["attributes"].get("src", "")) or self.text.places[0][0]

    def _signal(self, key: int) -> int:
        drivers = self.drivers.get(abs(key), ())
        is_busy = key > 0 and any(self._outputs.get(id(cell), ()) is None for cell, _ in drivers)
        if is_busy or key in self._open or len(self._open) > _MAX_DEPTH:
            literal = self.graph.source()
            self.stand_ins[literal >> 1] = key
            self._unresolved.append(literal >> 1)
            return literal
        self._open.add(key)
        literal = self._value(key) if key > 0 else self._floating(-key)
        if key in self.lags:
            literal = self.graph.apply(self.lags[key], [literal])
        if force := self.forces.get(abs(key)):
            literal = self.graph.choose(force[0], force[1] if key > 0 else FALSE, literal)
        self._open.remove(key)
        self._known[key] = literal
        return literal

    def _value(self, net: int) -> int:
        graph, drivers = self.graph, self.drivers.get(net, [])
        if net in self._supplies:
            return self._supplies[net]
        is_shared_register = len(drivers) > 1 and all("Q" in cell["connections"] for cell, _ in drivers)
        if len(drivers) + (net in self.inputs) > 1 and (net in self.inputs or not is_shared_register):
            can_float = self.text.has_tri_states and sum(not self._released(*each) for each in drivers) < 2
            if net in self.inputs or not (can_float or len({self._driven(*each) for each in drivers}) == 1):
                name, place = self.describe(net)
                raise InputError(f"{place or self.place(drivers[0][0])}: net {name} has two drivers")
        if net in self.inputs:
            return self.inputs[net]
        value = graph.any_of([self._driven(cell, position) for cell, position in drivers])
        if idle := self.outside.get(net, self._pulls.get(net)):
            return graph.either(value, graph.both(idle, self._all_released(net)))
        if not drivers and net not in self._pulls:
            self.undriven.append(net)
        return value

    def _floating(self, net: int) -> int:
        is_held = net in self.inputs or net in self.outside or net in self._pulls or net in self._supplies
        return FALSE if is_held else self._all_released(net)

    def _all_released(self, net: int) -> int:
        return self.graph.all_of([self._released(*driver) for driver in self.drivers.get(net, ())])

    def _released(self, cell: Cell, position: int) -> int:
        pins, graph = cell["connections"], self.graph
        match cell["type"]:
            case "$buf":
                return self.floats(pins["A"][position])
            case "$memrd_v2":
                return self.floating_bits(cell)[position]
            case "$tribuf":
                return graph.either(self.word(pins["EN"])[0] ^ 1, self.floats(pins["A"][position]))
            case "$mux" | "$pmux":
                choices = [self.floats(net) for net in pins["B"][position :: len(pins["A"])]]
                otherwise = self.floats(pins["A"][position])
                if any(choices) or otherwise:
                    return self.words.first_of(self.word(pins["S"]), choices, [otherwise])[0]
        return FALSE

    def passes_on(self, net: Net, held: Net) -> int:
        """Return when the multiplexers in front of `net` hand it the value of `held`."""
        if net == held or len(drivers := self.drivers.get(net, [])) != 1:
            return int(net == held)
        (cell, position), pins = drivers[0], drivers[0][0]["connections"]
        if cell["type"] not in ("$mux", "$pmux", "$bwmux"):
            return FALSE
        selects = [pins["S"][position]] if cell["type"] == "$bwmux" else pins["S"]
        choices = [self.passes_on(choice, held) for choice in pins["B"][position :: len(pins["A"])]]
        return self.words.first_of(self.word(selects), choices, [self.passes_on(pins["A"][position], held)])[
            0
        ]

    def _driven(self, cell: Cell, position: int) -> int:
        if cell["type"] == "$buf":
            return self.word([cell["connections"]["A"][position]])[0]
        if (output := self._outputs.get(id(cell))) is None:
            self._outputs[id(cell)] = None
            output = self._outputs[id(cell)] = self._build(cell)
        return output[position]

    def _build(self, cell: Cell) -> Word:
        kind, pins = cell["type"], cell["connections"]
        if "Y" not in pins:
            return self.stateful(cell)
        if kind == GATE:
            return [self.graph.apply(cell["function"], self.word(pins["A"]))]
        words = {pin: self.word(nets) for pin, nets in pins.items() if pin != "Y"}
        if kind in ("$eqx", "$nex"):
            signed = bool(number(cell["parameters"]["A_SIGNED"]))
            width = max(len(words["A"]), len(words["B"]))
            for pin in "AB":
                floating = [self.floats(net) if self.text.has_tri_states else FALSE for net in pins[pin]]
                words[pin] = resized(words[pin], width, signed) + resized(floating, width, signed)
            kind = kind[:-1]
        return self.words.cell(kind, cell["parameters"], lambda pin: words.get(pin, []), len(pins["Y"]))
