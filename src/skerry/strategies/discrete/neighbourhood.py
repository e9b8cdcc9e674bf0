"""The moves that the chain can make in one part of a genome."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, Ints, Rng, Struct, as_floats, kernel, virtual
from skerry.engine.coding import Coding, Operators, Space
from skerry.spaces.box import Box, reflect
from skerry.spaces.scales import Scales
from skerry.strategies.discrete.screen import Sieve

MOVE_WORDS = 6
_GROWTH, _SHRINKAGE = 1.4, 0.85  # of a step, so that about a third of them are taken
_FIRST_STEP, _LEAST_STEP, _LARGEST_STEP = 0.2, 1e-12, 0.5


class Neighbourhood(Struct):
    """This one uses the space's own operators, unscreened, and so suits any space.

    Every method gets only the part's own genes. A `move` is `MOVE_WORDS` words that describe one.
    """

    first_gene: int
    end_gene: int
    coding: Coding
    operators: Operators
    priors: Floats  # by kind of move, its share at the start
    gauges: Floats  # by kind of move, the factor on the share to take; at 0 it leaves the temperature alone
    can_repeat: bool  # whether `repeat` works

    has_rival_kinds = (
        False  # Its kinds suit different problems, so those that fail must not set the temperature.
    )

    def __init__(self, space: Space, **fields: Any) -> None:
        operators = space.operators()
        usual = {"priors": np.ones(operators.kinds()), "gauges": np.array(operators.blind_kinds(), float)}
        super().__init__(coding=space.coding(), operators=operators, **usual | fields)

    @kernel(inline=True)
    def span(self) -> slice:
        return slice(self.first_gene, self.end_gene)

    @virtual
    def propose(self, genes: Ints, kind: int, move: Ints, sieve: Sieve) -> None:
        """Change a copy of the current solution by a move that has passed the sieve, and describe it."""
        self.operators.move(genes, kind, sieve.rng)
        move[0] = self.operators.topic
        sieve.passes(-math.inf, 0.0, 1.0)

    @virtual
    def teach(self, genes: Ints, kind: int, move: Ints, rise: float, sieve: Sieve) -> None:
        """Learn what a move did to the cost. The rise is NaN if the costs cannot be compared.

        The genes are those after the move, and the sieve has its `bar` and its `load_rise`.
        """
        if rise == rise:
            self.operators.note_rise(move[0], rise)

    @virtual
    def repeat(self, genes: Ints, kind: int, move: Ints) -> None:
        """Make a move again on another solution, as far as that keeps it valid."""

    @virtual
    def follow(self, before: Ints, after: Ints) -> None:
        """The current solution changes. At first, `before` is all zeros."""
        self.operators.learn(before, after)

    @virtual
    def cross(self, mother: Ints, father: Ints, child: Ints, kind: int, rng: Rng) -> None:
        """Cross two solutions in a way that suits the kind of move that has paid best."""
        self.operators.cross(mother, father, child, rng)

    @virtual
    def distance(self, first: Ints, second: Ints) -> float:
        return self.coding.distance(first, second)


class NumberMoves(Neighbourhood):
    """For the numbers and choices beside arrays: a step of a size that adapts, or the box's own mutation."""

    scales: Scales
    steps: Floats  # by gene

    def __init__(self, box: Box) -> None:
        # Small steps are nearly always taken, so their share says nothing of the temperature.
        super().__init__(box, priors=np.array([1.0, 0.5]), gauges=np.zeros(2), can_repeat=True)
        self.scales, self.steps = box.scales, np.full(self.coding.genes, _FIRST_STEP)

    @kernel
    def propose(self, genes: Ints, kind: int, move: Ints, sieve: Sieve) -> None:
        rng, gene = sieve.rng, sieve.rng.below(len(genes))
        sieve.passes(-math.inf, 0.0, 1.0)
        move[0] = -1
        if kind or self.scales.unordered[gene]:
            self.operators.mutate(genes, rng)
            return
        step, levels = self.steps[gene] * rng.normal(), self.scales.levels[gene]
        if levels:
            step = math.copysign(max(abs(step), 1.0 / levels), step)
        as_floats(genes)[gene] = reflect(as_floats(genes)[gene] + step)
        move[0], move[1] = gene, genes[gene]

    @kernel
    def teach(self, genes: Ints, kind: int, move: Ints, rise: float, sieve: Sieve) -> None:
        if move[0] >= 0:
            step = self.steps[move[0]] * (_GROWTH if rise <= sieve.bar else _SHRINKAGE)
            self.steps[move[0]] = _FIRST_STEP if step < _LEAST_STEP else min(step, _LARGEST_STEP)

    @kernel
    def repeat(self, genes: Ints, kind: int, move: Ints) -> None:
        if move[0] >= 0:
            genes[move[0]] = move[1]
