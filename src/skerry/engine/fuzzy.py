"""Fuzzy control of an island's rates from two measures of its state (Li, section 2.3)."""

import math
from dataclasses import dataclass

import numpy as np

from skerry.compiled import FloatRows, Floats, Struct, kernel
from skerry.engine.diversity import (
    AF,
    HD,
    HD_II,
    MEASURES,
    RP,
    comparable_costs,
    genotypic,
    mean_excess,
    phenotypic,
)
from skerry.engine.island import Controller, Island
from skerry.errors import InputError

Table = tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]

_MEMORY = 0.1  # the weight of the newest generation in a running mean


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Each rate for the first input low, middle or high (rows) and the second likewise (columns).

    The paper's table is lost, so this one is ours. A high first input is an island that is advancing,
    and a high second input one that is diverse.
    """

    crossover: Table = ((0.7, 0.9, 1.0), (0.8, 0.9, 1.0), (0.8, 0.9, 1.0))
    mutation: Table = ((2.0, 1.2, 0.7), (1.6, 1.0, 0.6), (1.4, 0.8, 0.5))
    migration: Table = ((0.01, 0.01, 0.02), (0.03, 0.03, 0.04), (0.08, 0.08, 0.08))

    def __post_init__(self) -> None:
        for name, most in (("crossover", 1), ("mutation", 500), ("migration", 1)):
            table = np.array(getattr(self, name), dtype=object)
            if table.shape != (3, 3) or not all(0 <= rate <= most for rate in table.flat):
                raise InputError(f"the {name} rules must be 3 rows of 3 rates from 0 to {most}")


@dataclass(frozen=True, kw_only=True)
class FuzzyControl:
    """Sets each island's rates from two of AF, DF, DF II to IV, RP, HD and HD II to IV.

    The inputs are scaled to [0, 1] so that the objective's offset and scale do not matter. With
    `printed_rp`, RP is best cost over mean cost as in the paper, which does depend on the offset.
    """

    inputs: tuple[str, str] = ("RP", "HD")
    rules: Rules = Rules()
    printed_rp: bool = False

    def __post_init__(self) -> None:
        if len(self.inputs) != 2 or not set(self.inputs) <= set(MEASURES):
            raise InputError(f"inputs must be two of {', '.join(MEASURES)}, not {self.inputs!r}")

    def controller(self) -> "FuzzyController":
        first, second = (Gauge(measure=MEASURES.index(name), printed=self.printed_rp) for name in self.inputs)
        tables = {name: np.array(table, float) for name, table in vars(self.rules).items()}
        return FuzzyController(first=first, second=second, **tables)


@kernel
def infer(table: FloatRows, first: float, second: float) -> float:
    """The singletons' mean, weighted by firing strength. The sets are triangles at 0, 1/2 and 1."""
    total = strengths = 0.0
    for row in range(3):
        for column in range(3):
            strength = max(0.0, 1.0 - max(abs(2.0 * first - row), abs(2.0 * second - column)))
            total += strength * table[row, column]
            strengths += strength
    return total / strengths


class Gauge(Struct):
    """One measure, scaled to [0, 1] against the island's own past."""

    measure: int
    printed: bool
    usual: float  # the running mean, or for HD and HD II the peak
    started: bool

    @kernel
    def read(self, island: Island, costs: Floats) -> float:
        if self.measure >= HD:
            value = genotypic(self.measure, island.population, costs, island.coding)
            if self.measure > HD_II:
                return value
            self.usual = max(self.usual, value)
            return math.sqrt(_share(value, self.usual - value))
        if self.measure == RP and self.printed:
            ratio = phenotypic(RP, costs)
            return min(ratio, 1.0) if ratio > 0.0 else 0.0
        value = costs[0] if self.measure == RP else phenotypic(self.measure, costs)
        usual = self._follow(value)
        if self.measure == AF or self.measure == RP:
            # The recent gain of the mean or the best, against the gap between them.
            return _share(max(0.0, usual - value), mean_excess(costs))
        return _share(value, usual)

    @kernel
    def _follow(self, value: float) -> float:
        """Return the running mean so far, and take in the value."""
        usual = self.usual if self.started and math.isfinite(self.usual) else value
        self.usual, self.started = usual + _MEMORY * (value - usual), True
        return usual


@kernel
def _share(part: float, rest: float) -> float:
    share = part / (part + rest)
    return share if 0.0 <= share <= 1.0 else 0.0


class FuzzyController(Controller):
    first: Gauge
    second: Gauge
    crossover: FloatRows
    mutation: FloatRows
    migration: FloatRows

    @kernel
    def update(self, island: Island) -> None:
        if island.population.size == 0:
            return
        costs = comparable_costs(island.population)
        first, second = self.first.read(island, costs), self.second.read(island, costs)
        island.rates.crossover = infer(self.crossover, first, second)
        island.rates.mutation = infer(self.mutation, first, second)
        island.rates.migration = infer(self.migration, first, second)
