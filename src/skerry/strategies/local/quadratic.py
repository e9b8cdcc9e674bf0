"""The quadratic programme of one SQP step, solved by an active-set method on its dual.

Minimise `gradient @ step + step @ hessian @ step / 2` where no row exceeds its limit. A row's multiplier is
capped, which makes the row a penalty when the rows contradict each other.
"""

import math

import numpy as np

from skerry.compiled import FloatRows, Floats, Ints, Struct, copy_into, fill, kernel
from skerry.compiled.algebra import add_scaled, cholesky, dot, solve_factored

_RIDGE = 1e-11  # lets rows that depend on each other be active together, until one is dropped
_SLACK = 1e-15


class Programme(Struct, saved=False):
    """The rows are the normals, of length 1 or 0, and then each variable's upper and lower bound."""

    normals: FloatRows
    limits: Floats
    multipliers: Floats
    step: Floats

    active: Ints  # the rows whose multipliers are free to move
    count: int
    images: FloatRows  # by active row, the inverse Hessian times the row
    gram: FloatRows
    gram_factor: FloatRows
    change: Floats

    def __init__(self, variables: int, constraints: int) -> None:
        rows, most = constraints + 2 * variables, variables + 2
        super().__init__(
            normals=np.zeros((constraints, variables)),
            limits=np.zeros(rows),
            multipliers=np.zeros(rows),
            step=np.zeros(variables),
            active=np.zeros(most, np.int64),
            images=np.zeros((most, variables)),
            gram=np.zeros((most, most)),
            gram_factor=np.zeros((most, most)),
            change=np.zeros(most),
        )

    @kernel
    def along(self, row: int, vector: Floats) -> float:
        bound = row - len(self.normals)
        if bound < 0:
            return dot(vector, self.normals[row])
        return -vector[bound // 2] if bound % 2 else vector[bound // 2]

    @kernel
    def solve(self, factor: FloatRows, gradient: Floats, cap: float) -> None:
        """Fill `step` and `multipliers`, given the Hessian's Cholesky factor."""
        for variable in range(len(gradient)):
            self.step[variable] = -gradient[variable]
        solve_factored(factor, self.step)
        fill(self.multipliers, 0.0)
        self.count = 0
        for _ in range(3 * len(self.limits)):
            row = self._most_wrong(cap)
            if row < 0 or self.count == len(self.active):
                break
            self._activate(row, factor)
            changed = self.count - 1
            while changed >= 0:
                if not cholesky(self.gram[: self.count], self.gram_factor, changed):
                    return
                changed = self._move(cap)
        self._move(cap)  # takes out what the ridge left

    @kernel
    def _most_wrong(self, cap: float) -> int:
        """The inactive row that most wants another multiplier, or -1."""
        chosen, worst = -1, _SLACK
        for place in range(self.count):
            worst = max(worst, 2.0 * abs(self._excess(self.active[place])))
        for row in range(len(self.limits)):
            excess = self._excess(row)
            if row < len(self.normals) and self.multipliers[row] == cap:
                excess = -excess
            if excess > worst:
                chosen, worst = row, excess
        return chosen

    @kernel(inline=True)
    def _excess(self, row: int) -> float:
        return self.along(row, self.step) - self.limits[row]

    @kernel
    def _activate(self, row: int, factor: FloatRows) -> None:
        last, bound = self.count, row - len(self.normals)
        image = self.images[last]
        if bound < 0:
            copy_into(image, self.normals[row])
        else:
            fill(image, 0.0)
            image[bound // 2] = -1.0 if bound % 2 else 1.0
        solve_factored(factor, image)
        self.active[last], self.count = row, last + 1
        for place in range(self.count):
            self.gram[last, place] = self.along(self.active[place], image)
        self.gram[last, last] *= 1.0 + _RIDGE

    @kernel
    def _move(self, cap: float) -> int:
        """Go to meet all active rows, and return -1. Or stop where a multiplier reaches an end of its range,
        drop its row, and return the place that it had."""
        change, multipliers = self.change[: self.count], self.multipliers
        for place in range(self.count):
            change[place] = self._excess(self.active[place])
        solve_factored(self.gram_factor, change)
        length, blocker, blocked_at = 1.0, -1, 0.0
        for place in range(self.count):
            row = self.active[place]
            end = 0.0 if change[place] < 0.0 else cap if row < len(self.normals) else math.inf
            if abs(end - multipliers[row]) < length * abs(change[place]):
                length, blocker, blocked_at = (end - multipliers[row]) / change[place], place, end
        for place in range(self.count):
            multipliers[self.active[place]] += length * change[place]
            add_scaled(self.step, -length * change[place], self.images[place])
        if blocker < 0:
            return blocker
        multipliers[self.active[blocker]] = blocked_at
        self.count -= 1
        for place in range(blocker, self.count):
            self.active[place] = self.active[place + 1]
            copy_into(self.images[place], self.images[place + 1])
            for other in range(place + 1):
                self.gram[place, other] = self.gram[place + 1, other + (other >= blocker)]
        return blocker
