"""Truth tables as whole numbers, with a bit for each row, and their covers by cubes."""

from typing import NamedTuple

from skerry.circuits.netlist import Function


class Formula(NamedTuple):
    function: Function
    pins: tuple[int, ...]  # the variables that it depends on


class TruthTables:
    def __init__(self, count: int) -> None:
        rows = range(1 << count)
        self.true = (1 << len(rows)) - 1
        self.variables = [sum(1 << row for row in rows if row >> index & 1) for index in range(count)]

    def _cofactors(self, table: int, index: int) -> tuple[int, int]:
        """Return the table with the variable set to 0, and to 1."""
        low, high, shift = table & ~self.variables[index], table & self.variables[index], 1 << index
        return low | low << shift, high | high >> shift

    def formula(self, table: int) -> Formula:
        """Return the shorter of the covers of the table and of its complement."""
        pins = tuple(at for at in range(len(self.variables)) if len(set(self._cofactors(table, at))) > 1)
        covers = [self._cover(each, each, pins)[0] for each in (table, table ^ self.true)]
        sizes = [sum(len(cube) - cube.count("-") for cube in cubes) for cubes in covers]
        inverted = sizes[1] < sizes[0] or (sizes[1] == sizes[0] and 0 < len(covers[1]) < len(covers[0]))
        return Formula(Function(len(pins), tuple(covers[inverted]), inverted), pins)

    def _cover(self, needed: int, allowed: int, pins: tuple[int, ...]) -> tuple[list[str], int]:
        """Return an irredundant cover that lies between two tables, after Minato (1992), and its table."""
        if not needed:
            return [], 0
        if allowed == self.true:
            return ["-" * len(pins)], self.true
        (need_0, need_1), (allow_0, allow_1) = (self._cofactors(each, pins[0]) for each in (needed, allowed))
        with_0, has_0 = self._cover(need_0 & ~allow_1, allow_0, pins[1:])
        with_1, has_1 = self._cover(need_1 & ~allow_0, allow_1, pins[1:])
        rest, has_rest = self._cover(need_0 & ~has_0 | need_1 & ~has_1, allow_0 & allow_1, pins[1:])
        cubes = [value + cube for value, each in zip("01-", (with_0, with_1, rest)) for cube in each]
        variable = self.variables[pins[0]]
        return cubes, has_0 & ~variable | has_1 & variable | has_rest
