import pickle

import optuna
import pytest

import skerry

optuna.logging.set_verbosity(optuna.logging.ERROR)


def mixed(trial):
    rate = trial.suggest_float("fun", 1e-4, 1, log=True)
    size = trial.suggest_int("size", 16, 128, step=16)
    share = trial.suggest_float("share", 0, 1, step=0.1)
    cost = (rate - 0.3) ** 2 + abs(size - 64) / 64 + abs(share - 0.3) + trial.suggest_float("fixed", 0, 0)
    if trial.suggest_categorical("kernel", [None, "poly"]) == "poly":
        return cost + abs(trial.suggest_int("degree", 1, 5) - 2) / 4
    return cost + 0.5


def study_of(n_trials, **options):
    sampling = {name: options.pop(name) for name in ("constraints_func",) if name in options}
    return optuna.create_study(sampler=skerry.OptunaSampler(n_trials, seed=1, **sampling), **options)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_space_that_unfolds_as_trials_run(n_jobs):
    study = study_of(150)
    study.optimize(mixed, n_trials=150, n_jobs=n_jobs)
    assert study.best_value < 0.03 and study.best_params["degree"] == 2


def test_a_seed_repeats_a_study_even_through_a_pickle():
    first, second = study_of(30), study_of(30)
    first.optimize(mixed, n_trials=30)
    second.optimize(mixed, n_trials=15)
    (second := pickle.loads(pickle.dumps(second))).optimize(mixed, n_trials=15)
    assert [trial.params for trial in first.trials] == [trial.params for trial in second.trials]


def hill(trial):
    return -sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in "xyz")


def test_it_goes_on_from_storage_and_past_its_budget(tmp_path):
    options = {"storage": f"sqlite:///{tmp_path / 'study.db'}", "study_name": "hill", "direction": "maximize"}
    study = study_of(10, **options)
    study.enqueue_trial({"x": 1.2, "y": 1.2, "z": 1.2})
    study.optimize(hill, n_trials=10)
    (study := study_of(40, load_if_exists=True, **options)).optimize(hill, n_trials=50)
    assert len(study.trials) == 60 and study.best_value > -1e-4


def test_pruned_and_failed_trials_do_not_mislead_it():
    def fragile(trial):
        value = hill(trial)
        if trial.params["x"] < -2:
            raise ArithmeticError
        if trial.params["y"] > 2:
            trial.report(100.0, 0)
            raise optuna.TrialPruned
        return value

    (study := study_of(100, direction="maximize")).optimize(fragile, n_trials=100, catch=ArithmeticError)
    assert study.best_value > -1e-2


def test_constraints_as_optuna_has_them():
    study = study_of(120, direction="maximize", constraints_func=lambda trial: [trial.params["x"]])
    study.optimize(hill, n_trials=120)
    assert study.best_params["x"] <= 0 and study.best_value == pytest.approx(-1, abs=0.02)


def test_several_directions():
    def both(trial):
        x, y = trial.suggest_float("x", -2, 2), trial.suggest_float("y", -2, 2)
        return x**2 + (y - 0.5) ** 2, -((x - 1) ** 2) - (y - 0.5) ** 2

    (study := study_of(150, directions=["minimize", "maximize"])).optimize(both, n_trials=150)
    on_front = [trial.params["x"] for trial in study.best_trials if abs(trial.params["y"] - 0.5) < 0.05]
    assert len(on_front) > 40 and min(on_front) < 0.05 and max(on_front) > 0.95


def test_parameters_that_a_trial_does_not_use_make_no_repeats():
    def branching(trial):
        if trial.suggest_categorical("kind", ["plain", "tuned"]) == "plain":
            return trial.suggest_int("level", 0, 2) / 10
        return 1 + trial.suggest_float("x", 0, 1)

    (study := study_of(40)).optimize(branching, n_trials=40)
    assert study.best_value == 0 and len({str(trial.params) for trial in study.trials}) > 25
