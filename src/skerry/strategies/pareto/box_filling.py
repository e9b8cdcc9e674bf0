"""The steps that fill a front in a box."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, Ints, as_floats, clip, copy_into, kernel
from skerry.compiled.algebra import add_scaled, dot
from skerry.engine.front.archive import FrontArchive
from skerry.spaces.box import Box, reflect
from skerry.strategies.pareto.filling import KIND, PARENT, STRIDE, FillingStrategy

# The first kinds of step combine members, the next are random or repeat an advance, the last change genes.
_BRIDGE, _BEYOND, _DIFFERENCE, _CENTRE = range(4)
_NORMAL, _SHAPED, _REPEAT = range(4, 7)
_NUDGE, _LEAP, _COPY, _GENE_DIFFERENCE, _MIX, _KINDS = range(7, 13)
_KEPT_STEPS, _KEPT_PARENTS = 32, 128
_LONGEST_FIRST_STRIDE = 0.2
_LEAST_REACH, _REACH_RANGE = 8.0, 70.0  # A bridge looks at 8 to 560 members on each side of its gap.
_NUDGE_SIZE, _LEAP_SIZE = 0.1, 0.35  # as shares of a gene's range
_SHRINKAGE, _GROWTH = 0.85, 1.6  # of a member's stride at each try, and of a successful child's


class BoxFillingStrategy(FillingStrategy):
    """Near a smooth front the best points lie on a smooth surface, so many steps follow their lines."""

    levels: Floats
    unordered: Flags
    has_integers: bool
    advances: int  # the trials that have beaten a member
    steps: FloatRows  # of the latest advances, in a ring
    parents: FloatRows  # of those advances, in a ring

    def __init__(self, box: Box, front: FrontArchive, width: int, **fields: Any) -> None:
        levels = box.scales.levels.copy()
        super().__init__(
            box,
            front,
            width,
            kinds=_KINDS,
            levels=levels,
            unordered=box.scales.unordered.copy(),
            has_integers=bool(levels.any()),
            steps=np.zeros((_KEPT_STEPS, len(levels))),
            parents=np.zeros((_KEPT_PARENTS, len(levels))),
            **fields,
        )

    @kernel
    def vary(self, genome: Ints, notes: Ints, parent: int) -> None:
        front, kind, child = self.front, notes[KIND], as_floats(genome)
        if front.strides[parent] == 0.0:
            front.strides[parent] = min(front.spacing, _LONGEST_FIRST_STRIDE)
        stride = as_floats(notes)[STRIDE] = front.strides[parent]
        if kind <= _CENTRE and front.size > 2:
            self._combine(child, parent, kind)
        elif kind <= _SHAPED or (kind == _REPEAT and self.advances == 0):
            self._perturb(child, stride, kind == _SHAPED and self.advances > 4)
            front.strides[parent], as_floats(notes)[STRIDE] = (
                max(1e-12, _SHRINKAGE * stride),
                min(_GROWTH * stride, 1.0),
            )
        elif kind == _REPEAT:
            add_scaled(child, 0.5 + self.rng.random(), self.steps[self._recent(_KEPT_STEPS)])
        else:
            self._change_genes(child, kind)
        self._fit_in(child, as_floats(notes[PARENT:]))

    @kernel(inline=True)
    def _recent(self, kept: int) -> int:
        return self.rng.below(min(self.advances, kept))

    @kernel
    def _combine(self, child: Floats, parent: int, kind: int) -> None:
        front, rng, members = self.front, self.rng, as_floats(self.front.genomes)
        if kind == _BRIDGE:
            share = front.bridge(parent, int(_LEAST_REACH * _REACH_RANGE ** rng.random()), rng)
            start, end = members[front.bridge_ends[0]], members[front.bridge_ends[1]]
            copy_into(child, start)
            _add_difference(child, share, end, start)
        elif kind == _BEYOND:
            _add_difference(child, rng.random(), members[parent], members[self.mate(parent)])
        elif kind == _DIFFERENCE:
            mate = self.mate(parent)
            _add_difference(
                child, 0.2 + 0.8 * rng.random(), members[mate], members[front.neighbour(mate, 3, rng)]
            )
        else:
            for _ in range(3):
                _add_difference(child, 0.25, members[front.neighbour(parent, 8, rng)], members[parent])

    @kernel
    def _perturb(self, child: Floats, stride: float, is_shaped: bool) -> None:
        """A shaped step is a random mix of recent advances, which follows a narrow valley."""
        rng = self.rng
        if is_shaped:
            for _ in range(4):
                step = self.steps[self._recent(_KEPT_STEPS)]
                add_scaled(child, 0.5 * stride * rng.normal() / math.sqrt(dot(step, step) + 1e-300), step)
        else:
            stride /= math.sqrt(len(child))
            for gene in range(len(child)):
                child[gene] += stride * rng.normal()

    @kernel
    def _change_genes(self, child: Floats, kind: int) -> None:
        rng = self.rng
        gene, donor = rng.below(len(child)), as_floats(self.front.genomes[self.front.donor(rng)])
        other = self.parents[self._recent(_KEPT_PARENTS)] if self.advances else donor
        if rng.random() < 0.5:
            donor, other = other, donor
        if kind == _NUDGE:
            child[gene] += _NUDGE_SIZE * math.exp(-6.0 * rng.random()) * rng.normal()
        elif kind == _LEAP:
            child[gene] += _LEAP_SIZE * rng.normal()
        elif kind == _COPY:
            child[gene] = donor[gene]
        elif kind == _GENE_DIFFERENCE:
            child[gene] += (donor[gene] - other[gene]) * (1.0 if rng.random() < 0.5 else 0.5)
        else:
            share = rng.random()
            for gene in range(len(child)):
                child[gene] = donor[gene] if rng.random() < share else child[gene]

    @kernel
    def _fit_in(self, child: Floats, parent: Floats) -> None:
        """Bring a trial into the box, move its integers by whole steps, and see that it is not its parent."""
        rng, changes = self.rng, 0
        for gene in range(len(child) if self.has_integers else 0):
            levels = self.levels[gene]
            if levels:
                moved = np.floor((child[gene] - parent[gene]) * levels + rng.random())
                child[gene] = clip(parent[gene] + moved / levels, 0.0, 1.0)
                changes -= child[gene] != parent[gene] and abs(child[gene] - parent[gene]) * levels < 0.99
        for gene in range(len(child)):
            child[gene] = clip(child[gene], 0.0, 1.0)
            changes += child[gene] != parent[gene]
        if changes == 0:
            gene, step = rng.below(len(child)), 0.1 * rng.normal()
            step += math.copysign(1.0 / self.levels[gene], step) if self.levels[gene] else 0.0
            child[gene] = rng.random() if self.unordered[gene] else reflect(child[gene] + step)

    @kernel
    def note_success(self, trial: int, is_advance: bool) -> None:
        notes = as_floats(self.trials.notes[trial])
        self.front.strides[self.front.newest] = notes[STRIDE]
        if is_advance:
            step, parent = self.steps[self.advances % _KEPT_STEPS], notes[PARENT:]
            copy_into(step, as_floats(self.trials.genomes[trial]))
            add_scaled(step, -1.0, parent)
            copy_into(self.parents[self.advances % _KEPT_PARENTS], parent)
            self.advances += 1


@kernel
def _add_difference(child: Floats, share: float, head: Floats, tail: Floats) -> None:
    for gene in range(len(child)):
        child[gene] += share * (head[gene] - tail[gene])
