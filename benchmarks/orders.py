"""Tours and flow shops: the default against a plain annealer, with the same number of evaluations.

    python benchmarks/orders.py

The annealer makes one move at a time, and cools geometrically. On each kind of problem it gets the best of a grid
of moves and temperatures, chosen on the very instances that are reported. skerry is told nothing.
"""

import argparse
import itertools

import numba
import numpy as np

import skerry

EVALUATIONS = 200_000
REVERSE, INSERT, EITHER = range(3)


@numba.njit
def tour_length(order, distances):
    total = 0.0
    for stop in range(len(order)):
        total += distances[order[stop - 1], order[stop]]
    return total


@numba.njit
def makespan(order, times):
    done = np.zeros(times.shape[1])
    for job in order:
        end = 0.0
        for machine in range(len(done)):
            end = done[machine] = max(end, done[machine]) + times[job, machine]
    return done[-1]


def cities(rng, count):
    places = rng.random((count, 2))
    return np.linalg.norm(places[:, None] - places, axis=2)


def jobs(rng, count, machines):
    """Times from 1 to 99, as in Taillard's instances."""
    return rng.integers(1, 100, (count, machines)).astype(float)


# The cost, the maker of its data, and the annealer's moves, first temperatures and last temperatures.
TOUR_GRID = (REVERSE, EITHER), (0.1, 0.05), (0.01, 0.003)
SHOP_GRID = (INSERT,), (15.0, 6.0), (1.5, 0.5)
PROBLEMS = {
    "Tour of 100 cities": (tour_length, lambda rng: cities(rng, 100), TOUR_GRID),
    "Flow shop, 50 jobs on 10 machines": (makespan, lambda rng: jobs(rng, 50, 10), SHOP_GRID),
    "Flow shop, 50 jobs on 20 machines": (makespan, lambda rng: jobs(rng, 50, 20), SHOP_GRID),
    "Flow shop, 100 jobs on 10 machines": (makespan, lambda rng: jobs(rng, 100, 10), SHOP_GRID),
}


@numba.njit
def anneal(cost, data, move, first_temperature, last_temperature, rng):
    order = np.arange(len(data))
    for place in range(1, len(order)):
        other = int(rng.random() * (place + 1))
        order[place], order[other] = order[other], order[place]
    trial, temperature = order.copy(), first_temperature
    current = best = cost(order, data)
    cooling = (last_temperature / first_temperature) ** (1 / EVALUATIONS)
    for _ in range(EVALUATIONS - 1):
        one = int(rng.random() * len(order))
        other = (one + 1 + int(rng.random() * (len(order) - 1))) % len(order)
        reverses = move == REVERSE or (move == EITHER and rng.random() < 0.5)
        step = 1 if other > one else -1
        for place in range(len(order)):
            trial[place] = order[place]
        for place in range(one, other + step, step):
            trial[place] = order[one + other - place if reverses else one if place == other else place + step]
        value = cost(trial, data)
        if value <= current or rng.random() < np.exp((current - value) / temperature):
            order, trial, current, best = trial, order, value, min(best, value)
        temperature *= cooling
    return best


def as_objective(cost, data):
    return numba.njit(lambda order: cost(order, data))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=4)
    arguments = parser.parse_args()
    print("| Problem | skerry | Annealer | Difference, with its standard error |\n|---|---|---|---|")
    for name, (cost, make, grid) in PROBLEMS.items():
        instances = [make(np.random.default_rng(index)) for index in range(arguments.instances)]
        runs = list(itertools.product(range(arguments.instances), range(arguments.seeds)))
        objectives, space = [as_objective(cost, data) for data in instances], skerry.Permutation(len(instances[0]))
        ours = [skerry.minimize(objectives[index], space, max_evals=EVALUATIONS, rng=seed).fun for index, seed in runs]
        tried = (
            [anneal(cost, instances[index], *settings, np.random.default_rng(seed)) for index, seed in runs]
            for settings in itertools.product(*grid)
        )
        theirs = min(tried, key=np.mean)
        gaps = 100 * (np.divide(ours, theirs) - 1)
        error = gaps.std(ddof=1) / len(gaps) ** 0.5
        print(f"| {name} | {np.mean(ours):.5g} | {np.mean(theirs):.5g} | {gaps.mean():+.2f}% ± {error:.2f} |")


if __name__ == "__main__":
    main()
