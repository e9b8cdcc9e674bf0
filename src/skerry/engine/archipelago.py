"""The run loop. `advance` takes one island as far as it can go; back ends only decide who calls it when."""

from skerry.compiled import Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire, store_release
from skerry.engine.budget import (
    BARREN,
    EXHAUSTED,
    OUT_OF_EVALUATIONS,
    REACHED_TARGET,
    RUNNING,
    STALLED,
    Budget,
)
from skerry.engine.evaluation import Halt
from skerry.engine.front.archive import FrontArchive
from skerry.engine.individuals import precedes
from skerry.engine.island_state import IslandState, StartingPoints
from skerry.engine.migration.mailboxes import CLAIM, COST, VIOLATION, Mailboxes
from skerry.engine.recall import release_errands, release_new
from skerry.engine.record import Record
from skerry.engine.turns import NOBODY, Turns

# What advance() returns.
NEEDS_COSTS = 0  # evaluate the island's pending trials from `cursor` to `end`, then call again
WAITING = 1  # for slower islands, or for its turn
DONE = 2  # the run has ended, is at the horizon, or is halted
THINKING = 3  # the island's ask() needs more time: mind the clock and signals, then call again

_GOES_ON, _YIELDS = 4, 5  # from a step: the island keeps its turn, or has done all that it can in this one

_INFINITY = float("inf")


class RunControl(Struct, saved=False):
    """What the back end sets."""

    horizon: int  # no island begins this epoch
    halt: Halt
    paused_at: int  # the horizon that the island whose turn it is has reached


class Archipelago(Struct):
    states: list[IslandState]  # those of the islands, and then that of the errands if there are any
    mailboxes: Mailboxes
    budget: Budget
    turns: Turns
    record: Record
    starts: StartingPoints
    control: RunControl
    front: FrontArchive  # set only for several objectives

    @property
    def islands(self) -> list[IslandState]:
        return self.states[: len(self.mailboxes.posted)]

    @property
    def has_front(self) -> bool:
        return "front" in vars(self)

    @virtual
    def advance(self, state: IslandState) -> int:
        """Virtual only so that it is compiled once, and not again inside each back end's kernel."""
        trials, control = state.island.trials, self.control
        while True:
            if state.booked < trials.end:
                state.book()
            if control.halt.is_set():
                return DONE
            if trials.cursor < trials.end:
                return NEEDS_COSTS
            if state.verdict != RUNNING:
                return DONE
            holder = self.turns.current()
            if holder != NOBODY and holder != state.index:
                return DONE if control.paused_at == control.horizon else WAITING
            status = _step(self, state, holder != NOBODY)
            if status == _YIELDS:
                _pass_turn(self, state.index)
            elif status != _GOES_ON:
                return status


@kernel
def _step(archipelago: Archipelago, state: IslandState, in_turn: bool) -> int:
    """Do the next thing for an island that has all the costs that it waited for."""
    trials, control = state.island.trials, archipelago.control
    if state.settled < trials.end:
        _settle(archipelago, state, in_turn)
    if trials.size and trials.cursor == trials.size:
        state.finish_generation()
    if in_turn and _turns_may_end(archipelago):
        return _end_turns(archipelago)
    if state.index == len(archipelago.mailboxes.posted):
        return _run_errands(archipelago, state, in_turn)
    if in_turn and (archipelago.turns.is_barren or _room(archipelago) <= 0):
        state.verdict = _final_verdict(archipelago, state)
    elif not state.in_epoch:
        if state.epoch >= control.horizon:
            control.paused_at = control.horizon
            return DONE
        if not _may_begin(archipelago.mailboxes, state.epoch):
            return _YIELDS if in_turn else WAITING
        _begin_epoch(archipelago, state, in_turn)
    else:
        return _work(archipelago, state, in_turn)
    return _YIELDS if in_turn and state.verdict != RUNNING else _GOES_ON


@kernel
def _settle(archipelago: Archipelago, state: IslandState, in_turn: bool) -> None:
    record, trials = archipelago.record, state.island.trials
    if record.shared:
        record.settle(trials, state.settled)
    # Free islands stop recording in the same epoch, so what is kept does not depend on their speed.
    most = min(state.granted + archipelago.turns.extra, archipelago.budget.most)
    if in_turn or record.known + most <= len(record.costs):
        record.append(trials, state.settled, state.index, state.epoch)
    state.settled = trials.end


@kernel(inline=True)
def _room(archipelago: Archipelago) -> int:
    """The evaluations that islands in turn may still release."""
    return archipelago.budget.most - archipelago.turns.reserve - archipelago.turns.released


@kernel
def _final_verdict(archipelago: Archipelago, state: IslandState) -> int:
    budget, turns = archipelago.budget, archipelago.turns
    if budget.is_exhaustive and (turns.is_barren or state.evaluations >= budget.total):
        return EXHAUSTED
    return BARREN if turns.is_barren else OUT_OF_EVALUATIONS


@kernel
def _pass_turn(archipelago: Archipelago, index: int) -> None:
    states = archipelago.states
    for offset in range(1, len(states) + 1):
        following = (index + offset) % len(states)
        if states[following].verdict == RUNNING:
            archipelago.turns.give_to(following)
            return


@kernel
def _turns_may_end(archipelago: Archipelago) -> bool:
    turns = archipelago.turns
    if turns.released < turns.until or turns.is_held:
        return False
    for state in archipelago.states:
        if state.verdict != RUNNING or state.granted + turns.extra >= archipelago.budget.total:
            return False
    return True


@kernel
def _end_turns(archipelago: Archipelago) -> int:
    """Islands go free together, once the record has all the costs that it waits for."""
    for state in archipelago.states:
        if state.settled < state.island.trials.end:
            return _YIELDS
    archipelago.turns.give_to(NOBODY)
    return _GOES_ON


@kernel
def _run_errands(archipelago: Archipelago, state: IslandState, in_turn: bool) -> int:
    turns, is_last = archipelago.turns, True
    for index in range(state.index):
        is_last &= archipelago.states[index].verdict != RUNNING
    if in_turn and (is_last or turns.released >= turns.errand_due or turns.released % turns.width):
        state.epoch = archipelago.states[0].epoch
        state.ask()
        release_errands(state, turns)
    if not in_turn or (is_last and state.island.trials.size == 0):
        state.verdict = OUT_OF_EVALUATIONS
    return _YIELDS if in_turn and not turns.is_held else _GOES_ON


@kernel
def _may_begin(mailboxes: Mailboxes, epoch: int) -> bool:
    for island in range(len(mailboxes.posted)):
        if load_acquire(mailboxes.posted, island) <= epoch - mailboxes.rules.delay:
            return False
    return True


@kernel(inline=True)
def _total(archipelago: Archipelago, in_turn: bool) -> int:
    """Islands in turn are granted the errands' evaluations too, as `_room` stops them in time."""
    return archipelago.budget.total - (0 if in_turn else archipelago.turns.extra)


@kernel
def _begin_epoch(archipelago: Archipelago, state: IslandState, in_turn: bool) -> None:
    budget, mailboxes = archipelago.budget, archipelago.mailboxes
    left = _total(archipelago, in_turn) - state.granted
    sent = state.epoch - mailboxes.rules.delay
    if sent >= 0 and budget.census:
        _take_census(archipelago, state, sent)
    if state.verdict == RUNNING and left <= 0:
        state.verdict = EXHAUSTED if budget.is_exhaustive else OUT_OF_EVALUATIONS
    if state.verdict != RUNNING:
        return
    if sent >= 0:
        state.migrator.receive(mailboxes, sent, budget.progress(sent), state.island.guests)
    amount = min(budget.per_epoch if state.epoch else budget.opening, left)
    state.credit += _share(archipelago, state.index, sent, amount)
    state.granted += amount
    state.island.progress = budget.progress(state.epoch)
    state.in_epoch = True


@kernel
def _take_census(archipelago: Archipelago, state: IslandState, sent: int) -> None:
    """All islands read the same bulletins, so all reach the same verdict in the same epoch."""
    budget, mailboxes, island = archipelago.budget, archipelago.mailboxes, state.island
    first = mailboxes.box(sent, 0)
    for box in range(first, first + len(mailboxes.posted)):
        cost, violation = mailboxes.bulletins[box, COST], mailboxes.bulletins[box, VIOLATION]
        if precedes(cost, violation, island.leader_cost, island.leader_violation):
            island.leader_cost, island.leader_violation = cost, violation
            state.leader_since = state.granted
    if budget.is_met_by(island.leader_cost, island.leader_violation) and not island.noise:
        state.verdict = REACHED_TARGET
    elif state.granted - state.leader_since >= max(
        budget.patience, min(state.leader_since, budget.longest_wait)
    ):
        state.verdict = STALLED


@kernel
def _share(archipelago: Archipelago, index: int, sent: int, amount: int) -> int:
    """An island's part of an epoch's evaluations. The parts add up to `amount` exactly."""
    mailboxes, islands = archipelago.mailboxes, len(archipelago.mailboxes.posted)
    before = own = total = 0.0
    if archipelago.budget.adaptive and sent >= 0:
        first = mailboxes.box(sent, 0)
        for island in range(islands):
            if island == index:
                before, own = total, mailboxes.bulletins[first + island, CLAIM]
            total += mailboxes.bulletins[first + island, CLAIM]
    elif sent < 0:
        for island, claim in enumerate(archipelago.budget.first_claims):
            if island == index:
                before, own = total, claim
            total += claim
    if 0.0 < total < _INFINITY:
        return int(amount * ((before + own) / total)) - int(amount * (before / total))
    return amount // islands + (index < amount % islands)


@kernel
def _work(archipelago: Archipelago, state: IslandState, in_turn: bool) -> int:
    """Ask for trials, or release them for evaluation, or end an epoch that has room for no more."""
    island, trials, best = state.island, state.island.trials, state.best
    is_met = (
        best.size and archipelago.budget.is_met_by(best.costs[0], best.violations[0]) and not island.noise
    )
    # A batch waits until there is credit for all of it, except at the very end of the budget, and in the
    # first epoch, so that a starting point is never held back.
    count = trials.size - trials.end if trials.size else 0
    must_wait = count > state.credit and state.granted < _total(archipelago, in_turn) and state.epoch
    if state.credit == 0 or is_met or must_wait:
        _end_epoch(archipelago, state)
    elif trials.size == 0:
        if archipelago.mailboxes.rules.settle:
            state.migrator.settle(archipelago.mailboxes, island)
        if in_turn:
            archipelago.record.released = archipelago.turns.released
        state.draw_trials(archipelago.starts, len(archipelago.mailboxes.posted))
        return _GOES_ON if trials.size else THINKING
    elif in_turn or archipelago.record.known or (archipelago.record.shared and state.generations == 0):
        most = min(state.credit, _room(archipelago)) if in_turn else state.credit
        state.credit -= release_new(state, archipelago.turns, most, in_turn)
        return _YIELDS if in_turn else _GOES_ON
    else:
        count = min(count, state.credit)
        trials.end += count
        state.credit -= count
    return _GOES_ON


@kernel
def _end_epoch(archipelago: Archipelago, state: IslandState) -> None:
    mailboxes, best = archipelago.mailboxes, state.best
    state.migrator.offer(mailboxes, state.epoch, state.island)
    bulletin = mailboxes.bulletins[mailboxes.box(state.epoch, state.index)]
    bulletin[COST] = state.island.standing(best.costs[0]) if best.size else _INFINITY
    bulletin[VIOLATION] = best.violations[0] if best.size else _INFINITY
    bulletin[CLAIM] = max(0.0, state.island.claim)
    if state.log.is_due(state.epoch):
        state.write_log()
        state.log.keep()
    state.in_epoch = False
    state.epoch += 1
    store_release(mailboxes.posted, state.index, state.epoch)
