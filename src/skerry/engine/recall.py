"""Releasing trials against the record, so that no point is paid for twice."""

from skerry.compiled import kernel
from skerry.engine.evaluation import RECALLED
from skerry.engine.island_state import IslandState
from skerry.engine.turns import Turns

# An island earns this many free repeats with each evaluation, and saves up to the second number. Without
# a limit, one that has converged would go round for ever.
_REPEATS_EARNED, REPEATS_SAVED = 8, 1000
_NEARBY_ATTEMPTS = 64


@kernel
def release_new(state: IslandState, turns: Turns, most: int, in_turn: bool) -> int:
    """Release trials until `most` need evaluating, and return how many do. The others are recalled."""
    island, trials, record = state.island, state.island.trials, state.island.record
    # Under noise, a repeat says something new.
    recallable, paid = record.known if island.noise else len(record.genomes), 0
    while trials.end < trials.size:
        row = trials.end
        place = record.place_of(trials.points[row])
        is_repeat = 0 < record.table[place] <= recallable
        if is_repeat and state.free_repeats > 0:
            trials.done[row], trials.slots[row] = RECALLED, record.table[place] - 1
            state.free_repeats -= 1
        elif paid == most:
            break
        else:
            if is_repeat and in_turn:
                turns.is_barren = not _make_new(state, row)
                if turns.is_barren:
                    break
                place = record.place_of(trials.points[row])
            if in_turn:
                record.reserve(trials, row, place, state.index, state.epoch)
                turns.released += 1
            state.free_repeats += _REPEATS_EARNED * (state.free_repeats < REPEATS_SAVED)
            paid += 1
        trials.end += 1
    return paid


@kernel
def _make_new(state: IslandState, row: int) -> bool:
    """Walk away from a trial, and then draw anywhere, until it is not in the record. False if none is."""
    island, trials, rng = state.island, state.island.trials, state.migrator.rng
    # If only one point is left, this misses it once in e**20 times.
    for attempt in range(_NEARBY_ATTEMPTS + 20 * (island.record.shared + 1)):
        if attempt < _NEARBY_ATTEMPTS:
            state.operators.mutate(trials.genomes[row], rng)
        else:
            state.operators.randomize(trials.genomes[row], rng)
        island.coding.decode(trials.genomes[row : row + 1], trials.points[row : row + 1])
        if island.record.find(trials.points[row]) < 0:
            return True
    return False


@kernel
def release_errands(state: IslandState, turns: Turns) -> None:
    """Errands repeat points on purpose, and need no credit."""
    trials, record = state.island.trials, state.island.record
    for row in range(trials.size):
        record.reserve(trials, row, record.place_of(trials.points[row]), state.index, state.epoch)
    trials.end = trials.size
    turns.released += trials.size
    turns.extra += trials.size
