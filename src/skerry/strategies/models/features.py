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
        """Integers go to their values' own positions, and inactive genes to their resting ones."""
        if self.is_smooth:
            return genomes
        points = np.zeros((len(genomes), self._dimension))
        points[:, : genomes.shape[1]] = genomes
        self._scales.place(points)
        positions = self._scales.positions(points)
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

    def stepped(self, genome: np.ndarray) -> np.ndarray:
        """The genomes that differ from this one by one step of an integer, or by one other option."""
        scales, rows = self._scales, []
        point = np.zeros((1, self._dimension))
        point[0, : len(genome)] = genome
        scales.place(point)
        for gene in np.flatnonzero(self.levels):
            variable, low, high = scales.variables[gene], scales.low[gene], scales.high[gene]
            value = point[0, variable]
            for other in np.arange(low, high + 1) if self.is_choice[gene] else (value - 1, value + 1):
                if low <= other <= high and other != value:
                    moved = point.copy()
                    moved[0, variable] = other
                    rows.append(genome.copy())
                    rows[-1][gene] = scales.positions(moved)[0, gene]
        return np.array(rows).reshape(-1, len(genome))
