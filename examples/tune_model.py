"""Tune a support vector classifier in 50 trials. It needs scikit-learn."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import skerry
from skerry import Choice, Integer, Real

images, digits = (part[:400] for part in load_digits(return_X_y=True))


def error_rate(settings):
    return 1 - cross_val_score(SVC(**settings), images / 16, digits, cv=3).mean()


space = {
    "kernel": Choice("rbf", "poly", "sigmoid"),
    "degree": Integer(2, 5, when={"kernel": "poly"}),
    "C": Real(1e-3, 1e3, log=True),
    "gamma": Real(1e-4, 10, log=True),
}
result = skerry.minimize(error_rate, space, max_evals=50, rng=1)
print(f"{result.fun:.1%} wrong with {result.x}; the defaults get {error_rate({}):.1%} wrong")
