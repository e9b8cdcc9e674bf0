"""The trust region in other roles: beside itself in a wide run, and ahead of the other strategies."""

import numpy as np

from skerry.engine.plan import Problem
from skerry.engine.python_island import Evaluated, PythonIsland
from skerry.spaces.box import Box
from skerry.strategies.cma.island import CmaIsland
from skerry.strategies.models.trust import TrustRegionIsland
from skerry.strategies.models.tuning import TRUST

_WHOLE_CLAIM = 1e6  # leaves other islands nothing
_LONGEST_AXES = 0.15  # this share of an ellipsoid's axes are cut to one length, as little is known of them


class RelayIsland(PythonIsland):
    """Proposes for another island while that one waits for its costs, so that workers are never idle."""

    def __init__(self, box: Box, principal: TrustRegionIsland) -> None:
        super().__init__(box, len(principal.trials.costs), claim=principal.first_claim)
        self._principal, self.first_claim = principal, principal.first_claim

    def propose(self) -> np.ndarray:
        return self._principal.propose()

    def learn(self, trials: Evaluated) -> None:
        self._principal.learn(trials)
        self.claim = self._principal.claim


class OpeningIsland(TrustRegionIsland):
    """Makes the first evaluations of a run with no budget, which may be all that there are."""

    def __init__(self, problem: Problem, box: Box, evaluations: int) -> None:
        super().__init__(problem, box)
        self.evaluations, self.claim, self.first_claim = evaluations, _WHOLE_CLAIM, _WHOLE_CLAIM

    def learn(self, trials: Evaluated) -> None:
        super().learn(trials)
        self.claim = _WHOLE_CLAIM if self.spent() < self.evaluations else 0.0


class NoiseScoutIsland(TrustRegionIsland):
    """Sleeps unless the cost is noisy. It then finds a valley and its shape, and starts CMA-ES there.

    CMA-ES alone spends much of such a budget on learning that shape.
    """

    def __init__(self, problem: Problem, box: Box, heir: CmaIsland | None) -> None:
        super().__init__(problem, box)
        self._heir, self.start = heir, None
        self.planned, self.claim, self.first_claim = TRUST.planned_per_gene * self._genes, 0.0, 0.0

    def notice_noise(self, deviation: float) -> None:
        self.claim = self.claim if self.noise else _WHOLE_CLAIM
        super().notice_noise(deviation)

    def spent(self) -> int:
        return len(self.samples)

    def news(self) -> range:
        """Clusters of finite differences would mislead its models."""
        return range(0)

    def learn(self, trials: Evaluated) -> None:
        was_scouting = self.claim > 0.0
        super().learn(trials)
        self.claim = _WHOLE_CLAIM if was_scouting and self.spent() < self.planned else 0.0
        if was_scouting and not self.claim and self._heir and self.region and self.region.centre >= 0:
            factor = self.settings[0].factor
            curvatures, axes = np.linalg.eigh(factor @ factor.T)
            covariance = axes / np.maximum(curvatures, np.quantile(curvatures, _LONGEST_AXES)) @ axes.T
            self._heir.advise(
                self.samples.genomes[self.region.centre], covariance / covariance.diagonal().mean()
            )
