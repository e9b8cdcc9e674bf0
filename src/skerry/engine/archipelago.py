"""The run loop. `advance` takes one island as far as it can go; back ends only decide who calls it when."""

from skerry.compiled import Struct, kernel, virtual
from skerry.compiled.atomics import load_acquire, store_release
from skerry.engine.budget import EXHAUSTED, OUT_OF_EVALUATIONS, REACHED_TARGET, RUNNING, STALLED, Budget
from skerry.engine.evaluation import Halt
from skerry.engine.group import precedes
from skerry.engine.post import CLAIM, COST, VIOLATION, Post
from skerry.engine.station import Station

# What advance() returns.
NEEDS_COSTS = 0  # evaluate the island's trials from `cursor` to `end`, then call again
WAITING = 1  # for slower islands
DONE = 2  # the run has ended, is at the horizon, or is halted

_INFINITY = float("inf")


class Helm(Struct, saved=False):
    """What the back end sets."""

    horizon: int  # no island begins this epoch
    halt: Halt


class Archipelago(Struct):
    stations: list[Station]
    post: Post
    budget: Budget
    helm: Helm

    @virtual
    def advance(self, station: Station) -> int:
        """Virtual only so that it is compiled once, and not again inside each back end's kernel."""
        trials = station.island.trials
        while True:
            if trials.cursor > station.booked:
                station.book()
            if self.helm.halt.is_set():
                return DONE
            if trials.cursor < trials.end:
                return NEEDS_COSTS
            if trials.size and trials.cursor == trials.size:
                station.finish_generation()
            if not station.in_epoch:
                if station.verdict != RUNNING or station.epoch >= self.helm.horizon:
                    return DONE
                if not _may_begin(self.post, station.epoch):
                    return WAITING
                _begin_epoch(self, station)
            elif not _work(self, station):
                _end_epoch(self, station)


@kernel
def _may_begin(post: Post, epoch: int) -> bool:
    for island in range(len(post.posted)):
        if load_acquire(post.posted, island) <= epoch - post.rules.delay:
            return False
    return True


@kernel
def _begin_epoch(archipelago: Archipelago, station: Station) -> None:
    budget, post = archipelago.budget, archipelago.post
    sent = station.epoch - post.rules.delay
    if sent >= 0 and budget.census:
        _take_census(archipelago, station, sent)
    if station.verdict == RUNNING and station.granted >= budget.total:
        station.verdict = EXHAUSTED if budget.is_exhaustive else OUT_OF_EVALUATIONS
    if station.verdict != RUNNING:
        return
    if sent >= 0:
        station.harbour.receive(post, sent, budget.progress(sent), station.island.guests)
    amount = budget.grant(station.epoch, station.granted)
    station.credit += _share(archipelago, station.index, sent, amount)
    station.granted += amount
    station.island.progress = budget.progress(station.epoch)
    station.in_epoch = True


@kernel
def _take_census(archipelago: Archipelago, station: Station, sent: int) -> None:
    """All islands read the same bulletins, so all reach the same verdict in the same epoch."""
    budget, post, island = archipelago.budget, archipelago.post, station.island
    first = post.box(sent, 0)
    for box in range(first, first + len(post.posted)):
        cost, violation = post.bulletins[box, COST], post.bulletins[box, VIOLATION]
        if precedes(cost, violation, island.leader_cost, island.leader_violation):
            island.leader_cost, island.leader_violation = cost, violation
            station.leader_since = station.granted
    if budget.is_met_by(island.leader_cost, island.leader_violation):
        station.verdict = REACHED_TARGET
    elif station.granted - station.leader_since >= max(
        budget.patience, min(station.leader_since, budget.longest_wait)
    ):
        station.verdict = STALLED


@kernel
def _share(archipelago: Archipelago, index: int, sent: int, amount: int) -> int:
    """An island's part of an epoch's evaluations. The parts add up to `amount` exactly."""
    post, islands = archipelago.post, len(archipelago.stations)
    before = own = total = 0.0
    if archipelago.budget.adaptive and sent >= 0:
        first = post.box(sent, 0)
        for island in range(islands):
            if island == index:
                before, own = total, post.bulletins[first + island, CLAIM]
            total += post.bulletins[first + island, CLAIM]
    if 0.0 < total < _INFINITY:
        return int(amount * ((before + own) / total)) - int(amount * (before / total))
    return amount // islands + (index < amount % islands)


@kernel
def _work(archipelago: Archipelago, station: Station) -> bool:
    """Ask for trials, or release them for evaluation. Return False if this epoch has room for no more."""
    budget, island, trials, best = archipelago.budget, station.island, station.island.trials, station.best
    if station.credit == 0 or (best.size and budget.is_met_by(best.costs[0], best.violations[0])):
        return False
    if trials.size == 0:
        if archipelago.post.rules.settle:
            station.harbour.settle(archipelago.post, island)
        station.draw_trials()
        return True
    # A batch waits until there is credit for all of it, except at the very end of the budget, and in the
    # first epoch, so that a starting point is never held back.
    count = trials.size - trials.end
    if count > station.credit and station.granted < budget.total and station.epoch:
        return False
    count = min(count, station.credit)
    trials.end += count
    station.credit -= count
    return True


@kernel
def _end_epoch(archipelago: Archipelago, station: Station) -> None:
    post, best = archipelago.post, station.best
    station.harbour.offer(post, station.epoch, station.island)
    bulletin = post.bulletins[post.box(station.epoch, station.index)]
    bulletin[COST] = best.costs[0] if best.size else _INFINITY
    bulletin[VIOLATION] = best.violations[0] if best.size else _INFINITY
    bulletin[CLAIM] = max(0.0, station.island.claim)
    if station.log.is_due(station.epoch):
        station.write_log()
        station.log.keep()
    station.in_epoch = False
    station.epoch += 1
    store_release(post.posted, station.index, station.epoch)
