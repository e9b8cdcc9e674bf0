"""The GA as each paper sets it up."""

from dataclasses import replace

from skerry.engine.fuzzy import FuzzyControl
from skerry.engine.migration import FixedRate, NoMigration, Roulette
from skerry.engine.selection import Selection
from skerry.strategies.genetic import Genetic

SOM = Genetic()
PGA = Genetic(
    islands=10,
    population=50,
    children=50,
    migration=FixedRate(),
    selection=Selection.comma(elite=2),
    tournament=2,
    coding="binary",
)
FASPGA = replace(PGA, migration=Roulette(), control=FuzzyControl(inputs=("AF", "DF")))
FASGA = replace(FASPGA, islands=1, population=500, children=500, migration=NoMigration(interval=1))
DM_FASPGA = replace(FASPGA, control=FuzzyControl(inputs=("RP", "HD")), coding="gray")
