"""A small file for each kind of design that is easily misread."""

from pathlib import Path

import pytest

from skerry.circuits import DesignError, Simulator, partition, read_netlist
from skerry.errors import InputError

CASES = Path(__file__).with_name("cases")
AS_ICARUS = (
    "uninit_fsm uninit_sticky gated_clock both_edges hier_ref full_case translate_off open_drain "
    "async_by_clock_edge async_reset_names unused_stop finish keep_hierarchy tristate"
)

MISREAD_BY_0_2 = """assert_else.sv assert_warn.sv blocking_divider.v case_table.v ceq_param.sv disable_loop.sv
    display_effect.sv display_sensitivity.sv enum_next.sv false_loop.sv highz.sv internal_net.v mem_task.sv
    nba_clock_copy.v negative_index_write.v two_always.sv two_clock_delay.v"""


def read(name):
    is_verilog = name.endswith("v")
    if is_verilog:
        pytest.importorskip("pyosys")
    return read_netlist(CASES / name, "t" if is_verilog else None)


def outputs_of(name, stimulus):
    return Simulator(read(name), workers=1).run(stimulus).tolist()


@pytest.mark.parametrize("name", AS_ICARUS.split())
def test_as_icarus(agree, random_rows, name):
    netlist = read(f"{name}.v")
    assert agree(netlist, random_rows(netlist, 100)).any()
    assert netlist.notes == []


@pytest.mark.parametrize("file", MISREAD_BY_0_2.split())
def test_what_yosys_alone_gets_wrong_is_as_icarus(agree, random_rows, file):
    pytest.importorskip("pyosys")
    netlist = read_netlist(CASES / file, clock=["aclk", "bclk"] if "two_clock" in file else ())
    assert agree(netlist, random_rows(netlist, 100)).any() != (
        file in ("ceq_param.sv", "negative_index_write.v")
    )


@pytest.mark.parametrize(
    ("file", "output", "values"),
    [("blocking_divider.v", "q", [0, 0, 0, 2, 2]), ("nba_clock_copy.v", "q", [0, 1, 2, 3, 4])],
)
def test_clocks_and_data_come_in_the_order_of_the_standard(file, output, values):
    pytest.importorskip("pyosys")
    simulator = Simulator(CASES / file)
    assert (
        simulator.run([[0]] * 5)[:, simulator.netlist.words.outputs[output][:3]] @ [1, 2, 4]
    ).tolist() == values


def test_a_case_is_a_table_and_an_assertion_may_say_not():
    pytest.importorskip("pyosys")
    simulator = Simulator(CASES / "case_table.v", lanes=8)
    simulator["i"] = range(8)
    assert simulator["y"].tolist() == list(range(10, 18))
    with pytest.raises(DesignError, match="line 3: an assertion failed in cycle 3"):
        Simulator(CASES / "assert_not.sv").run([[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    ("file", "cause"),
    [("isunknown.sv", r"line 2: .*\$isunknown"), ("udp_dff.v", "line 10: .*primitive my_dff.*--liberty")],
)
def test_refusals(file, cause):
    pytest.importorskip("pyosys")
    with pytest.raises(InputError, match=cause):
        Simulator(CASES / file)


def test_systemverilog():
    simulator = Simulator(read("sv_import.sv"))
    simulator["a"] = 0b1110
    assert simulator["y"] == 0b1100
    simulator.step()
    assert (simulator["y"], simulator["s"]) == (0b1110, 2)
    simulator = Simulator(read("sv_unpacked_port.sv"))
    simulator["a"] = 0b0111
    assert simulator["y"] == 0b1101


def test_a_failing_assertion_ends_the_run():
    with pytest.raises(DesignError, match=r"assertion_plain.sv, line 1: an assertion failed in cycle 3"):
        Simulator(read("assertion_plain.sv")).step(9)


def test_registers_keep_their_names_and_codes():
    assert read("async_reset_names.v").latch_names == ["count[0]", "count[1]"]
    assert read("uninit_fsm.v").latch_names == ["s[0]", "s[1]"]
    simulator = Simulator(read("both_edges.v"))
    simulator["a"] = 9
    simulator.step()
    assert (simulator["p"], simulator["n"]) == (9, 9)


@pytest.mark.parametrize("name", ["gated_clock.blif", "yosys_default.blif"])
def test_a_gate_or_an_enable_in_blif(name):
    rows = [
        [0, enable, data][: 2 + ("yosys" in name)]
        for enable, data in ((0, 1), (1, 1), (0, 0), (1, 0), (0, 1))
    ]
    assert outputs_of(name, rows) == [[0], [0], [1], [1], [0]]


def test_the_top_model_is_the_one_that_no_other_uses():
    assert outputs_of("top_last.blif", [[0, 0], [0, 1], [0, 0]]) == [[0], [1], [0]]


def test_what_abc_and_vtr_read():
    assert outputs_of("no_end.blif", [[0], [1]]) == [[1], [0]]
    assert outputs_of("dead_undriven.bench", [[1], [0]]) == [[0], [1]]
    netlist = read("unconn.blif")
    assert [netlist.name(node) for node in netlist.input_nodes] == ["a", "b", "y"]


@pytest.mark.parametrize("name", ["hash_in_label.graph", "wrong_edge_count.graph"])
def test_what_repcut_reads(name):
    result = partition(read(name), 1)
    assert (result.total, result.netlist.output_names) == (2, ["1"])


def test_an_error_has_the_file_and_line():
    with pytest.raises(InputError, match=r"undeclared.v, line 3: use of undeclared identifier 'b'$"):
        read("undeclared.v")
