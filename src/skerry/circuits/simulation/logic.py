"""Evaluate gates. A net's value is a byte, 0 or 1, and a gate is a look-up in its truth table."""

import numpy as np

from skerry.circuits.netlist import NO_FUNCTION, Function, Netlist
from skerry.compiled import Bytes, Flags, Indices, IntRows, Ints, Struct, kernel

_TABLE_INPUTS = 6  # a truth table fills one word
_WIDE = 0  # in place of a count of pins: the gate is too wide for a table
_ALL_ROWS = 2**64 - 1
_INPUT_ROWS = [sum(1 << row for row in range(64) if row >> pin & 1) for pin in range(_TABLE_INPUTS)]
_EITHER = ord("-")


class Covers(Struct, saved=False):
    """The netlist's functions as cubes, for the gates that are too wide for a table."""

    widths: Ints
    inverted: Flags
    parity: Flags
    start: Ints
    cubes: Bytes  # characters, one cube after another

    @kernel
    def value(self, function: int, values: Bytes, pins: Indices) -> int:
        width, result = self.widths[function], 0
        if self.parity[function]:
            for pin in range(width):
                result ^= values[pins[pin]]
        for first in range(self.start[function], self.start[function + 1], width):
            matches = 1
            for pin in range(width):
                wanted = self.cubes[first + pin]
                matches &= (wanted == _EITHER) | ((wanted & 1) == values[pins[pin]])
            result |= matches
        return result ^ self.inverted[function]


class Gates(Struct, saved=False):
    """Gates in the order of evaluation. Each stores its value in the slot after that of the one before."""

    first_slot: int
    runs: IntRows  # the pins that each gate has, or _WIDE, and how many such gates come next
    pins: Indices  # slots
    tables: Ints  # a truth table, or a wide gate's function
    covers: Covers

    @kernel
    def evaluate(self, values: Bytes) -> None:
        gate = pin = 0
        for run in range(len(self.runs)):
            width, count = self.runs[run, 0], self.runs[run, 1]
            tables, results = self.tables[gate : gate + count], values[self.first_slot + gate :]
            # A constant width lets each of these loops unroll.
            if width == 2:
                _look_up(2, tables, self.pins[pin:], values, results)
            elif width == 4:
                _look_up(4, tables, self.pins[pin:], values, results)
            elif width == _TABLE_INPUTS:
                _look_up(_TABLE_INPUTS, tables, self.pins[pin:], values, results)
            else:
                for index in range(count):
                    results[index] = self.covers.value(tables[index], values, self.pins[pin:])
                    pin += self.covers.widths[tables[index]]
            gate += count
            pin += width * count


@kernel(inline=True)
def _look_up(width: int, tables: Ints, pins: Indices, values: Bytes, results: Bytes) -> None:
    for gate in range(len(tables)):
        row = np.int64(0)
        for pin in range(width):
            # Unsigned indices spare the test for negative ones.
            row += np.int64(values[np.uint32(pins[np.uint64(gate * width + pin)])]) << pin
        results[gate] = tables[gate] >> row & 1


class Logic:
    """What all blocks of a netlist need to know of its gates."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        functions = netlist.functions
        self._widths = np.diff(netlist.fanin_start)
        # Few distinct widths make long runs, so a gate is padded to 2, 4 or 6 pins.
        self._padded = np.where(self._widths > _TABLE_INPUTS, _WIDE, self._widths + self._widths % 2)
        self._levels = np.zeros(netlist.node_count, np.int32)
        _find_levels(netlist.fanin_start, netlist.fanins, self._levels)
        words = [
            index if function.width > _TABLE_INPUTS else _truth_table(function)
            for index, function in enumerate(functions)
        ]
        self._tables = np.array(words, np.uint64).view(np.int64)
        cubes = ["".join(function.cubes) for function in functions]
        self._covers = Covers(
            widths=np.array([function.width for function in functions], np.int64),
            inverted=np.array([function.inverted for function in functions], np.bool_),
            parity=np.array([function.parity for function in functions], np.bool_),
            start=np.cumsum([0, *map(len, cubes)]),
            cubes=np.frombuffer(bytearray("".join(cubes), "ascii"), np.uint8),
        )

    def constants(self, nodes: Indices) -> tuple[Indices, Ints]:
        """Which of the nodes are constants, and their values."""
        function_of = self._netlist.function_of
        constants = nodes[(self._widths[nodes] == 0) & (function_of[nodes] != NO_FUNCTION)]
        return constants, self._tables[function_of[constants]] & 1

    def gates(self, nodes: Indices, slot_of: Indices, first_slot: int) -> Gates:
        """Give slots to the gates among the nodes. Their other fan-ins must have theirs already."""
        gates = nodes[self._widths[nodes] > 0]
        # The gates of one level do not wait for each other, so the processor overlaps them.
        gates = gates[np.lexsort((self._padded[gates], self._levels[gates]))]
        slot_of[gates] = first_slot + np.arange(len(gates))
        padded, widths = self._padded[gates], self._widths[gates]
        counts = np.maximum(padded, widths)
        position = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        pins = np.repeat(self._netlist.fanin_start[gates], counts) + position % np.repeat(widths, counts)
        firsts = np.flatnonzero(np.diff(padded, prepend=-1))
        return Gates(
            first_slot=first_slot,
            runs=np.stack((padded[firsts], np.diff(firsts, append=len(gates))), axis=1),
            pins=slot_of[self._netlist.fanins[pins]],
            tables=self._tables[self._netlist.function_of[gates]],
            covers=self._covers,
        )


def _truth_table(function: Function) -> int:
    """Bit r is the value when input i is bit i of r. Inputs beyond the function's width change nothing."""
    table = 0
    if function.parity:
        for rows in _INPUT_ROWS[: function.width]:
            table ^= rows
    for cube in function.cubes:
        matching = _ALL_ROWS
        for wanted, rows in zip(cube, _INPUT_ROWS):
            if wanted != "-":
                matching &= rows if wanted == "1" else ~rows
        table |= matching
    return table ^ _ALL_ROWS if function.inverted else table


@kernel
def _find_levels(start: Ints, fanins: Indices, levels: Indices) -> None:
    for node in range(len(levels)):
        for fanin in fanins[start[node] : start[node + 1]]:
            levels[node] = max(levels[node], levels[fanin] + 1)
