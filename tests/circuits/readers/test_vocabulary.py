"""The reader's lists of what it accepts, held against all that slang and Yosys can produce.

When a new release of either adds a kind, one of these fails, and the kind must be accepted or listed here.
"""

import re
from pathlib import Path

import pytest

pyosys = pytest.importorskip("pyosys")

from pyslang import ast  # noqa: E402
from pyslang.syntax import SyntaxKind  # noqa: E402

from skerry.circuits.readers.verilog import reading, vocabulary  # noqa: E402
from skerry.circuits.readers.verilog.cell_types import CELL_TYPES  # noqa: E402
from skerry.circuits.readers.verilog.yosys_process import run_yosys  # noqa: E402
from skerry.errors import InputError  # noqa: E402

REFUSED = {
    ast.StatementKind: """Invalid PatternCase DisableFork Wait WaitFork WaitOrder EventTrigger
        ProceduralAssign ProceduralDeassign RandCase RandSequence ProceduralChecker""",
    ast.ExpressionKind: """Invalid RealLiteral TimeLiteral NullLiteral UnboundedLiteral DataType TypeReference
        ArbitrarySymbol Dist NewArray NewClass NewCovergroup CopyClass MinTypMax ClockingEvent
        AssertionInstance TaggedUnion""",
    ast.NetType.NetKind: "Unknown TriReg Interconnect UserDefined",
    # Most of these cannot be members of a module at all.
    ast.SymbolKind: """Unknown Root Definition CompilationUnit DeferredMember PredefinedIntegerType ScalarType
        FloatingType EnumType PackedArrayType FixedSizeUnpackedArrayType DynamicArrayType DPIOpenArrayType
        AssociativeArrayType QueueType PackedStructType UnpackedStructType PackedUnionType UnpackedUnionType
        VoidType NullType CHandleType StringType EventType UnboundedType TypeRefType UntypedType SequenceType
        PropertyType VirtualInterfaceType ErrorType ModportPort ModportClocking InstanceBody Package Attribute
        FormalArgument Field ClassProperty UninstantiatedDef Iterator PatternVar ConstraintBlock Primitive
        PrimitivePort AssertionPort ClockVar LocalAssertionVar CheckerInstance CheckerInstanceBody
        RandSeqProduction CovergroupBody Coverpoint CoverCross CoverCrossBody CoverageBin AnonymousProgram
        NetAlias ConfigBlock""",
}
ACCEPTED = {
    ast.StatementKind: vocabulary.STATEMENTS,
    ast.ExpressionKind: vocabulary.EXPRESSIONS,
    ast.NetType.NetKind: vocabulary.NET_TYPES,
    ast.SymbolKind: vocabulary.PASSIVE_SYMBOLS | vocabulary.ACTIVE_SYMBOLS,
}
REFUSED_CELLS = """$adff $adffe $adlatch $aldff $aldffe $allconst $allseq $alu $anyconst $anyinit $anyseq
    $assert $assume $barrier $bweqx $check $concat $connect $cover $dffsr $dffsre $divfloor $dlatchsr $equiv
    $fa $fair $ff $fsm $future_ff $get_tag $initstate $input_port $lcu $live $lut $macc $macc_v2 $mem $mem_v2
    $memrd $memwr $modfloor $original_tag $overwrite_tag $sdff $sdffce $sdffe $set_tag $slice $sop $specify2
    $specify3 $specrule $sr"""
# The text that Yosys gets has no directives. Each is here with the reason why that keeps the meaning.
DIRECTIVES = {
    "the preprocessor has carried it out": """BeginKeywords EndKeywords Define Undef UndefineAll IfDef IfNDef
        ElsIf Else EndIf Include Line""",
    "it is written out again": "DefaultNetType ResetAll Bind",
    "the audit reads it": "TimeScale UnconnectedDrive NoUnconnectedDrive",
    "text that it hides is refused": "Pragma Protect EndProtect Protected EndProtected",
    "it is about path delays, trireg nets or tools' views": """DelayModeDistributed DelayModePath
        DelayModeUnit DelayModeZero DefaultDecayTime DefaultTriregStrength CellDefine EndCellDefine""",
}


@pytest.mark.parametrize("kinds", ACCEPTED, ids=lambda kinds: kinds.__name__)
def test_each_of_slangs_kinds_is_accepted_or_known_to_be_refused(kinds):
    assert sorted([*ACCEPTED[kinds], *REFUSED[kinds].split()]) == sorted(kinds.__members__)


def test_each_directive_is_accounted_for():
    slangs = [name.removesuffix("Directive") for name in SyntaxKind.__members__ if name.endswith("Directive")]
    assert sorted(" ".join(DIRECTIVES.values()).split()) == sorted(slangs)


def test_the_system_tasks_and_gates_are_slangs_own():
    compilation = ast.Compilation()
    tasks = [*vocabulary.STOPS, *vocabulary.ANSWERS, *vocabulary.IMAGE_TASKS, *vocabulary.FUNCTIONS]
    assert [name for name in tasks if compilation.getSystemSubroutine(name) is None] == []
    gates = vocabulary.PLAIN_GATES | vocabulary.TRI_STATE_GATES
    assert [name for name in gates if compilation.getGateType(name) is None] == []


def test_each_of_yosyss_cells_is_accepted_or_known_to_be_refused():
    listed = re.findall(r"^\s+(\$[a-z]\w*)", run_yosys([["help", "-cells"]]).stdout, re.MULTILINE)
    assert sorted([*CELL_TYPES, *REFUSED_CELLS.split()]) == sorted(listed)


def test_the_accepted_cells_have_just_the_pins_and_parameters_of_yosyss_models():
    library = (Path(pyosys.__file__).parent / "share" / "simlib.v").read_text()
    models = {
        name: rest for name, *rest in re.findall(r"module \\(\S+) ?\((.*?)\);(.*?)endmodule", library, re.S)
    }
    for kind, cell_type in CELL_TYPES.items():
        pins, body = models[kind]
        assert set(cell_type.pins.split()) == set(re.findall(r"\w+", pins)), kind
        assert set(cell_type.parameters.split()) == set(re.findall(r"parameter (?:signed )?(\w+)", body)), (
            kind
        )


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda cell: cell.update(type="$lut"), r"a cell \$lut"),
        (lambda cell: cell["parameters"].update(LATENCY="1"), r"a cell \$memrd_v2 with LATENCY"),
        (lambda cell: cell["parameters"].update(CLK_ENABLE="1"), "whose CLK_ENABLE is not 0"),
    ],
)
def test_an_unknown_cell_is_refused_even_if_nothing_reads_it(read, monkeypatch, change, fault):
    def elaborate(findings, real=reading.elaborate):
        module, text = real(findings)
        change(next(cell for cell in module["cells"].values() if cell["type"] == "$memrd_v2"))
        return module, text

    monkeypatch.setattr(reading, "elaborate", elaborate)
    with pytest.raises(InputError, match=f"t.sv, line 3: .*{fault}"):
        read("reg [3:0] m [0:3]; assign y = a;\nwire [3:0] unread = m[a[1:0]];")
