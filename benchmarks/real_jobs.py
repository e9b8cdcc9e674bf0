"""Two rugged jobs: a noisy policy of 57 weights, and the trajectories of fcmaes.astro.

    python benchmarks/real_jobs.py swing_up|trajectories

The constants of CMA-ES under noise were tried on seeds 0 to 9 of the first, so it is scored on others.
"""

import sys

import numpy as np
from numba import njit

import skerry

SEEDS = range(10, 19)
EPISODES, CHECKING_EPISODES, TRAJECTORIES = 15_000, 300, 20_000


@njit(fastmath=True)
def swing_up(w, seed):
    """Minus the return of one episode of a cart and pole, under a net of 57 weights from -3 to 3."""
    np.random.seed(seed)
    place, speed, angle, spin = 0.2 * np.random.randn(4)
    angle, reward = angle + np.pi, 0.0
    for _ in range(200):
        s, c, action = np.sin(angle), np.cos(angle), w[56]
        for unit in range(8):
            v = w[6 * unit : 6 * unit + 6]
            z = v[0] * place + v[1] * speed * 0.5 + v[2] * c + v[3] * s + v[4] * spin * 0.3 + v[5]
            action += w[48 + unit] * z / (1 + abs(z))
        force = 10 * max(-1.0, min(1.0, action)) + np.random.random() - 0.5
        push = (-0.6 * spin * spin * s + 1.5 * 9.82 * s * c + 4 * force - 0.4 * speed) / (4 - 1.5 * c * c)
        turn = (-0.9 * spin * spin * s * c + 6 * 9.82 * s + 6 * (force - 0.1 * speed) * c) / (
            2.4 - 0.9 * c * c
        )
        speed, spin = speed + 0.025 * push, spin + 0.025 * turn
        place, angle = place + 0.025 * speed, angle + 0.025 * spin
        if abs(place) > 2.4:
            break
        reward += (np.cos(angle) + 1) / 2 * np.cos(place / 2.4 * np.pi / 2)
    return -reward


def policy_by_skerry(episode, seed):
    return skerry.minimize(episode, [(-3, 3)] * 57, max_evals=EPISODES, rng=seed, progress=False).x


def policy_by_pycma(episode, seed):
    import cma

    options = {"bounds": [-3, 3], "seed": seed, "verbose": -9, "popsize": 64, "CMA_diagonal": True}
    search = cma.CMAEvolutionStrategy(np.zeros(57), 0.6, options)
    while search.countevals + search.popsize <= EPISODES:
        search.tell(points := search.ask(), [episode(point) for point in points])
    return search.result.xfavorite


def print_swing_up():
    for name, solver in (("auto", policy_by_skerry), ("pycma", policy_by_pycma)):
        returns = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            weights = solver(lambda w, random=random: swing_up(w, random.integers(10**6, 2**31)), seed)
            returns.append(-np.mean([swing_up(weights, episode) for episode in range(CHECKING_EPISODES)]))
        print(f"{name}: a median return of {np.median(returns):.0f}", np.sort(returns).round(), flush=True)


class PygmoTrajectory:
    def __init__(self, problem):
        self.fitness = lambda x: [problem.fun(x)]
        self.get_bounds = lambda: (problem.bounds.lb, problem.bounds.ub)


def trajectory_by_skerry(problem, seed):
    return skerry.minimize(problem.fun, problem.bounds, max_evals=TRAJECTORIES, rng=seed, progress=False).fun


def trajectory_by_sade(problem, seed):
    import pygmo

    algorithm = pygmo.algorithm(pygmo.sade(gen=TRAJECTORIES // 20 - 1, ftol=0, xtol=0, seed=seed))
    return algorithm.evolve(pygmo.population(PygmoTrajectory(problem), 20, seed=seed)).champion_f[0]


def print_trajectories():
    from fcmaes import astro

    for kind in (astro.Cassini1, astro.Cassini2, astro.Gtoc1):
        for name, solver in (("auto", trajectory_by_skerry), ("sade", trajectory_by_sade)):
            costs = [solver(kind(), seed) for seed in SEEDS]
            print(
                f"{kind.__name__}, {name}: a median of {np.median(costs):.6g}",
                np.sort(costs).round(1),
                flush=True,
            )


if __name__ == "__main__":
    {"swing_up": print_swing_up, "trajectories": print_trajectories}[sys.argv[1]]()
