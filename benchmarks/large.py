"""The default method in many variables, beside CR-FM-NES at the best of three populations.

python benchmarks/large.py own|coco
"""

import sys

import cocoex
import numpy as np
from fcmaes import crfmnescpp
from scipy.optimize import Bounds
from scipy.stats import ortho_group

import skerry

BLOCK, EVALUATIONS_PER_VARIABLE = 40, 50
POPULATIONS = (16, 32, 64)


def problems(size, seed):
    rng = np.random.default_rng(seed)
    shift = rng.uniform(-3, 3, size)
    blocks = ortho_group.rvs(BLOCK, size // BLOCK, random_state=rng)
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]

    def rosenbrock(x):
        z = x - shift + 1
        return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)

    def rastrigin(x):
        z = blocks @ (x - shift).reshape(-1, BLOCK, 1)
        return np.sum(z * z + 10 - 10 * np.cos(2 * np.pi * z))

    def absolute_values(x):
        return np.abs(rotation @ (x - shift)).sum()

    return {
        "Rosenbrock": rosenbrock,
        "Block-rotated Rastrigin": rastrigin,
        "Rotated sum of absolute values": absolute_values,
    }


def run_skerry(fun, size, seed):
    budget = EVALUATIONS_PER_VARIABLE * size
    return skerry.minimize(fun, [(-5, 5)] * size, max_evals=budget, rng=seed, progress=False).fun


def run_peer(fun, size, seed, population):
    bounds, budget = Bounds([-5] * size, [5] * size), EVALUATIONS_PER_VARIABLE * size
    rng = np.random.default_rng([seed, population])  # not the stream that shifted the problem
    return crfmnescpp.minimize(fun, bounds, popsize=population, max_evaluations=budget, rg=rng).fun


def own(size):
    costs = {}
    for seed in (1, 2, 3):
        for name, fun in problems(size, seed).items():
            costs.setdefault(name, []).append(run_all(fun, size, seed))
    print("| Median cost | `auto` | CR-FM-NES | Ratio |\n|---|---|---|---|")
    for name, runs in costs.items():
        ours, *peers = np.median(runs, axis=0)
        print(f"| {name} | {ours:,.0f} | {min(peers):,.0f} | {ours / min(peers):.2f} |")


def coco(size):
    gaps = []
    for problem in cocoex.Suite("bbob-largescale", "instances: 1", f"dimensions: {size}"):
        # The least cost depends only on the function and the instance.
        least = cocoex.BareProblem("bbob", problem.id_function, 10, 1).best_value()
        gaps.append(np.maximum(run_all(problem, size, 1) - least, 1e-8))
    ours, *peers = np.transpose(gaps)
    ratios = ours / min(peers, key=lambda peer: np.log(peer).sum())
    print(f"Lower on {(ratios < 1).sum()} of {len(ratios)}. The gap over the peer's:")
    print(f"{np.exp(np.log(ratios).mean()):.3f} in geometric mean, {np.median(ratios):.2f} in the median")


def run_all(fun, size, seed):
    return np.array([run_skerry(fun, size, seed), *(run_peer(fun, size, seed, each) for each in POPULATIONS)])


if __name__ == "__main__":
    own(1000) if sys.argv[1] == "own" else coco(320)
