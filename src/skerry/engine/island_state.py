"""The engine's books on one island: its evaluations, its best and its history."""

import numpy as np

from skerry.compiled import Floats, IntRows, Ints, Struct, copy_into, fill, kernel, short_loops
from skerry.engine.coding import Operators
from skerry.engine.control.diversity import HD_II, comparable_costs, genotypic, mean_excess
from skerry.engine.evaluation import PENDING, RECALLED, Constraints, Evaluator
from skerry.engine.history import HistoryLog
from skerry.engine.individuals import Individuals
from skerry.engine.island import Controller, Island
from skerry.engine.migration.mailboxes import Migrator


class StartingPoints(Struct):
    """They are dealt to the islands in turn. The points are kept too, as a genome may only come near one."""

    genomes: IntRows
    points: IntRows
    size: int


@kernel
def _all_at_least(costs: Floats, least: float, violations: Floats) -> bool:
    """Whether no cost is NaN or below `least`, as in most batches. The same pass clears the violations."""
    short_loops()
    count = 0
    for row in range(len(costs)):
        violations[row] = 0.0
        count += costs[row] >= least
    return count == len(costs)


class IslandState(Struct):
    index: int
    island: Island
    evaluator: Evaluator  # unset if Python evaluates
    constraints: Constraints
    controller: Controller
    migrator: Migrator
    log: HistoryLog
    operators: Operators  # where islands take turns, to replace trials that only repeat

    epoch: int
    in_epoch: bool
    verdict: int  # why it has stopped, or RUNNING
    granted: int  # to all islands so far
    credit: int  # the evaluations that it may still make
    leader_since: int  # what had been granted when the leader last improved

    free_repeats: int  # the trials that may still be recalled before one must be new

    booked: int  # the trials that have been counted
    settled: int  # those that the record has taken in
    evaluations: int
    failures: int  # evaluations that gave NaN
    generations: int
    best: Individuals  # one row
    best_point: Ints

    @kernel
    def ask(self) -> None:
        island, trials = self.island, self.island.trials
        island.ask()
        self.booked = self.settled = trials.cursor = trials.end = 0
        fill(trials.done[: trials.size], PENDING)
        fill(trials.slots[: trials.size], -1)

    @kernel
    def draw_trials(self, starts: StartingPoints, islands: int) -> None:
        """Have the island ask, and turn its trials into points."""
        island, trials = self.island, self.island.trials
        self.ask()
        island.guests.size = 0
        island.coding.decode(trials.genomes[: trials.size], trials.points[: trials.size])
        # Half of a first batch stays the strategy's own, so that it still explores.
        for row in range((trials.size + 1) // 2 if self.generations == 0 else 0):
            start = row * islands + self.index
            if start < starts.size:
                copy_into(trials.genomes[row], starts.genomes[start])
                copy_into(trials.points[row], starts.points[start])

    @kernel
    def book(self) -> None:
        """Count the trials that have been evaluated since the last call, and keep the best."""
        trials, best = self.island.trials, self.best
        trials.catch_up()
        constrained = len(self.constraints.tolerance) > 0
        first, end = self.booked, trials.cursor
        self.evaluations += end - first
        self.booked = end
        may_skip = not (constrained or self.island.record.shared) and best.size and best.violations[0] == 0.0
        if may_skip and _all_at_least(trials.costs[first:end], best.costs[0], trials.violations[first:end]):
            return
        for row in range(first, end):
            if trials.done[row] == RECALLED:
                self.evaluations -= 1
                trials.costs[row] = trials.violations[row] = np.inf  # until the record settles it
                continue
            trials.violations[row] = self.constraints.violation(trials.residuals[row]) if constrained else 0.0
            if trials.costs[row] != trials.costs[row]:
                trials.costs[row] = trials.violations[row] = np.inf
                self.failures += 1
            if best.size == 0 or trials.beats(row, best, 0):
                best.size = 1
                best.put(0, trials, row)
                copy_into(self.best_point, trials.points[row])

    @kernel
    def finish_generation(self) -> None:
        self.island.tell()
        self.controller.update(self.island)
        self.island.trials.size = 0
        self.generations += 1

    @kernel
    def write_log(self) -> None:
        """Write the present state to the log's next row, in the order of history.COLUMNS."""
        island, population, row = self.island, self.island.population, self.log.rows[self.log.size]
        row[0], row[1] = self.epoch, self.evaluations
        row[2] = self.best.costs[0] if self.best.size and self.best.violations[0] == 0.0 else np.nan
        row[3] = row[4] = np.nan
        if population.size:
            costs = comparable_costs(population)
            row[3] = costs[0] + mean_excess(costs) if population.violations[0] == 0.0 else np.nan
            row[4] = genotypic(HD_II, population, costs, island.coding)
        row[5], row[6], row[7] = island.rates.crossover, island.rates.mutation, island.rates.migration
        row[8], row[9] = self.migrator.migrants, self.migrator.messages
