"""A search: a portfolio of strategies over one record, which gives useful trials at any time.

It keeps a window of trials under way. In order, it learns from them in the order in which it issued them,
and only as many as it must to go on, so that no timing affects it. Otherwise it learns from each as it
arrives, and goes beyond the window whenever more trials are wanted.
"""

import math

import numpy as np

from skerry.compiled import IntRows, Ints, Rng, Struct, copy_into, kernel
from skerry.engine.budget import UNLIMITED
from skerry.engine.coding import Coding, Operators
from skerry.engine.evaluation import PENDING
from skerry.engine.front.archive import FrontArchive
from skerry.engine.individuals import Individuals, precedes
from skerry.engine.members import Member, charge, next_member
from skerry.engine.queue import EVALUATED, LEARNT, NOBODY, OUT, RECALLED, WITHDRAWN, TrialQueue
from skerry.engine.ranking import Ranking
from skerry.engine.record import ABANDONED, GIVEN, SETTLED, UNSETTLED, Record
from skerry.engine.strategy import Strategy, Trials

ASKED, THINKING, BLOCKED = range(3)  # what `ask` returns

# A search earns this many free repeats with each evaluation, and saves up to the second number. Without
# a limit, a strategy that has converged would go round for ever.
_REPEATS_EARNED, REPEATS_SAVED = 8, 1000
_NEARBY_ATTEMPTS = 64
_BATCHES_IN_A_RUN = 1000


class Watch(Struct):
    """When the referee is asked, and what it has found. engine/noise/referee.py sets these."""

    due: int  # It is asked once this many trials are issued,
    patience: int  # or when a best that is not confirmed has stood for this many evaluations.
    best_since: int
    is_confirmed: bool
    is_noisy: bool
    has_met_target: bool  # under noise, on firm evidence
    reserve: int  # the end of the budget, which is left for measuring the result
    is_concluding: bool  # The search is over, and only the referee is asked.


class Search(Struct):
    members: list[Member]  # the strategies, and then the referee if there is one
    strategies: int
    queue: TrialQueue
    least_rows: int  # of the queue, for one batch of each strategy
    record: Record
    ranking: Ranking
    watch: Watch
    coding: Coding
    operators: Operators  # to replace trials that only repeat
    rng: Rng
    front: FrontArchive
    has_front: bool
    best: Trials  # one row, with its point
    seeds: Individuals  # Each genome is the record's row of a point that strategies may start from.

    in_order: bool
    width: int
    window: int  # the trials that it keeps under way
    stride: int  # It asks again when this many of them are learnt.
    recalls: bool  # No point is paid for twice while the record's index has room.

    epoch: int
    issued: int  # the trials that are paid for
    learnt: int  # those of them that it has learnt from
    failures: int
    free_repeats: int
    is_barren: bool  # No point could be found that is not in the record.
    is_asking: bool
    most_open: int  # It learns until no more than this many trials are under way.
    asked: int  # the member whose proposals are being entered, or NOBODY
    entered: int
    sown: int  # the first of those proposals that are seeds

    @kernel
    def learn(self) -> bool:
        """Take in answers. Return whether there is room in the window."""
        queue = self.queue
        for row in range(queue.head, queue.end):
            state = queue.done[row]
            if state == EVALUATED:
                if self.in_order and queue.open <= self.most_open:
                    break
                self._learn_evaluated(row)
            elif state == WITHDRAWN or (state == RECALLED and self.record.states[queue.slots[row]]):
                self._learn_unpaid(row)
            elif state == PENDING or (self.in_order and state != LEARNT):
                break
        queue.pass_learnt()
        return queue.open <= self.most_open

    @kernel(inline=True)
    def _learn_evaluated(self, row: int) -> None:
        queue, owner = self.queue, self.queue.owners[row]
        cost, slot, is_repeat = queue.costs[row], queue.slots[row], owner == self.strategies
        queue.open -= 1
        self.learnt += 1
        self.failures += cost != cost
        if slot >= 0:
            residuals = queue.residuals[row]
            self.record.settle(
                slot, cost, self.ranking.constraints.violation(residuals), residuals, not is_repeat
            )
        violation = self._violation(row)
        if not is_repeat:
            best = self.best
            if not best.size or (
                cost == cost and precedes(cost, violation, best.costs[0], best.violations[0])
            ):
                self._take_best(row, violation)
        if owner == NOBODY:
            self._share_given(row, violation)
        else:
            member = self.members[owner]
            member.evaluations += 1
            if violation == 0.0 and not cost >= member.best_cost and cost == cost:
                member.best_cost = cost
        self._deliver(row, violation)

    @kernel
    def _learn_unpaid(self, row: int) -> None:
        queue, record, slot = self.queue, self.record, self.queue.slots[row]
        is_known = queue.done[row] == RECALLED and record.states[slot] == SETTLED
        if queue.done[row] == WITHDRAWN and slot >= 0:
            record.states[slot] = ABANDONED
        has_cost = is_known and (record.costs[slot] < math.inf or record.violations[slot] < math.inf)
        queue.costs[row] = record.costs[slot] if has_cost else math.nan
        for column in range(queue.residuals.shape[1]):
            queue.residuals[row, column] = record.residuals[slot, column] if is_known else math.nan
        self._deliver(row, self._violation(row))

    @kernel(inline=True)
    def _violation(self, row: int) -> float:
        """The referee sees the residuals as they came."""
        queue = self.queue
        if queue.residuals.shape[1] == 0 or queue.owners[row] == self.strategies:
            return 0.0
        return self.ranking.weigh(queue.residuals[row])

    @kernel
    def _take_best(self, row: int, violation: float) -> None:
        queue, best, owner = self.queue, self.best, self.queue.owners[row]
        has_failed = queue.costs[row] != queue.costs[row]
        best.size = 1
        best.costs[0] = math.inf if has_failed else queue.costs[row]
        best.violations[0] = math.inf if has_failed else violation
        if owner == NOBODY or self.members[owner].strategy.overlaps:
            copy_into(best.genomes[0], queue.genomes[row])
        else:
            copy_into(best.genomes[0], self.members[owner].strategy.trials.genomes[queue.places[row]])
        copy_into(best.points[0], queue.points[row])
        copy_into(best.residuals[0], queue.residuals[row])
        best.notes[0, 0] = owner
        self.watch.best_since, self.watch.is_confirmed = self.learnt, False

    @kernel
    def _share_given(self, row: int, violation: float) -> None:
        """A point that no strategy proposed joins the front, or each population whose best it beats."""
        queue, best = self.queue, self.best
        if self.has_front:
            self.front.offer_outcome(queue.genomes[row], queue.costs[row], queue.residuals[row], violation)
        elif self.watch.best_since == self.learnt:
            for index in range(self.strategies):
                population = self.members[index].strategy.population
                if population.size and best.beats(0, population, 0):
                    population.absorb(best, population.size)

    @kernel(inline=True)
    def _deliver(self, row: int, violation: float) -> None:
        queue, owner = self.queue, self.queue.owners[row]
        queue.done[row] = LEARNT
        if owner == NOBODY:
            return
        strategy, place, cost = self.members[owner].strategy, queue.places[row], queue.costs[row]
        trials = strategy.trials
        if strategy.overlaps:
            place = self._append(row)
        strategy.out -= 1
        if place < 0:
            return
        if queue.residuals.shape[1]:
            cost = self.ranking.shown_cost(cost, violation)
            copy_into(trials.residuals[place], queue.residuals[row])
        trials.costs[place] = cost if cost == cost else math.inf
        trials.violations[place] = violation if cost == cost else math.inf

    @kernel
    def _append(self, row: int) -> int:
        """Add a row to its overlapping owner's trials, and return its place; or -1 if it is disowned."""
        queue, member = self.queue, self.members[self.queue.owners[row]]
        trials = member.strategy.trials
        if trials.size == len(trials.costs):
            self._tell(member)
        if queue.tickets[row] < member.first_ticket:
            return -1
        copy_into(trials.genomes[trials.size], queue.genomes[row])
        copy_into(trials.notes[trials.size], queue.notes[row, : trials.notes.shape[1]])
        trials.size += 1
        return trials.size - 1

    @kernel
    def tell_strategies(self) -> None:
        for index, member in enumerate(self.members):
            strategy = member.strategy
            has_quorum = strategy.overlaps and strategy.trials.size >= strategy.quorum and index != self.asked
            if strategy.trials.size and (strategy.out == 0 or has_quorum):
                self._tell(member)

    @kernel
    def _tell(self, member: Member) -> None:
        strategy = member.strategy
        self._show_leader(strategy)
        strategy.tell()
        member.controller.update(strategy)
        member.generations += 1
        strategy.trials.size = 0
        if strategy.disowns:
            strategy.disowns, member.first_ticket = False, self.queue.next_ticket

    @kernel(inline=True)
    def _show_leader(self, strategy: Strategy) -> None:
        if self.best.size and not self.has_front:
            strategy.leader_cost, strategy.leader_violation = self.best.costs[0], self.best.violations[0]

    @kernel
    def ask(self, room: int, wanted: int) -> int:
        """Have one strategy propose, and issue up to `room` of its trials.

        `wanted` is the number of trials that should be waiting, even beyond the window.
        """
        if self.asked == NOBODY:
            self.asked, self.entered = self._choose(wanted), 0
            if self.asked == NOBODY:
                return BLOCKED
        strategy = self.members[self.asked].strategy
        if strategy.proposals.size == 0:
            self._propose(wanted)
        if strategy.proposals.size == 0:
            if not (strategy.is_resting or self.asked == self.strategies):
                return THINKING
        elif not self._enter(room):
            return BLOCKED
        if self.entered == strategy.proposals.size:
            self.asked = NOBODY
            strategy.proposals.size *= not strategy.overlaps
        return ASKED

    @kernel
    def has_proposed_all(self) -> bool:
        for index in range(self.strategies):
            if not self.members[index].strategy.is_resting:
                return False
        return self.asked == NOBODY

    @kernel(inline=True)
    def shortfall(self, wanted: int) -> int:
        return max(self.window - self.queue.open, wanted - self.queue.waiting)

    @kernel
    def _choose(self, wanted: int) -> int:
        watch, is_needed = self.watch, self.shortfall(wanted) > 0
        if self.strategies < len(self.members):
            referee = self.members[self.strategies].strategy
            if watch.is_concluding:
                is_ready = referee.out == 0 or wanted > self.queue.waiting
                return self.strategies if is_ready and not referee.is_resting else NOBODY
            has_stood = not watch.is_confirmed and self.learnt - watch.best_since >= watch.patience
            if is_needed and referee.out == 0 and self.best.size and (has_stood or self.issued >= watch.due):
                return self.strategies
        # One at a time, all strategies that are owed a batch join the round, which makes fewer rounds.
        if not is_needed and self.width > 1:
            return NOBODY
        return next_member(self.members[: self.strategies], is_needed)

    @kernel
    def _propose(self, wanted: int) -> None:
        member = self.members[self.asked]
        strategy = member.strategy
        strategy.wanted = self.shortfall(wanted) if self.width > 1 or strategy.out else UNLIMITED
        # Late in a long run, larger batches cost the search nothing, and make fewer messages.
        strategy.wanted = max(strategy.wanted, self.issued // _BATCHES_IN_A_RUN)
        if self.width > 1 and strategy.out < strategy.most_out:
            strategy.wanted = min(strategy.wanted, strategy.most_out - strategy.out)
        self._show_leader(strategy)
        strategy.ask()
        strategy.guests.size = 0
        strategy.out += strategy.proposals.size
        if strategy.proposals.size and self.asked < self.strategies:
            if not member.has_asked and self.seeds.size:
                self._sow()
            member.has_asked = True
            charge(self.members[: self.strategies], self.asked, strategy.proposals.size, self.window)

    @kernel
    def _sow(self) -> None:
        """Deal the best seeds to the strategies. Half of a first batch stays its own, so that it explores."""
        seeds, record, proposals = self.seeds, self.record, self.members[self.asked].strategy.proposals
        for row in range(seeds.size):
            slot = seeds.genomes[row, 0]
            is_settled = record.states[slot] == SETTLED
            seeds.costs[row] = record.costs[slot] if is_settled else math.inf
            seeds.violations[row] = record.violations[slot] if is_settled else 1e300
        seeds.rank()
        for place in range((proposals.size + 1) // 2):
            rank = place * self.strategies + self.asked
            if rank < seeds.size and seeds.violations[seeds.order[rank]] < math.inf:
                slot = seeds.genomes[seeds.order[rank], 0]
                copy_into(proposals.genomes[place], record.genomes[slot])
                # Until the batch is entered, `order` names the seed that each trial is.
                proposals.order[place], self.sown = slot, place + 1

    @kernel
    def _enter(self, room: int) -> bool:
        """Queue the proposals as far as they fit. Return whether any did."""
        queue, owner, first = self.queue, self.asked, self.entered
        strategy = self.members[owner].strategy
        proposals, count = strategy.proposals, queue.make_room(strategy.proposals.size - first)
        rows = queue.points[queue.end : queue.end + count]
        is_repeating = owner == self.strategies
        if not is_repeating:
            strategy.coding.decode(proposals.genomes[first : first + count], rows)
        record = self.record
        looks_up = self.recalls and not is_repeating and (record.known or record.size < len(record.genomes))
        last = self.issued + room
        for place in range(first, first + count):
            slot = -1
            if is_repeating:
                copy_into(rows[place - first], proposals.points[place])
            elif place < self.sown:
                slot = proposals.order[place]
            elif looks_up:
                slot = self._recall(proposals.genomes[place : place + 1])
            if (self.is_barren and not is_repeating) or (slot < 0 and self.issued == last):
                break
            if strategy.overlaps:
                copy_into(queue.genomes[queue.end], proposals.genomes[place])
                copy_into(queue.notes[queue.end], proposals.notes[place])
            self._push(owner, place, slot, proposals.genomes[place])
            self.entered += 1
        self.sown *= self.entered < proposals.size
        return self.entered > first

    @kernel(inline=True)
    def _push(self, owner: int, place: int, recalled: int, genome: Ints) -> None:
        """Issue the point at the queue's end, unless the record's row `recalled` answers it."""
        queue, record, row, slot = self.queue, self.record, self.queue.end, recalled
        if recalled < 0:
            self.issued += 1
            queue.open += 1
            queue.waiting += 1
            if record.size < len(record.costs):
                strategy = owner if owner < self.strategies else GIVEN
                slot = record.reserve(queue.points[row], genome, strategy, self.epoch)
        queue.done[row] = PENDING if recalled < 0 else RECALLED
        queue.tickets[row], queue.owners[row] = queue.next_ticket, owner
        queue.places[row], queue.slots[row] = place, slot
        queue.next_ticket += 1
        queue.end += 1

    @kernel
    def _recall(self, genome: IntRows) -> int:
        """The record's row for the point at the queue's end, or -1 if that point must be evaluated."""
        queue, record = self.queue, self.record
        slot = record.find(queue.points[queue.end])
        if slot < 0 or (self.watch.is_noisy and slot >= record.known):  # Under noise, a repeat is news.
            self.free_repeats += _REPEATS_EARNED * (self.free_repeats < REPEATS_SAVED)
            return -1
        is_crowded = (
            record.states[slot] == UNSETTLED and queue.end - queue.head > self.least_rows + self.window
        )
        if self.free_repeats > 0 and not is_crowded:
            self.free_repeats -= 1
            return slot
        self.free_repeats += _REPEATS_EARNED
        self.is_barren = not self._make_new(genome)
        return -1

    @kernel
    def _make_new(self, genome: IntRows) -> bool:
        """Walk away from a trial, and then draw anywhere, until it is not in the record. False if none is."""
        point = self.queue.points[self.queue.end : self.queue.end + 1]
        # If only one point is left, this misses it once in e**20 times.
        for attempt in range(_NEARBY_ATTEMPTS + 20 * (self.record.size + 1)):
            if attempt < _NEARBY_ATTEMPTS:
                self.operators.mutate(genome[0], self.rng)
            else:
                self.operators.randomize(genome[0], self.rng)
            self.coding.decode(genome, point)
            if self.record.find(point[0]) < 0:
                return True
        return False

    @kernel
    def take_known(self, best_slot: int) -> None:
        """Begin with the record's known rows, of which this is the best."""
        record, best, residuals = self.record, self.best, self.best.residuals[0]
        for slot in range(record.known):
            copy_into(residuals, record.residuals[slot])
            violation = self.ranking.weigh(residuals)
            if self.has_front and record.violations[slot] < math.inf:
                self.front.offer_outcome(record.genomes[slot], record.costs[slot], residuals, violation)
        copy_into(residuals, record.residuals[best_slot])
        copy_into(best.genomes[0], record.genomes[best_slot])
        copy_into(best.points[0], record.points[best_slot])
        best.size, best.costs[0], best.notes[0, 0] = 1, record.costs[best_slot], NOBODY
        has_failed = record.violations[best_slot] == math.inf
        best.violations[0] = math.inf if has_failed else self.ranking.weigh(residuals)

    @kernel
    def add(self, genomes: IntRows, points: IntRows) -> None:
        """Issue trials that no strategy proposed, as far as the queue has room."""
        queue = self.queue
        for row in range(queue.make_room(len(genomes))):
            copy_into(queue.genomes[queue.end], genomes[row])
            copy_into(queue.points[queue.end], points[row])
            self._push(NOBODY, 0, -1, genomes[row])

    @kernel
    def improvise(self, genome: IntRows, point: IntRows) -> bool:
        """Issue a new trial near the best, for a user who asks while all strategies wait."""
        if self.best.size:
            copy_into(genome[0], self.best.genomes[0])
        else:
            self.operators.randomize(genome[0], self.rng)
        if not (self.queue.make_room(1) and self._make_new(genome)):
            return False
        copy_into(point[0], self.queue.points[self.queue.end])
        self.add(genome, point)
        return True

    def substitute(self, ticket: int, point: np.ndarray, genome: np.ndarray) -> None:
        """A trial that is out was evaluated at another point than its own."""
        queue, record, row = self.queue, self.record, self.queue.row_of(ticket)
        queue.points[row], queue.genomes[row], slot = point, genome, queue.slots[row]
        if (
            queue.owners[row] != NOBODY
            and not (strategy := self.members[queue.owners[row]].strategy).overlaps
        ):
            strategy.trials.genomes[queue.places[row]] = genome
        if slot >= 0:
            record.write(slot, point, genome)

    @kernel
    def withdraw(self, first: int, end: int, also_out: bool) -> None:
        """Take back the queue's rows that wait, and perhaps those that are out. They cost nothing."""
        queue = self.queue
        for row in range(first, end):
            if queue.done[row] == PENDING or (also_out and queue.done[row] == OUT):
                queue.waiting -= queue.done[row] == PENDING
                queue.done[row] = WITHDRAWN
                queue.open -= 1
                self.issued -= 1
