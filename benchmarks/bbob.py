"""Quality on BBOB: the share of the 51 targets from 1e2 to 1e-8 that a run reaches, over the 24 functions.

    python benchmarks/bbob.py --solvers auto de cma --results bbob.jsonl

The figures depend on the seeds alone, not on the machine's load. The peers are slow, pycma most of all,
so finished rows are kept in the results file and not run again.
"""

import argparse
import functools
import json
import warnings
from pathlib import Path

import ioh
import numpy as np

import skerry

TARGETS = np.logspace(2, -8, 51)
CASES = ["10x1000", "10x20000", "10x100000", "20x40000"]
LOW, HIGH = -5.0, 5.0


class Trial:
    """One function, which ends the run at the budget or the last target, whatever the solver intends."""

    def __init__(self, function, instance, dimension, budget):
        self.problem = ioh.get_problem(function, instance, dimension)
        self.dimension, self.budget, self.seed = dimension, budget, 100 * function + instance
        self.bounds = [(LOW, HIGH)] * dimension
        self.optimum, self.best, self.used = self.problem.optimum.y, np.inf, 0
        self.rng = np.random.default_rng(self.seed)

    @property
    def finished(self):
        return self.used >= self.budget or self.best - self.optimum <= TARGETS[-1]

    def many(self, points):
        if self.finished:
            raise RuntimeError("finished")  # the one type that all peers pass on
        costs = self.problem(points)
        self.best = min(self.best, *costs[: self.budget - self.used])
        self.used += len(costs)
        return costs

    def one(self, point):
        return self.many([point])[0]

    def start(self):
        return self.rng.uniform(-4, 4, self.dimension)

    def score(self, solver):
        while not self.finished:  # a solver that gives up starts again
            try:
                solver(self)
            except RuntimeError:
                if not self.finished:
                    raise
            self.seed += 10_000
        return float(np.mean(self.best - self.optimum <= TARGETS))


def run_skerry(method, trial):
    skerry.minimize(
        lambda points: trial.many(points.tolist()),
        trial.bounds,
        method=method,
        max_evals=trial.budget,
        rng=trial.seed,
        batch=True,
        progress=False,
    )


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

    minimize(trial.one, trial.start(), method=method, bounds=trial.bounds, tol=1e-12)


PEERS = {
    "pycma-bipop": pycma_bipop,
    "pycma-lq": pycma_surrogate,
    **{f"modcma-{name.lower()}": functools.partial(modcma, name) for name in ("BIPOP", "IPOP")},
    **{
        f"minionpy-{name.lower()}": functools.partial(minion, name)
        for name in ("LSHADE", "ARRDE", "jSO", "LSRTDE", "RCMAES", "BIPOP_aCMAES")
    },
    "pygmo-sade": pygmo_sade,
    "scipy-de": scipy_de,
    **{f"scipy-{name.lower()}": functools.partial(scipy_local, name) for name in ("SLSQP", "L-BFGS-B")},
}


def scores(solver, case, instances):
    """A row for each function and a column for each instance."""
    dimension, budget = map(int, case.split("x"))
    return [
        [Trial(function, instance, dimension, budget).score(solver) for instance in instances]
        for function in range(1, 25)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solvers", nargs="+", default=["auto", "de", "cma", *PEERS])
    parser.add_argument("--cases", nargs="+", default=CASES, help="VARIABLESxEVALUATIONS")
    parser.add_argument("--instances", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--results", type=Path, help="a file of finished rows, which is read and extended")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    known = {(name, case, tuple(instances)): table for name, case, instances, table in map(json.loads, lines)}
    print("| Solver |", " | ".join(options.cases), "|\n|---|" + "---|" * len(options.cases))
    for name in options.solvers:
        solver, cells = PEERS.get(name) or functools.partial(run_skerry, name), []
        for case in options.cases:
            table = known.get((name, case, tuple(options.instances)))
            if table is None:
                table = scores(solver, case, options.instances)
                if options.results:
                    with options.results.open("a") as file:
                        print(json.dumps([name, case, options.instances, table]), file=file)
            cells.append(f"{np.mean(table):.3f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
