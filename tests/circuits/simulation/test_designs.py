"""Verilog with memories and stops, against Icarus Verilog."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from skerry.circuits import DesignError, Simulator, read_netlist, simulate, write_blocks
from skerry.circuits.simulation import memories
from skerry.circuits.writers import blif
from skerry.errors import InputError

pytest.importorskip("pyosys")

# Two writes that may collide, parts of words, a depth that is no power of two, and a read of a read.
STORE = """
module store(input clk, input [2:0] we, input [3:0] a, input [3:0] b, input [39:0] d,
             output [39:0] q, output reg [39:0] late, output [7:0] chased, output [3:0] flags);
    reg [39:0] ram [2:13];
    reg [7:0] rom [0:63];
    reg [3:0] few [0:3];
    reg [3:0] status = 4'b0100;
    integer i;
    initial begin
        late = 0;
        for (i = 2; i < 14; i = i + 1) ram[i] = i * 40'h123456789;
        for (i = 0; i < 64; i = i + 1) rom[i] = i * 37;
        for (i = 0; i < 4; i = i + 1) few[i] = 0;
    end
    assign q = a >= 2 && a < 14 ? ram[a] : 0;
    assign chased = rom[q[5:0]];
    assign flags = few[b[1:0]] ^ status;
    always @(posedge clk) begin
        if (we[0]) ram[a][27:0] <= d[27:0];
        if (we[1]) ram[a][39:28] <= d[39:28];
        if (we[2]) ram[b] <= ~d;
        if (we == 3) few[a[1:0]] <= d[3:0];
        late <= b >= 2 && b < 14 ? ram[b] : 0;
        status <= {1'b0, 1'b1, status[1:0] + we[1:0]};
    end
endmodule
"""
TIMER = """module timer(input clk, input [7:0] last, input bad, input halt, output reg [7:0] count = 0);
    always @(posedge clk) begin
        count <= count + 1;
        if (count == last) $finish;
        assert (!(bad && count == 5));
        if (halt && count == 7) $stop;
    end
endmodule
"""


def synthesised(tmp_path_factory, name, text):
    path = tmp_path_factory.mktemp("design") / name
    path.write_text(text)
    return read_netlist(path)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return synthesised(tmp_path_factory, "store.v", STORE)


@pytest.fixture(scope="module")
def timer(tmp_path_factory):
    return synthesised(tmp_path_factory, "timer.sv", TIMER)


def scattered(netlist):
    latches, outputs = len(netlist.latch_names), len(netlist.output_names)
    return {"latches": np.arange(latches) % 3, "outputs": np.arange(outputs) % 3}


@pytest.mark.parametrize("lanes", [1, 70])
def test_memories_stay_arrays_and_agree_with_icarus(store, agree, four_cores, lanes):
    assert {memory.name for memory in store.memories} == {"ram", "rom"}
    stimulus = np.random.default_rng(lanes).integers(0, 2, (150, 52, lanes))
    outputs = simulate(store, scattered(store), stimulus=stimulus, lanes=lanes).outputs
    for lane in {0, lanes - 1}:
        assert (outputs[:, :, lane] == agree(store, stimulus[:, :, lane])).all()


def test_the_written_blocks_hold_the_memories(store, agree, tmp_path, monkeypatch):
    stimulus = np.random.default_rng(3).integers(0, 2, (100, 52)).tolist()
    expected = agree(store, stimulus).tolist()

    def read_back():
        paths = write_blocks(store, *scattered(store).values(), tmp_path)
        texts = [path.read_text() for path in (tmp_path / "blocks_top.blif", *paths)]
        (tmp_path / "joined.blif").write_text("".join(texts))
        return read_netlist(tmp_path / "joined.blif")

    assert simulate(read_back(), stimulus=stimulus).outputs.tolist() == expected
    assert agree(tmp_path / "blocks_top.v", stimulus).tolist() == expected
    monkeypatch.setattr(blif, "_MAX_MEMORY_BITS", 500)
    assert any("block_0_memory_0" in note for note in read_back().notes)


def test_a_test_bench_reads_and_writes_memories(store):
    simulator = Simulator(store)
    assert simulator["ram"].tolist() == [word * 0x123456789 for word in range(2, 14)]
    simulator["ram"], simulator["ram[13]"], simulator["rom[8]"], simulator["a"] = [7, 8], -1, 99, 3
    assert (simulator["q"], simulator["chased"], simulator["ram[13]"]) == (8, 99, 2**40 - 1)
    simulator["we"], simulator["d"] = 3, 0x55
    simulator.step()
    assert (simulator["ram[3]"], simulator["few"].tolist()) == (0x55, [0, 0, 0, 5])
    simulator["we"], simulator["ram[3]"], simulator["few"] = 0, 1, [9, 8]
    simulator.step()
    assert (simulator["q"], simulator["few[0]"], simulator["few[3]"]) == (1, 9, 5)
    for name, value, cause in [
        ("ram[14]", 0, "words 2 to 13"),
        ("ram", [0] * 13, "up to 12 words"),
        ("ram", 0, "a list"),
        ("rom", [256], "cannot hold 256"),
        ("clk", 1, "is the clock"),
    ]:
        with pytest.raises(InputError, match=cause):
            simulator[name] = value


def test_each_lane_has_its_own_memory(store, monkeypatch):
    simulator = Simulator(store, lanes=3)
    simulator["ram"], simulator["ram[4]"], simulator["few"] = [[1, 2, 3], [4, 5, 6]], [7, 8, 9], [[1, 2, 3]]
    simulator["a"] = [2, 3, 4]
    assert simulator["q"].tolist() == [1, 5, 9]
    assert (simulator["ram"].shape, simulator["few"][0].tolist()) == ((12, 3), [1, 2, 3])
    monkeypatch.setattr(memories, "_MOST_BYTES", 1000)
    with pytest.raises(InputError, match="memories would take"):
        Simulator(store, lanes=3)


def test_finish_ends_the_run_at_its_cycle(timer):
    simulator = Simulator(timer)
    simulator["last"] = 9
    simulator.step(1e9)
    assert (simulator.finished, simulator.cycle, simulator["count"]) == (True, 10, 10)
    with pytest.raises(InputError, match=r"timer\.sv, line 4: \$finish in cycle 9"):
        simulator.step()


@pytest.mark.parametrize(
    "column, cycle, cause", [(9, 5, "line 5: an assertion failed"), (10, 7, r"line 6: \$stop")]
)
def test_a_failure_raises_with_the_rows_so_far(timer, column, cycle, cause):
    stimulus = np.zeros((50, 11), int)
    stimulus[:, [8, column]] = 1
    with pytest.raises(DesignError, match=f"{cause} in cycle {cycle}$") as raised:
        Simulator(timer).run(stimulus)
    assert np.packbits(raised.value.result, axis=1, bitorder="little").ravel().tolist() == list(
        range(cycle + 1)
    )
    with pytest.raises(DesignError, match=cause) as raised:
        simulate(timer, scattered(timer), stimulus=stimulus)
    assert (raised.value.result.cycles, raised.value.result.checked) == (cycle + 1, True)


def test_a_lane_that_has_stopped_holds_still_while_the_others_run(timer):
    simulator, lasts = Simulator(timer, lanes=40), np.arange(40) + 3
    simulator["last"], simulator["bad"] = lasts, np.isin(np.arange(40), (0, 20, 35))
    with pytest.raises(DesignError, match=r"in cycle 5, in lanes 20, 35$"):
        simulator.step(100)
    assert not simulator.finished
    simulator.step(100)
    lasts[[20, 35]] = 5
    assert simulator.finished and simulator.cycle == 43
    assert simulator["count"].tolist() == (lasts + 1).tolist()
    assert sorted(lane for stop in simulator.stops for lane in stop.lanes) == list(range(40))


def test_the_command_fails_with_the_design_and_keeps_the_waveform(timer, command, tmp_path):
    options = "--lanes", 64, "--seed", 1, "--vcd", tmp_path / "timer.vcd"
    done = command("simulate", timer.source, *options, "--json")
    facts = json.loads(done.stdout)
    assert done.returncode == 1 and "line 5: an assertion failed in cycle 5" in done.stderr
    assert facts["cycles"] == 6 and "assertion" in [stop["kind"] for stop in facts["stops"]]
    assert (tmp_path / "timer.vcd").read_text().split()[-2] == "#60"


def test_the_written_blocks_stop_in_icarus_too(timer, agree, tmp_path):
    write_blocks(timer, *scattered(timer).values(), tmp_path)
    assert len(agree(tmp_path / "blocks_top.v", [[0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]] * 20)) == 4
    with pytest.raises(DesignError, match=r"\$fatal in cycle 5") as error:
        agree(tmp_path / "blocks_top.v", [[1] * 11] * 20)
    assert error.value.result.comparison.difference is None


def test_the_demo_prints_the_primes(tmp_path, monkeypatch):
    pytest.importorskip("pythondata_cpu_picorv32")
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "demo.py"))
    primes = [number for number in range(2, 200) if all(number % other for other in range(2, number))]
    assert list(map(int, demo["printed"].split())) == primes
