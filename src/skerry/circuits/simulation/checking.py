"""Compare the blocks with the whole circuit, in every latch and output and in every cycle."""

from typing import TYPE_CHECKING

import numpy as np

from skerry.circuits.simulation.machine import Machine

if TYPE_CHECKING:
    from skerry.circuits.simulation.result import Simulation


class MismatchError(RuntimeError):
    """The blocks differ from the whole circuit, or the circuit from its source in another simulator."""

    result: "Simulation | None" = None  # the run, if it was another simulator that differed


class CycleChecker:
    """Records two machines. Run both for the same cycles, and then call `compare`."""

    def __init__(self, blocks: Machine, whole: Machine) -> None:
        self._machines, self._cycle = (blocks, whole), 0
        self._lanes = blocks.circuit.running.copy()
        self._found: list[np.ndarray] = []
        self._expected: list[np.ndarray] = []
        self._listeners = (self._found.append, self._expected.append)
        for machine, listener in zip(self._machines, self._listeners):
            layout = machine.circuit.layout
            machine.tracer.add(
                listener, np.append(layout.frame + layout.latches, layout.outputs), range(layout.words)
            )

    def compare(self) -> None:
        for machine in self._machines:
            machine.tracer.flush()
        found, expected = np.concatenate(self._found), np.concatenate(self._expected)
        self._found.clear()
        self._expected.clear()
        # If one stopped sooner, then the latches of the stop differ by that cycle.
        cycles = min(len(found), len(expected))
        differences = (found[:cycles] ^ expected[:cycles]) & self._lanes
        if differences.any():
            raise MismatchError(self._describe(differences, found))
        self._cycle += cycles

    def close(self) -> None:
        for machine, listener in zip(self._machines, self._listeners):
            machine.tracer.remove(listener)

    def _describe(self, differences: np.ndarray, found: np.ndarray) -> str:
        cycle, sink, word = np.argwhere(differences)[0].tolist()
        bit, circuit = int(differences[cycle, sink, word]).bit_length() - 1, self._machines[0].circuit
        names = [f"latch {name}" for name in circuit.netlist.latch_names]
        names += [f"output {name}" for name in circuit.netlist.output_names]
        value = int(found[cycle, sink, word]) >> bit & 1
        lane = f" of lane {32 * word + bit}" if circuit.lanes > 1 else ""
        return (
            f"in cycle {self._cycle + cycle}{lane}, {names[sink]} is {value} in its block "
            f"but {1 - value} in the whole circuit"
        )
