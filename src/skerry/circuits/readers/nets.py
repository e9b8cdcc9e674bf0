"""Build a netlist from statements that name their nets, in any order."""

import numpy as np

from skerry.circuits.netlist import NO_FUNCTION, Function, Netlist, distinct
from skerry.circuits.readers.ordering import in_order, starts
from skerry.circuits.readers.source import Source
from skerry.compiled import Indices


class Nets:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.node_of: dict[str, int] = {}
        self.notes: list[str] = []
        self._lines: list[int] = []
        self._functions: dict[Function, int] = {}
        self._function_of: list[int] = []
        self._pins: list[str] = []
        self._inputs: list[str] = []
        self._latches: list[tuple[str, str, int]] = []  # value, next state, initial value
        self._outputs: list[tuple[str, int]] = []  # net, line

    def add_input(self, net: str, line: int) -> None:
        self._drive(net, NO_FUNCTION, line)
        self._inputs.append(net)

    def add_output(self, net: str, line: int) -> None:
        self._outputs.append((net, line))

    def add_latch(self, net: str, next_state: str, initial: int, line: int) -> None:
        self._drive(net, NO_FUNCTION, line)
        self._latches.append((net, next_state, initial))

    def add_gate(self, net: str, function: Function, fanins: list[str], line: int) -> None:
        self._drive(net, self._functions.setdefault(function, len(self._functions)), line)
        self._pins += fanins

    def _drive(self, net: str, function: int, line: int) -> None:
        node = len(self._lines)
        first = self.node_of.setdefault(net, node)
        if first != node:
            raise self.source.error(
                f"net {net} has two drivers; the other is on line {self._lines[first]}", line
            )
        self._lines.append(line)
        self._function_of.append(function)

    def undriven(self) -> list[str]:
        """The nets that are read but have no driver."""
        read = (self._pins, (state for _, state, _ in self._latches), (net for net, _ in self._outputs))
        return list(dict.fromkeys(net for nets in read for net in nets if net not in self.node_of))

    def netlist(self) -> Netlist:
        self.source.check_size(len(self._lines), len(self._pins))
        function_of = np.array(self._function_of, np.int32)
        # NO_FUNCTION picks the 0 at the end.
        widths = np.array([function.width for function in self._functions] + [0])[function_of]
        start = starts(widths)
        latches = [net for net, _, _ in self._latches]
        outputs = [net for net, _ in self._outputs]
        try:
            netlist = Netlist(
                source=self.source.name,
                fanin_start=start,
                fanins=self._nodes(self._pins),
                weights=(widths > 0).astype(np.int64),
                latch_values=self._nodes(latches),
                latch_inputs=self._nodes([state for _, state, _ in self._latches]),
                output_nodes=self._nodes(outputs),
                input_nodes=self._nodes(self._inputs),
                latch_names=latches,
                output_names=distinct(outputs),
                names=dict(enumerate(self.node_of)),
                functions=list(self._functions),
                function_of=function_of,
                latch_inverted=np.zeros(len(latches), np.bool_),
                output_inverted=np.zeros(len(outputs), np.bool_),
                latch_initial=np.array([initial for _, _, initial in self._latches], np.uint8),
                notes=self.notes,
            )
        except KeyError as error:
            (net,) = error.args
            raise self.source.error(
                f"nothing drives net {net}; is the file truncated, or the name misspelt?",
                self._line_that_reads(net, start),
            ) from None
        return in_order(netlist, self.source, self._lines.__getitem__)

    def _nodes(self, nets: list[str]) -> Indices:
        return np.fromiter(map(self.node_of.__getitem__, nets), np.int32, len(nets))

    def _line_that_reads(self, net: str, start: np.ndarray) -> int:
        if net in self._pins:
            return self._lines[np.searchsorted(start, self._pins.index(net), "right") - 1]
        lines = [self._lines[self.node_of[value]] for value, state, _ in self._latches if state == net]
        return (lines + [line for output, line in self._outputs if output == net])[0]
