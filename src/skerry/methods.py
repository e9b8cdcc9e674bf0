"""The methods by name, and the parts that they are made of. Vary one with `dataclasses.replace`."""

from skerry.engine.control.fuzzy import FuzzyControl, Rules
from skerry.engine.migration.policies import (
    AllToAll,
    FixedRate,
    Migration,
    NoMigration,
    Roulette,
    SomMigration,
)
from skerry.engine.plan import Method, choose_method
from skerry.strategies.annealing import Annealing
from skerry.strategies.auto import Auto
from skerry.strategies.cma.island import Cma
from skerry.strategies.de import Differential
from skerry.strategies.genetic.island import Genetic
from skerry.strategies.genetic.papers import DM_FASPGA, FASGA, FASPGA, PGA, PRESETS, SOM
from skerry.strategies.genetic.selection import Selection

__all__ = [
    "BY_NAME",
    "DM_FASPGA",
    "FASGA",
    "FASPGA",
    "PGA",
    "SOM",
    "AllToAll",
    "Annealing",
    "Auto",
    "Cma",
    "Differential",
    "FixedRate",
    "FuzzyControl",
    "Genetic",
    "Migration",
    "NoMigration",
    "Roulette",
    "Rules",
    "Selection",
    "SomMigration",
]

BY_NAME: dict[str, Method] = {"auto": Auto(), "de": Differential(), "cma": Cma(), **PRESETS}


def resolve(method: str | Method) -> Method:
    return choose_method(method, BY_NAME, Method)
