"""Annealing with a direction: one of a row of islands along the front, for spaces other than boxes."""

from dataclasses import replace
from typing import Any

import numpy as np

from skerry.compiled import Floats, copy_into, kernel
from skerry.engine.budget import UNLIMITED
from skerry.engine.front.archive import FrontArchive
from skerry.engine.plan import Problem
from skerry.strategies.annealing import Annealing, AnnealingIsland
from skerry.strategies.pareto.aim import ROUNDED, AimedStrategy

_ACCEPTANCE = 0.05
_COLDEST = 0.9  # of the annealer's schedule, whose end returns to a best cost that the aim has outdated


class AimedAnnealingStrategy(AimedStrategy):
    """It shares its trials, its random stream and its one solution with an annealer."""

    annealer: AnnealingIsland
    current: Floats  # the objectives of that solution

    notes_per_trial = AnnealingIsland.notes_per_trial

    def __init__(self, problem: Problem, front: FrontArchive, direction: np.ndarray, **fields: Any) -> None:
        annealer = Annealing(islands=1, acceptance=_ACCEPTANCE).plan(replace(problem, width=1)).islands[0]
        assert isinstance(annealer, AnnealingIsland)
        super().__init__(
            annealer.coding,
            front,
            len(annealer.trials.costs),
            direction,
            annealer=annealer,
            current=np.zeros(len(direction)),
            **{name: getattr(annealer, name) for name in ("trials", "rng", "population")},
            **fields,
        )
        annealer.trials_wanted = UNLIMITED

    @kernel
    def ask(self) -> None:
        self.annealer.progress = _COLDEST * self.progress
        self.annealer.ask()
        if self.population.size == 0 and self.front.size > 1:
            self.aim.point(self.front, ROUNDED)
            copy_into(self.trials.genomes[0], self.front.genomes[self.aim.best_member(self.front)])
        self.try_guest()

    @kernel
    def tell(self) -> None:
        trials, population = self.trials, self.population
        self.score_trials()
        population.costs[0] = self.aim.cost(self.current)
        self.annealer.tell()
        for trial in range(trials.size):
            if trials.costs[trial] == population.costs[0]:
                copy_into(self.current, self.values[trial])
