"""Tuning scikit-learn models with mixed variables in 60 trials, beside Optuna's samplers.

    python benchmarks/tuning.py --results tuning.jsonl

A cell is the least cross-validated loss that a run found, as a mean over the seeds. The last columns are the
geometric mean of those over TPE's, and the mean rank among the solvers. Optuna's GP needs PyTorch.
"""

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import rankdata
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from stored import StoredScores

import skerry
from skerry import Choice, Integer, Real

TRIALS = 60


def digits():
    inputs, labels = datasets.load_digits(return_X_y=True)
    return inputs[:450], labels[:450]


DATA = {
    "cancer": functools.partial(datasets.load_breast_cancer, return_X_y=True),
    "diabetes": functools.partial(datasets.load_diabetes, return_X_y=True),
    "digits": digits,
    "friedman": functools.partial(datasets.make_friedman1, 300, noise=1.0, random_state=0),
    "wine": functools.partial(datasets.load_wine, return_X_y=True),
}
MODELS = {
    "support vectors": (
        functools.partial(svm.SVR, max_iter=5000),
        {
            "C": Real(1e-2, 1e3, log=True),
            "gamma": Real(1e-4, 1, log=True),
            "epsilon": Real(1e-3, 1, log=True),
            "kernel": Choice("rbf", "poly", "sigmoid"),
            "degree": Integer(2, 5),
            "coef0": Real(0, 2),
        },
    ),
    "boosting": (
        functools.partial(ensemble.GradientBoostingRegressor, random_state=0),
        {
            "n_estimators": Integer(5, 30),
            "learning_rate": Real(1e-2, 1, log=True),
            "max_depth": Integer(1, 6),
            "min_samples_leaf": Integer(1, 50, log=True),
            "subsample": Real(0.3, 1),
            "max_features": Choice("sqrt", None),
        },
    ),
    "tree": (
        functools.partial(tree.DecisionTreeRegressor, random_state=0),
        {
            "max_depth": Integer(1, 20),
            "min_samples_split": Integer(2, 100, log=True),
            "min_samples_leaf": Integer(1, 50, log=True),
            "max_features": Real(0.1, 1),
            "ccp_alpha": Real(1e-5, 1e-1, log=True),
            "splitter": Choice("best", "random"),
        },
    ),
    "neighbours": (
        neighbors.KNeighborsClassifier,
        {
            "n_neighbors": Integer(1, 100, log=True),
            "weights": Choice("uniform", "distance"),
            "p": Real(1, 4),
        },
    ),
    "linear": (
        functools.partial(linear_model.SGDClassifier, max_iter=20, random_state=0),
        {
            "loss": Choice("log_loss", "modified_huber"),
            "penalty": Choice("l1", "l2", "elasticnet"),
            "alpha": Real(1e-7, 1, log=True),
            "l1_ratio": Real(0, 1),
            "learning_rate": Choice("constant", "optimal", "invscaling", "adaptive"),
            "eta0": Real(1e-5, 1, log=True),
        },
    ),
    "network": (
        functools.partial(neural_network.MLPClassifier, max_iter=10, random_state=0),
        {
            "hidden_layer_sizes": Integer(4, 64, log=True),
            "activation": Choice("relu", "tanh", "logistic"),
            "solver": Choice("adam", "sgd"),
            "alpha": Real(1e-6, 10, log=True),
            "learning_rate_init": Real(1e-5, 1, log=True),
            "batch_size": Integer(64, 256, log=True),
        },
    ),
}
TASKS = [
    ("support vectors", "friedman"),
    ("boosting", "friedman"),
    ("tree", "diabetes"),
    ("neighbours", "wine"),
    ("linear", "cancer"),
    ("network", "digits"),
]


def loss_of(make_model, inputs, answers):
    """Log loss or the share of the variance left, over three folds, as a function of the settings."""
    inputs, folds = scale(inputs), list(KFold(3, shuffle=True, random_state=0).split(inputs))

    def fold_loss(model, train, test):
        if is_classifier(model):
            chances = model.fit(inputs[train], answers[train]).predict_proba(inputs[test])
            return log_loss(answers[test], chances, labels=model.classes_)
        values = scale(answers)
        return mean_squared_error(values[test], model.fit(inputs[train], values[train]).predict(inputs[test]))

    return lambda settings: float(np.mean([fold_loss(make_model(**settings), *fold) for fold in folds]))


def run_skerry(loss, space, seed):
    return skerry.minimize(loss, space, max_evals=TRIALS, rng=seed, progress=False).fun


def run_optuna(sampler, loss, space, seed, **settings):
    import optuna

    def suggest(trial, name, kind):
        if isinstance(kind, Choice):
            return trial.suggest_categorical(name, kind.options)
        method = trial.suggest_int if isinstance(kind, Integer) else trial.suggest_float
        return method(name, kind.low, kind.high, log=kind.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed, **settings))
    study.optimize(lambda trial: loss({name: suggest(trial, name, space[name]) for name in space}), TRIALS)
    return study.best_value


SOLVERS = {
    "auto": run_skerry,
    "optuna-tpe": functools.partial(run_optuna, "TPESampler", multivariate=True),
    "optuna-gp": functools.partial(run_optuna, "GPSampler"),
    "random": functools.partial(run_optuna, "RandomSampler"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solvers", nargs="+", default=list(SOLVERS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--results", type=Path, help="a file of finished runs, which is read and extended")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    stored, losses = (
        StoredScores(options.results),
        np.zeros((len(options.solvers), len(TASKS), options.seeds)),
    )
    for solver, task, seed in np.ndindex(losses.shape):
        name, (model, data) = options.solvers[solver], TASKS[task]
        make_model, space = MODELS[model]
        run = functools.partial(SOLVERS[name], loss_of(make_model, *DATA[data]()), space, seed)
        losses[solver, task, seed] = stored.get([name, model, data, seed], run)
    means, ranks = losses.mean(axis=2), rankdata(losses, axis=0).mean(axis=(1, 2))
    reference = means[options.solvers.index("optuna-tpe") if "optuna-tpe" in options.solvers else 0]
    print(
        "| Solver |",
        " | ".join(map(", ".join, TASKS)),
        "| Ratio | Rank |\n" + "|---" * (len(TASKS) + 3) + "|",
    )
    for name, row, rank in zip(options.solvers, means, ranks):
        cells = [f"{loss:.4f}" for loss in row] + [
            f"{np.exp(np.log(row / reference).mean()):.3f}",
            f"{rank:.2f}",
        ]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
