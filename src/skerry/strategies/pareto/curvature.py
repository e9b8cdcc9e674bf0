"""Curvature that outlives a descent's aim."""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Struct, fill, kernel
from skerry.compiled.algebra import add_scaled, dot


class KeptCurvature(Struct):
    """The latest moves, and the change that each brought in the slopes of every objective and constraint.

    From these, BFGS updates give the Hessian of any weighted sum of them.
    """

    moves: FloatRows  # in a ring
    changes: FloatRows  # for each move, a row of changes for each measure, end to end
    count: int
    hessian: FloatRows
    change: Floats
    image: Floats

    def __init__(self, variables: int, measures: int) -> None:
        slots = max(2, min(10 * variables, 2**20 // (variables * max(variables, measures))))
        super().__init__(
            moves=np.zeros((slots, variables)),
            changes=np.zeros((slots, measures * variables)),
            hessian=np.zeros((variables, variables)),
            change=np.zeros(variables),
            image=np.zeros(variables),
        )

    @kernel(inline=True)
    def next_slot(self) -> int:
        return self.count % len(self.moves)

    @kernel
    def rebuild(self, weights: Floats, default: float) -> None:
        """Begin below the least curvature seen: BFGS corrects long steps far sooner than short ones."""
        first, least = max(0, self.count - len(self.moves) + 1), math.inf
        for pair in range(first, self.count):
            move = self.moves[self._weigh(pair, weights)]
            along = 0.6 * dot(move, self.change) / dot(move, move)
            least = along if 0.0 < along < least else least
        for row in range(len(self.hessian)):
            fill(self.hessian[row], 0.0)
            self.hessian[row, row] = least if least < math.inf else default
        for pair in range(first, self.count):
            self.learn(pair, weights)

    @kernel(reorder=True)
    def learn(self, pair: int, weights: Floats) -> bool:
        """Take in a move along which the sum curves upwards. False if the Hessian has broken down."""
        move, change, image = self.moves[self._weigh(pair, weights)], self.change, self.image
        for row in range(len(move)):
            image[row] = dot(move, self.hessian[row])
        expected, found = dot(move, image), dot(move, change)
        if found > 1e-6 * math.sqrt(dot(move, move) * dot(change, change)) and expected > 0.0:
            for row in range(len(move)):
                add_scaled(self.hessian[row], change[row] / found, change)
                add_scaled(self.hessian[row], -image[row] / expected, image)
        return expected > 0.0

    @kernel
    def _weigh(self, pair: int, weights: Floats) -> int:
        """Fill `change`, and return the pair's slot."""
        slot = pair % len(self.moves)
        fill(self.change, 0.0)
        for measure, weight in enumerate(weights):
            add_scaled(self.change, weight, self.changes[slot, measure * len(self.change) :])
        return slot
