"""A search along every axis, for variables that act on their own, however many optima each has."""

import math
from typing import Any

import numpy as np

from skerry.compiled import Floats, Ints, as_floats, copy_into, fill, kernel
from skerry.engine.front.archive import FrontArchive
from skerry.spaces.box import Box
from skerry.strategies.local.coordinates import NO_POSITION, Axes, snap
from skerry.strategies.pareto.aim import ALMOST_LINEAR, AimedStrategy

_BASE, _AXES, _JOINT = range(3)
_SCALED = 16  # offers, after which the front's scale is good enough to aim by
_RUGGED_PATIENCE, _SMOOTH_PATIENCE = 80, 5  # rounds without a gain, after which an axis rests
_DELIVERED = 0.4  # of what the axes promised, which their joint trial must gain
_IDLE_CLAIM = 0.01


class AimedAxesStrategy(AimedStrategy):
    """Each round tries a position on every axis through a base; every fourth, all the best at once."""

    levels: Floats
    axes: Axes
    usual_claim: float

    runs: int
    phase: int
    base: Floats
    base_cost: float
    rounds: int
    next_gene: int
    moved: Ints  # by trial, the gene in which it differs from the base
    gained_round: Ints  # by gene
    reach: Floats  # by gene, the largest change in cost

    def __init__(self, box: Box, front: FrontArchive, **fields: Any) -> None:
        genes = len(box.scales.levels)
        batch_size = max(1, min(genes, 256, 2**20 // genes))
        super().__init__(
            box.coding(),
            front,
            batch_size,
            levels=box.scales.levels.copy(),
            axes=Axes(genes),
            base=np.zeros(genes),
            moved=np.zeros(batch_size, np.int64),
            gained_round=np.zeros(genes, np.int64),
            reach=np.zeros(genes),
            **fields,
        )

    @kernel
    def ask(self) -> None:
        trials, positions = self.trials, as_floats(self.trials.genomes)
        trials.size = 0
        while self.phase == _AXES and trials.size < len(trials.costs) and self.next_gene < len(self.base):
            position = self._next_position(self.next_gene)
            if position != NO_POSITION:
                copy_into(positions[trials.size], self.base)
                positions[trials.size, self.next_gene], self.moved[trials.size] = position, self.next_gene
                trials.size += 1
            self.next_gene += 1
        if trials.size:
            return
        trials.size = 1
        if self.phase == _BASE:
            self._choose_base(positions[0])
        else:
            self.phase = _JOINT
            copy_into(positions[0], self.axes.best)

    @kernel
    def _choose_base(self, base: Floats) -> None:
        """The first is random, so that the axes have much to gain, and show whether their gains add up."""
        front, direction = self.front, self.aim.direction
        for objective in range(len(direction) if self.runs else 0):
            direction[objective] = 2.0 * self.rng.random() / len(direction)
        self.aim.point(front, ALMOST_LINEAR)
        best = as_floats(front.genomes)[self.aim.best_member(front)]
        for gene in range(len(base)):
            position = best[gene] if self.runs and front.size else 0.25 + 0.5 * self.rng.random()
            base[gene] = snap(position, self.levels[gene])

    @kernel
    def _rests(self, gene: int) -> bool:
        rises, dips = self.axes.rises[gene, : self.axes.counts[gene]], 0
        for place in range(len(rises)):
            left = rises[place - 1] if place else math.inf
            right = rises[place + 1] if place + 1 < len(rises) else math.inf
            dips += rises[place] + 1e-9 < left and rises[place] < right
        return self.rounds - self.gained_round[gene] > (_RUGGED_PATIENCE if dips > 1 else _SMOOTH_PATIENCE)

    @kernel
    def _next_position(self, gene: int) -> float:
        if self._rests(gene):
            return NO_POSITION
        margin = 0.01 * self.precision
        return self.axes.next_position(
            gene, self.rounds, margin, 1e-3 * self.reach[gene], self.levels[gene], self.rng
        )

    @kernel
    def _cost(self, trial: int) -> float:
        return self.aim.cost(self.values[trial]) if self.trials.violations[trial] == 0.0 else math.inf

    @kernel
    def tell(self) -> None:
        self.read_values()
        for trial in range(self.trials.size):
            self.submit(trial)
        if self.phase == _AXES:
            self._read_axes()
        elif self.phase == _JOINT:
            self._judge_sweep()
        elif self.front.offers >= _SCALED:
            self._begin_sweep()

    @kernel
    def _begin_sweep(self) -> None:
        self.base_cost = self._cost(0)
        if self.base_cost == math.inf:
            self._finish_run(False)
            return
        copy_into(self.base, as_floats(self.trials.genomes)[0])
        fill(self.axes.counts, 0)
        fill(self.gained_round, 3)
        fill(self.reach, 0.0)
        for gene in range(len(self.base)):
            self.axes.add(gene, self.base[gene], 0.0)
        self.phase, self.rounds, self.next_gene = _AXES, 0, 0

    @kernel
    def _read_axes(self) -> None:
        for trial in range(self.trials.size):
            gene, rise = self.moved[trial], self._cost(trial) - self.base_cost
            if rise < self.axes.best_rises[gene] - 0.01 * self.precision:
                self.gained_round[gene] = max(3, self.rounds)
            self.axes.add(gene, as_floats(self.trials.genomes)[trial, gene], rise)
            if rise < math.inf:
                self.reach[gene] = max(self.reach[gene], abs(rise))
        if self.next_gene == len(self.base) and self.rounds % 4 != 3:
            self.next_gene, self.rounds = 0, self.rounds + 1

    @kernel
    def _judge_sweep(self) -> None:
        cost, promised, all_rest = self._cost(0), 0.0, True
        for gene in range(len(self.base)):
            promised += self.axes.best_rises[gene]
            all_rest &= self._rests(gene)
        self.phase, self.next_gene, self.rounds = _AXES, 0, self.rounds + 1
        delivers = cost - self.base_cost <= _DELIVERED * promised
        if all_rest or not delivers or self.rounds + 6 > self.axes.rises.shape[1]:
            self._finish_run(self.aim.lag(cost, self.front) <= 0.0 and -promised > self.front.spacing)

    @kernel
    def _finish_run(self, was_useful: bool) -> None:
        self.phase, self.runs = _BASE, self.runs + 1
        self.claim = self.usual_claim * (1.0 if was_useful else _IDLE_CLAIM)
