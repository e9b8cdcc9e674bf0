"""skerry as a sampler of Optuna. It needs the extra `optuna`."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skerry.api.optimizer import Optimizer
from skerry.engine.plan import Method
from skerry.errors import check_count, needing_extra
from skerry.objectives.several import objective_names
from skerry.runner import make_seed
from skerry.spaces.variables import Choice, Integer, Real

with needing_extra("optuna"):
    from optuna import Study
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.samplers import BaseSampler, RandomSampler
    from optuna.trial import FrozenTrial, TrialState

_MOST_REPEATS = 100
_CONSTRAINTS = "constraints"  # the system attribute in which Optuna and its dashboard look for them


class OptunaSampler(BaseSampler):
    """Use as `optuna.create_study(sampler=skerry.OptunaSampler(n_trials=100))`.

    It learns from every trial in the study's storage, whoever ran it. Parameters are drawn at random until
    a finished trial has shown their ranges. With several directions, it searches as `pareto` does.

    n_trials:         the trials that you expect in all, by which the search sizes itself. It may run longer.
    constraints_func: from a finished trial to values that must be at most 0, as in Optuna's own samplers.
    """

    def __init__(
        self,
        n_trials: int = 100,
        *,
        seed: int | None = None,
        method: str | Method = "auto",
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._budget, self._seed = check_count("n_trials", n_trials), make_seed(seed)
        self._method, self._constraints_func = method, constraints_func
        self._random = RandomSampler(self._seed % 2**32)
        self._lock = threading.Lock()
        self._search: _StudySearch | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Every parameter so far, with its latest range. A trial uses those that it needs."""
        trials = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        found = {
            name: kind for each in trials for name, kind in each.distributions.items() if not kind.single()
        }
        return dict(sorted(found.items()))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        trials = study.get_trials(deepcopy=False)
        with self._lock:
            search = self._search
            if search and search.suits(study, search_space, trials):
                search.catch_up(study, trials)
                if (params := search.propose(trial.number)) is not None:
                    return params
            # The trial's number keeps processes with one seed from proposing the same points.
            seed = int(np.random.SeedSequence(self._seed, spawn_key=[trial.number]).generate_state(1)[0])
            left = self._budget - trial.number if trial.number < self._budget else trial.number
            self._search = _StudySearch(
                study, search_space, trials, method=self._method, max_evals=left, rng=seed
            )
            return self._search.propose(trial.number) or {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func and state == TrialState.COMPLETE:
            constraints = [float(value) for value in self._constraints_func(trial)]
            study._storage.set_trial_system_attr(trial._trial_id, _CONSTRAINTS, constraints)


class _Outcome(NamedTuple):
    candidate: dict[str, Any]
    costs: np.ndarray
    values: list[float]  # that must be at most 0


class _StudySearch:
    """An `Optimizer` for one search space, and which of a study's trials it has heard of.

    Its variables are named by their position, and choices are numbered, so any name and option will do.
    """

    def __init__(
        self, study: Study, ranges: dict[str, BaseDistribution], trials: list[FrozenTrial], **options: Any
    ) -> None:
        self._study, self._ranges = study.study_name, ranges
        self._signs = np.array([-1.0 if way.name == "MAXIMIZE" else 1.0 for way in study.directions])
        self._limits = _count_constraints(trials)
        self._names = {f"p{index}": name for index, name in enumerate(ranges)}
        self._asked: dict[int, dict[str, Any]] = {}  # by the trial's number
        self._heard: set[int] = set()
        self._by_used: dict[tuple[str, ...], dict[tuple[Any, ...], _Outcome]] = {}  # and by their values
        self._random = RandomSampler(options["rng"])
        objectives = objective_names(len(self._signs)) if len(self._signs) > 1 else None
        columns = [*(objectives or ["fun"]), *(f"g{index}" for index in range(self._limits))]
        known = [
            candidate | dict(zip(columns, [*costs, *values]))
            for _, (candidate, costs, values) in self._news(study, trials)
            if candidate
        ]
        space = {own: _variable(ranges[name]) for own, name in self._names.items()}
        self._optimizer = Optimizer(space, objectives=objectives, known=known, limits=self._limits, **options)

    def suits(self, study: Study, ranges: dict[str, BaseDistribution], trials: list[FrozenTrial]) -> bool:
        return (study.study_name, ranges, _count_constraints(trials)) == (
            self._study,
            self._ranges,
            self._limits,
        )

    def propose(self, number: int) -> dict[str, Any] | None:
        """None once the optimiser has nothing more to ask."""
        for _ in range(_MOST_REPEATS):
            if self._optimizer.done or not (candidates := self._optimizer.ask(1)):
                return None
            if not (twin := self._twin(candidate := candidates[0])):
                break
            self._tell(candidate, twin.costs, twin.values)
        self._asked[number] = candidate
        return {
            name: self._ranges[name].to_external_repr(candidate[own]) for own, name in self._names.items()
        }

    def catch_up(self, study: Study, trials: list[FrozenTrial]) -> None:
        for asked, (candidate, costs, values) in self._news(study, trials):
            if asked and asked != candidate:
                self._optimizer.withdraw(asked)
            if candidate:
                self._tell(candidate, costs, values)

    def _tell(self, candidate: dict[str, Any], costs: np.ndarray, values: list[float]) -> None:
        self._optimizer.tell(candidate, costs if len(costs) > 1 else costs[0], values or None)

    def _twin(self, candidate: dict[str, Any]) -> _Outcome | None:
        """A trial that differs only in parameters that it did not use. An exact repeat checks for noise."""
        twins = (outcomes.get(tuple(map(candidate.get, used))) for used, outcomes in self._by_used.items())
        return next((twin for twin in twins if twin and twin.candidate != candidate), None)

    def _news(
        self, study: Study, trials: list[FrozenTrial]
    ) -> Iterator[tuple[dict[str, Any] | None, _Outcome]]:
        """For each trial that has finished since the last call, what was proposed and what came of it."""
        complete = [self._signs * trial.values for trial in trials if trial.state == TrialState.COMPLETE]
        for trial in trials:
            if trial.state.is_finished() and trial.number not in self._heard:
                self._heard.add(trial.number)
                asked = self._asked.pop(trial.number, None)
                values = list(trial.system_attrs.get(_CONSTRAINTS) or [math.nan] * self._limits)
                outcome = _Outcome(self._candidate(study, trial, asked), self._costs(trial, complete), values)
                if outcome.candidate and trial.state == TrialState.COMPLETE:
                    used = tuple(own for own, name in self._names.items() if name in trial.params)
                    self._by_used.setdefault(used, {})[tuple(map(outcome.candidate.get, used))] = outcome
                yield asked, outcome

    def _candidate(self, study: Study, trial: FrozenTrial, asked: dict[str, Any] | None) -> dict[str, Any]:
        """A parameter that the trial did not use may have any value. Empty if one is out of today's range."""
        candidate = dict(asked or {})
        for own, name in self._names.items():
            kind = self._ranges[name]
            if name in trial.params:
                candidate[own] = kind.to_internal_repr(trial.params[name])
            elif own not in candidate:
                candidate[own] = kind.to_internal_repr(
                    self._random.sample_independent(study, trial, name, kind)
                )
            if not kind._contains(candidate[own]):
                return {}
        return candidate

    def _costs(self, trial: FrozenTrial, complete: list[np.ndarray]) -> np.ndarray:
        if trial.state == TrialState.COMPLETE:
            return self._signs * trial.values
        if trial.state == TrialState.FAIL or not complete:
            return np.full(len(self._signs), math.nan)
        # A pruned trial was not promising, whatever it last reported.
        last = -math.inf if trial.values is None else self._signs * trial.values
        return np.maximum(last, np.quantile(complete, 0.75, axis=0, method="higher"))


def _count_constraints(trials: list[FrozenTrial]) -> int:
    return max((len(trial.system_attrs.get(_CONSTRAINTS) or ()) for trial in trials), default=0)


def _variable(kind: Any) -> Real | Choice:
    if isinstance(kind, CategoricalDistribution):
        return Choice(range(len(kind.choices)))
    if isinstance(kind, IntDistribution):
        return Integer(kind.low, kind.high, log=kind.log, step=None if kind.step == 1 else kind.step)
    return Real(kind.low, kind.high, log=kind.log, step=kind.step)
