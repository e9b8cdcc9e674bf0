"""The run loop. `advance` takes one island as far as it can go; back ends only decide who calls it when."""

from skerry.compiled import Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire, store_release
from skerry.engine.budget import EXHAUSTED, OUT_OF_EVALUATIONS, REACHED_TARGET, RUNNING, STALLED, Budget
from skerry.engine.evaluation import Halt
from skerry.engine.individuals import precedes
from skerry.engine.island_state import IslandState
from skerry.engine.migration.mailboxes import CLAIM, COST, VIOLATION, Mailboxes

# What advance() returns.
NEEDS_COSTS = 0  # evaluate the island's trials from `cursor` to `end`, then call again
WAITING = 1  # for slower islands
DONE = 2  # the run has ended, is at the horizon, or is halted
THINKING = 3  # the island's ask() needs more time: mind the clock and signals, then call again

_INFINITY = float("inf")


class RunControl(Struct, saved=False):
    """What the back end sets."""

    horizon: int  # no island begins this epoch
    halt: Halt


class Archipelago(Struct):
    states: list[IslandState]
    mailboxes: Mailboxes
    budget: Budget
    control: RunControl

    @virtual
    def advance(self, state: IslandState) -> int:
        """Virtual only so that it is compiled once, and not again inside each back end's kernel."""
        trials = state.island.trials
        while True:
            if trials.cursor > state.booked:
                state.book()
            if self.control.halt.is_set():
                return DONE
            if trials.cursor < trials.end:
                return NEEDS_COSTS
            if trials.size and trials.cursor == trials.size:
                state.finish_generation()
            if not state.in_epoch:
                if state.verdict != RUNNING or state.epoch >= self.control.horizon:
                    return DONE
                if not _may_begin(self.mailboxes, state.epoch):
                    return WAITING
                _begin_epoch(self, state)
            elif not _work(self, state):
                _end_epoch(self, state)
            elif trials.size == 0:
                return THINKING


@kernel
def _may_begin(mailboxes: Mailboxes, epoch: int) -> bool:
    for island in range(len(mailboxes.posted)):
        if load_acquire(mailboxes.posted, island) <= epoch - mailboxes.rules.delay:
            return False
    return True


@kernel
def _begin_epoch(archipelago: Archipelago, state: IslandState) -> None:
    budget, mailboxes = archipelago.budget, archipelago.mailboxes
    sent = state.epoch - mailboxes.rules.delay
    if sent >= 0 and budget.census:
        _take_census(archipelago, state, sent)
    if state.verdict == RUNNING and state.granted >= budget.total:
        state.verdict = EXHAUSTED if budget.is_exhaustive else OUT_OF_EVALUATIONS
    if state.verdict != RUNNING:
        return
    if sent >= 0:
        state.migrator.receive(mailboxes, sent, budget.progress(sent), state.island.guests)
    amount = budget.grant(state.epoch, state.granted)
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
    if budget.is_met_by(island.leader_cost, island.leader_violation):
        state.verdict = REACHED_TARGET
    elif state.granted - state.leader_since >= max(
        budget.patience, min(state.leader_since, budget.longest_wait)
    ):
        state.verdict = STALLED


@kernel
def _share(archipelago: Archipelago, index: int, sent: int, amount: int) -> int:
    """An island's part of an epoch's evaluations. The parts add up to `amount` exactly."""
    mailboxes, islands = archipelago.mailboxes, len(archipelago.states)
    before = own = total = 0.0
    if archipelago.budget.adaptive and sent >= 0:
        first = mailboxes.box(sent, 0)
        for island in range(islands):
            if island == index:
                before, own = total, mailboxes.bulletins[first + island, CLAIM]
            total += mailboxes.bulletins[first + island, CLAIM]
    if 0.0 < total < _INFINITY:
        return int(amount * ((before + own) / total)) - int(amount * (before / total))
    return amount // islands + (index < amount % islands)


@kernel
def _work(archipelago: Archipelago, state: IslandState) -> bool:
    """Ask for trials, or release them for evaluation. Return False if this epoch has room for no more."""
    budget, island, trials, best = archipelago.budget, state.island, state.island.trials, state.best
    if state.credit == 0 or (best.size and budget.is_met_by(best.costs[0], best.violations[0])):
        return False
    if trials.size == 0:
        if archipelago.mailboxes.rules.settle:
            state.migrator.settle(archipelago.mailboxes, island)
        state.draw_trials()
        return True
    # A batch waits until there is credit for all of it, except at the very end of the budget, and in the
    # first epoch, so that a starting point is never held back.
    count = trials.size - trials.end
    if count > state.credit and state.granted < budget.total and state.epoch:
        return False
    count = min(count, state.credit)
    trials.end += count
    state.credit -= count
    return True


@kernel
def _end_epoch(archipelago: Archipelago, state: IslandState) -> None:
    mailboxes, best = archipelago.mailboxes, state.best
    state.migrator.offer(mailboxes, state.epoch, state.island)
    bulletin = mailboxes.bulletins[mailboxes.box(state.epoch, state.index)]
    bulletin[COST] = best.costs[0] if best.size else _INFINITY
    bulletin[VIOLATION] = best.violations[0] if best.size else _INFINITY
    bulletin[CLAIM] = max(0.0, state.island.claim)
    if state.log.is_due(state.epoch):
        state.write_log()
        state.log.keep()
    state.in_epoch = False
    state.epoch += 1
    store_release(mailboxes.posted, state.index, state.epoch)
