"""Run one cycle of a design on symbols, as an event-driven simulator would on values.

What comes out is logic for the outputs and for the state at the cycle's end. Constants fold as it goes, so an
ordinary flip-flop costs nothing, and a gated one a multiplexer.
"""

from dataclasses import dataclass, field, replace

from skerry.circuits.netlist import Function, StopKind
from skerry.circuits.readers.clocking.clocks import Resets
from skerry.circuits.readers.clocking.design import Action, ClockedDesign
from skerry.circuits.readers.clocking.logic import FALSE, TRUE, BitOf, Substitution, WordOf

_SPARE_ROUNDS = 2


@dataclass
class UnrolledCycle:
    outputs: list[int] = field(default_factory=list)
    state: dict[int, int] = field(default_factory=dict)  # by stored node
    writes: list[list[Action]] = field(default_factory=list)  # by array, in order, with no edges
    stops: dict[tuple[StopKind, str], int] = field(default_factory=dict)  # by kind and place
    remembered: list[tuple[int, int, int]] = field(default_factory=list)  # source, next state, initial value


class _Instant(Substitution):
    """The settled logic between two rounds of events."""

    def __init__(self, unroller: "CycleUnroller", level: int) -> None:
        known = unroller.constants | dict.fromkeys(unroller.clocks, level) | unroller.cycle.state
        for node in unroller.latches:
            del known[node]
        super().__init__(unroller.design.graph, known, unroller.latches)
        self.state, self.windows = unroller.cycle.state, unroller.windows
        self.writes = [list(writes) for writes in unroller.cycle.writes]

    def wire(self, node: int, enable: int, data: int) -> int:
        # While its enable stays the same, a latch forgets what passed through it.
        if self.windows.get(node, (None,))[0] != enable:
            self.windows[node] = (enable, self.state[node])
        self.state[node] = self.graph.choose(enable, data, self.windows[node][1])
        return self.state[node]

    def operation(self, kind: Function | WordOf | BitOf, inputs: list[int]) -> int:
        graph = self.graph
        value = graph.apply(kind, inputs)
        if isinstance(kind, BitOf):  # The array itself changes only at the cycle's end.
            for write in self.writes[kind.memory]:
                if 0 <= kind.bit - write.first_bit < len(write.data):
                    hit = graph.both(write.enable, graph.equal(write.address, graph.fanins(inputs[0] >> 1)))
                    value = graph.choose(hit, write.data[kind.bit - write.first_bit], value)
        return value


class CycleUnroller:
    def __init__(
        self, design: ClockedDesign, resets: Resets, constants: dict[int, int], clocks: list[int]
    ) -> None:
        self.design, self.constants, self.clocks = design, constants, clocks
        self.bits = [bit for bit in design.bits if bit.value >> 1 not in constants]
        self.cycle = UnrolledCycle(
            state={bit.value >> 1: bit.value for bit in self.bits}, writes=[[] for _ in design.arrays]
        )
        self.latches = {
            bit.value >> 1: (bit.loads[0].enable, bit.loads[0].data[0])
            for bit in self.bits
            if bit.is_transparent
        }
        self.windows: dict[int, tuple[int, int]] = {}  # by latch: its enable, and what it held before that
        self.forcing = resets.forcing
        self.places = {edge: action.place for action in design.actions() for edge in action.edges}
        self.edge_levels: dict[int, int] = {}
        self.reset_levels = dict.fromkeys(self.forcing, FALSE)

    def run(self) -> UnrolledCycle:
        first = _Instant(self, FALSE)
        self.edge_levels = {edge: first(edge) for edge in self.places}
        # A signal that follows an input may have had another value when the last cycle ended.
        inputs = {literal >> 1 for _, literal in self.design.inputs}
        graph = self.design.graph
        following = {edge: level for edge, level in self.edge_levels.items() if graph.cone([level]) & inputs}
        sources = {edge: graph.source() for edge in following}
        self.edge_levels |= sources

        settled = self._settle(FALSE, first)
        self.cycle.outputs = [settled(literal) for _, literal in self.design.outputs]
        for level in (TRUE, FALSE):
            self._settle(level, _Instant(self, level))

        start = dict.fromkeys(inputs, FALSE) | {bit.value >> 1: int(bit.initial == 1) for bit in self.bits}
        at_start = Substitution(graph, start, {})
        self.cycle.remembered = [
            (sources[edge], self.edge_levels[edge], int(at_start(level) == TRUE))
            for edge, level in following.items()
        ]
        return self.cycle

    def _settle(self, level: int, now: _Instant) -> _Instant:
        """Each round takes the edges that the last one caused.

        Without a loop through clocks or resets, each signal can cause only one more. With one, such as a
        counter that clears itself, the symbols never come to rest, so the run checks that the values did.
        """
        graph = self.design.graph
        rounds = len(self.edge_levels) + len(self.reset_levels) + _SPARE_ROUNDS
        while True:
            for node in self.latches:
                now(2 * node)
            rising = {edge: graph.both(now(edge), before ^ 1) for edge, before in self.edge_levels.items()}
            resetting = {
                reset: now(reset) for reset, before in self.reset_levels.items() if now(reset) != before
            }
            late = [graph.both(active, self.reset_levels[reset] ^ 1) for reset, active in resetting.items()]
            self.edge_levels = {edge: now(edge) for edge in rising}
            self.reset_levels |= resetting
            if not rounds:
                self._stop("oscillation", self.design.source, graph.any_of([*rising.values(), *late]))
            if not rounds or not self._act(now, rising, resetting):
                break
            now, rounds = _Instant(self, level), rounds - 1
        for kind, action in self.design.stops:
            if not action.edges:
                self._stop(kind, action.place, now(action.enable))
        return now

    def _act(self, now: _Instant, rising: dict[int, int], resetting: dict[int, int]) -> bool:
        """Return whether the state changed."""
        if not any(rising.values()) and not any(resetting.values()):
            return False
        graph, state = self.design.graph, self.cycle.state
        before, changed = dict(state), False

        def happens(action: Action) -> int:
            fired = graph.any_of(rising[edge] for edge in action.edges)
            return fired and graph.both(fired, now(action.enable))

        for bit in self.bits:
            for load in bit.loads:
                if enable := happens(load):
                    state[bit.value >> 1] = graph.choose(enable, now(load.data[0]), state[bit.value >> 1])
        for reset, active in resetting.items():
            for node, value in self.forcing[reset]:
                if node in state:
                    state[node] = graph.choose(active, value, state[node])
        for array, done in zip(self.design.arrays, self.cycle.writes):
            for write in array.writes:
                if enable := happens(write):
                    data, address = list(map(now, write.data)), list(map(now, write.address))
                    done.append(replace(write, edges=(), enable=enable, data=data, address=address))
                    changed = True
        for kind, action in self.design.stops:
            self._stop(kind, action.place, happens(action))
        return changed or state != before

    def _stop(self, kind: StopKind, place: str, condition: int) -> None:
        if condition:
            stops = self.cycle.stops
            stops[kind, place] = self.design.graph.either(stops.get((kind, place), FALSE), condition)
