"""Starting islands from what has been evaluated already."""

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.coding import Space


def genomes_of(space: Space, points: np.ndarray) -> np.ndarray:
    """Rows of points as rows of genomes, both as words."""
    return np.array([space.genome(point.view(space.dtype)).view(np.int64) for point in points])


def seed_islands(archipelago: Archipelago, first: int = 0) -> None:
    """Make the record's best rows the starting points from `first` on, and the first island's best so far."""
    record, starts, state = archipelago.record, archipelago.starts, archipelago.states[0]
    rows = record.rows().take(slice(record.shared)).ranking()
    rows = rows[record.violations[rows] < np.inf]
    seeds = rows[: len(starts.points) - first]
    starts.size = first + len(seeds)
    starts.genomes[first : starts.size] = record.genomes[seeds]
    starts.points[first : starts.size] = record.points[seeds]
    for row in rows[:1]:
        best = state.best
        best.size, state.best_point[:] = 1, record.points[row]
        best.genomes[0], best.costs[0], best.violations[0] = (
            record.genomes[row],
            record.costs[row],
            record.violations[row],
        )
