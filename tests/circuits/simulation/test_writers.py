"""The blocks' netlists."""

import subprocess
import sys

import pytest

from skerry.circuits import read_netlist, simulate, write_blocks
from skerry.errors import InputError


def test_the_written_blocks_joined_by_name_are_the_circuit(circuit, tmp_path):
    paths = write_blocks(
        circuit.netlist, circuit.blocks["latches"], circuit.blocks["outputs"], tmp_path / "b"
    )
    blocks = [read_netlist(path) for path in paths]
    assert not any(block.notes for block in blocks)
    # A block lists its share of the outputs first, and a net that is listed twice has a copy.
    shares = [iter(block.output_names) for block in blocks]
    lines = [".model joined", ".inputs i0 i1 i2 i3 i4 i5 block_clock"]
    lines.append(".outputs " + " ".join(next(shares[block]) for block in circuit.blocks["outputs"]))
    for path, block in zip(paths, blocks):
        ports = [*map(block.name, block.input_nodes), *block.output_names]
        lines.append(f".subckt {path.stem} " + " ".join(f"{port}={port}" for port in ports))
    (tmp_path / "joined.blif").write_text("\n".join([*lines, ".end", *(path.read_text() for path in paths)]))
    joined = read_netlist(tmp_path / "joined.blif")
    one_block = {"latches": [0] * 12, "outputs": [0] * 28}
    run = simulate(joined, one_block, stimulus=[[*row, 0] for row in circuit.stimulus])
    assert run.outputs.tolist() == circuit.run(circuit.stimulus)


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
    assert sorted(folder.iterdir()) == [*paths, folder / "block_7.blif"]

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
