"""Find the registers that can never leave their initial values, as in features that a parameter turns off."""

from collections import defaultdict

from skerry.circuits.readers.clocking.design import ClockedDesign, StoredBit
from skerry.circuits.readers.clocking.logic import FALSE, NOT_AND, TRUE

_EITHER = 2  # so that 2 and 3 both mean it, and complementing needs no case


def constant_bits(design: ClockedDesign) -> dict[int, int]:
    """By node. Suppose that all are constant, and give that up for each register that could then change."""
    graph = design.graph
    left, right = graph.left, graph.right
    value = [FALSE] + [_EITHER] * (len(left) - 1)
    registers: dict[str, list[StoredBit]] = defaultdict(list)
    watchers: dict[int, list[StoredBit]] = defaultdict(list)
    for bit in design.bits:
        if bit.register not in design.kept:
            value[bit.value >> 1] = int(bit.initial == 1)
            registers[bit.register].append(bit)
            for load in bit.loads:
                for literal in (*load.edges, load.enable, *load.data):
                    watchers[literal >> 1].append(bit)

    def conjunction(node: int) -> int:
        a, b = value[left[node] >> 1] ^ left[node] & 1, value[right[node] >> 1] ^ right[node] & 1
        return a and b and (TRUE if a == b == TRUE else _EITHER)

    def may_change(bit: StoredBit) -> bool:
        return any(
            value[load.enable >> 1] ^ load.enable & 1
            and value[load.data[0] >> 1] ^ load.data[0] & 1 != value[bit.value >> 1]
            and (not load.edges or any(value[edge >> 1] == _EITHER for edge in load.edges))
            for load in bit.loads
        )

    fanouts: dict[int, list[int]] = defaultdict(list)
    for node in range(len(left)):
        if left[node] != NOT_AND:
            value[node] = conjunction(node)
            if value[node] != _EITHER:
                fanouts[left[node] >> 1].append(node)
                fanouts[right[node] >> 1].append(node)

    suspects = [bit for bits in registers.values() for bit in bits]
    while suspects:
        suspect = suspects.pop()
        if suspect.register not in registers or not may_change(suspect):
            continue
        lost = [bit.value >> 1 for bit in registers.pop(suspect.register)]
        for node in lost:
            value[node] = _EITHER
        while lost:
            node = lost.pop()
            suspects += watchers.pop(node, ())
            for fanout in fanouts.pop(node, ()):
                if value[fanout] != _EITHER and conjunction(fanout) == _EITHER:
                    value[fanout] = _EITHER
                    lost.append(fanout)
    return {bit.value >> 1: value[bit.value >> 1] for bits in registers.values() for bit in bits}
