"""Test functions. They are ordinary objectives, and each has its minimum of 0 inside `bounds`."""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skerry.compiled import Floats, Ints, as_floats, kernel
from skerry.engine.evaluation import Evaluator
from skerry.errors import InputError

# Taylor's series for sin(pi x), highest power first. On [-1/2, 1/2] it is good to 3e-16.
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9, -1, -1))


@kernel(inline=True, reorder=True)
def _one_minus_cosine(turns: float) -> float:
    """1 - cos(2 pi turns), in a form that vectorises and does not cancel near whole numbers."""
    x = turns - np.rint(turns)
    square, sine = x * x, 0.0
    for coefficient in _SINE:
        sine = sine * square + coefficient
    return 2.0 * square * sine * sine


class _Shifted(Evaluator):
    shift: Floats


class _Sphere(_Shifted):
    @kernel(reorder=True)
    def cost(self, point: Ints) -> float:
        x, total = as_floats(point), 0.0
        for index in range(len(x)):
            total += (x[index] - self.shift[index]) ** 2
        return total


class _Rastrigin(_Shifted):
    @kernel(reorder=True)
    def cost(self, point: Ints) -> float:
        x, total = as_floats(point), 0.0
        for index in range(len(x)):
            z = x[index] - self.shift[index]
            total += z * z + 10.0 * _one_minus_cosine(z)
        return total


class _Rosenbrock(_Shifted):
    @kernel(reorder=True)
    def cost(self, point: Ints) -> float:
        x, total = as_floats(point), 0.0
        for index in range(len(x) - 1):
            z, following = x[index] - self.shift[index], x[index + 1] - self.shift[index + 1]
            total += 100.0 * (following - z * z) ** 2 + (1.0 - z) ** 2
        return total


class _Ackley(_Shifted):
    @kernel(reorder=True)
    def cost(self, point: Ints) -> float:
        x, squares, ripples = as_floats(point), 0.0, 0.0
        for index in range(len(x)):
            z = x[index] - self.shift[index]
            squares += z * z
            ripples += _one_minus_cosine(z)
        return -20.0 * math.expm1(-0.2 * math.sqrt(squares / len(x))) - math.e * math.expm1(-ripples / len(x))


class _Griewank(_Shifted):
    @kernel(reorder=True)
    def cost(self, point: Ints) -> float:
        x, squares, product = as_floats(point), 0.0, 1.0
        for index in range(len(x)):
            z = x[index] - self.shift[index]
            squares += z * z
            product *= 1.0 - _one_minus_cosine(z / (2.0 * math.pi * math.sqrt(index + 1.0)))
        return squares / 4000.0 + (1.0 - product)


@dataclass(frozen=True)
class Benchmark:
    """Call it with one point, or with one point per row."""

    name: str
    limit: float
    kind: type[_Shifted] = field(repr=False)
    shift: tuple[float, ...] = (0.0,)

    def bounds(self, dimension: int) -> list[tuple[float, float]]:
        return [(-self.limit, self.limit)] * dimension

    def shifted(self, shift: ArrayLike) -> "Benchmark":
        """The function of `x - shift`."""
        return replace(self, shift=tuple(np.ravel(shift).astype(float).tolist()))

    def evaluator(self, dimension: int) -> Evaluator:
        if len(self.shift) not in (1, dimension):
            raise InputError(f"{self.name} is shifted in {len(self.shift)} variables, not {dimension}")
        return self.kind(shift=np.broadcast_to(self.shift, dimension).copy())

    def __call__(self, x: ArrayLike) -> Any:
        points = np.array(x, float, order="C", ndmin=1).view(np.int64)
        cost = _evaluator(self, points.shape[-1]).cost
        return cost(points) if points.ndim == 1 else np.array([cost(point) for point in points])


_evaluator = functools.lru_cache(32)(Benchmark.evaluator)

sphere = Benchmark("sphere", 5.12, _Sphere)
rastrigin = Benchmark("rastrigin", 5.12, _Rastrigin)
rosenbrock = Benchmark("rosenbrock", 2.048, _Rosenbrock)
ackley = Benchmark("ackley", 32.768, _Ackley)
griewank = Benchmark("griewank", 600.0, _Griewank)

BY_NAME = {function.name: function for function in (sphere, rastrigin, rosenbrock, ackley, griewank)}
