"""The elements and fields of variables, which Yosys lays out flat, by their names in the design."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyslang
from pyslang.ast import Compilation, CompilationOptions

from skerry.circuits.readers.verilog.parsing import ParsedDesign


class VariablePart(NamedTuple):
    name: str
    first_bit: int
    width: int


class VariableShapes:
    def __init__(self, design: ParsedDesign) -> None:
        settings = CompilationOptions()
        settings.topModules = {design.top}
        settings.paramOverrides = [f"{name}={value}" for name, value in design.options.parameters.items()]
        self.design, self.compilation = design, Compilation(pyslang.Bag([settings]))
        self.compilation.addSyntaxTree(design.tree)

    def parts(self, name: str, width: int) -> list[VariablePart]:
        """Each before its own parts, down to single bits. None at all for a plain vector."""
        variable = self.compilation.getRoot().lookupName(f"{self.design.top}.{name}")
        kind = getattr(variable, "type", None)
        if kind is None or kind.bitstreamWidth != width or kind.canonicalType.isSimpleBitVector:
            return []
        return list(_parts(name, kind, 0))


def _parts(name: str, declared: Any, first: int) -> Iterator[VariablePart]:
    kind, width = declared.canonicalType, declared.bitstreamWidth
    yield VariablePart(name, first, width)
    if width == 1:
        return
    if kind.isStruct:
        for field in reversed([member for member in kind if member.kind.name == "Field"]):
            yield from _parts(f"{name}.{field.name}", field.type, first)
            first += field.type.bitstreamWidth
    elif kind.isArray:
        bounds, element = kind.fixedRange, kind.arrayElementType
        step = 1 if bounds.left >= bounds.right else -1
        for position, index in enumerate(range(bounds.right, bounds.left + step, step)):
            yield from _parts(f"{name}[{index}]", element, first + position * element.bitstreamWidth)
    else:
        yield from (VariablePart(f"{name}[{bit}]", first + bit, 1) for bit in range(width))
