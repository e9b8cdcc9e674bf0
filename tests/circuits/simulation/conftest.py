"""Random circuits with a naive evaluation, which shares nothing with the simulator."""

import random

import numpy as np
import pytest

from skerry.circuits import read_netlist

INPUTS = [f"i{index}" for index in range(6)]
KINDS = {
    "AND": all,
    "NAND": lambda bits: not all(bits),
    "OR": any,
    "NOR": lambda bits: not any(bits),
    "XOR": lambda bits: sum(bits) % 2,
    "XNOR": lambda bits: 1 - sum(bits) % 2,
}


class RandomCircuit:
    """Gates of 1 to 30 inputs, as .bench gates or BLIF covers; or two-input gates as AIGER."""

    def __init__(self, folder, suffix, seed):
        draw = random.Random(seed)
        self.initial = {f"q{index}": suffix != ".bench" and draw.random() < 0.5 for index in range(12)}
        nets = [*INPUTS, *self.initial]
        self.gates, lines = [], []
        for index in range(120):
            width = 2 if suffix == ".aag" else draw.choice((1, 2, 2, 3, 4, 5, 6, 7, 13, 30))
            net, fanins = f"g{index}", draw.choices(nets, k=width)
            if suffix == ".bench":
                kind = draw.choice([*KINDS, "XOR", "XNOR"])
                function = KINDS[kind]
                lines.append(f"{net} = {kind}({', '.join(fanins)})")
            elif suffix == ".aag":
                signs = draw.choices((0, 1), k=2)
                function = self.cover([[str(1 - sign) for sign in signs]], 1)
                literals = [2 * nets.index(fanin) + 2 + sign for fanin, sign in zip(fanins, signs)]
                lines.append(f"{2 * len(nets) + 2} {literals[0]} {literals[1]}")
            else:
                cubes = [
                    draw.choices("01-", (1, 1, width / 2), k=width) for _ in range(draw.choice((0, 2, 3, 14)))
                ]
                value = draw.randrange(2) if cubes else 1
                function = self.cover(cubes, value)
                rows = [f"{''.join(cube)} {value}" for cube in cubes]
                lines.append("\n".join([f".names {' '.join(fanins)} {net}", *rows]))
            self.gates.append((net, function, fanins))
            nets.append(net)
        self.states = {latch: draw.choice(nets) for latch in self.initial}
        self.outputs = [*draw.choices(nets, k=25), "i0", "q0", "q0"]
        self.flip = suffix == ".aag"  # there, every next state and output is complemented
        draw.shuffle(lines)
        self.stimulus = np.random.default_rng(seed).integers(0, 2, (60, len(INPUTS))).tolist()
        self.path = folder / f"random{suffix}"
        self.path.write_text("\n".join(self.wrapped(suffix, lines, nets)) + "\n")
        self.netlist = read_netlist(self.path)
        self.blocks = {"latches": draw.choices(range(5), k=12), "outputs": draw.choices(range(5), k=28)}

    @staticmethod
    def cover(cubes, value):
        def matches(cube, bits):
            return all(wanted in ("-", str(int(bit))) for wanted, bit in zip(cube, bits))

        return lambda bits: any(matches(cube, bits) for cube in cubes) == value

    def wrapped(self, suffix, gates, nets):
        latches = [(latch, state, int(self.initial[latch])) for latch, state in self.states.items()]
        if suffix == ".bench":
            ports = [f"INPUT({net})" for net in INPUTS] + [f"OUTPUT({net})" for net in self.outputs]
            return ports + [f"{latch} = DFF({state})" for latch, state, _ in latches] + gates
        if suffix == ".blif":
            ports = [".model random", f".inputs {' '.join(INPUTS)}", f".outputs {' '.join(self.outputs)}"]
            return (
                ports + [f".latch {state} {latch} {bit}" for latch, state, bit in latches] + gates + [".end"]
            )
        literal = {net: 2 * index + 2 for index, net in enumerate(nets)}
        lines = [f"aag {len(nets)} 6 12 28 120", *(str(literal[net]) for net in INPUTS)]
        lines += [f"{literal[latch]} {literal[state] + 1} {bit}" for latch, state, bit in latches]
        return lines + [str(literal[net] + 1) for net in self.outputs] + gates

    def run(self, stimulus):
        state, rows = self.initial, []
        for inputs in stimulus:
            values = dict(zip(INPUTS, inputs)) | state
            for net, function, fanins in self.gates:
                values[net] = int(function([values[fanin] for fanin in fanins]))
            rows.append([values[net] ^ self.flip for net in self.outputs])
            state = {latch: values[net] ^ self.flip for latch, net in self.states.items()}
        return rows


@pytest.fixture(params=[(suffix, seed) for suffix in (".bench", ".blif", ".aag") for seed in (1, 2)], ids=str)
def circuit(request, tmp_path):
    return RandomCircuit(tmp_path, *request.param)


@pytest.fixture
def bench(tmp_path):
    return RandomCircuit(tmp_path, ".bench", 3)


@pytest.fixture
def random_circuit():
    return RandomCircuit


@pytest.fixture
def four_cores(monkeypatch):
    for module in ("simulator", "runs"):
        monkeypatch.setattr(f"skerry.circuits.simulation.{module}.usable_cores", lambda: 4)
