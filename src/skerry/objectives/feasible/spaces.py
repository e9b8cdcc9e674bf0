"""Spaces whose every genome stands for a feasible solution. Only strategies see them."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from skerry.compiled import IntRows, Ints, copy_into, kernel
from skerry.compiled.callbacks import Callback
from skerry.engine.coding import Coding, Space, points_of
from skerry.spaces.box import Box

if TYPE_CHECKING:
    from skerry.objectives.feasible.region import FeasibleRegion


class MendingCoding(Coding):
    """Decodes as the space does, and then has Python mend each point."""

    inner: Coding
    point: Ints
    on_point: Callback

    def __init__(self, inner: Coding, space: Space, mend: Callable[[np.ndarray], np.ndarray]) -> None:
        point = np.zeros(space.dimension, np.int64)
        super().__init__(genes=inner.genes, inner=inner, point=point, on_point=Callback(self._mend_point))
        self._values: np.ndarray = self.point.view(space.dtype)
        self._mend = mend

    def _mend_point(self) -> None:
        self.on_point.error = None  # After an error, the result must still be decoded.
        self._values[:] = self._mend(self._values.copy())

    @kernel
    def decode(self, genomes: IntRows, points: IntRows) -> None:
        self.inner.decode(genomes, points)
        for row in range(len(genomes)):
            copy_into(self.point, points[row])
            self.on_point.call()
            copy_into(points[row], self.point)

    @kernel
    def distance(self, first: Ints, second: Ints) -> float:
        return self.inner.distance(first, second)


class RestrictedSpace(Space):
    """It is mixed into a space's own class, as methods choose their strategies by that."""

    region: "FeasibleRegion"

    def coding(self) -> Coding:
        return MendingCoding(super().coding(), self, self._mended)  # type: ignore[safe-super]

    def _mended(self, decoded: np.ndarray) -> np.ndarray:
        return self.region.nearest(decoded)


class RestrictedBox(RestrictedSpace, Box):
    """Unless the frame is plain, the first reals hold its genes, from 0 to 1, and the others are fixed."""

    is_framed = False

    def take_frame(self) -> None:
        if (projector := self.region.projector) and not projector.frame.is_plain:
            self.is_framed, self.low, self.high, self.log = True, +self.low, +self.high, self.log.copy()
            self.low[projector.variables] = self.high[projector.variables] = self.log[projector.variables] = 0
            self.high[self._framed] = 1.0

    @property
    def _framed(self) -> np.ndarray:
        projector = self.region.projector
        assert projector
        return projector.variables[: len(projector.frame.axes)]

    def _mended(self, decoded: np.ndarray, folds: bool = True) -> np.ndarray:
        region, projector = self.region, self.region.projector
        if not projector:
            return region.nearest(decoded)
        if not self.is_framed:
            if not projector.has_curved_equality and region.kept.hold_at(decoded):
                return decoded
            genome = projector.box.genome(decoded)
            return region.mend(genome, genome[projector.reals], folds)
        positions = projector.frame.positions(projector.frame.from_genes(decoded[self._framed]))
        genome = np.zeros(len(projector.box.scales.levels))
        if len(projector.reals) < len(genome):
            decoded[projector.variables] = projector.box.scales.resting[projector.variables]
            genome = projector.box.genome(decoded)
        return region.mend(genome, positions, folds)

    def genome(self, point: np.ndarray) -> np.ndarray:
        if self.is_framed and (projector := self.region.projector):
            coordinates = projector.frame.coordinates(projector.box.genome(point)[..., projector.reals])
            point = point.copy()
            point[..., projector.variables] = 0.0
            point[..., self._framed] = projector.frame.to_genes(coordinates)
        return super().genome(point)

    @functools.cached_property
    def _plain_coding(self) -> Coding:
        return Box.coding(self)

    def nearest(self, genome: np.ndarray) -> np.ndarray:
        """The feasible point that is nearest to a genome. Unlike its coding, this never folds."""
        decoded = points_of(self._plain_coding, genome[None].view(np.int64), self.dimension)
        return self._mended(decoded.view(float)[0], folds=False)

    def separation(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        return self.region.space.separation(points, point)

    def all_points(self, most: int) -> np.ndarray | None:
        points = None if self.region.projector else super().all_points(most)
        return None if points is None else points[[self.region.kept.hold_at(point) for point in points]]

    def rows_near(self, genome: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The constraints as `rows @ step <= limits`, for a step from a genome that stands for this point."""
        if not (projector := self.region.projector):
            return np.zeros((0, len(genome))), np.zeros(0)
        own, residuals = projector.box.genome(point), self.region.kept.residuals(point)
        rows, limits = projector.rows(own[projector.reals], residuals, projector.slopes(own, residuals), 0.0)
        spread = np.zeros((len(rows), len(genome)))
        spread[:, self.scales.genes[self._framed]] = rows
        return spread, limits


@functools.cache
def _mixed_into(kind: type) -> Any:
    mixin = RestrictedBox if issubclass(kind, Box) else RestrictedSpace
    return mixin if issubclass(mixin, kind) else type(kind.__name__, (mixin, kind), {})


def restricted(region: "FeasibleRegion") -> Space:
    space = object.__new__(_mixed_into(type(region.space)))
    vars(space).update(region.space.__getstate__() or {}, region=region)
    if isinstance(space, RestrictedBox):
        space.take_frame()
    return space
