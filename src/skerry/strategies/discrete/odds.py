"""Which kind of move the chain tries next."""

import numpy as np

from skerry.compiled import Flags, Floats, Ints, Rng, Struct, kernel
from skerry.strategies.discrete.neighbourhood import Neighbourhood, NumberMoves

_FIRST_SUCCESS = 0.1
_LEAST_SHARE = 0.015  # of the best kind's share, which every kind keeps
_PARTS_SHARE = 0.6  # the same for all kinds together, where there are several parts
_REFINING, _LAST_REFINING = 0.25, 2.0  # the same for steps of numbers, before and in a descent
_MEMORIES, _SLOWEST, _FASTEST = 50, 0.001, 0.02  # in a budget; and the limits on the newest trial's weight
_LARGEST_FALL = 10.0  # in temperatures; no more is credited to a kind of move


class KindOdds(Struct):
    """Kinds are drawn by how far they have lately led downhill. They are numbered over all parts."""

    parts: Ints  # by kind, its part,
    own_kinds: Ints  # and its number there
    successes: Floats  # the running mean of the squared fall in cost, in temperatures
    floors: Floats  # the share that it keeps whatever happens
    refines: Flags  # whether it steps real numbers, whose small gains would earn it no share
    is_rival: Flags
    voices: Floats  # how strongly its trials move the temperature, from 0 to 1
    marks: Floats  # the running sum of the shares
    memory: float

    def __init__(self, parts: list[Neighbourhood], budget: int) -> None:
        kinds = [(index, kind) for index, part in enumerate(parts) for kind in np.flatnonzero(part.priors)]
        priors = np.array([parts[index].priors[kind] for index, kind in kinds])
        owners, own_kinds = np.array(kinds, np.int64).T.copy()
        floor = _LEAST_SHARE if len(parts) == 1 else _PARTS_SHARE / len(parts) / np.bincount(owners)[owners]
        super().__init__(
            parts=owners,
            own_kinds=own_kinds,
            successes=_FIRST_SUCCESS * priors,
            floors=np.full(len(kinds), floor),
            refines=np.array([isinstance(parts[index], NumberMoves) and kind == 0 for index, kind in kinds]),
            is_rival=np.array([parts[index].has_rival_kinds for index, _ in kinds]),
            voices=np.ones(len(kinds)),
            marks=np.cumsum(priors),
            memory=min(max(_MEMORIES / budget, _SLOWEST), _FASTEST),
        )

    @kernel(inline=True)
    def draw(self, rng: Rng) -> int:
        mark, kind = rng.random() * self.marks[-1], 0
        for other in range(len(self.marks) - 1):
            kind += self.marks[other] <= mark
        return kind

    @kernel(inline=True)
    def credit(self, kind: int, fall: float) -> None:
        fall = min(fall, _LARGEST_FALL) if fall > 0.0 else 0.0
        self.successes[kind] += self.memory * (fall * fall - self.successes[kind])

    @kernel
    def update(self, is_descending: bool) -> None:
        most, best_rival, total = 1e-100, 1e-100, 0.0
        for kind, success in enumerate(self.successes):
            most, best_rival = max(most, success), max(best_rival, success * self.is_rival[kind])
        for kind in range(len(self.marks)):
            total += (self.successes[kind] / most) ** 2 + self.floors[kind]
            total += self.refines[kind] * (_LAST_REFINING if is_descending else _REFINING)
            self.marks[kind] = total
            if self.is_rival[kind]:
                self.voices[kind] = (self.successes[kind] / best_rival) ** 2

    @kernel
    def best_of(self, part: int) -> int:
        """The most successful of a part's kinds, by its number there."""
        best, most = 0, -1.0
        for kind in range(len(self.marks)):
            if self.parts[kind] == part and self.successes[kind] > most:
                best, most = self.own_kinds[kind], self.successes[kind]
        return best
