"""The solvers of benchmarks/pareto.py. Each returns the points and values of its front.

A peer gets the front of all that it evaluated, and not only of its last population.
"""

import contextlib
import functools

import moocore
import numpy as np


class Spent(Exception):
    pass


class Tally:
    """Keeps the evaluations that fit in the budget."""

    def __init__(self, case, budget):
        self.case, self.left, self.points, self.rows = case, budget, [], []

    def __call__(self, points):
        if self.left <= 0:
            raise Spent
        rows = self.case.evaluate(points)
        self.points.append(points[: self.left].copy())
        self.rows.append(rows[: self.left])
        self.left -= len(points)
        return rows

    def front(self):
        points, rows = np.concatenate(self.points), np.concatenate(self.rows)
        values, residuals = np.split(rows, [self.case.objectives], axis=1)
        kept = np.flatnonzero((residuals <= 0).all(axis=1) & np.isfinite(values).all(axis=1))
        kept = kept[moocore.is_nondominated(values[kept])] if len(kept) else kept
        return points[kept], values[kept]


def _population(budget):
    return 100 if budget > 2000 else 24


def _pymoo_algorithm(name, case, size):
    from pymoo.algorithms.moo import moead, nsga2, nsga3, sms
    from pymoo.operators.crossover import ox, ux
    from pymoo.operators.mutation import bitflip, inversion
    from pymoo.operators.sampling import rnd
    from pymoo.util.ref_dirs import get_reference_directions

    operators = {}
    if case.kind == "bits":
        operators = {"sampling": rnd.BinaryRandomSampling(), "crossover": ux.UniformCrossover()}
        operators["mutation"] = bitflip.BitflipMutation()
    elif case.kind == "order":
        operators = {"sampling": rnd.PermutationRandomSampling(), "crossover": ox.OrderCrossover()}
        operators["mutation"] = inversion.InversionMutation()
    if name in ("nsga2", "sms"):
        return (nsga2.NSGA2 if name == "nsga2" else sms.SMSEMOA)(pop_size=size, **operators)
    partitions = {2: size - 1, 3: 12, 4: 6, 5: 5}[case.objectives]
    directions = get_reference_directions("das-dennis", case.objectives, n_partitions=partitions)
    return (nsga3.NSGA3 if name == "nsga3" else moead.MOEAD)(directions, **operators)


def _pymoo(name, case, budget, seed):
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    tally = Tally(case, budget)

    class Posed(Problem):
        def _evaluate(self, points, out):
            rows = tally(points.astype(int) if case.kind != "box" else points)
            out["F"], out["G"] = np.split(rows, [case.objectives], axis=1)

    problem = Posed(len(case.low), case.objectives, case.constraints, xl=case.low, xu=case.high)
    with contextlib.suppress(Spent):
        minimize(problem, _pymoo_algorithm(name, case, _population(budget)), ("n_eval", budget), seed=seed)
    return tally.front()


def _pygmo(case, budget, seed):
    import pygmo

    tally, size = Tally(case, budget), _population(budget)

    class Posed:
        def fitness(self, point):
            return tally(point[None])[0]

        def get_bounds(self):
            return case.low, case.high

        def get_nobj(self):
            return case.objectives

    search = pygmo.nsga2(gen=budget // size - 1, m=1 / len(case.low), seed=seed)
    pygmo.algorithm(search).evolve(pygmo.population(Posed(), size, seed=seed))
    return tally.front()


def _fcmaes(case, budget, seed):
    """Its differential update, and these sizes, scored best."""
    from fcmaes.modecpp import MODE_C
    from scipy.optimize import Bounds

    tally, size = Tally(case, budget), 64 if budget > 2000 else 16
    search = MODE_C(
        case.objectives,
        0,
        Bounds(case.low, case.high),
        size,
        nsga_update=False,
        rg=np.random.default_rng(seed),
    )
    while tally.left > 0:
        search.tell(tally(search.ask()))
    return tally.front()


def _optuna(sampler, case, budget, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tally, samplers = Tally(case, budget), optuna.samplers
    made = {
        "tpe": lambda: samplers.TPESampler(seed=seed, multivariate=True),
        "gp": lambda: samplers.GPSampler(seed=seed, deterministic_objective=True),
    }[sampler]()

    def objective(trial):
        point = [trial.suggest_float(f"x{at}", *ends) for at, ends in enumerate(zip(case.low, case.high))]
        return tally(np.array([point]))[0].tolist()

    optuna.create_study(directions=["minimize"] * case.objectives, sampler=made).optimize(objective, budget)
    return tally.front()


PEERS = {
    "Optuna TPE": functools.partial(_optuna, "tpe"),
    "Optuna GP": functools.partial(_optuna, "gp"),
    "fcmaes MODE": _fcmaes,
    "pygmo NSGA-II": _pygmo,
    "pymoo NSGA-II": functools.partial(_pymoo, "nsga2"),
    "pymoo NSGA-III": functools.partial(_pymoo, "nsga3"),
    "pymoo SMS-EMOA": functools.partial(_pymoo, "sms"),
    "pymoo MOEA/D": functools.partial(_pymoo, "moead"),
}
