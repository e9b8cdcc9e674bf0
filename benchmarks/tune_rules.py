"""Tune the rates of pga and the default rule table, on functions that `skerry study fuzzy` does not report.

Usage: python benchmarks/tune_rules.py

The scores are noisy, so the presets hold rounded values from one such run, and another run differs a little.
"""

from dataclasses import replace

import cma
import numba
import numpy as np

import skerry
from skerry.benchmarks import ackley, griewank, sphere
from skerry.methods import FASPGA, PGA, FixedRate, FuzzyControl, Rules

EVALUATIONS = 100_000
SAMPLES = np.linspace(0, EVALUATIONS, 41)[1:]


@numba.njit
def ridge(x):
    return (np.cumsum(x) ** 2).sum()


@numba.njit
def styblinski_tang(x):
    return (0.5 * (x**4 - 16 * x**2 + 5 * x) + 39.16616570377142).sum()


@numba.njit
def zigzag(x):
    return (np.abs(x) + 4 * np.abs(x - np.rint(x))).sum()


@numba.njit
def chain(x):
    return 20 * (np.diff(x) ** 2).sum() + (x**2).sum()


# Each function, half its range, and its variables.
PROBLEMS = [
    (sphere, 5.12, 30),
    (ackley, 32, 20),
    (griewank, 600, 20),
    (ridge, 5, 15),
    (styblinski_tang, 6, 30),
    (zigzag, 7, 20),
    (chain, 5, 20),
]


def log_costs(method, seed):
    """By problem and sample, with bounds that the seed moves."""
    curves = []
    for function, reach, variables in PROBLEMS:
        centre = np.random.default_rng(seed).uniform(-0.4, 0.4, variables) * reach
        bounds = np.c_[centre - reach, centre + reach]
        run = skerry.minimize(function, bounds, method=method, max_evals=EVALUATIONS, rng=seed, workers=1)
        best = np.log10(run.history.best.min(axis=1).clip(1e-14))
        curves.append(np.interp(SAMPLES, run.history.nfev.sum(axis=1), best))
    return np.array(curves)


def rules(x):
    """Each table is a level and its slopes. Advancing islands always send more migrants."""
    row, column = np.mgrid[-1:2, -1:2]
    tables = {
        "mutation": 0.83 * np.exp(0.6 * x[0] + x[1] * row + x[2] * column),
        "crossover": np.clip(0.9 + 0.3 * (x[3] + x[4] * column), 0, 1),
        "migration": np.clip(0.06 * np.exp(x[5] + (0.2 + abs(x[6])) * row), 0, 0.2),
    }
    return Rules(**{name: tuple(map(tuple, table.round(3).tolist())) for name, table in tables.items()})


def pga(x):
    rates = {"mutation_rate": float(np.exp(x[0])), "crossover_rate": float(np.clip(0.9 + 0.4 * x[1], 0, 1))}
    migration = FixedRate(rate=float(min(1, 0.06 * np.exp(x[2]))))
    return [replace(PGA, coding=coding, migration=migration, **rates) for coding in ("binary", "gray")]


def faspga(x):
    kinds = [("binary", ("AF", "DF")), ("binary", ("RP", "HD")), ("gray", ("RP", "HD"))]
    return [
        replace(FASPGA, coding=coding, control=FuzzyControl(inputs=inputs, rules=rules(x), printed_rp=True))
        for coding, inputs in kinds
    ]


def main():
    reference = np.mean([log_costs(replace(PGA, coding="gray"), seed) for seed in range(4)], axis=0)
    fall = reference[:, 0] - reference[:, -1]

    def score(methods, first_seed):
        curves = [log_costs(method, seed) for seed, method in enumerate(methods, first_seed)]
        return float((np.mean(curves, axis=0)[:, 10:].mean(axis=1) / fall).mean())

    for make, size in ((pga, 3), (faspga, 7)):
        options = {"popsize": 12, "seed": 1, "verbose": -9, "CMA_on": 0, "AdaptSigma": False}
        search, means = cma.CMAEvolutionStrategy(np.zeros(size), 0.5, options), []
        for generation in range(12):
            candidates = search.ask()
            search.tell(candidates, [score(make(x), 100 + 3 * generation) for x in candidates])
            search.sigma *= 0.95
            means.append(search.mean.copy())
        print(make.__name__, make(np.mean(means[-4:], axis=0))[0], flush=True)


if __name__ == "__main__":
    main()
