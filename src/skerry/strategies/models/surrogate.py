"""Models of the cost and of each constraint, fitted to the same points."""

import numpy as np

from skerry.strategies.models.fitting import Priors, ProcessFitter, Settings
from skerry.strategies.models.process import GaussianProcess

_LARGEST = 1e100  # squares of values must stay finite


class Surrogate:
    def __init__(self, settings: list[Settings], priors: Priors, capacity: int, pending: int) -> None:
        variables = len(settings[0].factor)
        self.settings, self.capacity = settings, capacity
        self.processes = [GaussianProcess(variables, capacity + pending) for _ in settings]
        self.cost = self.processes[0]
        self._fitter = ProcessFitter(variables, capacity, priors)

    def fit(self, offsets: np.ndarray, values: np.ndarray, centre: np.ndarray, noise: float) -> None:
        """`centre` has the values at the offset 0. A point that failed counts as the worst of the others."""
        columns = np.clip(values.T, -_LARGEST, _LARGEST, order="C")
        if (has_failed := values[:, 0] == np.inf).any():
            columns[:, has_failed] = np.vstack([values[~has_failed], centre]).max(axis=0)[:, None]
        self.cost.pivot = min(columns[0].min(), centre[0])
        for process, settings, column, value in zip(self.processes, self.settings, columns, centre):
            process.centre_value = value
            self._fitter.fit(process, settings, offsets, column, noise if process is self.cost else 0.0)

    def expect(self, offset: np.ndarray) -> None:
        for process in self.processes:
            process.expect(offset)

    def predict(self, offsets: np.ndarray, function: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations, in the process's own units."""
        means, deviations = np.empty((2, len(offsets)))
        self.processes[function].predict(offsets, means, deviations)
        return means, deviations
