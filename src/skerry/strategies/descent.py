"""Quasi-Newton descent (L-BFGS; Nocedal, 1980) on finite differences, from one start after another."""

import math
from typing import Any

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Struct, as_floats, copy_into, kernel
from skerry.spaces.box import Box
from skerry.strategies.algebra import add_scaled, dot
from skerry.strategies.searcher import ROUNDING, Searcher, clip

STARTING, PROBING, STEPPING = range(3)
SCOUTS = 4  # a run starts from the best of this many random points
_FIRST_STEP = 0.1


class LocalSearcher(Searcher):
    """Moves one point along its real genes. Integers keep the values that they start with."""

    reals: Ints
    phase: int
    point: Floats
    cost: float
    direction: Floats
    probed: int  # the probes of this gradient that have been evaluated
    sides: int  # 1 for forward differences, 2 for central ones
    spacing: float
    iterations: int
    polished: float  # the cost of the last visitor that it started from

    def __init__(self, box: Box, **fields: Any) -> None:
        genes, reals = len(box.scales.levels), np.flatnonzero(box.scales.levels == 0)
        super().__init__(
            box,
            max(SCOUTS, min(2 * len(reals), 256, 2**20 // genes)),
            reals=reals,
            point=np.zeros(genes),
            direction=np.zeros(genes),
            polished=math.inf,
            **fields,
        )

    @kernel
    def ask_starts(self) -> None:
        """Random points, or now and then a visitor that is better than anything found here."""
        trials, visitor, positions = self.trials, self.visitor, as_floats(self.trials.genomes)
        is_new = visitor.size > 0 and visitor.costs[0] != self.polished and self.progress >= 0.0
        if is_new and self.runs % 2 and visitor.beats(0, self.population, 0):
            trials.size, self.polished = 1, visitor.costs[0]
            copy_into(trials.genomes[0], visitor.genomes[0])
            return
        trials.size = SCOUTS
        for trial in range(trials.size):
            for gene in range(len(self.point)):
                positions[trial, gene] = self.rng.random()

    @kernel(inline=True)
    def probe_position(self, probe: int) -> tuple[int, float]:
        """The gene that a probe moves, and where to. Next to a bound, probes go the other way."""
        gene = self.reals[probe // self.sides]
        offset = -self.spacing if probe % self.sides else self.spacing
        if not 0.0 <= self.point[gene] + offset <= 1.0:
            offset *= -2.0
        return gene, self.point[gene] + offset

    @kernel
    def ask_probes(self) -> None:
        trials = self.trials
        trials.size = min(self.sides * len(self.reals) - self.probed, len(trials.costs) // 2 * 2)
        for trial in range(trials.size):
            positions = as_floats(trials.genomes[trial])
            copy_into(positions, self.point)
            gene, position = self.probe_position(self.probed + trial)
            positions[gene] = position

    @kernel(inline=True)
    def slope_at(self, trial: int, value: float, first: float, last: float) -> float:
        """A derivative, from the values at the point and at a gene's first and last probes. 0 if unknown."""
        gene, near = self.probe_position(self.probed + trial)
        near -= self.point[gene]
        slope = (first - value) / near
        if self.sides == 2:
            far = self.probe_position(self.probed + trial + 1)[1] - self.point[gene]
            slope = (slope * far - (last - value) / far * near) / (far - near)
        return slope if abs(slope) < math.inf else 0.0

    @kernel
    def place_step(self, trial: int, length: float) -> None:
        positions = as_floats(self.trials.genomes[trial])
        for gene in range(len(positions)):
            positions[gene] = clip(self.point[gene] + length * self.direction[gene], 0.0, 1.0)


class Curvature(Struct):
    """The latest moves and the changes of gradient that came with them, in a ring."""

    moves: FloatRows
    changes: FloatRows
    products: Floats
    shares: Floats
    count: int
    scale: float

    @kernel
    def accept(self) -> None:
        """Keep the pair in the next slot, if it curves upwards."""
        slot = self.count % len(self.moves)
        move, change = self.moves[slot], self.changes[slot]
        product, square = dot(move, change), dot(change, change)
        if product > 1e-10 * math.sqrt(square * dot(move, move)):
            self.scale = max(product / square, 0.0 * self.scale if self.count else 0.0)
            self.products[slot] = product
            self.count += 1

    @kernel
    def apply(self, vector: Floats) -> None:
        """Multiply by the inverse Hessian, with the two-loop recursion."""
        slots = len(self.moves)
        oldest = max(0, self.count - slots + 1)
        for pair in range(self.count - 1, oldest - 1, -1):
            slot = pair % slots
            self.shares[slot] = dot(vector, self.moves[slot]) / self.products[slot]
            add_scaled(vector, -self.shares[slot], self.changes[slot])
        for gene in range(len(vector)):
            vector[gene] *= self.scale
        for pair in range(oldest, self.count):
            slot = pair % slots
            excess = dot(vector, self.changes[slot]) / self.products[slot]
            add_scaled(vector, self.shares[slot] - excess, self.moves[slot])


class LineSearch(Struct):
    """Parabolic steps along a line. Gains are costs less that at length 0, so the lowest is best."""

    slope: float
    length: float  # to try next
    tries: int
    best: float
    best_rise: float
    below: float  # the nearest lengths tried on each side of the best
    below_rise: float
    above: float
    above_rise: float

    @kernel(inline=True)
    def begin(self, slope: float, length: float) -> None:
        self.slope, self.length, self.tries, self.above = slope, length, 0, math.inf
        self.best = self.best_rise = self.below = self.below_rise = 0.0

    @kernel
    def advance(self, rise: float) -> bool:
        """Take the change in cost at `length`. Return whether another length is worth trying."""
        length = self.length
        self.tries += 1
        if rise < self.best_rise:
            length, self.best = self.best, length
            rise, self.best_rise = self.best_rise, rise
        if length > self.best:
            self.above, self.above_rise = length, rise
        else:
            self.below, self.below_rise = length, rise
        best = self.best
        if best == 0.0:
            self.length = clip(self._vertex(length, rise), 0.1 * length, 0.5 * length)
            return self.tries < 10
        if self.above == math.inf:
            self.length = clip(self._vertex(best, self.best_rise), 0.5 * best, 8.0 * best)
        else:
            left = (self.best_rise - self.below_rise) / (best - self.below)
            right = (self.above_rise - self.best_rise) / (self.above - best)
            vertex = 0.5 * (self.below + best + (self.above - self.below) * left / (left - right))
            self.length = clip(vertex, 0.5 * (self.below + best), 0.5 * (best + self.above))
        return abs(self.length - best) > 0.2 * best and self.tries < 12

    @kernel(inline=True)
    def _vertex(self, length: float, rise: float) -> float:
        bend = rise - self.slope * length
        return -0.5 * self.slope * length * length / bend if bend > 0.0 else math.inf


class DescentIsland(LocalSearcher):
    gradient: Floats
    curvature: Curvature
    line: LineSearch
    pace: float  # a running mean of the gain in an iteration
    coarseness: int  # differences widen when a run fails at once, as on noise, steps or rounded costs

    def __init__(self, box: Box) -> None:
        genes = len(box.scales.levels)
        slots = max(6, min(int(6.0) * genes, 100, 2**20 // genes))
        curvature = Curvature(
            moves=np.zeros((slots, genes)),
            changes=np.zeros((slots, genes)),
            products=np.zeros(slots),
            shares=np.zeros(slots),
        )
        super().__init__(box, gradient=np.zeros(genes), curvature=curvature, line=LineSearch())

    @kernel
    def ask(self) -> None:
        self.meet_guests()
        if self.phase == STARTING:
            self.ask_starts()
        elif self.phase == PROBING:
            self.ask_probes()
        else:
            self.trials.size = 1
            self.place_step(0, self.line.length)

    @kernel
    def tell(self) -> None:
        self.review()
        trials = self.trials
        if self.phase == STARTING:
            copy_into(self.point, as_floats(trials.genomes[trials.order[0]]))
            self.cost, self.spacing = trials.costs[trials.order[0]], 1e-09 * 1000.0**self.coarseness
            self.phase, self.sides, self.iterations, self.curvature.count = PROBING, 1, 0, 0
            goes_on = abs(self.cost) < math.inf
        elif self.phase == PROBING:
            goes_on = self._read_probes() or self._aim() or self._sharpen()
        else:
            goes_on = self.line.advance(trials.costs[0] - self.cost) or self._move()
        if not goes_on:
            if self.iterations < 2:
                self.coarseness = (self.coarseness + 1) % 3
            self.phase = STARTING
            self.end_run()

    @kernel
    def _read_probes(self) -> bool:
        """Return whether more probes are needed."""
        costs, curvature = self.trials.costs, self.curvature
        change = curvature.changes[curvature.count % len(curvature.moves)]
        for trial in range(0, self.trials.size, self.sides):
            gene = self.reals[(self.probed + trial) // self.sides]
            slope = self.slope_at(trial, self.cost, costs[trial], costs[trial + self.sides - 1])
            change[gene] = 0.0 if self._is_held(gene, slope) else slope - self.gradient[gene]
            self.gradient[gene] = slope
        self.probed = (self.probed + self.trials.size) % (self.sides * len(self.reals))
        return self.probed > 0

    @kernel(inline=True)
    def _is_held(self, gene: int, slope: float) -> bool:
        """Whether a bound stops the gene from going down this slope."""
        return self.point[gene] == (0.0 if slope > 0.0 else 1.0)

    @kernel
    def _aim(self) -> bool:
        """Begin a line search. Return whether there is a way down."""
        curvature, direction, gradient = self.curvature, self.direction, self.gradient
        if self.iterations and self.line.best:
            curvature.accept()
        for gene in range(len(direction)):
            direction[gene] = 0.0 if self._is_held(gene, gradient[gene]) else -gradient[gene]
        if curvature.count == 0:
            curvature.scale = _FIRST_STEP / math.sqrt(dot(direction, direction))
        curvature.apply(direction)
        longest = 0.0
        for gene in range(len(direction)):
            if self._is_held(gene, gradient[gene]) or self._is_held(gene, -direction[gene]):
                direction[gene] = 0.0
            longest = max(longest, abs(direction[gene]))
        self.line.begin(dot(direction, gradient), min(1.0, 0.5 / longest))
        self.phase = STEPPING
        return -self.line.slope > ROUNDING * abs(self.cost) and longest > 1e-15

    @kernel
    def _move(self) -> bool:
        """Go to the best point on the line. Return whether the run goes on."""
        line, curvature = self.line, self.curvature
        if line.best == 0.0:
            return self._sharpen()
        move = curvature.moves[curvature.count % len(curvature.moves)]
        for gene in range(len(move)):
            position = clip(self.point[gene] + line.best * self.direction[gene], 0.0, 1.0)
            move[gene], self.point[gene] = position - self.point[gene], position
        self.cost += line.best_rise
        self.pace = 0.5 * (self.pace - line.best_rise) if self.iterations else -line.best_rise
        self.iterations += 1
        self.phase = PROBING
        if dot(move, move) < (10.0 * self.spacing) ** 2 and self.sides == 1:
            return self._sharpen()
        return self.pace > (0.01 if self.runs else 0.001) * self.lag() and 2 * self.idle < self.spent + 100

    @kernel(inline=True)
    def _sharpen(self) -> bool:
        """Change to central differences, unless that has been done or the run is behind."""
        self.line.best, self.phase = 0.0, PROBING
        self.sides += 1
        return self.sides == 2 and not self.lag() > 0.0
