"""`simulate` and its command."""

import json
import os
import sys

import numpy as np
import pytest
from vcdvcd import VCDVCD

from skerry.circuits import partition, simulate
from skerry.circuits.simulation import MismatchError, machine, tracing
from skerry.errors import InputError


def test_any_number_of_threads_agrees_with_a_naive_evaluation(circuit, four_cores, monkeypatch):
    monkeypatch.setattr(machine, "_BATCH_WORK", 4000)  # state must survive between batches
    monkeypatch.setattr(tracing, "_TRACE_WORDS", 300)
    expected = circuit.run(circuit.stimulus)
    for workers in (1, 2, 4):
        run = simulate(circuit.netlist, circuit.blocks, stimulus=circuit.stimulus, workers=workers)
        assert run.threads == workers and run.checked
        assert run.outputs.tolist() == expected


def test_without_a_partition_a_small_circuit_is_one_block_and_claims_no_check(bench, command):
    run = simulate(bench.netlist, stimulus=bench.stimulus)
    assert run.outputs.tolist() == bench.run(bench.stimulus)
    assert (run.threads, len(run.loads), run.checked) == (1, 1, False)
    assert "nothing to compare" in command("simulate", bench.path).stdout


@pytest.fixture
def lost_latch(monkeypatch):
    """The last lane of the blocks starts with its latches wrong."""
    assemble = machine.Machine.__init__

    def spoil(self, circuit):
        assemble(self, circuit)
        if circuit.assignment.k > 1:
            word, bit = divmod(circuit.lanes - 1, 32)
            circuit.values[:, circuit.layout.latches, word] ^= 1 << bit

    monkeypatch.setattr(machine.Machine, "__init__", spoil)


def test_the_check_catches_a_difference_in_one_lane(bench, lost_latch):
    with pytest.raises(MismatchError, match=r"in cycle 0 of lane 69, latch q\d+ is . in its block"):
        simulate(bench.netlist, bench.blocks, lanes=70, rng=1)


def test_the_command_exits_with_1_on_a_difference_unless_told_not_to_check(
    bench, command, tmp_path, lost_latch
):
    (tmp_path / "blocks").write_text(json.dumps(bench.blocks))
    done = command("simulate", bench.path, tmp_path / "blocks", "--seed", 1)
    assert done.returncode == 1 and "in the whole circuit" in done.stderr
    done = command("simulate", bench.path, tmp_path / "blocks", "--no-check", "--json")
    facts = json.loads(done.stdout)
    assert (done.returncode, facts["checked"], facts["wall_speedup"]) == (0, False, None)


@pytest.mark.parametrize("lanes, lane", [(1, 0), (40, 37)])
def test_random_inputs_repeat_with_the_seed_and_lean_both_ways(bench, command, tmp_path, lanes, lane):
    def waves(name, seed):
        options = ["--cycles", 2560, "--seed", seed, "--lanes", lanes, "--vcd-lane", lane, "--signals", "i?"]
        assert command("simulate", bench.path, "--vcd", tmp_path / name, *options).returncode == 0
        dump = VCDVCD(str(tmp_path / name))
        return np.array(
            [[int(dump[f"random.i{bit}"][10 * cycle]) for cycle in range(2560)] for bit in range(6)]
        )

    first = waves("a.vcd", 1)
    assert (first == waves("b.vcd", 1)).all() and (first != waves("c.vcd", 2)).any()
    shares = first.reshape(-1, 128).mean(axis=1)
    low, even, high = shares < 0.1, abs(shares - 0.5) < 0.2, shares > 0.9
    assert (low | even | high).all() and min(low.mean(), even.mean() / 2, high.mean()) > 0.12
    assert 0.005 < shares[low].mean() < 0.03


def test_the_command_keeps_its_inputs_and_explains_its_options(bench, command, tmp_path):
    before = bench.path.read_bytes()
    for options, cause in [
        (["--vcd", bench.path], "write to another file"),
        (["--vcd", tmp_path / "absent" / "a.vcd"], "does not exist"),
        (["--vcd", tmp_path / "a.vcd", "--signals", "nothing*"], "no port or register matches"),
        (["--signals", "i0"], "name that file too"),
        (["--lanes", 513], "at most 512"),
    ]:
        done = command("simulate", bench.path, *options)
        assert done.returncode == 2 and cause in done.stderr
    assert list(tmp_path.iterdir()) == [bench.path] and bench.path.read_bytes() == before


def test_a_result_is_matched_to_the_netlist_by_name(tmp_path):
    lines = ["p = DFF(p)", "x = NOT(q)", "q = DFF(x)"]
    (tmp_path / "a.bench").write_text("\n".join(lines))
    (tmp_path / "b.bench").write_text("\n".join(reversed(lines)))
    result = partition(tmp_path / "a.bench", 2, rng=0)
    assert sorted(result.loads) == [1, 2]
    assert simulate(tmp_path / "b.bench", result, cycles=5).loads.tolist() == result.loads.tolist()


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


@pytest.mark.parametrize("stimulus", [[], [[0] * 5], [[2] * 6], [[0] * 6, [0]], "text"])
def test_a_bad_stimulus_is_refused(bench, stimulus):
    with pytest.raises(InputError, match="each of the 6 inputs"):
        simulate(bench.netlist, bench.blocks, stimulus=stimulus)
