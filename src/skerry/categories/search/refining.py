"""The last step of a search on ratings in which a rater gave one item several labels.

The search adds up ties between categories. That only approximates the agreement of the recoded ratings, in
which a rater's labels of one group become one label. So its answer is improved on the true figure, by
iterated local search (Lourenço, Martin and Stützle, 2003) over moves of one unit and swaps of two.
"""

import itertools
import time
from collections.abc import Iterator, Sequence

import numpy as np

from skerry.categories.search.kappa import KappaTask
from skerry.categories.search.task import keeps_rules
from skerry.categories.statistics.recoded import RecodedTally

_MOST_TRIALS = 10_000  # changes that are scored in one search
_MOST_TARGETS = 4  # groups in which each unit is tried
_MOST_CLIMBS = 20
_KICK_SIZE = 3  # random changes between two climbs
_FEW_UNITS = 50
_LEAST_GAIN = 1e-12


def refined(task: KappaTask, starts: Sequence[np.ndarray], seconds: float) -> list[np.ndarray]:
    """Return the `starts` and the groupings that the search from them reaches, the best first.

    All of them give each unit its group.
    """
    climber = _HillClimber(task, starts[0], time.perf_counter() + seconds)
    reached = [climber.climb(min(starts, key=climber.score))]
    while len(reached) < _MOST_CLIMBS and not climber.is_spent:
        reached.append(climber.climb(climber.kicked(min(reached, key=climber.score))))
    return sorted([*reached, *starts], key=climber.score)


class _HillClimber:
    def __init__(self, task: KappaTask, start: np.ndarray, deadline: float) -> None:
        self._task, self._deadline, self._trials = task, deadline, 0
        self._units, self._rng = task.knowledge.units, np.random.default_rng(0)
        self._tally = RecodedTally(task.coefficient, start[self._units], task.sizes.k)

    @property
    def is_spent(self) -> bool:
        return self._trials > _MOST_TRIALS or time.perf_counter() > self._deadline

    def kicked(self, groups: np.ndarray) -> np.ndarray:
        """Return the grouping after a few random changes."""
        for unit in self._rng.integers(len(groups), size=_KICK_SIZE).tolist():
            if changes := list(self._changes(groups, unit)):
                groups = changes[self._rng.integers(len(changes))]
        return groups

    def score(self, groups: np.ndarray) -> tuple[float, float]:
        """Return how far the shares lie outside their limits, and then the fitness. Lower is better."""
        totals = self._tally.totals(groups[self._units])
        shares, (least, most) = totals.margins.mean(axis=0), self._task.share_limits
        excess = max(0.0, least - shares.min(), shares.max() - most)
        return round(excess, 9), self._task.fitness_of(totals, groups[self._units])

    def climb(self, groups: np.ndarray) -> np.ndarray:
        """Return a grouping that no move or swap improves, or the best so far when the work is spent."""
        self._tally.move_to(groups[self._units])
        excess, fitness = self.score(groups)
        unimproved = 0  # units in a row that no change helped
        for unit in itertools.cycle(range(len(groups))):
            if unimproved == len(groups) or self.is_spent:
                break
            unimproved += 1
            for changed in self._changes(groups, unit):
                self._trials += 1
                if (score := self.score(changed)) < (excess, fitness - _LEAST_GAIN):
                    groups, (excess, fitness), unimproved = changed, score, 0
                    self._tally.move_to(groups[self._units])
                    break
        return groups

    def _changes(self, groups: np.ndarray, unit: int) -> Iterator[np.ndarray]:
        """Yield the allowed moves of a unit to the groups that it is tied to most, and then its swaps."""
        task, home = self._task, groups[unit]
        by_tie = np.argsort(-task.ties_by_group(groups, unit), kind="stable")
        targets = by_tie[by_tie != home][:_MOST_TARGETS].tolist()
        moves: list[tuple[int, list[int]]] = [(target, []) for target in targets]
        # Swaps are many, so a large problem tries only those with the closest group.
        for target in targets if len(groups) <= _FEW_UNITS else targets[:1]:
            moves += [(target, [other]) for other in np.flatnonzero(groups == target).tolist()]
        for target, partners in moves:
            changed = groups.copy()
            changed[unit], changed[partners] = target, home
            if keeps_rules(changed, task.knowledge, task.sizes):
                yield changed
