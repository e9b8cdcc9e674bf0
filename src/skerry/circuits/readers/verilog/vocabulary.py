"""Every kind of construct that slang knows, and what the reader does with it.

A kind that is in none of the accepted sets is refused, so a new one in a later slang is refused too. The
tests hold these lists against slang's own.
"""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These declare things, and do nothing while the design runs.
PASSIVE_SYMBOLS = _names(
    """TransparentMember EmptyMember EnumValue TypeAlias ForwardingTypedef NetType TypeParameter
    InterfacePort Modport ExplicitImport WildcardImport Genvar ElabSystemTask DefParam Specparam Subroutine
    MethodPrototype StatementBlock Sequence Property LetDecl Checker ClassType GenericClassDef CovergroupType
    TimingPath PulseStyle"""
)
# `DesignAudit` has a method for each of these.
ACTIVE_SYMBOLS = _names(
    """Instance InstanceArray GenerateBlock GenerateBlockArray SpecifyBlock Port MultiPort Net Variable
    ContinuousAssign PrimitiveInstance ProceduralBlock ClockingBlock SystemTimingCheck Parameter"""
)
STATEMENTS = _names(
    """Empty List Block ExpressionStatement VariableDeclaration Return Continue Break Disable Conditional Case
    ForLoop RepeatLoop ForeachLoop WhileLoop DoWhileLoop ForeverLoop Timed ImmediateAssertion
    ConcurrentAssertion"""
)
EXPRESSIONS = _names(
    """IntegerLiteral UnbasedUnsizedIntegerLiteral StringLiteral NamedValue HierarchicalValue UnaryOp BinaryOp
    ConditionalOp Inside Assignment Concatenation Replication Streaming ElementSelect RangeSelect MemberAccess
    Call Conversion LValueReference SimpleAssignmentPattern StructuredAssignmentPattern
    ReplicatedAssignmentPattern EmptyArgument ValueRange"""
)
NET_TYPES = _names("Wire Tri UWire Tri0 Tri1 Supply0 Supply1 WAnd WOr TriAnd TriOr")
WIRED_LOGIC = _names("WAnd WOr TriAnd TriOr")
PLAIN_GATES = _names("and nand or nor xor xnor buf not pullup pulldown")
TRI_STATE_GATES = _names("bufif0 bufif1 notif0 notif1 nmos pmos")

STOPS = _names("$stop $finish $error $fatal")
# These only print or write files, so they are left out.
REPORTS = re.compile(
    r"\$(f?(display|write|strobe|monitor)[bho]?|monitoro(n|ff)|dump\w+|fflush|fclose|info|warning|timeformat"
    r"|printtimescale|writemem[bh])"
)
# The results of these in a run with no plusargs and no files to write.
ANSWERS = {"$test$plusargs": "0", "$value$plusargs": "0", "$fopen": "32'h80000003"}
IMAGE_TASKS = _names("$readmemh $readmemb")
FUNCTIONS = _names(
    "$signed $unsigned $clog2 $countones $onehot $onehot0 $past $rose $fell $stable $changed $isunknown"
)

_IN_WORDS = {
    "Wait": "a delay or a wait",
    "EventTrigger": "a named event",
    "ProceduralAssign": "a procedural assign or force",
    "ProceduralDeassign": "a deassign or release",
    "MinTypMax": "a min:typ:max expression",
    "NetAlias": "an alias of nets",
}


def in_words(kind: str) -> str:
    """Return a name for a refused kind that a user can read, such as "a rand case" for RandCase."""
    words = re.sub(r"(?<!^)(?=[A-Z])", " ", kind).lower()
    return _IN_WORDS.get(kind) or f"{'an' if words[0] in 'aeiou' else 'a'} {words}"
