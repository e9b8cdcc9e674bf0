"""Fit the four rates of a predator-prey model to noisy counts."""

import numpy as np
from scipy.integrate import odeint

import skerry

TRUE_RATES = {"birth": 1.1, "predation": 0.4, "growth": 0.1, "death": 0.4}
TIMES = np.linspace(0, 20, 60)


def simulate(birth, predation, growth, death):
    def change(logarithms, time):
        prey, predators = np.exp(logarithms)
        return birth - predation * predators, growth * prey - death

    return odeint(change, np.log([10.0, 5.0]), TIMES, rtol=1e-6, mxstep=5000)


observed = simulate(**TRUE_RATES) + np.random.default_rng(0).normal(0, 0.1, (len(TIMES), 2))


def misfit(rates):
    return np.mean((simulate(**rates) - observed) ** 2)


space = {name: skerry.Real(0.05, 2, log=True) for name in TRUE_RATES}
result = skerry.minimize(misfit, space, max_evals=3000, rng=1)
print(f"mean squared error {result.fun:.4f} at", {name: round(rate, 3) for name, rate in result.x.items()})
