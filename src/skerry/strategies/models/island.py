"""What the model islands share: their samples, their models and their first points."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.engine.plan import Problem
from skerry.engine.python_island import Evaluated, PythonIsland
from skerry.spaces.box import Box
from skerry.strategies.models.features import FeatureMap
from skerry.strategies.models.fitting import Priors, Settings
from skerry.strategies.models.samples import Samples
from skerry.strategies.models.surrogate import Surrogate

_PLANNED_PER_GENE = 40  # evaluations, if there is no budget


class ModelIsland(PythonIsland):
    """It proposes `problem.width` points at a time, from models of at most `capacity` samples."""

    settings: list[Settings]

    def __init__(self, problem: Problem, box: Box, priors: Priors, capacity: int, **fields: Any) -> None:
        self._features, residuals = FeatureMap(box), len(problem.constraints.tolerance)
        genes, variables = len(self._features.levels), len(self._features.genes)
        settings = [Settings(variables, priors) for _ in range(1 + residuals)]
        super().__init__(box, problem.width, settings=settings, **fields)
        self._priors, self._constraints = priors, problem.constraints
        self._width = problem.width
        self.planned = problem.max_evals or _PLANNED_PER_GENE * genes * math.isqrt(problem.width)
        self._surrogate = Surrogate(settings, priors, capacity, 3 * problem.width)
        self.samples = Samples(genes, variables, residuals)
        self.design = np.zeros((0, genes))  # points that are still to be proposed

    def spread(self, count: int, is_centred: bool = False) -> np.ndarray:
        """A Latin hypercube, of whole batches."""
        count += -count % self._width
        shape = (count, len(self._features.levels))
        cells = self.random.permuted(np.broadcast_to(np.arange(count)[:, None], shape), axis=0)
        return (cells + (0.5 if is_centred else self.random.random(shape))) / count

    def next_of_design(self) -> np.ndarray:
        batch, self.design = self.design[: self._width], self.design[self._width :]
        return batch

    def spent(self) -> int:
        return self.record.shared - self.record.known

    def horizon(self) -> int:
        """The budget. It doubles whenever a run goes past it, as a resumed one does."""
        return self.planned << (self.spent() // self.planned).bit_length()

    def spent_share(self) -> float:
        return self.spent() / self.horizon()


class RelayIsland(PythonIsland):
    """Proposes for another island while that one waits for its costs, so that workers are never idle."""

    def __init__(self, box: Box, principal: ModelIsland) -> None:
        super().__init__(box, len(principal.trials.costs))
        self._principal, self.first_claim = principal, principal.first_claim
        self.claim = self.first_claim

    def propose(self) -> ArrayLike:
        return self._principal.propose()

    def learn(self, trials: Evaluated) -> None:
        self._principal.learn(trials)
        self.claim = self._principal.claim
