"""An island: a population and the strategy that makes its next generation."""

from typing import Any

from skerry.compiled import Rng, Struct, kernel, virtual
from skerry.engine.coding import Coding
from skerry.engine.evaluation import Batch
from skerry.engine.individuals import Individuals
from skerry.engine.record import Record

_ARCHIVE_SIZE = 8


class Rates(Struct):
    crossover: float  # the share of children that have two parents
    mutation: float  # the mean number of changes to a child
    migration: float  # the share of the population that is offered to other islands


class Island(Struct):
    """A strategy is a subclass that replaces `ask` and `tell`.

    All its state is in its fields and all its randomness comes from `rng`, so that checkpoints, threads
    and MPI work without its help.
    """

    rng: Rng
    coding: Coding
    population: Individuals  # sorted, best first; migrants leave from here and may settle here
    trials: Batch
    guests: Individuals  # visitors, present for one call of ask()
    archive: Individuals  # good solutions that have left the population, as before a restart
    rates: Rates
    progress: float  # from 0 to 1 over the run, or over each of ever longer cycles if it has no budget
    claim: float  # in an adaptive plan, islands share each epoch's evaluations in proportion to this
    leader_cost: float  # in an adaptive plan, the best that any island is known to have found
    leader_violation: float
    record: Record  # read only its shared rows
    noise: float  # the standard deviation of the cost at one point, once that is found not to be 0
    recommended: Individuals  # under noise, the one solution that it believes best, if it has a view

    first_claim = 1.0  # what counts in place of `claim` until the first bulletins arrive
    version = 1  # of the saved fields; see checkpoints/upgrades.py

    def __init__(self, coding: Coding, population_size: int, batch_size: int, **fields: Any) -> None:
        super().__init__(
            **{
                "rng": Rng(),
                "coding": coding,
                "population": Individuals.empty(population_size, coding.genes),
                "trials": Batch.empty(batch_size, coding.genes),
                "archive": Individuals.empty(_ARCHIVE_SIZE, coding.genes),
                "recommended": Individuals.empty(1, coding.genes),
                "rates": Rates(),
                "claim": 1.0,
                **fields,
            }
        )

    def notice_noise(self, deviation: float) -> None:
        self.noise = deviation

    @virtual
    def ask(self) -> None:
        """Write the next candidates to `trials.genomes`, and their number to `trials.size`.

        Return within a tenth of a second or so: to take longer, leave the size 0 and be called again.
        Starting points replace the first trials of the first batch. Where islands take turns, a trial that
        keeps repeating earlier ones may be replaced by a new one nearby.
        """

    @virtual
    def tell(self) -> None:
        """Learn from the trials, which are all evaluated. NaN has become infinite cost and violation."""

    @virtual
    def standing(self, best_cost: float) -> float:
        """What it tells the others, given its best cost. A run stalls when no island's falls."""
        return best_cost

    @kernel
    def remember(self, source: Individuals, row: int) -> None:
        """Keep a solution in the archive, in place of the worst one if it is full."""
        archive = self.archive
        if archive.size < _ARCHIVE_SIZE:
            archive.size += 1
            archive.put(archive.size - 1, source, row)
            return
        worst = 0
        for other in range(1, archive.size):
            if archive.beats(worst, archive, other):
                worst = other
        if source.beats(row, archive, worst):
            archive.put(worst, source, row)


class Controller(Struct):
    """Sets an island's rates after each generation. This one leaves them as they are."""

    @virtual
    def update(self, island: Island) -> None:
        pass
