"""How one child is annealed, level by level. The values are ours, from experiments on public circuits."""

import numpy as np

from skerry.circuits.search.annealing import PlacementAnnealer
from skerry.circuits.search.hypergraph import Hypergraph
from skerry.compiled import Floats, Ints, Rng, Struct, fill, kernel

# At the start and the end of each level, as multiples of a mean vertex's share of its block:
_HOT, _COLD = 0.025, 0.004
_SOFT, _FIRM = 12.0, 3.5
_LARGEST_SHARE = 0.2
# Each child draws its own temperature and softness from ranges this wide, as circuits differ.
_HEAT_RANGE, _GIVE_RANGE = 6.0, 16.0
_FEW_BLOCKS = 12  # fewer blocks than this do better with a much softer maximum
# On single cones a last stretch leads to the true maximum, and to a temperature this much lower.
_FINISH, _HARD, _FROZEN = 0.2, 1e-4, 0.01
# Over one level the prices follow the slopes this many times. Above a limit for one sweep, they oscillate.
_PRICE_STEPS, _MOST_HASTE = 7.0, 0.3

_CHUNK = 256  # vertices that are offered a move at one temperature
_SLICE_WORK = 3_000_000


class Schedule(Struct):
    sweeps: float  # over the single cones; smaller levels get more
    heat: float
    give: float  # scales the softness. With 0, no move may lengthen the cycle.
    prices: Floats
    step: int  # the moves that have been offered at this level

    def __init__(self, k: int) -> None:
        super().__init__(prices=np.zeros(k))

    @kernel(inline=True)
    def draw(self, sweeps: float, heat: float, give: float, rng: Rng) -> None:
        self.sweeps, self.step = sweeps, 0
        self.heat = max(heat, 1e-6) * _HEAT_RANGE ** (rng.random() - 0.5)
        self.give = give * (1.0 + _FEW_BLOCKS / len(self.prices)) * _GIVE_RANGE ** (rng.random() - 0.5)
        fill(self.prices, 0.0)

    @kernel(inline=True)
    def advance(
        self, annealer: PlacementAnnealer, graph: Hypergraph, base: Hypergraph, blocks: Ints, rng: Rng
    ) -> bool:
        """Anneal `graph`, a level of `base`, for one slice of time. Return whether it is finished."""
        k, vertices = len(self.prices), graph.vertices
        smallness = (base.pin_count() + base.vertices * k) / (graph.pin_count() + vertices * k)
        steps = int(vertices * self.sweeps * smallness**0.6)
        finish = int(_FINISH * steps) + 3 * vertices if vertices == base.vertices else 0
        share, chunk, work = min(k / vertices, _LARGEST_SHARE), min(_CHUNK, vertices), 0
        haste = chunk * min(_MOST_HASTE / vertices, _PRICE_STEPS / steps) if self.give else 0.0
        while self.step < steps + finish and work < _SLICE_WORK:
            done = min(1.0, self.step / steps)
            temperature = self.heat * share * _HOT * (_COLD / _HOT) ** done
            softness = max(self.give * share * _SOFT * (_FIRM / _SOFT) ** done, _HARD)
            if self.step > steps:
                late = (self.step - steps) / finish
                softness *= (_HARD / softness) ** late
                temperature *= _FROZEN**late
            annealer.set_climate(softness, temperature, self.prices, haste)
            work += annealer.sweep(graph, blocks, self.step % vertices, chunk, rng)
            self.step += chunk
        return self.step >= steps + finish
