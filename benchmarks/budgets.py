"""Whether the budget is a trap: BBOB scores of runs that are stopped early, beside runs that knew the end.

    python benchmarks/budgets.py --variables 5 --stops 100 200 500 1000 --caps 1000 20000 0

A cap of 0 is a run with no budget. The score is that of bbob.py, for the best evaluation so far.
"""

import argparse
import contextlib
import time

import ioh
import numpy as np

import skerry

TARGETS = np.logspace(2, -8, 51)


class Stopped(Exception):
    pass


def scores_along(function, instance, variables, cap, stops):
    problem, costs = ioh.get_problem(function, instance, variables), []

    def objective(points):
        if len(costs) >= max(stops):
            raise Stopped
        costs.extend(batch := problem(points.tolist()))
        return batch

    with contextlib.suppress(Stopped):
        seed = 100 * function + instance
        skerry.minimize(objective, [(-5, 5)] * variables, max_evals=cap or None, rng=seed, batch=True)
    return [np.mean(min(costs[:stop]) - problem.optimum.y <= TARGETS) for stop in stops]


def mean_scores(variables, cap, stops, instances):
    runs = [scores_along(f, instance, variables, cap, stops) for f in range(1, 25) for instance in instances]
    return np.mean(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=5)
    parser.add_argument("--stops", type=int, nargs="+", default=[100, 200, 500, 1000, 2000])
    parser.add_argument("--caps", type=int, nargs="*", default=[1000, 20000, 0])
    parser.add_argument("--instances", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--only-caps", action="store_true", help="leave out the runs that know the end")
    given = parser.parse_args()
    print("| Stopped at |", " | ".join(map(str, given.stops)), "| Seconds a run |")
    if not given.only_caps:
        told = [mean_scores(given.variables, stop, [stop], given.instances)[0] for stop in given.stops]
        print("| Told so |", " | ".join(f"{score:.3f}" for score in told), "| |", flush=True)
    for cap in given.caps:
        stops, began = [stop for stop in given.stops if stop <= (cap or stop)], time.process_time()
        scores = mean_scores(given.variables, cap, stops, given.instances)
        seconds = (time.process_time() - began) / 24 / len(given.instances)
        cells = " | ".join(f"{score:.3f}" for score in scores)
        print(f"| {cap or 'No budget'} | {cells} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
