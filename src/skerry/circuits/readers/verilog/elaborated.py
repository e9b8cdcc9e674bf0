"""From the module that Yosys elaborated to a netlist."""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import numpy as np

from skerry.circuits.netlist import UNKNOWN, NamedWords, Netlist, StopKind
from skerry.circuits.readers.clocking.design import Action, ClockedDesign, StoredBit
from skerry.circuits.readers.clocking.logic import (
    TRUE,
    LogicLoopError,
    Substitution,
)
from skerry.circuits.readers.clocking.lowering import lower
from skerry.circuits.readers.source import some
from skerry.circuits.readers.verilog.arrays import ModuleArrays
from skerry.circuits.readers.verilog.cells import Word
from skerry.circuits.readers.verilog.marks import Mark, RewrittenText
from skerry.circuits.readers.verilog.nets import Cell, Net, NetValues, bit_names
from skerry.circuits.readers.verilog.shapes import VariablePart, VariableShapes
from skerry.errors import InputError

_FLIP_FLOPS = ("$dff", "$dffe", "$dlatch")


class ElaboratedModule:
    def __init__(
        self,
        module: dict[str, Any],
        text: RewrittenText,
        shapes: VariableShapes,
        source: str,
        keep_arrays: bool,
    ) -> None:
        self.module, self.text, self.shapes = module, text, shapes
        self.design = ClockedDesign(source)
        self.graph = self.design.graph
        self.nets = NetValues(module, text, self.graph, self._stateful)
        self.named = NamedWords({}, {}, {})  # registers are literals until the design is lowered
        self.images: list[Path] = []  # the files that $readmemh may have read
        self.unsupported: Mark | None = None
        self._wires = {name: wire for name, wire in module["netnames"].items() if not wire["hide_name"]}
        self._stored: dict[Net, StoredBit] = {}
        self.arrays = ModuleArrays(self.nets, self.design, self.named.registers, keep_arrays)
        self._unloaded: list[Cell] = []  # flip-flops whose inputs are still to be built
        self._unused_cells: dict[str, list[Cell]] = defaultdict(list)  # of the registers that nothing reads
        self._stops: list[tuple[Mark, Cell]] = []
        self._find_marks()

    def netlist(self, clocks: list[str]) -> Netlist:
        self._name_stored_bits()
        self._add_ports()
        for mark, cell in self._stops:
            pins = cell["connections"]
            edges = self.nets.edges(pins["TRG"], cell["parameters"]["TRG_POLARITY"]) if pins["TRG"] else ()
            action = Action(edges=edges, enable=self.nets.word(pins["EN"])[0], place=mark.place)
            self.design.stops.append((cast(StopKind, mark.kind), action))
        for name, wire in self._wires.items():
            if "keep" in wire["attributes"]:
                self.design.kept.add(name)
                self.nets.word([net for net in wire["bits"] if net in self._stored])
        self._build_all_that_is_read()
        netlist, entries = lower(self.design, clocks)
        clock_signals = {
            edge >> 1 for action in self.design.actions() for edge in action.edges if edge > TRUE
        }
        if len(clock_signals) > 1 and self.text.uneven_delay and not netlist.why_not_simulated:
            refusal = (
                f"{self.text.uneven_delay}: this delay may decide a race between derived clocks, so the "
                "design can be partitioned but not simulated; give every <= the same delay or none, and "
                "nets none"
            )
            netlist = dataclasses.replace(netlist, why_not_simulated=refusal)
        registers = {
            name: [entries[literal] for literal in word]
            for name, word in self.named.registers.items()
            if all(literal in entries for literal in word)
        }
        undriven = [name for net in self.nets.undriven[:100] if (name := self.nets.describe(net)[0])]
        return dataclasses.replace(
            netlist,
            declared_words=self.named._replace(registers=registers),
            notes=[f"nets with no driver are taken as 0: {some(undriven)}"] if undriven else [],
        )

    def _name_stored_bits(self) -> None:
        """A variable's wire is the one that its flip-flops drive; any other takes them through a buffer."""
        cells = [cell for cell in self.module["cells"].values() if "Q" in cell["connections"]]
        unnamed = dict.fromkeys(net for cell in cells for net in cell["connections"]["Q"])
        for name, wire in self._wires.items():
            initial = wire["attributes"].get("init", "")[::-1].ljust(len(wire["bits"]), "x")
            if not any(net in unnamed for net in wire["bits"]):
                continue
            parts = self.shapes.parts(name, len(wire["bits"])) or [
                VariablePart(name, 0, len(wire["bits"])),
                *(VariablePart(bit, position, 1) for position, bit in enumerate(bit_names(name, wire))),
            ]
            bits = [part.name for part in parts if part.width == 1][-len(wire["bits"]) :]
            for net, bit, start in zip(wire["bits"], bits, initial):
                if net in unnamed:
                    del unnamed[net]
                    self._stored[net] = self.design.add_bit(
                        bit, name, int(start) if start in "01" else UNKNOWN
                    )
            word = [
                self._stored[net].value if net in self._stored else self._fixed(net) for net in wire["bits"]
            ]
            for part, first, width in parts:
                if None not in word[first : first + width]:
                    self.named.registers[part] = cast(Word, word[first : first + width])
        for index, net in enumerate(unnamed):
            self._stored[net] = self.design.add_bit(f"$past{index}", f"$past{index}", 0)
        for cell in cells:
            for register in dict.fromkeys(self._stored[net].register for net in cell["connections"]["Q"]):
                self._unused_cells[register].append(cell)

    def _fixed(self, net: Net) -> int | None:
        """The value of a variable's bit that nothing assigns to."""
        for cell, position in self.nets.drivers.get(net, ()):
            net = cell["connections"]["A"][position] if cell["type"] == "$buf" else net
        return int(net == "1") if isinstance(net, str) else None

    def _add_ports(self) -> None:
        design, order = (
            self.design,
            {name: rank for rank, name in reversed(list(enumerate(self.text.port_order)))},
        )
        ports = sorted(
            self.module["ports"].items(), key=lambda port: order.get(port[0].split(".")[0], len(order))
        )
        for name, port in ports:
            if port["direction"] != "output":
                sources = [self.graph.source() for _ in port["bits"]]
                given = self.nets.inputs if port["direction"] == "input" else self.nets.outside
                given.update(zip(port["bits"], sources))
                self.named.inputs[name] = list(range(len(design.inputs), len(design.inputs) + len(sources)))
                design.inputs += zip(bit_names(name, port), sources)
        for name, port in ports:
            if port["direction"] != "input":
                word = self.nets.word(port["bits"])
                self.named.outputs[name] = list(range(len(design.outputs), len(design.outputs) + len(word)))
                design.outputs += zip(bit_names(name, port), word)

    def _find_marks(self) -> None:
        marked = []
        for cell in self.module["cells"].values():
            if cell["type"] == "$print" and (tag := re.match(r"skerry:(\d+):", cell["parameters"]["FORMAT"])):
                marked.append((int(tag[1]), cell))
        for index, cell in sorted(marked, key=lambda pair: pair[0]):
            mark, pins = self.text.marks[index], cell["connections"]
            if pins["EN"] == ["0"]:
                continue
            if mark.kind == "fault":
                raise InputError(f"{mark.place}: {mark.cause}")
            if mark.kind == "unsupported":
                self.unsupported = self.unsupported or mark
            elif mark.kind == "image":
                name = np.packbits([net == "1" for net in pins["ARGS"][::-1]]).tobytes().strip(b"\0").decode()
                self.images += [Path(name), Path(mark.file).parent / name]
            else:
                self._stops.append((mark, cell))

    def _stateful(self, cell: Cell) -> Word:
        if cell["type"].startswith("$memrd"):
            return self.arrays.read(cell)
        bits = [self._stored[net] for net in cell["connections"]["Q"]]
        for register in dict.fromkeys(bit.register for bit in bits):
            self._unloaded += self._unused_cells.pop(register, ())
        return [bit.value for bit in bits]

    def _build_all_that_is_read(self) -> None:
        meanings: dict[int, tuple[int, int]] = {}
        while True:
            if self._unloaded:
                self._add_loads(self._unloaded.pop())
            elif self.arrays.unwritten:
                self.arrays.add_writes(self.arrays.unwritten.pop())
            elif resolved := self.nets.resolve_one():
                meanings[resolved[0]] = (TRUE, resolved[1])
            else:
                break
        self.design.bits = [bit for bit in self.design.bits if bit.register not in self._unused_cells]
        try:
            if meanings:
                self.design.replace_literals(Substitution(self.graph, {}, meanings))
        except LogicLoopError as loop:
            raise self._loop_error([abs(self.nets.stand_ins[node]) for node in loop.nodes]) from None

    def _loop_error(self, nets: list[int]) -> InputError:
        copies = [
            copy
            for cell in self.module["cells"].values()
            if cell["type"] == "$buf"
            for net, copy in zip(cell["connections"]["A"], cell["connections"]["Y"])
            if net in nets
        ]
        named = [pair for net in [*nets, *copies][:50] if (pair := self.nets.describe(net))[0]]
        place = named[0][1] if named else self.nets.place(self.nets.drivers[nets[0]][0][0])
        through = some(list(dict.fromkeys(str(name) for name, _ in named))) or "unnamed nets"
        return InputError(f"{place}: combinational loop through {through}")

    def _add_loads(self, cell: Cell) -> None:
        pins, parameters, place = cell["connections"], cell["parameters"], self.nets.place(cell)
        if cell["type"] not in _FLIP_FLOPS:
            raise InputError(f"{place}: cannot read this block's list of events")
        edges = self.nets.edges(pins["CLK"], parameters["CLK_POLARITY"]) if "CLK" in pins else ()
        enable = self.nets.active(pins["EN"], parameters["EN_POLARITY"]) if "EN" in pins else TRUE
        for net, data in zip(pins["Q"], self.nets.word(pins["D"])):
            self._stored[net].loads = [Action(edges=edges, enable=enable, place=place, data=[data])]
            if len(self.nets.drivers[net]) > 1:
                raise InputError(f"{place}: net {self.nets.describe(cast(int, net))[0]} has two drivers")
