"""Expand BLIF's models into one flat netlist."""

import functools
import graphlib
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from skerry.circuits.netlist import ZERO, Function, Netlist
from skerry.circuits.readers.nets import Nets
from skerry.circuits.readers.source import MAX_BYTES, Source, some

_PREFIX_LENGTH = 40


class Latch(NamedTuple):
    net: str
    next_state: str
    initial: int
    kind: str
    clock: str
    line: int


class Instance(NamedTuple):
    model: str
    nets: dict[str, str]  # by port
    line: int


@dataclass
class Model:
    name: str
    line: int
    is_black_box: bool = False
    characters: int = 0
    inputs: list[tuple[str, int]] = field(default_factory=list)  # net, line
    outputs: list[tuple[str, int]] = field(default_factory=list)
    clocks: list[tuple[str, int]] = field(default_factory=list)
    gates: list[tuple[str, Function, list[str], int]] = field(default_factory=list)  # as for Nets.add_gate
    latches: list[Latch] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)

    @functools.cached_property
    def drives(self) -> dict[str, bool]:
        """For each port, whether it is an output."""
        return {net: True for net, _ in self.outputs} | {net: False for net, _ in self.inputs + self.clocks}


class _Scope(NamedTuple):
    """What the nets of one instance are called in the flat netlist."""

    prefix: str
    ports: dict[str, str]

    def flat(self, net: str) -> str:
        return self.ports.get(net) or self.prefix + net


def flatten(source: Source, models: dict[str, Model], top: str) -> Netlist:
    _check_expansion(source, models, top)
    nets = Nets(source)
    for net, line in models[top].inputs:
        nets.add_input(net, line)
    for net, line in models[top].outputs:
        nets.add_output(net, line)
    boxes: list[Instance] = []
    clocks: set[tuple[str, str]] = set()
    copies: Counter[str] = Counter()
    pending = [(models[top], _Scope("", {}))]
    while pending:
        model, scope = pending.pop()
        flat = scope.flat
        for net, function, fanins, line in model.gates:
            nets.add_gate(flat(net), function, list(map(flat, fanins)) if scope.prefix else fanins, line)
        for latch in model.latches:
            nets.add_latch(flat(latch.net), flat(latch.next_state), latch.initial, latch.line)
            if latch.clock != "NIL":
                clocks.add((latch.kind, flat(latch.clock)))
        children = []
        for name, connected, line in model.instances:
            ports = {port: flat(net) for port, net in connected.items()}
            if name not in models or models[name].is_black_box:
                boxes.append(Instance(name, ports, line))
                continue
            # No name in the file can hold #, and this prefix does not grow with the depth.
            stem = name[:_PREFIX_LENGTH]
            copies[stem] += 1
            children.append((models[name], _Scope(f"{stem}#{copies[stem]}.", ports)))
        pending += reversed(children)

    for net, line in models[top].clocks:
        if net not in nets.node_of:
            nets.add_input(net, line)
    _cut_out(nets, boxes, models, {net for net, _ in models[top].outputs})
    if undriven := nets.undriven():
        nets.notes.append(f"nets with no driver are taken as 0: {some(undriven)}")
        for net in undriven:
            nets.add_gate(net, ZERO, [], 0)
    if len(clocks) > 1 or any(kind not in ("re", "fe") for kind, _ in clocks):
        listed = some(sorted(map(" ".join, clocks)))
        nets.notes.append(f"all latches are taken to change on one clock edge, though the file has {listed}")
    return nets.netlist()


def _cut_out(nets: Nets, boxes: list[Instance], models: dict[str, Model], outputs: set[str]) -> None:
    """What a black box drives becomes a primary input, and what it reads a primary output.

    A box with no model has no directions, so it is taken to drive the nets that nothing else does.
    """
    driven_by_boxes = set()
    for name, ports, line in sorted(boxes, key=lambda box: box.model not in models):
        for port, net in ports.items():
            if models[name].drives[port] if name in models else net not in nets.node_of:
                nets.add_input(net, line)
                driven_by_boxes.add(net)
    for _, ports, line in boxes:
        for net in ports.values():
            if net not in driven_by_boxes and net not in outputs:
                nets.add_output(net, line)
                outputs.add(net)
    if boxes:
        kinds = dict.fromkeys(box.model + ("" if box.model in models else " (no model)") for box in boxes)
        nets.notes.append(
            f"black boxes are cut out, and their pins count as inputs and outputs: {some(list(kinds))}"
        )


def _check_expansion(source: Source, models: dict[str, Model], top: str) -> None:
    """Check each instance, and refuse a hierarchy that is endless or too large before expanding it."""
    used: dict[str, list[str]] = {}
    pending = [top]
    while pending:
        name = pending.pop()
        if name not in used:
            for instance in models[name].instances:
                _check_instance(source, models, instance)
            used[name] = [instance.model for instance in models[name].instances if instance.model in models]
            pending += used[name]
    try:
        order = list(graphlib.TopologicalSorter(used).static_order())
    except graphlib.CycleError as error:
        name = error.args[1][0]
        raise source.error(f"model {name} contains itself", models[name].line) from None
    nodes: dict[str, int] = {}
    pins: dict[str, int] = {}
    characters: dict[str, int] = {}
    for name in order:
        model = models[name]
        own = len(model.gates) + len(model.latches) + len(model.instances)
        nodes[name] = own + sum(nodes[child] for child in used[name])
        characters[name] = model.characters + sum(characters[child] for child in used[name])
        pins[name] = sum(len(gate[2]) for gate in model.gates) + sum(pins[child] for child in used[name])
        source.check_size(nodes[name], pins[name])
        if characters[name] > MAX_BYTES:
            raise source.error(f"model {name} expands to more than {MAX_BYTES >> 20} MiB, which is the limit")


def _check_instance(source: Source, models: dict[str, Model], instance: Instance) -> None:
    if instance.model in models:
        for port in instance.nets:
            if port not in models[instance.model].drives:
                raise source.error(f"model {instance.model} has no port {port}", instance.line)
    elif instance.model.startswith("$"):
        # As black boxes, Yosys's own gates and flip-flops would drop out of the circuit.
        raise source.error(
            f"{instance.model} is a cell of Yosys; run 'synth -flatten; async2sync; dffunmap' there "
            "before write_blif, or give skerry the Verilog",
            instance.line,
        )
