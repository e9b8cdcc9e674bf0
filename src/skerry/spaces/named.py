"""Named variables of mixed types. The objective receives a dictionary."""

from collections.abc import Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skerry.engine.coding import number_in
from skerry.errors import InputError
from skerry.spaces.box import Box
from skerry.spaces.cells import cells_of, find_cell

_LISTS = (list, tuple, range, np.ndarray, KeysView, ValuesView, Iterator)


@dataclass(frozen=True)
class Real:
    """A float from `low` to `high`. With `log`, each factor of ten gets the same attention."""

    low: float
    high: float
    log: bool = field(default=False, kw_only=True)

    def value(self, number: float) -> Any:
        return number

    def number(self, value: Any) -> float:
        return value


@dataclass(frozen=True)
class Integer(Real):
    """An int from `low` to `high`, both included."""

    def value(self, number: float) -> Any:
        return int(number)


@dataclass(frozen=True, init=False)
class Choice:
    """One of some objects that have no order: `Choice("adam", "sgd")` or `Choice(["adam", "sgd"])`."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        if len(options) == 1 and isinstance(options[0], set | frozenset):
            raise InputError("give a Choice a list: a set has no fixed order, so no seed would repeat a run")
        if len(options) == 1 and isinstance(options[0], _LISTS):
            options = tuple(options[0])
        if not options:
            raise InputError("a Choice needs at least one option")
        object.__setattr__(self, "options", options)

    def value(self, number: float) -> Any:
        return self.options[int(number)]

    def number(self, value: Any) -> float:
        # 1, 1.0 and True are equal, but may be different options.
        for index, option in enumerate(self.options):
            if option is value or (type(option) is type(value) and (option == value) is True):
                return index
        if value not in self.options:
            raise InputError(f"x0 has {value!r}, which is not one of {self.options!r}")
        return self.options.index(value)


def _variable(name: str, given: Any) -> Real | Choice:
    if isinstance(given, Real | Choice):
        return given
    if isinstance(given, tuple | list | set | range):
        raise InputError(f"{name!r} is {given!r}; say which you mean: Real(...), Integer(...) or Choice(...)")
    return Choice([given])


class Named(Box):
    """A dictionary from names to `Real`, `Integer` and `Choice` variables, or to fixed values."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = {name: _variable(name, given) for name, given in variables.items()}
        kinds = list(self.variables.values())
        ranges = [Integer(0, len(kind.options) - 1) if isinstance(kind, Choice) else kind for kind in kinds]
        super().__init__(
            [kind.low for kind in ranges],
            [kind.high for kind in ranges],
            integer=[isinstance(kind, Integer) for kind in ranges],
            log=[kind.log for kind in ranges],
            unordered=[isinstance(kind, Choice) for kind in kinds],
            names=list(self.variables),
        )

    def __repr__(self) -> str:
        return f"Named({self.variables!r})"

    def point(self, solution: Any) -> np.ndarray:
        fixed = {name: kind.value(low) for (name, kind), low in zip(self.variables.items(), self.low)}
        free = {name for name, low, high in zip(self.variables, self.low, self.high) if low < high}
        if not isinstance(solution, Mapping) or not free <= solution.keys() <= self.variables.keys():
            raise InputError(
                f"x0 must be a dictionary with the keys {list(self.variables)}, not {solution!r}"
            )
        return super().point(
            [kind.number(solution.get(name, fixed[name])) for name, kind in self.variables.items()]
        )

    def solution(self, point: np.ndarray) -> dict[str, Any]:
        return {
            name: kind.value(number) for (name, kind), number in zip(self.variables.items(), point.tolist())
        }

    def solutions(self, points: np.ndarray) -> list[dict[str, Any]]:
        return [self.solution(point) for point in points]

    @property
    def column_names(self) -> list[str]:
        return [str(name) for name in self.variables]

    def columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: cells_of(kind.options)[column] if isinstance(kind, Choice) else column
            for (name, column), kind in zip(super().columns(points).items(), self.variables.values())
        }

    def point_from_row(self, row: Mapping[str, Any]) -> np.ndarray:
        numbers = {}
        for name, kind, low, high in zip(self.column_names, self.variables.values(), self.low, self.high):
            if name not in row and low == high:
                numbers[name] = low
            elif name not in row or not isinstance(kind, Choice):
                numbers[name] = number_in(row, name)
            elif (index := find_cell(row[name], cells := cells_of(kind.options))) is None:
                raise InputError(f"{name!r} is {row[name]!r}, which is not one of {cells.tolist()}")
            else:
                numbers[name] = index
        try:
            return super().point(list(numbers.values()))
        except InputError as error:
            raise InputError(str(error).replace("x0", "the row")) from None
