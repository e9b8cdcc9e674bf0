"""Fuzzy control of a wide run's islands of models, which wide.py tries. It is not in the default.

As in Li's controller, the inputs are an island's pace and its diversity, each low, middle or high. The
outputs are the chance that it takes migrants in, and the chance for each round that it starts again.
"""

import math

import numpy as np

from skerry.engine.control.fuzzy import infer
from skerry.strategies.models.roles import OpeningStrategy
from skerry.strategies.models.tuning import TRUST

# The rows are for a low, middle and high pace, and the columns likewise for diversity.
ADMISSION = np.array([[1.0, 0.7, 0.2], [0.7, 0.3, 0.0], [0.2, 0.0, 0.0]])
RESTART = np.array([[0.6, 0.2, 0.0], [0.1, 0.0, 0.0], [0.0, 0.0, 0.0]])
PACE_DECADES, DIVERSITY_DECADES = 3.0, 4.0


def on_scale(ratio, decades):
    return min(1.0, max(0.0, 1.0 + math.log10(ratio) / decades)) if ratio > 0.0 else 0.0


class FuzzyModels(OpeningStrategy):
    def _chance(self, table):
        """The pace is the latest gain, as a share of that and the lag behind the leader."""
        region, costs = self.region, self.samples.values[:, 0]
        gain = costs[region.trail[max(0, len(region.trail) - region.span)]] - costs[region.centre]
        lag = max(0.0, costs[region.centre] - self.leader_cost)
        pace = on_scale(gain / (gain + lag), PACE_DECADES) if gain > 0.0 else 0.0
        return infer(table, pace, on_scale(region.radius, DIVERSITY_DECADES))

    def _has_a_past(self):
        return self.region is not None and len(self.region.trail) > 1


class FuzzyAdmission(FuzzyModels):
    def news(self):
        rows = super().news()
        if not (rows and self._has_a_past()):
            return rows
        return rows if self.random.random() < self._chance(ADMISSION) else range(0)


class FuzzyRestart(FuzzyModels):
    def _has_stalled(self, region):
        if not self._has_a_past():
            return super()._has_stalled(region)
        return region.is_spent or self.random.random() < TRUST.least_share * self._chance(RESTART)
