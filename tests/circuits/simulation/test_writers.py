"""The blocks' netlists."""

import subprocess
import sys

import pytest

from skerry.circuits import read_netlist, simulate, write_blocks
from skerry.errors import InputError


def read_back(folder):
    """The top model with its blocks."""
    files = [folder / "blocks_top.blif", *folder.glob("block_*.blif")]
    (folder / "joined.blif").write_text("".join(path.read_text() for path in files))
    return read_netlist(folder / "joined.blif")


def test_the_top_model_joins_the_blocks_into_the_circuit(circuit, tmp_path):
    paths = write_blocks(circuit.netlist, *circuit.blocks.values(), tmp_path / "b")
    assert not any(read_netlist(path).notes for path in paths)
    run = simulate(read_back(tmp_path / "b"), stimulus=[[*row, 0] for row in circuit.stimulus])
    assert run.outputs.tolist() == circuit.run(circuit.stimulus)


def test_icarus_runs_the_top_module_as_the_circuit(circuit, tmp_path, agree):
    pytest.importorskip("pyosys")
    write_blocks(circuit.netlist, *circuit.blocks.values(), tmp_path)
    found = agree(tmp_path / "blocks_top.v", [[*row, 0] for row in circuit.stimulus])
    assert found.tolist() == circuit.run(circuit.stimulus)


def test_odd_names_stay_names(tmp_path, agree):
    pytest.importorskip("pyosys")
    (tmp_path / "odd.aag").write_text(
        'aag 3 2 1 2 0\n2\n4\n6 3\n6\n5\ni0 `a"//\ni1 _a___\nl0 block_1\no0 module\no1 /*\u00e9\n'
    )
    write_blocks(read_netlist(tmp_path / "odd.aag"), [0], [1, 1], tmp_path, k=3)
    assert agree(tmp_path / "blocks_top.v", [[0, 1, 0], [1, 0, 0]]).tolist() == [[0, 0], [1, 1]]


def test_yosys_reads_the_blocks_back(random_circuit, tmp_path):
    pytest.importorskip("pyosys")
    (tmp_path / "odd.aag").write_text(
        "aag 3 2 1 2 0\n2\n4\n6 3\n6\n5\ni0 a b#\\\ni1 a_b__\nl0 x=\u00e9\no0 x=\u00e9\n"
    )
    paths = write_blocks(read_netlist(tmp_path / "odd.aag"), [0], [1, 1], tmp_path / "odd", k=3)
    for suffix in (".bench", ".blif", ".aag"):
        circuit = random_circuit(tmp_path, suffix, 1)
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
    assert sorted(folder.iterdir()) == [
        *paths,
        folder / "block_7.blif",
        *(folder / f"blocks_top.{end}" for end in ("blif", "v")),
    ]

    before, block = paths[1].read_bytes(), read_netlist(paths[1])
    with pytest.raises(InputError, match="is the netlist"):
        write_blocks(block, [], [0] * len(block.output_names), folder)
    assert paths[1].read_bytes() == before


def test_repcuts_output_lists_the_ids_that_each_block_evaluates(tmp_path):
    (tmp_path / "g.graph").write_text("4 5\nA 1\nRegister -1 4\nB 1\nC 1\nD 2 0 2 3\n")
    (path,) = write_blocks(read_netlist(tmp_path / "g.graph"), [], [2, 0, 2], tmp_path)
    assert (path.name, path.read_text()) == ("rcp_output.txt", "2,4\n\n0,3,4\n")
    with pytest.raises(InputError, match="no logic"):
        simulate(tmp_path / "g.graph", {"outputs": [0, 0, 0]})
