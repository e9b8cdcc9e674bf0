"""Public processors, fed random instructions, against simulators of their source."""

from pathlib import Path

import numpy as np
import pytest

from skerry.circuits import Simulator, partition, read_netlist, simulate

pytest.importorskip("pyosys")


def folder_of(name):
    return Path(pytest.importorskip(f"pythondata_cpu_{name}").data_location)


def instructions(rng, count):
    """Arithmetic on a few registers, with aligned stores and loads that show them, and short branches."""

    def one():
        rd, rs1, rs2, function = (int(field) for field in rng.integers(0, 8, 4))
        registers, value = rs1 << 15 | rd << 7, int(rng.integers(1 << 12))
        kinds = [
            value << 20 | registers | 0x13,  # addi
            int(rng.integers(1 << 20)) << 12 | rd << 7 | 0x37,  # lui
            rs2 << 20 | registers | function << 12 | 0x33,
            rs2 << 20 | 2 << 12 | (value & 28) << 7 | 0x23,  # sw
            (value & ~3) << 20 | 2 << 12 | rd << 7 | 0x03,  # lw
            rs2 << 20 | rs1 << 15 | (function | 4) << 12 | 8 << 7 | 0x63,
        ]
        return kinds[rng.choice(6, p=[0.2, 0.15, 0.3, 0.2, 0.1, 0.05])]

    return np.array([one() for _ in range(count)])


def stimulus_for(netlist, cycles, **ports):
    """Ports that are not named stay at 0."""
    rows = np.zeros((cycles, len(netlist.input_nodes)), int)
    for name, values in ports.items():
        bits = netlist.words.inputs[name]
        rows[:, bits] = np.asarray(values, np.int64).reshape(-1, 1) >> np.arange(len(bits)) & 1
    return rows


def values_of(netlist, outputs, port):
    return len(np.unique(outputs[:, netlist.words.outputs[port]], axis=0))


def test_picorv32(agree):
    files, rng = [folder_of("picorv32") / "picorv32.v"], np.random.default_rng(0)
    parameters = {"BARREL_SHIFTER": 1, "ENABLE_COUNTERS": 0}
    netlist = read_netlist(files, "picorv32", parameters=parameters)
    assert [(memory.name, memory.depth, memory.width) for memory in netlist.memories] == [("cpuregs", 32, 32)]
    rows = stimulus_for(
        netlist,
        1000,
        resetn=np.arange(1000) > 2,
        mem_ready=rng.random(1000) < 0.8,
        mem_rdata=instructions(rng, 1000),
    )
    outputs = agree(netlist, rows)
    assert values_of(netlist, outputs, "mem_wdata") > 10


def test_serv(agree):
    files, rng = sorted(folder_of("serv").glob("rtl/*.v")), np.random.default_rng(0)
    netlist = read_netlist(files, "serv_rf_top")
    time = np.arange(4000)
    ports = {"i_ibus_rdt": instructions(rng, 4000), "i_dbus_rdt": rng.integers(1 << 32, size=4000)}
    rows = stimulus_for(
        netlist, 4000, i_rst=time < 2, i_ibus_ack=time % 130 == 5, i_dbus_ack=time % 130 == 60, **ports
    )
    outputs = agree(netlist, rows)
    assert values_of(netlist, outputs, "o_dbus_dat") > 50


def test_servant_keeps_its_memories_and_runs_its_program():
    root = folder_of("serv")
    parts = ["", "_arbiter", "_mux", "_ram", "_timer", "_gpio"]
    files = [*sorted(root.glob("rtl/*.v")), *(root / f"servant/servant{part}.v" for part in parts)]
    netlist = read_netlist(files, "servant", parameters={"memfile": root / "sw/zephyr_hello.hex"})
    assert netlist.gate_count < 5000
    line = Simulator(netlist, workers=1).run(stimulus_for(netlist, 200_000, wb_rst=np.arange(200_000) < 2))[
        :, 0
    ]
    starts = np.flatnonzero(line[:-1] > line[1:])
    bit_time, text, idle_from = np.diff(np.flatnonzero(line[:-1] != line[1:]))[1:].min(), "", 0
    for start in starts[starts < len(line) - 10 * bit_time]:
        if start >= idle_from:
            text += chr(np.packbits(line[start + bit_time * np.arange(3, 19, 2) // 2], bitorder="little")[0])
            idle_from = start + 9.5 * bit_time
    assert "Booting" in text


def test_vexriscv(agree):
    files, rng = [folder_of("vexriscv") / "VexRiscv.v"], np.random.default_rng(0)
    netlist = read_netlist(files, "VexRiscv")
    ports = {
        "iBusWishbone_DAT_MISO": instructions(rng, 700),
        "dBusWishbone_DAT_MISO": rng.integers(1 << 32, size=700),
    }
    rows = stimulus_for(
        netlist, 700, reset=np.arange(700) < 3, iBusWishbone_ACK=1, dBusWishbone_ACK=1, **ports
    )
    outputs = agree(netlist, rows)
    assert values_of(netlist, outputs, "dBusWishbone_DAT_MOSI") > 5


def test_ibex(agree, tmp_path):
    """With its clock gate and asynchronous resets."""
    root, rng = folder_of("ibex"), np.random.default_rng(0)
    primitives = root / "vendor/lowrisc_ip/ip/prim/rtl"
    (tmp_path / "prim_buf.sv").write_text(
        "module prim_buf #(Width = 1) (input [Width-1:0] in_i, output [Width-1:0] out_o);\n"
        "assign out_o = in_i; endmodule"
    )
    packages = [
        primitives / f"prim_{name}_pkg.sv" for name in ("ram_1p", "secded", "util", "mubi", "cipher", "count")
    ]
    files = [
        *packages,
        root / "rtl/ibex_pkg.sv",
        root / "rtl/ibex_top.sv",
        root / "syn/rtl/prim_clock_gating.v",
    ]
    folders = [root / "rtl", primitives, root / "vendor/lowrisc_ip/dv/sv/dv_utils", tmp_path]
    lines = [*(f'-y "{folder}" "+incdir+{folder}"' for folder in folders), *(f'"{file}"' for file in files)]
    (tmp_path / "ibex.f").write_text("\n".join(lines))
    netlist = read_netlist(file_lists=tmp_path / "ibex.f", top="ibex_top")

    # A reset starts each of ten runs. Some words are random, so many are compressed or illegal instructions.
    time = np.arange(3000)
    handshakes = dict.fromkeys(["instr_gnt_i", "instr_rvalid_i", "data_gnt_i"], 1)
    words = np.where(
        rng.random(3000) < time / 6000, rng.integers(1 << 32, size=3000), instructions(rng, 3000)
    )
    ports = {"instr_rdata_i": words, "data_rdata_i": rng.integers(1 << 32, size=3000)}
    ports |= {"rst_ni": time % 300 > 3, "fetch_enable_i": time > 10, "data_rvalid_i": time % 3 == 0}
    rows = stimulus_for(netlist, 3000, **handshakes, **ports)
    outputs = agree(netlist, rows, "verilator")
    assert values_of(netlist, outputs, "data_wdata_o") > 10
    assert (
        simulate(netlist, partition(netlist, 2, max_evals=1, rng=0), stimulus=rows).outputs == outputs
    ).all()
