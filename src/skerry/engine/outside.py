"""What ask and tell adds to a run: evaluations that no island asked for, and trials that never come back."""

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.coding import Space
from skerry.engine.evaluation import RECALLED
from skerry.engine.individuals import Individuals
from skerry.engine.island_state import IslandState
from skerry.engine.record import RecordRows
from skerry.engine.seeding import genomes_of


def charge(archipelago: Archipelago, count: int) -> None:
    """Take evaluations off the islands' budget."""
    archipelago.turns.released += count
    archipelago.turns.extra += count


def take_in(
    archipelago: Archipelago, space: Space, points: np.ndarray, costs: np.ndarray, residuals: np.ndarray
) -> None:
    """Count and record the evaluations, and let the best join each population whose best it beats."""
    record, state, count = archipelago.record, archipelago.states[-1], len(points)
    state.evaluations, state.failures = state.evaluations + count, state.failures + int(np.isnan(costs).sum())
    origin = np.full(count, len(archipelago.islands), np.int32), np.full(count, state.epoch)
    rows = RecordRows(points, *state.constraints.judge(costs, residuals), residuals, *origin)
    genomes, first = genomes_of(space, points), len(record.rows().costs)
    record.put_rows(first, rows)
    if archipelago.turns.are_taken and first == record.shared:
        for slot, genome in zip(range(first, len(record.genomes)), genomes):
            place = record.place_of(record.points[slot])
            record.genomes[slot], record.is_settled[slot], record.shared = genome, True, slot + 1
            record.table[place] = record.table[place] or slot + 1
    best, row = Individuals.empty(1, genomes.shape[1]), rows.ranking()[0]
    best.genomes[0], best.costs[0], best.violations[0], best.size = (
        genomes[row],
        rows.costs[row],
        rows.violations[row],
        1,
    )
    if not state.best.size or best.beats(0, state.best, 0):
        state.best.absorb(best, 1)
        state.best_point[:] = points[row]
    for population in (each.island.population for each in archipelago.islands):
        if population.size and not archipelago.has_front and best.beats(0, population, 0):
            population.absorb(best, population.size)


def give_up(archipelago: Archipelago, state: IslandState, row: int) -> None:
    """Let an island go on as if a trial had failed, which is neither counted nor recorded."""
    trials, record = state.island.trials, archipelago.record
    trials.done[row], trials.costs[row], trials.residuals[row] = RECALLED, np.nan, np.nan
    if (slot := trials.slots[row]) >= 0:
        record.costs[slot], record.violations[slot], record.residuals[slot] = np.inf, np.inf, np.nan


def refund(archipelago: Archipelago, state: IslandState) -> None:
    """For a trial that was given up and will never be evaluated."""
    archipelago.turns.released -= archipelago.turns.are_taken
    state.credit += 1


def substitute(
    archipelago: Archipelago, space: Space, state: IslandState, row: int, point: np.ndarray
) -> None:
    """A trial was changed before it was evaluated, as by rounding."""
    trials, record = state.island.trials, archipelago.record
    trials.points[row], trials.genomes[row] = point, genomes_of(space, point[None])[0]
    if (slot := trials.slots[row]) >= 0:
        record.points[slot], record.genomes[slot] = point, trials.genomes[row]
        place = record.place_of(point)
        record.table[place] = record.table[place] or slot + 1
