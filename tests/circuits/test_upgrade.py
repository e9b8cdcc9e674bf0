"""What release 0.1 wrote with `partition -k 3 --seed 1 --max-evals 8`, for designs that it read otherwise."""

import json
import re
import shutil
from pathlib import Path

import pytest

from skerry.checkpoints.files import load
from skerry.circuits import partition, read_netlist, read_partition, simulate
from skerry.circuits.search.bus_order import EXACT, BusOrderSearch
from skerry.circuits.search.cones import Cones
from skerry.errors import InputError

pytest.importorskip("pyosys")


@pytest.fixture(autouse=True)
def kept_files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("release-0.1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def blocks_of(netlist, file):
    latches, outputs, k = read_partition(file, netlist)
    assert k == 3
    return dict(zip(netlist.latch_names, latches.tolist())), dict(zip(netlist.output_names, outputs.tolist()))


def test_each_latch_keeps_its_block_even_if_it_had_no_name():
    netlist, saved = read_netlist("core.v"), json.loads(Path("core.json").read_text())
    latches, outputs = blocks_of(netlist, "core.json")
    assert outputs == saved["outputs"]
    named = [f"{name}[{bit}]" for name in ("product", "mixed") for bit in range(8)]
    assert [latches[name] for name in named] == [saved["latches"][name] for name in named]

    # The file has l8 to l15 in block 2, and the other unnamed ones in block 0.
    assert [{latches[f"{name}.sum[{bit}]"] for bit in range(8)} for name in "uv"] == [{2}, {0}]
    assert partition(netlist.as_first_released(), start="core.json", max_evals=1).start_cycle_time == 263.5


@pytest.mark.parametrize("name", ["ram.v", "gated.blif"])
def test_a_partition_file_simulates(name):
    assert len(simulate(name, Path(name).with_suffix(".json"), cycles=20, rng=0).loads) == 3


def test_unnamed_latches_may_have_had_other_numbers():
    Path("moved.json").write_text(
        re.sub(r'"l(\d+)"', lambda name: f'"l{int(name[1]) + 7}"', Path("core.json").read_text())
    )
    netlist = read_netlist("core.v")
    assert blocks_of(netlist, "moved.json") == blocks_of(netlist, "core.json")


def test_the_lists_that_json_printed():
    netlist = read_netlist("gated.blif")
    assert blocks_of(netlist, "gated.printed.json") == blocks_of(netlist, "gated.json")


def test_a_file_for_another_design_is_still_refused():
    with pytest.raises(InputError, match=r"ram.json: core.v has no latch named"):
        read_partition("ram.json", read_netlist("core.v"))


@pytest.mark.parametrize("name", ["core.v", "gated.blif", "ram.v"])
def test_a_checkpoint_resumes(name, capsys):
    checkpoint = Path(name).with_suffix(".npz")
    for done, budget in ((8, 12), (12, 16)):
        result = partition(name, 3, max_evals=budget, checkpoint=checkpoint, workers=1)
        assert f"after {done} evaluations" in capsys.readouterr().err
        assert (result.search.nfev, result.seed) == (budget, 1)
    assert result.netlist.latch_names == read_netlist(name).latch_names
    assert result.speedup > 1.3


def test_a_resumed_partition_is_fitted_to_todays_gates():
    fresh = partition("ram.v", 3, rng=1, workers=1)
    assert partition("ram.v", 3, max_evals=9, checkpoint="ram.npz", workers=1).cycle_time <= fresh.cycle_time


def test_the_order_of_many_buses_is_found_from_the_saved_costs():
    """The 33 buses of ram.v have too many orders to try."""
    saved = load(Path("ram.npz"))
    earlier = read_netlist("ram.v").as_first_released()
    assert BusOrderSearch(earlier, Cones.of(earlier), saved, 3, 0.5).run()[1] < EXACT
    result = partition("ram.v", 3, max_evals=12, checkpoint="ram.npz", workers=1)
    assert result.search.fun <= saved.record["witness"]["cost"]
    assert sorted(path.name for path in Path().glob("ram*.npz")) == ["ram.npz"]


def test_an_order_that_is_only_close_leaves_no_stale_cost(monkeypatch):
    monkeypatch.setattr(BusOrderSearch, "run", lambda search: (search._latches([*range(33)][::-1]), 0.1))
    for budget in (8, 12):
        result = partition("ram.v", 3, max_evals=budget, checkpoint="ram.npz", workers=1)
        names = load(Path("ram.npz")).header.labels
        assert names
        earlier = result.netlist.as_first_released()
        start = {
            "k": 3,
            "latches": dict(zip(names, result.search.x.tolist())),
            "outputs": dict(zip(earlier.output_names, result.search.x[len(names) :].tolist())),
        }
        cost = partition(earlier, start=start, max_evals=1).start_cycle_time
        assert result.search.fun == pytest.approx(cost, abs=0.01)


def test_a_checkpoint_of_another_design_is_still_refused():
    before = Path("core.npz").read_bytes()
    Path("core.v").write_text(Path("core.v").read_text().replace(" * ", " ^ "))
    with pytest.raises(InputError, match="this checkpoint is from a"):
        partition("core.v", 3, max_evals=12, checkpoint="core.npz", workers=1)
    assert Path("core.npz").read_bytes() == before
