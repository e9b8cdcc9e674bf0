"""What the threads of a compiled objective run. Whole epochs pass inside these kernels."""

from skerry.compiled import IntRows, Ints, Struct, kernel, virtual
from skerry.compiled.atomics import exchange, load_acquire, store_release
from skerry.engine.archipelago import DONE, NEEDS_COSTS, THINKING, Archipelago
from skerry.engine.evaluation import EVALUATED, PENDING, Evaluator
from skerry.engine.island_state import IslandState

SPACING = 16  # words, so that each lock has a cache line to itself
FINISHED, IDLE, WORKED = range(3)  # what a thread returns; with the last two, it has run out of work for now


class ThreadLoop(Struct):
    """A thread takes a whole island at a time."""

    archipelago: Archipelago
    states: list[IslandState]
    locks: Ints
    patience: int  # a thread looks for work this often before it sleeps

    @virtual  # so that it is compiled by the calling thread, before the clock starts
    def work(self, thread: int, first: int, last: int) -> int:
        """Run islands `first` to `last` - 1, and others when these must wait."""
        count, idle_rounds, outcome, turns = len(self.states), 0, IDLE, self.archipelago.turns
        while idle_rounds < self.patience:
            done, worked = 0, False
            for offset in range(count):
                if worked and offset >= last - first:
                    break
                index = (first + offset) % count
                if self.lock(index):
                    epoch, turn = self.states[index].epoch, turns.count
                    status = self.tend(index)
                    done += status == DONE
                    worked |= status == THINKING or self.states[index].epoch > epoch or turns.count > turn
                    self.unlock(index)
                worked |= self.assist(thread, index)
            if done == count or self.archipelago.control.halt.is_set():
                return FINISHED
            idle_rounds, outcome = (0, WORKED) if worked else (idle_rounds + 1, outcome)
        return outcome

    @virtual
    def tend(self, index: int) -> int:
        """Take an island as far as it goes, with its lock held. Return the last status of `advance`."""
        archipelago, state = self.archipelago, self.states[index]
        while True:
            status = archipelago.advance(state)
            if status != NEEDS_COSTS:
                return status
            state.evaluator.evaluate(state.island.trials, archipelago.control.halt)

    @virtual
    def assist(self, thread: int, index: int) -> bool:
        """Do what needs no lock for an island, and return whether there was any of it."""
        return False

    @kernel(inline=True)
    def lock(self, index: int) -> bool:
        return not (self.locks[index * SPACING] or exchange(self.locks, index * SPACING, 1))

    @kernel(inline=True)
    def unlock(self, index: int) -> None:
        store_release(self.locks, index * SPACING, 0)


class TrialLoop(ThreadLoop):
    """A thread takes one trial at a time, so that one island can keep all threads busy."""

    evaluators: list[Evaluator]  # by thread
    on_offer: IntRows  # by island, 1 for each trial that no thread has taken yet
    offered: Ints  # by island, the end of the trials that have been put on offer
    generations: Ints  # by island, the generation of those
    in_hand: IntRows  # by thread, the island and the row that it is evaluating, or -1

    @kernel
    def tend(self, index: int) -> int:
        """Take in the costs that have come, and offer the trials that follow."""
        state = self.states[index]
        trials, status = state.island.trials, self.archipelago.advance(state)
        is_fresh = trials.end != self.offered[index] or state.generations != self.generations[index]
        if status == NEEDS_COSTS and is_fresh:
            self.generations[index] = state.generations
            store_release(self.offered, index, trials.end)
            for row in range(trials.cursor, trials.end):
                store_release(self.on_offer[index], row, trials.done[row] == PENDING)
        return status

    @kernel
    def assist(self, thread: int, index: int) -> bool:
        state, on_offer, in_hand = self.states[index], self.on_offer[index], self.in_hand[thread]
        trials, worked = state.island.trials, False
        for row in range(load_acquire(self.offered, index)):
            if on_offer[row] and not self.archipelago.control.halt.is_set() and exchange(on_offer, row, 0):
                in_hand[0], in_hand[1] = index, row
                trials.costs[row] = self.evaluators[thread].measure(trials.points[row], trials.residuals[row])
                in_hand[0] = -1
                store_release(trials.done, row, EVALUATED)
                worked = True
        return worked
