import gzip
import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry.circuits import read_netlist
from skerry.circuits.readers import source
from skerry.circuits.search.cones import Cones
from skerry.circuits.simulation import simulate
from skerry.errors import InputError

# One circuit in each format: q toggles when a[0] is 1, and y is q and not b.
BENCH = b"""# toggle
INPUT(a[0])
INPUT(b)
OUTPUT(y)
y = BUFF(z)
z = NOR(nq, b)
nq = NOT(q)
q = DFF(d)
d = XOR(q, a[0])
"""
BLIF = b""".model toggle
.inputs a[0] \\
  b
.outputs y  # the only one
.latch d q re clock 0
.subckt differ l=q r=a[0] o=d
.names q b y
10 1
.end
.model differ
.inputs l r
.outputs o
.names l r o
00 0
11 0
.end
"""
AAG = b"aag 9 2 1 1 4\n2\n4\n6 13\n18\n18 6 5\n12 11 9\n8 6 3\n10 7 2\ni0 a[0]\ni1 b\nl0 q\no0 y\nc\ntext\n"
AIG = b"aig 7 2 1 1 4\n13\n14\n\x02\x03\x03\x05\x01\x02\x08\x01i0 a[0]\ni1 b\nl0 q\no0 y\nc\nfree text\n"
GRAPH = (
    b"5 6\nConnect 1.0\nDefRegister -1.0 2\nDefNode 4.0 0 3 4\nRegUpdate 2.9\nDefNode 3 0\nDefRegister -1.0\n"
)
TOGGLES = {"t.bench": BENCH, "t.blif": BLIF, "t.aag": AAG, "t.aig": AIG}
SAMPLES = TOGGLES | {"t.graph": GRAPH}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("netlists")

    def read(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_netlist(folder / name, **options)

    return read


def outputs_of(netlist, stimulus):
    one_block = {"latches": [0] * len(netlist.latch_names), "outputs": [0] * len(netlist.output_names)}
    return simulate(netlist, one_block, stimulus=stimulus).outputs.tolist()


def assert_toggles(netlist):
    assert (netlist.latch_names, netlist.output_names) == (["q"], ["y"])
    assert [netlist.name(node) for node in netlist.input_nodes] == ["a[0]", "b"]
    stimulus = [(1, 0), (0, 0), (0, 1), (1, 0), (0, 0), (1, 1), (0, 0)]
    assert outputs_of(netlist, stimulus) == [[0], [1], [0], [1], [0], [0], [1]]


def assert_well_formed(netlist):
    """All that the kernels rely on, as they check no bounds."""
    widths = np.diff(netlist.fanin_start)
    assert (netlist.fanins >= 0).all()
    assert (netlist.fanins < np.repeat(np.arange(netlist.node_count), widths)).all()
    for nodes in (netlist.latch_values, netlist.latch_inputs, netlist.output_nodes, netlist.input_nodes):
        assert ((nodes >= 0) & (nodes < netlist.node_count)).all()
    assert (netlist.weights >= 0).all()
    assert len(set(netlist.latch_names)) == len(netlist.latch_values) == len(netlist.latch_inputs)
    assert len(set(netlist.output_names)) == len(netlist.output_nodes)
    if netlist.has_logic:
        assert widths.tolist() == [netlist.functions[f].width if f >= 0 else 0 for f in netlist.function_of]


@pytest.mark.parametrize("name", TOGGLES)
def test_each_format_gives_the_same_circuit_plain_or_gzipped(read, name):
    assert_toggles(read(name, TOGGLES[name]))
    assert_toggles(read(f"{name.upper()}.GZ", gzip.compress(TOGGLES[name], mtime=0)))


@pytest.mark.parametrize("name", ["t.bench", "t.blif", "t.aag"])
def test_line_ends_a_byte_order_mark_and_tabs_change_nothing(read, name):
    assert_toggles(read(name, b"\xef\xbb\xbf" + TOGGLES[name].replace(b"\n", b" \t\r\n")))


def test_a_last_line_needs_no_line_break_unless_it_could_be_cut_short(read):
    assert read("t.aag", "aag 9 2 0 1 1\r2\r4\r6\r6 4 2").gate_count == 1
    with pytest.raises(InputError, match="line 5: the file ends in AND gate 1"):
        read("t.aag", "aag 10 2 0 1 1\n2\n20\n6\n6 2 2")


def test_the_case_of_keywords_changes_nothing(read):
    assert_toggles(read("t.bench", BENCH.lower().replace(b"buff", b"Buf")))
    assert_toggles(read("t.blif", BLIF.replace(b".names", b".NAMES").replace(b" re ", b" RE ")))


def test_bench_gates_compute_their_functions(read):
    gates = ["AND", "NAND", "OR", "NOR", "XOR", "XNOR", "LUT 0xa2 "]
    text = "INPUT(a)\nINPUT(b)\nINPUT(c)\none = vdd\n"
    text += "".join(f"OUTPUT(y{i})\ny{i} = {gate}(a, b, c)\n" for i, gate in enumerate(gates)) + "OUTPUT(one)"
    netlist = read("gates.bench", text)
    rows = list(itertools.product((0, 1), repeat=3))
    assert outputs_of(netlist, rows) == [
        [all(r), not all(r), any(r), not any(r), sum(r) % 2, 1 - sum(r) % 2, r[0] and (r[2] or not r[1]), 1]
        for r in rows
    ]
    assert netlist.weights.sum() == 7


def test_blif_latch_forms(read):
    forms = ["", "1", "re c", "fe c 1", "re NIL 0", "2"]
    netlist = read("l.blif", "".join(f".latch q{i} q{i} {form}\n" for i, form in enumerate(forms)) + ".end")
    assert netlist.latch_initial.tolist() == [2, 1, 2, 1, 0, 2]


def test_fractional_weights_add_up_before_they_are_rounded(read):
    graph = "# comment\n3 4 # more\n#a 0.5 1\nb 0.6 2 # c\nc 0.9\nd#1 0.9\n"
    assert Cones.of(read("f.graph", graph)).sizes.tolist() == [2, 0]


def test_each_instance_of_a_blif_model_has_its_own_nets(read):
    text = """.model top\n.inputs a\n.outputs y\n.subckt delay i=a o=m\n.subckt delay i=m o=y\n.end
    .model delay\n.inputs i\n.outputs o\n.latch i q 0\n.names q o\n1 1\n.exdc\n.names i o\n0 1\n.end"""
    netlist = read("h.blif", text)
    assert netlist.latch_names == ["delay#1.q", "delay#2.q"]
    assert outputs_of(netlist, [[1], [0], [0], [0]]) == [[0], [0], [1], [0]]
    assert read("h.blif", text, top="delay").latch_names == ["q"]


@pytest.mark.parametrize("model", ["", ".model ram\n.inputs d\n.outputs q\n.blackbox\n.end"])
def test_a_black_box_cuts_the_logic(read, model):
    text = ".model t\n.inputs a\n.outputs y\n.names a y d\n11 1\n.subckt ram d=d q=q\n.names q y\n0 1\n.end\n"
    netlist = read("b.blif", text + model)
    assert [netlist.name(node) for node in netlist.input_nodes] == ["a", "q"]
    assert netlist.output_names == ["y", "d"]
    assert "ram" in netlist.notes[0]


def test_an_undriven_blif_net_is_zero_with_a_note(read):
    netlist = read("u.blif", ".model t\n.inputs a\n.outputs y\n.names a open y\n10 1\n.end")
    assert outputs_of(netlist, [[0], [1]]) == [[0], [1]]
    assert netlist.notes == ["nets with no driver are taken as 0: open"]


def test_aiger_1_9(read):
    netlist = read(
        "p.aag", "aag 3 1 2 1 0 1 1 1 1\n2\n4 2 1\n6 4 6\n4\n7\n1\n2\n2\n4\n6\nb0 bad\nc0 bad\nj0 j\n"
    )
    assert netlist.output_names == ["o0", "bad", "bad~2"]
    assert netlist.latch_initial.tolist() == [1, 2]
    assert outputs_of(netlist, [[0], [0]]) == [[1, 1, 1], [0, 0, 1]]


def test_the_graph_keeps_its_ids_and_drops_unused_nodes(read):
    netlist = read("t.graph", GRAPH)
    assert dict(zip(netlist.graph_ids.tolist(), netlist.weights.tolist())) == {0: 1, 2: 4, 3: 2.9, 4: 3}
    assert netlist.output_names == ["0", "3"]
    assert_well_formed(netlist)


BOMB = (
    "".join(f".model m{i}\n.subckt m{i + 1}\n.subckt m{i + 1}\n.end\n" for i in range(60))
    + ".model m60\n.end"
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "e.bench",
            "OUTPUT(a)\na = NOT(b)\nb = NOT(c)\nc = NOT(a)",
            "line 2: combinational loop: a -> c -> b -> a",
        ),
        (
            "e.bench",
            "INPUT(a)\nOUTPUT(a)\na = NOT(a)",
            "line 3: net a has two drivers; the other is on line 1",
        ),
        ("e.bench", "INPUT(a)\nOUTPUT(y)\ny = AND(a, b)", "line 3: nothing drives net b"),
        ("e.bench", "INPUT(a)\nOUTPUT(y)", "line 2: nothing drives net y"),
        ("e.bench", "\nq = DFF(d)", "line 2: nothing drives net d"),
        ("e.bench", "INPUT(a)\ny = AND(a, ", "line 2: expected"),
        ("e.bench", "y = AND(a,, b)", "line 1: the inputs of y"),
        ("e.bench", "y = NOT(a, b)", "line 1: net y: there is no gate 'NOT' of 2"),
        ("e.bench", "", "no latch and no output"),
        ("e.bench", BENCH.decode().encode("utf-16"), "UTF-8"),
        ("e.bench.gz", gzip.compress(BENCH, mtime=0)[:-9], "truncated"),
        ("e.txt", BENCH, "must end in one of .bench"),
        ("e.blif", BLIF[:-28], "line 5: nothing drives net d, and model differ has no .end"),
        ("e.blif", BLIF.replace(b"10 1", b"101 1"), "line 7: a row for net y needs 2"),
        ("e.blif", BLIF.replace(b"11 0", b"11 1"), "line 13: the rows for net o"),
        ("e.blif", BLIF.replace(b"o=d", b"o=y"), "net y has two drivers"),
        ("e.blif", BLIF.replace(b"l=q", b"l=d"), "combinational loop: d -> d"),
        ("e.blif", BLIF.replace(b"l=q", b"x=q"), "line 6: model differ has no port x"),
        ("e.blif", BLIF.replace(b"clock 0", b"clock 7"), "line 5: expected .latch"),
        ("e.blif", ".model a\n.subckt a\n.end", "line 1: model a contains itself"),
        ("e.blif", ".model a\n.subckt $_DFFE_PP_ D=a\n.end", "line 2: $_DFFE_PP_ needs the pins C, D, E, Q"),
        ("e.blif", ".model a\n.subckt $add A=a\n.end", "line 2: $add is a cell of Yosys"),
        ("e.blif", "\n11 1\n.model a", "line 2: expected .model, not '11 1'"),
        ("e.blif", ".model a\n.end\n.names y", "line 3: expected .model after .end"),
        ("e.blif", ".model a\n.inputs \\\n b\nc\n.end", "line 2: 'c' follows .inputs"),
        ("e.blif", ".model a\n.model b\n.subckt a\n.model c\n.subckt a", "--top; model a is a part of b, c"),
        ("e.blif", BOMB, "limit"),
        ("e.aig", AIG[:24], "truncated"),
        ("e.aig", b"aig 999999999 1 0 1 999999998\n2\n", "line 1: the header claims"),
        ("e.aig", b"aig 999999999 999999999 0 1 0\n2\n", "20,000,000 nodes"),
        ("e.aig", b"aig 2 1 0 1 1\n4\n\x00\x01", "AND gate 4 is damaged"),
        ("e.aig", b"aig 1 1 0 1 0\n4\n", "line 2: literal 4 is beyond"),
        ("e.aag", "aag 2 0 0 1 2\n2\n2 4 1\n4 2 1\n", "line 3: combinational loop: literal 2 -> literal 4"),
        (
            "e.aag",
            "aag 2 1 0 1 1\n2\n2\n2 1 1\n",
            "line 4: literal 2 has two drivers; the other is on line 2",
        ),
        ("e.aag", "aag 3 1 0 1 1\n2\n4\n4 2 7\n", "line 4: nothing drives literal 7"),
        ("e.aag", "aag 3 1 0 1 1\n2\n4\n4 2 2\n6 2 2\n", "line 5: after the header's 1 AND gates"),
        ("e.graph", GRAPH[:-17], "line 1: the header claims 6 nodes, but the file holds 5"),
        ("e.graph", GRAPH.replace(b"0 3 4", b"0 3 6"), "line 4: a successor's id"),
        ("e.graph", GRAPH.replace(b"2.9", b"nan"), "line 5: a weight"),
        ("e.graph", "2 3\nA 1\nB 1 2\nC 1 1", "line 3: combinational loop: 1 -> 2 -> 1"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_name_the_file_the_line_and_the_cause(read, name, content, message):
    with pytest.raises(InputError) as error:
        read(name, content)
    assert name in str(error.value)
    assert message in str(error.value)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="at most 1 MiB"):
        read("big.bench.gz", gzip.compress(b"\n" * 2**21, mtime=0))


def test_deep_logic_and_deep_hierarchies_need_no_stack(read):
    chain = "".join(f"n{i} = NOT(n{i + 1})\n" for i in range(50_001))
    assert outputs_of(read("deep.bench", f"OUTPUT(n0)\nINPUT(n50001)\n{chain}"), [[0], [1]]) == [[1], [0]]
    models = [f".model m{i}\n.inputs a\n.outputs y\n.subckt m{i + 1} a=a y=y\n.end\n" for i in range(3000)]
    leaf = ".model m3000\n.inputs a\n.outputs y\n.names a y\n0 1\n.end"
    assert outputs_of(read("deep.blif", "".join(models) + leaf), [[0], [1]]) == [[1], [0]]


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 2**32))
def test_a_damaged_file_gives_an_input_error_or_a_sound_netlist(read, name, seed):
    draw, content = random.Random(seed), bytearray(SAMPLES[name])
    for _ in range(draw.randint(1, 3)):
        at, other = draw.randrange(len(content) + 1), draw.randrange(len(content) + 1)
        pieces = [
            b"",
            draw.randbytes(1),
            b"%d" % draw.randrange(20),
            b"9" * 30,
            b"\n",
            content[other : other + 9],
        ]
        content[at : at + draw.choice((0, 1, 1, 4, 1000))] = draw.choice(pieces)
    try:
        netlist = read(name, bytes(content))
    except InputError as error:
        assert name in str(error)
    else:
        assert_well_formed(netlist)


@pytest.mark.parametrize("files", [("b14.bench", "b14.blif"), ("i2c.aig", "i2c.blif")])
def test_public_circuits_behave_alike_in_two_formats(shared, files):
    first, second = (read_netlist(shared / "data/circuits" / file) for file in files)
    stimulus = np.random.default_rng(1).integers(0, 2, (200, len(first.input_nodes)))
    assert outputs_of(first, stimulus) == outputs_of(second, stimulus)


def test_repcuts_example_has_its_known_weight(shared):
    netlist = read_netlist(shared / "data/circuits/rocket21-1c.graph")
    assert (Cones.of(netlist).total, len(netlist.output_nodes)) == (310_677, 11_128)
