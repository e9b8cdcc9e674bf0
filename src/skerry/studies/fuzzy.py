"""Li's table 1 and figure 4: the runs."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata
from tqdm import tqdm

from skerry.api.minimize import minimize
from skerry.benchmarks import Benchmark, rastrigin, rosenbrock
from skerry.methods import (
    DM_FASPGA,
    FASGA,
    FASPGA,
    PGA,
    FixedRate,
    FuzzyControl,
    Genetic,
    NoMigration,
)
from skerry.results.result import Result
from skerry.studies.runs import Runs

VARIABLES = 20
PHENOTYPIC = {"PP1": ("AF", "DF"), "PP2": ("AF", "DF II"), "PP3": ("AF", "DF III"), "PP4": ("AF", "DF IV")}
GENOTYPIC = {
    "PG1": ("RP", "HD"),
    "PG2": ("RP", "HD II"),
    "PG3": ("RP", "HD III"),
    "PG4": ("RP", "HD IV"),
    "PG5": ("AF", "HD"),
}
GRAY = {f"Gray-{name}": inputs for name, inputs in GENOTYPIC.items()}
RUN_ON = "dm-faspga, run on"  # for three times the budget, to see when it passes PGA

_LARGEST_SHIFT = 0.4  # of half the range
_FIRST_TUNING_SEED = 10**6
_FOCUSED_MUTATION = 0.7  # the middle of the rule table of dm-faspga
# Crossover, mutation and migration.
_RATES = list(itertools.product((0.5, 1.0), (0.35, 0.55, 0.85, 1.3, 2.0, 3.0, 4.5), (0.007, 0.025, 0.1)))
_ROUNDS = ((len(_RATES), 4), (12, 16), (4, 60))  # of the race: the rates that enter, and the seeds


@dataclass(frozen=True)
class Case:
    function: Benchmark
    shifted: bool

    @property
    def name(self) -> str:
        return f"{self.function.name.title()}, {'shifted' if self.shifted else 'as published'}"

    def search(self, method: Genetic, max_evals: int, seed: int) -> Result:
        """Each seed has its own shift, which moves the optimum off the code's special points."""
        shift = np.random.default_rng(seed).uniform(-1, 1, VARIABLES) * _LARGEST_SHIFT * self.function.limit
        function = self.function.shifted(shift) if self.shifted else self.function
        bounds = function.bounds(VARIABLES)
        return minimize(
            function, bounds, method=method, max_evals=max_evals, rng=seed, workers=1, progress=False
        )


CASES = [Case(function, shifted) for function in (rastrigin, rosenbrock) for shifted in (False, True)]


@dataclass(frozen=True)
class FuzzyStudy:
    seeds: int
    max_evals: int
    runs: dict[str, dict[str, Runs]]  # by case and method
    rates: dict[str, dict[str, tuple[float, float, float]]]  # those that the two PGAs were given


def table_1() -> dict[str, Genetic]:
    """The 14 settings. They share one rule table, use RP as printed, and only flip bits."""
    return {
        name: replace(FASPGA, coding=coding, control=FuzzyControl(inputs=inputs, printed_rp=True))
        for coding, settings in (("binary", PHENOTYPIC | GENOTYPIC), ("gray", GRAY))
        for name, inputs in settings.items()
    }


def _pga(coding: str, rates: tuple[float, float, float]) -> Genetic:
    crossover, mutation, migration = rates
    return replace(
        PGA,
        coding=coding,
        crossover_rate=crossover,
        mutation_rate=mutation,
        migration=FixedRate(rate=migration),
    )


def _best_rates(case: Case, coding: str, max_evals: int, quick: bool) -> tuple[float, float, float]:
    """Race the grid on this very problem, on seeds that the study does not use."""

    @functools.cache
    def cost(rates: tuple[float, float, float], seed: int) -> float:
        return case.search(_pga(coding, rates), max_evals, seed).fun

    preset, field = (PGA.crossover_rate, PGA.mutation_rate, PGA.migration.rate), _RATES
    for entrants, seeds in ((2, 1),) if quick else _ROUNDS:
        # The preset is in every round, so that bad luck on a few seeds cannot drop it.
        field = list(dict.fromkeys([preset, *field[:entrants]]))
        costs = [[cost(rates, _FIRST_TUNING_SEED + seed) for seed in range(seeds)] for rates in field]
        field = [field[index] for index in np.argsort(rankdata(costs, axis=0).mean(axis=1))]
    return field[0]


def run_fuzzy(seeds: int, max_evals: int, quick: bool = False) -> FuzzyStudy:
    study = FuzzyStudy(seeds, max_evals, {}, {})
    for case in CASES:
        codings = {"PGA": "binary", "Gray-PGA": "gray"}
        tuning = tqdm(codings.items(), f"{case.name}: tuning PGA", disable=None, leave=False)
        rates = study.rates[case.name] = {
            name: _best_rates(case, coding, max_evals, quick) for name, coding in tuning
        }
        methods = {
            **{name: _pga(coding, rates[name]) for name, coding in codings.items()},
            "FASGA": FASGA,
            **table_1(),
            "dm-faspga": DM_FASPGA,
            "dm-faspga, no migration": replace(DM_FASPGA, migration=NoMigration()),
            "dm-faspga, no focus": replace(DM_FASPGA, focus=0.0, control=FuzzyControl()),
            "dm-faspga, fixed rates": replace(DM_FASPGA, control=None, mutation_rate=_FOCUSED_MUTATION),
            "pga, Gray": replace(PGA, coding="gray"),
            "pga": PGA,
            RUN_ON: DM_FASPGA,
        }
        study.runs[case.name] = {
            name: Runs.of(
                functools.partial(case.search, method, max_evals * (3 if name == RUN_ON else 1)), range(seeds)
            )
            for name, method in tqdm(methods.items(), case.name, disable=None, leave=False)
        }
    return study
