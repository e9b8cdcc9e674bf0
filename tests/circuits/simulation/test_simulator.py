"""`Simulator`, as a test bench uses it."""

import dataclasses
import threading

import numpy as np
import pytest
from vcdvcd import VCDVCD

from skerry.circuits import Simulator, read_netlist
from skerry.circuits.netlist import ALWAYS_0, ALWAYS_1
from skerry.errors import InputError


def accumulator(folder, width):
    """total += x in each cycle, and next = total + x at once."""
    lines = ["carry0 = gnd"]
    for bit in range(width):
        x, total, carry = f"x[{bit}]", f"unit.total[{bit}]", f"carry{bit}"
        lines += [f"INPUT({x})", f"OUTPUT(next[{bit}])", f"{total} = DFF(next[{bit}])"]
        lines += [f"next[{bit}] = XOR({x}, {total}, {carry})", f"both{bit} = AND({x}, {total})"]
        lines += [f"one{bit} = OR({x}, {total})", f"pass{bit} = AND(one{bit}, {carry})"]
        lines.append(f"carry{bit + 1} = OR(both{bit}, pass{bit})")
    (folder / "sum.bench").write_text("\n".join(lines))
    return read_netlist(folder / "sum.bench")


@pytest.mark.parametrize("width", [5, 32, 63, 64, 100])
def test_ports_and_registers_are_numbers(tmp_path, width):
    simulator, modulus = Simulator(accumulator(tmp_path, width)), 2**width
    assert (simulator.inputs, simulator.registers) == ({"x": width}, {"unit.total": width})
    assert "next" in simulator and "previous" not in simulator
    x = modulus // 3 * 2 + 1
    simulator["x"] = x
    assert (simulator["x"], simulator["next"], simulator["unit.total"]) == (x, x, 0)
    simulator.step(3)
    assert (simulator.cycle, simulator["unit.total"], simulator["next"]) == (
        3,
        3 * x % modulus,
        4 * x % modulus,
    )
    simulator["unit.total"], simulator["x"] = np.uint8(7), -2
    assert simulator["next"] == 5 and type(simulator["next"]) is int
    simulator.step()
    simulator["x[0]"] = True
    assert (simulator["unit.total"], simulator["next"], simulator["next[2]"]) == (5, 4, 1)


@pytest.mark.parametrize("width, lanes", [(8, 2), (64, 70), (100, 33), (40, 512)])
def test_each_lane_has_its_own_numbers(tmp_path, width, lanes):
    simulator, modulus = Simulator(accumulator(tmp_path, width), lanes=lanes), 2**width
    xs = [(lane + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % modulus for lane in range(lanes)]
    simulator["x"], simulator["unit.total"] = xs, 1
    simulator.step(5)
    assert simulator["unit.total"].tolist() == [(1 + 5 * x) % modulus for x in xs]
    simulator["x"] = -np.arange(lanes) % 3 - 1
    simulator["unit.total"] = simulator["x"]
    assert simulator["next"].tolist() == [2 * (-lane % 3 - 1) % modulus for lane in range(lanes)]


def test_steps_and_runs_share_the_state(bench):
    simulator, expected = Simulator(bench.netlist, bench.blocks, workers=2), bench.run(bench.stimulus)
    assert simulator.run(bench.stimulus[:21]).tolist() == expected[:21]
    for row, outputs in zip(bench.stimulus[21:40], expected[21:40]):
        for bit, value in enumerate(row):
            simulator[f"i{bit}"] = value
        assert [simulator[name] for name in bench.netlist.output_names] == outputs
        simulator.step()
    assert simulator.run(np.array(bench.stimulus[40:], bool)).tolist() == expected[40:]


@pytest.mark.parametrize("lanes", [1, 12, 128])
def test_a_stimulus_may_be_packed_or_the_same_in_all_lanes(bench, lanes):
    stimulus = np.random.default_rng(2).integers(0, 2, (9, 6, lanes), np.uint8)
    outputs = Simulator(bench.netlist, lanes=lanes).run(stimulus)
    packed = Simulator(bench.netlist, lanes=lanes).run(np.packbits(stimulus, 2, "little"), packed=True)
    assert np.array_equal(packed, np.packbits(outputs, 2, "little"))
    alike = Simulator(bench.netlist, lanes=lanes).run(stimulus[:, :, 0])
    assert (alike.reshape(outputs.shape) == outputs[:, :, :1]).all()


@pytest.mark.parametrize("lanes", [1, 40])
def test_a_circuit_needs_no_inputs_and_no_outputs(tmp_path, lanes):
    (tmp_path / "toggle.bench").write_text("q = DFF(d)\nd = NOT(q)\n")
    simulator = Simulator(tmp_path / "toggle.bench", lanes=lanes)
    with simulator.waveform(tmp_path / "none.vcd"):
        assert simulator.run([[]] * 3).shape[:2] == (3, 0)
    assert np.all(simulator["q"] == 1)


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("x", 256, "has 8 bit"),
        ("x", -129, "cannot hold -129"),
        ("x", np.array([1, 2, 300]), "cannot hold 300"),
        ("x", 1.5, "whole numbers"),
        ("x", "1", "whole numbers"),
        ("x", [1, 2], "one for each of the"),
        ("next", 1, "is an output"),
        ("total", 1, "did you mean unit.total"),
        (3, 1, "no port, register or memory named 3"),
    ],
)
@pytest.mark.parametrize("lanes", [1, 3])
def test_a_bad_name_or_value_is_refused_and_changes_nothing(tmp_path, lanes, name, value, cause):
    simulator = Simulator(accumulator(tmp_path, 8), lanes=lanes)
    with pytest.raises(InputError, match=cause):
        simulator[name] = value
    assert np.all(simulator["next"] == 0)


@pytest.mark.parametrize("lanes", [1, 3])
def test_a_register_refuses_what_synthesis_has_left_no_room_for(tmp_path, lanes):
    netlist = accumulator(tmp_path, 2)
    registers = {"mode": [0, ALWAYS_1, ALWAYS_0, 1, 1], "stack[1]": [0], "stack[2]": [1]}
    words = netlist.words._replace(registers=registers)
    simulator = Simulator(dataclasses.replace(netlist, declared_words=words), lanes=lanes)
    simulator["mode"] = 0b11010
    for value in (0b00001, 0b00111, 0b01011):
        with pytest.raises(InputError, match=f"constant or equal, so it cannot hold {value}"):
            simulator["mode"] = value
    with pytest.raises(InputError, match=r"did you mean stack\[1\]"):
        simulator["stack"] = [1, 0]
    assert np.all(simulator["mode"] == 0b11010) and np.all(simulator["next"] == 2)


def test_the_waveform_has_the_chosen_signals_of_one_lane(tmp_path):
    simulator = Simulator(accumulator(tmp_path, 8), lanes=40)
    simulator["x"] = np.arange(40)
    simulator.step(2)
    with pytest.raises(KeyError), simulator.waveform(tmp_path / "sum.vcd", ["unit.*", "x"], lane=35):
        simulator.step(2)
        simulator["x"] = 0
        simulator.step(2)
        raise KeyError("the test bench fails, and that is when the waveform is needed")
    simulator.step()
    dump = VCDVCD(str(tmp_path / "sum.vcd"))
    changes = {name: [(time, int(value, 2)) for time, value in dump[name].tv] for name in dump.signals}
    assert changes.pop("sum.clock") == [(20, 0), *((time, 1 - time % 2) for time in range(30, 65, 5))]
    assert changes == {"sum.x": [(20, 35), (40, 0)], "sum.unit.total": [(20, 70), (30, 105), (40, 140)]}


def test_the_calling_thread_works_alone_while_help_has_cost_more_than_it_saved(bench, four_cores):
    simulator, expected = Simulator(bench.netlist, bench.blocks, workers=3), bench.run(bench.stimulus)
    assert simulator.run(bench.stimulus[:20]).tolist() == expected[:20]
    simulator.machine.loop.credit = -(10**6)
    assert simulator.run(bench.stimulus[20:]).tolist() == expected[20:]
    assert -(10**6) < simulator.machine.loop.credit < 0


def test_threads_end_with_their_simulator(bench, four_cores):
    before = threading.active_count()
    assert Simulator(bench.netlist, bench.blocks).threads == 1  # too small to gain from more
    simulator = Simulator(bench.netlist, bench.blocks, workers=4)
    simulator.step(1000)
    during = threading.active_count()
    del simulator
    assert during - threading.active_count() >= 3 and threading.active_count() <= before
