"""The trust region in other roles: ahead of the other strategies, and ahead of CMA-ES under noise."""

import numpy as np

from skerry.engine.plan import Problem
from skerry.engine.python_island import Evaluated
from skerry.spaces.box import Box
from skerry.strategies.cma.strategy import CmaStrategy
from skerry.strategies.models.trust import TrustRegionStrategy
from skerry.strategies.models.tuning import TRUST

_WHOLE_CLAIM = 1e6  # leaves other strategies nothing
_LONGEST_AXES = 0.15  # This share of an ellipsoid's axes are cut to one length, as little is known of them.


class OpeningStrategy(TrustRegionStrategy):
    """Makes the first evaluations of a run with no budget, which may be all that there are."""

    def __init__(self, problem: Problem, box: Box, evaluations: int) -> None:
        super().__init__(problem, box)
        self.evaluations, self.claim = evaluations, _WHOLE_CLAIM

    def learn(self, trials: Evaluated) -> None:
        super().learn(trials)
        self.claim, self.is_resting = _WHOLE_CLAIM, self.spent() >= self.evaluations


class NoiseScoutStrategy(TrustRegionStrategy):
    """Rests unless the cost is noisy. It then finds a valley and its shape, and starts CMA-ES there.

    CMA-ES alone spends much of such a budget on learning that shape.
    """

    def __init__(self, problem: Problem, box: Box, successor: CmaStrategy) -> None:
        super().__init__(problem, box, TRUST.planned_per_gene * len(box.scales.levels))
        self._successor, self.start, self.is_resting = successor, None, True

    def notice_noise(self, deviations: np.ndarray) -> None:
        if not self.is_noisy:
            self.claim, self.is_resting = _WHOLE_CLAIM, False
        super().notice_noise(deviations)

    def spent(self) -> int:
        return len(self.samples)

    def news(self) -> range:
        """Take in nothing, as the other strategies' clusters of finite differences would mislead it."""
        return range(0)

    def learn(self, trials: Evaluated) -> None:
        was_scouting = not self.is_resting
        super().learn(trials)
        self.claim, self.is_resting = _WHOLE_CLAIM, not was_scouting or self.spent() >= self.planned
        if was_scouting and self.is_resting and self.region and self.region.centre >= 0:
            factor = self.settings[0].factor
            curvatures, axes = np.linalg.eigh(factor @ factor.T)
            covariance = axes / np.maximum(curvatures, np.quantile(curvatures, _LONGEST_AXES)) @ axes.T
            self._successor.advise(
                self.samples.genomes[self.region.centre], covariance / covariance.diagonal().mean()
            )
