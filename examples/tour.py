"""Find a short tour of 200 cities: first as skerry comes, then with a move of our own."""

import numba
import numpy as np

import skerry

cities = np.random.default_rng(0).random((200, 2))
distance = np.linalg.norm(cities[:, None] - cities, axis=2)
nearest = np.argsort(distance, axis=1)[:, 1:7]


@numba.njit
def length(tour):
    total = 0.0
    for stop in range(len(tour)):
        total += distance[tour[stop - 1], tour[stop]]
    return total


def join_near_city(tour, rng):
    """Reverse the stretch between a city and one near it, so that they become neighbours."""
    here = rng.below(len(tour))
    there = np.argmax(tour == nearest[tour[here], rng.below(6)])
    first, last = min(here, there) + 1, max(here, there)
    while first < last:
        tour[first], tour[last] = tour[last], tour[first]
        first, last = first + 1, last - 1


space = skerry.Permutation(200)
plain = skerry.minimize(length, space, max_evals=1_000_000, rng=1)
method = skerry.methods.Annealing(mutation=join_near_city)
own = skerry.minimize(length, space, method=method, max_evals=1_000_000, rng=1)
print(f"built-in moves: {plain.fun:.3f}; with our own: {own.fun:.3f}")
