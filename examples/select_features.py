"""Choose 5 of 60 features, and a ridge penalty, by cross-validation, in 400 evaluations."""

import numpy as np

import skerry

random = np.random.default_rng(0)
features = random.normal(size=(200, 60))
TRUE_FEATURES = [3, 17, 29, 41, 58]
outcome = features[:, TRUE_FEATURES] @ [2.0, -1.5, 1.0, 1.0, -2.5] + random.normal(size=200)


def leave_one_out_error(settings):
    chosen = features[:, settings["columns"]]
    hat = chosen @ np.linalg.solve(chosen.T @ chosen + settings["penalty"] * np.eye(5), chosen.T)
    return np.mean(((outcome - hat @ outcome) / (1 - hat.diagonal())) ** 2)


# To leave the number of features open, use skerry.Bits(60), and add a price for each to the error.
space = {"columns": skerry.Subset(60, 5), "penalty": skerry.Real(1e-2, 1e2, log=True)}
result = skerry.minimize(leave_one_out_error, space, max_evals=400, rng=1)
print(f"features {result.x['columns']} give the error {result.fun:.2f}; the data came from {TRUE_FEATURES}")
