"""What islands leave for each other at the end of an epoch, and how migrants leave and settle."""

import numpy as np

from skerry.compiled import Flags, FloatRows, Floats, Ints, Rng, Struct, kernel
from skerry.engine.individuals import Individuals
from skerry.engine.island import Island
from skerry.engine.migration.policies import Migration
from skerry.engine.migration.routes import Routes

COST, VIOLATION, CLAIM = range(3)  # the columns of a bulletin


class MigrationRules(Struct, saved=False):
    delay: int
    leave_by_roulette: bool
    settle: bool
    settle_by_roulette: bool


class Mailboxes(Struct):
    """A ring of boxes for each island. What is posted in epoch e is read at the start of e + delay."""

    rules: MigrationRules
    routes: Routes
    posted: Ints  # by island, the number of epochs that it has finished
    offers: Individuals  # `routes.places` rows for each box
    offered: Ints  # by box, the number of rows in use
    bulletins: FloatRows  # by box, the island's best so far and its claim

    def __init__(self, migration: Migration, routes: Routes, genes: int) -> None:
        islands = len(routes.hops)
        # An island runs at most `delay` epochs ahead of the slowest, which reads `delay` epochs back.
        boxes = 2 * migration.delay * islands
        super().__init__(
            rules=MigrationRules(
                delay=migration.delay,
                leave_by_roulette=migration.departure == "roulette",
                settle=migration.arrival != "visit",
                settle_by_roulette=migration.arrival == "roulette",
            ),
            routes=routes,
            posted=np.zeros(islands, np.int64),
            offers=Individuals.empty(boxes * routes.places, genes),
            offered=np.zeros(boxes, np.int64),
            bulletins=np.zeros((boxes, 3)),
        )

    @kernel(inline=True)
    def box(self, epoch: int, sender: int) -> int:
        return epoch % (2 * self.rules.delay) * len(self.posted) + sender


class RouletteWheel(Struct, saved=False):
    """Roulette without replacement over a sorted population."""

    weights: Floats
    taken: Flags

    @kernel
    def prepare(self, population: Individuals, favour_fit: bool) -> None:
        """Weigh by distance from the worst (Li, eq. 1) or the best (eq. 2); by rank if there is no scale."""
        last = population.size - 1
        best, worst = population.costs[0], population.costs[last]
        by_rank = population.violations[last] > 0.0 or not (worst - best) * population.size < np.inf
        for row in range(population.size):
            if by_rank:
                self.weights[row] = last - row if favour_fit else row
            else:
                self.weights[row] = (
                    worst - population.costs[row] if favour_fit else population.costs[row] - best
                )
            self.taken[row] = False

    @kernel(reorder=True)
    def spin(self, first: int, size: int, rng: Rng) -> int:
        """Take one of the rows from `first` to `size` - 1 that are left. If none has weight, any one."""
        total = 0.0
        for row in range(size):
            total += self.weights[row]
        chosen, mark = -1, rng.random() * total
        for row in range(first, size):
            if self.weights[row] > 0.0 and mark >= 0.0:
                chosen = row
                mark -= self.weights[row]
        while chosen < 0 or self.taken[chosen]:
            chosen = first + rng.below(size - first)
        self.weights[chosen], self.taken[chosen] = 0.0, True
        return chosen


class Migrator(Struct):
    """One island's side of migration."""

    index: int
    rng: Rng
    wheel: RouletteWheel
    chances: Floats
    picked: Ints
    traffic: Ints  # by sender, the migrants received
    migrants: int
    messages: int

    scratch_fields = ("chances", "picked")

    def __init__(self, index: int, routes: Routes, population_size: int) -> None:
        super().__init__(
            index=index,
            rng=Rng(),
            wheel=RouletteWheel(weights=np.zeros(population_size), taken=np.zeros(population_size, bool)),
            chances=np.zeros(len(routes.fixed)),
            picked=np.zeros(routes.places, np.int64),
            traffic=np.zeros(len(routes.hops), np.int64),
        )

    @kernel
    def offer(self, mailboxes: Mailboxes, epoch: int, island: Island) -> None:
        population, box = island.population, mailboxes.box(epoch, self.index)
        wanted = int(island.rates.migration * population.size + self.rng.random())
        count = min(wanted, population.size, mailboxes.routes.places)
        by_roulette = mailboxes.rules.leave_by_roulette and 0 < count < population.size
        if by_roulette:
            self.wheel.prepare(population, True)
        for place in range(count):
            row = self.wheel.spin(0, population.size, self.rng) if by_roulette else place
            mailboxes.offers.put(box * mailboxes.routes.places + place, population, row)
        mailboxes.offered[box] = count

    @kernel
    def receive(self, mailboxes: Mailboxes, epoch: int, progress: float, guests: Individuals) -> None:
        """Take in what was sent in `epoch`. Guests who have not been met yet are sent away."""
        routes = mailboxes.routes
        routes.chances(progress, self.chances)
        guests.size = 0
        for sender in range(len(mailboxes.posted)):
            count = routes.pick(epoch, sender, self.index, self.chances, self.picked)
            if count == 0:
                continue
            box, before = mailboxes.box(epoch, sender), guests.size
            for place in self.picked[:count]:
                if place < mailboxes.offered[box] and guests.size < len(guests.costs):
                    guests.put(guests.size, mailboxes.offers, box * routes.places + place)
                    guests.size += 1
            self.messages += 1
            self.migrants += guests.size - before
            self.traffic[sender] += guests.size - before

    @kernel
    def settle(self, mailboxes: Mailboxes, island: Island) -> None:
        """Let the guests replace members of the population, though never its best."""
        population, size = island.population, island.population.size
        count = min(island.guests.size, size - 1)
        if count <= 0:
            return
        if mailboxes.rules.settle_by_roulette:
            self.wheel.prepare(population, False)
            for _ in range(count):
                self.wheel.spin(1, size, self.rng)
            kept = 0
            for row in range(size):
                if not self.wheel.taken[row]:
                    population.put(kept, population, row)
                    kept += 1
        population.size = size - count
        population.absorb(island.guests, size)
        island.guests.size = 0
