"""Tours and flow shops: the default against a plain annealer, with the same number of evaluations.

    python benchmarks/orders.py

The annealer makes one move at a time, and cools geometrically. It runs with the classic move alone, and with
a second one mixed in. Each gets the best of a grid of temperatures, chosen on the very instances that are
reported. skerry is told nothing.
"""

import argparse
import itertools

import numba
import numpy as np

import skerry

EVALUATIONS = 200_000
REVERSE, INSERT, SWAP = range(3)


@numba.njit
def tour_length(order, distances):
    total = 0.0
    for stop in range(len(order)):
        total += distances[order[stop - 1], order[stop]]
    return total


@numba.njit
def makespan(order, times):
    done = np.zeros(times.shape[1], np.int64)
    for job in order:
        end = 0
        for machine in range(len(done)):
            end = done[machine] = max(end, done[machine]) + times[job, machine]
    return float(done[-1])


def cities(rng, count):
    places = rng.random((count, 2))
    return np.linalg.norm(places[:, None] - places, axis=2)


def jobs(rng, count, machines):
    """Times from 1 to 99, as in Taillard's instances."""
    return rng.integers(1, 100, (count, machines))


# The annealer's classic move and its second one, and its first and last temperatures.
TOUR_GRID = (REVERSE, INSERT), ((0.1, 0.003), (0.05, 0.01), (0.05, 0.003))
SHOP_GRID = (INSERT, SWAP), ((15.0, 0.5), (6.0, 1.0), (3.0, 0.3))
PROBLEMS = {
    "Tour of 100 cities": (tour_length, lambda rng: cities(rng, 100), TOUR_GRID),
    "Flow shop, 50 jobs on 10 machines": (makespan, lambda rng: jobs(rng, 50, 10), SHOP_GRID),
    "Flow shop, 50 jobs on 20 machines": (makespan, lambda rng: jobs(rng, 50, 20), SHOP_GRID),
}


@numba.njit
def anneal(cost, data, move, other_move, first_temperature, last_temperature, rng):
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
        kind, step = move if rng.random() < 0.6 else other_move, 1 if other > one else -1
        for place in range(len(order)):
            trial[place] = order[place]
        for place in range(one, one if kind == SWAP else other, step):
            trial[place] = order[one + other - place if kind == REVERSE else place + step]
        trial[other] = order[one]
        if kind == SWAP:
            trial[one] = order[other]
        value = cost(trial, data)
        if value <= current or rng.random() < np.exp((current - value) / temperature):
            order, trial, current, best = trial, order, value, min(best, value)
        temperature *= cooling
    return best


def as_objective(cost, data):
    return numba.njit(lambda order: cost(order, data))


def compare(cost, instances, grid, seeds):
    """skerry's mean cost, and how it differs from the annealer's with one move and with two."""
    (classic, second), temperatures = grid
    objectives, space = (
        [as_objective(cost, data) for data in instances],
        skerry.Permutation(len(instances[0])),
    )
    runs = list(itertools.product(range(len(instances)), range(seeds)))
    ours = [skerry.minimize(objectives[at], space, max_evals=EVALUATIONS, rng=seed).fun for at, seed in runs]
    yield f"{np.mean(ours):.5g}"
    for moves in ((classic, classic), (classic, second)):
        tried = (
            [anneal(cost, instances[at], *moves, *ends, np.random.default_rng(seed)) for at, seed in runs]
            for ends in temperatures
        )
        gaps = 100 * (np.divide(ours, min(tried, key=np.mean)) - 1)
        yield f"{gaps.mean():+.2f}% ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=4)
    arguments = parser.parse_args()
    print("| Problem | skerry | Against one move | Against two |\n|---|---|---|---|")
    for name, (cost, make, grid) in PROBLEMS.items():
        instances = [make(np.random.default_rng(index)) for index in range(arguments.instances)]
        print(f"| {name} | {' | '.join(compare(cost, instances, grid, arguments.seeds))} |", flush=True)


if __name__ == "__main__":
    main()
