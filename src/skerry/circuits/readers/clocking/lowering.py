"""From a `ClockedDesign` to a `Netlist`."""

import dataclasses
from collections.abc import Sequence

from skerry.circuits.netlist import ALWAYS_0, ALWAYS_1, Netlist
from skerry.circuits.readers.clocking.assembly import NetlistAssembler
from skerry.circuits.readers.clocking.clocks import Resets, find_clock, named_clocks, split_off_resets
from skerry.circuits.readers.clocking.constants import constant_bits
from skerry.circuits.readers.clocking.design import ClockedDesign
from skerry.circuits.readers.clocking.logic import FALSE, TRUE, LogicLoopError, Substitution
from skerry.circuits.readers.clocking.unrolling import CycleUnroller, UnrolledCycle


def lower(design: ClockedDesign, clock_names: Sequence[str]) -> tuple[Netlist, dict[int, int]]:
    """Return the netlist and, for each literal that is a latch or a constant, its entry for `NamedWords`."""
    constants = constant_bits(design)
    resets = split_off_resets(design)
    clocks, refusal = named_clocks([name for name, _ in design.inputs], clock_names, design.source), None
    if not clocks:
        clocks, refusal = find_clock(design, resets, Substitution(design.graph, dict(constants), {}))
    sources = [design.inputs[position][1] >> 1 for position in clocks]
    if design.unnamed_clock is not None:
        sources.append(design.unnamed_clock >> 1)

    if refusal is None:
        try:
            cycle = CycleUnroller(design, resets, constants, sources).run()
        except LogicLoopError as loop:
            latch = next(bit for bit in design.bits if bit.value >> 1 == loop.nodes[0])
            refusal = (
                f"{latch.loads[0].place}: the level-sensitive latch {latch.name} feeds itself while it is "
                "open, so the design can be partitioned but not simulated"
            )
    if refusal is not None:
        cycle = _on_one_edge(design, resets, constants)
    assembler = NetlistAssembler(design, cycle)
    netlist = dataclasses.replace(assembler.netlist(), clocks=clocks, why_not_simulated=refusal)
    entries = {2 * node: position for node, position in assembler.position.items()}
    entries |= {2 * node: ALWAYS_1 if value else ALWAYS_0 for node, value in constants.items()}
    return netlist, entries | {FALSE: ALWAYS_0, TRUE: ALWAYS_1}


def _on_one_edge(design: ClockedDesign, resets: Resets, constants: dict[int, int]) -> UnrolledCycle:
    """Give everything one clock, which has the right cones for a partition."""
    clock = design.graph.source()
    for action in design.actions():
        action.edges = (clock,)
    return CycleUnroller(design, resets, constants, [clock >> 1]).run()
