"""Quality on BBOB: the share of the 51 targets from 1e2 to 1e-8 that a run reaches, over the 24 functions.

    python benchmarks/bbob.py --solvers auto de cma --results bbob.jsonl
    python benchmarks/bbob.py --solvers auto scipy-cobyqa --cases 5x100 5x100:rounded

A case is VARIABLESxEVALUATIONS, and may end in one of these:

    :rounded  the solver sees six digits of the cost
    :noisy    N(0, 1) is added to it, and only the 21 targets down to 1e-2 count
    :wide     the solver must ask for 16 points at once

A run is scored by the true cost of the point that it returns; if it returns none, of the best that it saw.
The figures depend on the seeds alone, not on the machine's load. The peers are slow, pycma most of all,
so finished rows are kept in the results file and not run again.
"""

import argparse
import functools
import math
import warnings
from pathlib import Path

import ioh
import numpy as np
from stored import StoredScores

import skerry
from skerry.methods import Auto

TARGETS = np.logspace(2, -8, 51)
CASES = ["10x1000", "10x20000", "10x100000", "20x40000"]
LOW, HIGH = -5.0, 5.0
WIDTH = 16


class Trial:
    """One function, which ends the run at the budget or the last target, whatever the solver intends."""

    def __init__(self, function, instance, case):
        size, _, self.kind = case.partition(":")
        self.dimension, self.budget = map(int, size.split("x"))
        self.problem, self.seed = (
            ioh.get_problem(function, instance, self.dimension),
            100 * function + instance,
        )
        self.bounds = [(LOW, HIGH)] * self.dimension
        self.optimum, self.used = self.problem.optimum.y, 0
        self.least_seen = self.best = np.inf  # `best` is the true cost where the least was seen
        self.returned = None
        self.rng, self.noise = np.random.default_rng(self.seed), np.random.default_rng([self.seed, 1])

    @property
    def finished(self):
        is_exact = self.kind in ("", "wide")
        return self.used >= self.budget or (is_exact and self.best - self.optimum <= TARGETS[-1])

    def many(self, points):
        if self.finished:
            raise RuntimeError("finished")  # the one type that all peers pass on
        seen = costs = self.problem(points)
        if self.kind == "rounded":
            seen = [float(f"{cost:g}") for cost in costs]
        elif self.kind == "noisy":
            seen = (costs + self.noise.normal(size=len(costs))).tolist()
        least = np.argmin(seen[: self.budget - self.used])
        if seen[least] < self.least_seen:
            self.least_seen, self.best = seen[least], costs[least]
        self.used += WIDTH * math.ceil(len(costs) / WIDTH) if self.kind == "wide" else len(costs)
        return seen

    def one(self, point):
        return self.many([point])[0]

    def start(self):
        return self.rng.uniform(-4, 4, self.dimension)

    def score(self, solver):
        while not self.finished and self.returned is None:  # a peer that gives up starts again
            try:
                solver(self)
            except RuntimeError:
                if not self.finished:
                    raise
            self.seed += 10_000
        cost = self.best if self.returned is None else self.problem(self.returned)
        return float(np.mean(cost - self.optimum <= TARGETS[: 21 if self.kind == "noisy" else None]))


def run_skerry(method, trial):
    trial.returned = skerry.minimize(
        lambda points: trial.many(points.tolist()),
        trial.bounds,
        method=Auto(parallel=WIDTH) if trial.kind == "wide" and method == "auto" else method,
        max_evals=trial.budget,
        rng=trial.seed,
        batch=True,
        progress=False,
    ).x


def pycma_plain(size, trial):
    """Under noise it returns its mean, which is far better than the best that it saw."""
    import cma

    options = {"seed": trial.seed, "verbose": -9, "bounds": [LOW, HIGH], "popsize": size}
    search = cma.CMAEvolutionStrategy(trial.start(), 2.0, options)
    while not trial.finished and (trial.kind == "noisy" or not search.stop()):
        points = search.ask()
        search.tell(points, trial.many(points))
    if trial.kind == "noisy":
        trial.returned = search.result.xfavorite


def pycma_bipop(trial):
    import cma

    options = {"seed": trial.seed, "verbose": -9, "bounds": [LOW, HIGH]}
    cma.fmin2(
        None,
        trial.start,
        2.0,
        options,
        restarts=9,
        bipop=True,
        parallel_objective=lambda x: list(trial.many(x)),
    )


def pycma_surrogate(trial):
    import cma

    cma.fmin_lq_surr2(trial.one, trial.start, 2.0, {"seed": trial.seed, "verbose": -9}, restarts=9)


def modcma(restarts, trial):
    from modcma import c_maes

    c_maes.utils.set_seed(trial.seed)
    modules = c_maes.parameters.Modules()
    modules.active = True
    modules.restart_strategy = getattr(c_maes.options.RestartStrategy, restarts)
    low, high = np.transpose(trial.bounds)
    settings = c_maes.Settings(
        trial.dimension, modules, budget=trial.budget, sigma0=2.0, x0=trial.start(), lb=low, ub=high
    )
    c_maes.ModularCMAES(settings).run(trial.one)


def minion(algorithm, trial):
    import minionpy

    starts = [trial.start().tolist()]
    minionpy.Minimizer(
        trial.many, trial.bounds, starts, algorithm, maxevals=trial.budget, seed=trial.seed
    ).optimize()


def pygmo_sade(trial):
    import pygmo

    class Problem:
        def fitness(self, point):
            return [trial.one(point)]

        def get_bounds(self):
            return tuple(np.transpose(trial.bounds))

    algorithm = pygmo.algorithm(pygmo.sade(gen=trial.budget, ftol=1e-10, xtol=1e-10, seed=trial.seed))
    algorithm.evolve(pygmo.population(Problem(), 20, seed=trial.seed))


def scipy_de(trial):
    from scipy.optimize import differential_evolution

    size = 5 if trial.budget <= 2000 * trial.dimension else 15
    differential_evolution(trial.one, trial.bounds, popsize=size, tol=0, atol=1e-10, rng=trial.seed)


def scipy_local(method, trial):
    from scipy.optimize import minimize

    # Differences must be wide enough to show in six digits.
    options = {"eps": 1e-2} if trial.kind == "rounded" and method != "COBYQA" else {}
    minimize(trial.one, trial.start(), method=method, bounds=trial.bounds, tol=1e-12, options=options)


PEERS = {
    "pycma-bipop": pycma_bipop,
    "pycma-lq": pycma_surrogate,
    **{f"pycma-{size}": functools.partial(pycma_plain, size) for size in (WIDTH, 100)},
    **{f"modcma-{name.lower()}": functools.partial(modcma, name) for name in ("BIPOP", "IPOP")},
    **{
        f"minionpy-{name.lower()}": functools.partial(minion, name)
        for name in ("LSHADE", "ARRDE", "jSO", "LSRTDE", "RCMAES", "BIPOP_aCMAES")
    },
    "pygmo-sade": pygmo_sade,
    "scipy-de": scipy_de,
    **{
        f"scipy-{name.lower()}": functools.partial(scipy_local, name)
        for name in ("SLSQP", "L-BFGS-B", "COBYQA")
    },
}


def scores(solver, case, instances):
    """A row for each function and a column for each instance."""
    return [
        [Trial(function, instance, case).score(solver) for instance in instances] for function in range(1, 25)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solvers", nargs="+", default=["auto", "de", "cma", *PEERS])
    parser.add_argument("--cases", nargs="+", default=CASES)
    parser.add_argument("--instances", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--results", type=Path, help="a file of finished rows, which is read and extended")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    stored = StoredScores(options.results)
    print("| Solver |", " | ".join(options.cases), "|\n|---|" + "---|" * len(options.cases))
    for name in options.solvers:
        solver, cells = PEERS.get(name) or functools.partial(run_skerry, name), []
        for case in options.cases:
            run = functools.partial(scores, solver, case, options.instances)
            table = stored.get([name, case, options.instances], run)
            cells.append(f"{np.mean(table):.3f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
