"""The simulator and the blocks' netlists, against a naive evaluation of random circuits."""

import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest

from skerry.circuits import partition, read_netlist, simulation
from skerry.circuits.simulation import machine, simulate
from skerry.circuits.writers import write_blocks
from skerry.errors import InputError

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


STIMULUS = np.random.default_rng(1).integers(0, 2, (60, len(INPUTS))).tolist()


def test_any_number_of_threads_agrees_with_a_naive_evaluation(circuit, monkeypatch):
    monkeypatch.setattr(simulation, "usable_cores", lambda: 4)
    monkeypatch.setattr(simulation, "_BATCH_CYCLES", (7, 7))  # state must survive between batches
    expected = circuit.run(STIMULUS)
    for workers in (1, 2, 4):
        run = simulate(circuit.netlist, circuit.blocks, stimulus=STIMULUS, workers=workers)
        assert run.threads == workers
        assert run.outputs.tolist() == expected


def test_the_written_blocks_joined_by_name_are_the_circuit(circuit, tmp_path):
    paths = write_blocks(
        circuit.netlist, circuit.blocks["latches"], circuit.blocks["outputs"], tmp_path / "b"
    )
    blocks = [read_netlist(path) for path in paths]
    assert not any(block.notes for block in blocks)
    # A block lists its share of the outputs first, and a net that is listed twice has a copy.
    shares = [iter(block.output_names) for block in blocks]
    lines = [".model joined", f".inputs {' '.join(INPUTS)} block_clock"]
    lines.append(".outputs " + " ".join(next(shares[block]) for block in circuit.blocks["outputs"]))
    for path, block in zip(paths, blocks):
        ports = [*map(block.name, block.input_nodes), *block.output_names]
        lines.append(f".subckt {path.stem} " + " ".join(f"{port}={port}" for port in ports))
    (tmp_path / "joined.blif").write_text("\n".join([*lines, ".end", *(path.read_text() for path in paths)]))
    joined = read_netlist(tmp_path / "joined.blif")
    one_block = {"latches": [0] * 12, "outputs": [0] * 28}
    run = simulate(joined, one_block, stimulus=[[*row, 0] for row in STIMULUS])
    assert run.outputs.tolist() == circuit.run(STIMULUS)


def test_yosys_reads_the_blocks_back(tmp_path):
    pytest.importorskip("pyosys")
    (tmp_path / "odd.aag").write_text(
        "aag 3 2 1 2 0\n2\n4\n6 3\n6\n5\ni0 a b#\\\ni1 a_b__\nl0 x=\u00e9\no0 x=\u00e9\n"
    )
    paths = write_blocks(read_netlist(tmp_path / "odd.aag"), [0], [1, 1], tmp_path / "odd", k=3)
    for suffix in (".bench", ".blif", ".aag"):
        circuit = RandomCircuit(tmp_path, suffix, 1)
        paths += write_blocks(circuit.netlist, *circuit.blocks.values(), tmp_path / suffix[1:])
    script = "; ".join(
        f"design -reset; read_blif {path.relative_to(tmp_path)}; check -assert" for path in paths
    )
    code = "import sys; from pyosys import libyosys as y; y.run_pass(sys.argv[1])"
    log = subprocess.check_output([sys.executable, "-c", code, script], cwd=tmp_path, text=True)
    assert log.count("Found and reported 0 problems") == 18


def test_blocks_replace_an_earlier_partitions_but_not_the_users_files(bench, tmp_path):
    folder = tmp_path / "blocks"
    write_blocks(bench.netlist, *bench.blocks.values(), folder, k=12)
    (folder / "block_7.blif").write_text(".model mine\n")
    paths = write_blocks(bench.netlist, [0] * 12, [1] * 28, folder)
    assert sorted(folder.iterdir()) == [*paths, folder / "block_7.blif"]

    before, block = paths[1].read_bytes(), read_netlist(paths[1])
    with pytest.raises(InputError, match="is the netlist"):
        write_blocks(block, [], [0] * len(block.output_names), folder)
    assert paths[1].read_bytes() == before


def test_a_result_is_matched_to_the_netlist_by_name(tmp_path):
    lines = ["p = DFF(p)", "x = NOT(q)", "q = DFF(x)"]
    (tmp_path / "a.bench").write_text("\n".join(lines))
    (tmp_path / "b.bench").write_text("\n".join(reversed(lines)))
    result = partition(tmp_path / "a.bench", 2, rng=0)
    assert sorted(result.loads) == [1, 2]
    assert simulate(tmp_path / "b.bench", result, cycles=5).loads.tolist() == result.loads.tolist()


def test_repcuts_output_lists_the_ids_that_each_block_evaluates(tmp_path):
    (tmp_path / "g.graph").write_text("4 5\nA 1\nRegister -1 4\nB 1\nC 1\nD 2 0 2 3\n")
    (path,) = write_blocks(read_netlist(tmp_path / "g.graph"), [], [2, 0, 2], tmp_path)
    assert (path.name, path.read_text()) == ("rcp_output.txt", "2,4\n\n0,3,4\n")
    with pytest.raises(InputError, match="no logic"):
        simulate(tmp_path / "g.graph", {"outputs": [0, 0, 0]})


def test_predicted_costs_are_those_that_the_search_minimised(bench):
    result = partition(bench.netlist, 4, comm_cost=1.5, max_evals=50, rng=1)
    run = simulate(bench.netlist, result, cycles=100)
    assert run.loads.tolist() == result.loads.tolist()
    assert run.predicted.tolist() == (result.loads + result.costs.communication).tolist()
    assert run.predicted_speedup == pytest.approx(result.speedup)


def test_many_blocks_share_the_cores_and_leave_the_callers_as_they_were(bench):
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    run = simulate(
        bench.netlist, {"latches": list(range(12)), "outputs": list(range(20, 48))}, workers=99, cycles=50
    )
    assert len(run.loads) == 48
    assert run.threads <= os.cpu_count()
    assert cores is None or os.sched_getaffinity(0) == cores


def test_the_command(bench, command, tmp_path):
    file = tmp_path / "blocks.json"
    file.write_text(json.dumps(bench.blocks))
    facts = json.loads(
        command("simulate", bench.path, file, "--cycles", "1e2", "--comm-cost", 3, "--json").stdout
    )
    assert facts["cycles"] == 100
    assert facts["predicted"] == [load + 3 * count for load, count in zip(facts["loads"], facts["transfers"])]
    assert len(facts["measured"]) == 5
    assert (
        "match the whole circuit in all 1 cycles"
        in command("simulate", bench.path, file, "--cycles", 1).stdout
    )
    file.write_text(json.dumps({"latches": [0], "outputs": [0]}))
    refused = command("simulate", bench.path, file)
    assert refused.returncode == 2
    assert "blocks.json" in refused.stderr


def test_the_check_catches_latches_that_are_not_delivered(bench, command, tmp_path, monkeypatch):
    def without_post(*arguments, make=machine.make_programs):
        programs, board = make(*arguments)
        for program in programs:
            program.mailboxes = program.mailboxes[:0]
        return programs, board

    monkeypatch.setattr(machine, "make_programs", without_post)
    (tmp_path / "blocks.json").write_text(json.dumps(bench.blocks))
    done = command("simulate", bench.path, tmp_path / "blocks.json", "--seed", 1, "--workers", 1)
    assert done.returncode == 1
    assert "in the whole circuit" in done.stderr


@pytest.mark.parametrize("stimulus", [[], [[0] * 5], [[2] * 6], [[0] * 6, [0]], "text"])
def test_a_bad_stimulus_is_refused(bench, stimulus):
    with pytest.raises(InputError, match="each of the 6 inputs"):
        simulate(bench.netlist, bench.blocks, stimulus=stimulus)
