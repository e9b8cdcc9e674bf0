"""Genomes as the points that models see."""

import numpy as np

from skerry.spaces.box import Box

_CHOICE_GAP = 0.5  # between two options, in each of their two columns


def feature_count(box: Box) -> int:
    scales = box.scales
    return int(np.where(scales.unordered & (scales.levels > 2), scales.levels, 1).sum())


class FeatureMap:
    """A column for each gene, and for a choice of more than two, one for each option.

    Genomes that stand for the same solution have the same features.
    """

    def __init__(self, box: Box) -> None:
        scales = self._scales = box.scales
        self._dimension, self.levels = box.dimension, scales.levels
        self.is_smooth = not scales.levels.any() and not scales.has_conditions
        self.is_choice = scales.unordered & (scales.levels > 0)
        widths = np.where(self.is_choice & (scales.levels > 2), scales.levels, 1).astype(int)
        self.genes = np.repeat(np.arange(len(widths)), widths)  # by column
        self.columns = np.cumsum(widths) - widths  # by gene, its first
        self._is_option = widths[self.genes] > 1
        self._options = (np.arange(len(self.genes)) - self.columns[self.genes])[self._is_option]

    def snapped(self, genomes: np.ndarray) -> np.ndarray:
        """Move integers to their values' own positions, and inactive genes to their resting ones."""
        if self.is_smooth:
            return genomes
        positions = self._scales.positions(self._points(genomes))
        if self._scales.has_conditions:
            return np.where(self.active(genomes) & (self.levels == 0), genomes, positions)
        return np.where(self.levels == 0, genomes, positions)

    def active(self, genomes: np.ndarray) -> np.ndarray:
        active = np.ones(genomes.shape, bool)
        for genome, flags in zip(genomes, active) if self._scales.has_conditions else ():
            self._scales.mark_active(genome, flags)
        return active

    def of(self, genomes: np.ndarray) -> np.ndarray:
        if self.is_smooth:
            return genomes
        features = np.ascontiguousarray(self.snapped(genomes)[:, self.genes])
        chosen = np.floor(features[:, self._is_option] * self.levels[self.genes[self._is_option]])
        features[:, self._is_option] = _CHOICE_GAP * (chosen == self._options)
        return features

    def on_bounds(self, features: np.ndarray) -> np.ndarray:
        """Return for the lower and the upper bounds, by row and column, whether a real gene lies there."""
        return np.array([features == 0.0, features == 1.0]) & (self.levels == 0)[self.genes]

    def stepped(self, genome: np.ndarray) -> np.ndarray:
        """Return the genomes that differ from this one by one step of an integer, or by one other option."""
        scales, point = self._scales, self._points(genome[None])[0]
        moves = []
        for gene in np.flatnonzero((self.levels > 0) & self.active(genome[None])[0]):
            low, high, value = scales.low[gene], scales.high[gene], point[scales.variables[gene]]
            others = np.arange(low, high + 1).tolist() if self.is_choice[gene] else (value - 1, value + 1)
            moves += [(gene, other) for other in others if low <= other <= high and other != value]
        rows, genes = np.arange(len(moves)), np.array([gene for gene, _ in moves], int)
        points, genomes = np.tile(point, (len(moves), 1)), np.tile(genome, (len(moves), 1))
        points[rows, scales.variables[genes]] = [value for _, value in moves]
        genomes[rows, genes] = scales.positions(points)[rows, genes]
        return genomes

    def _points(self, genomes: np.ndarray) -> np.ndarray:
        points = np.zeros((len(genomes), self._dimension))
        points[:, : genomes.shape[1]] = genomes
        self._scales.place(points)
        return points
