"""From a method's settings to an archipelago that is ready to run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from skerry.engine.archipelago import Archipelago, RunControl
from skerry.engine.budget import UNLIMITED, Budget
from skerry.engine.coding import Space
from skerry.engine.control.fuzzy import FuzzyControl
from skerry.engine.evaluation import Constraints, Evaluator, Halt
from skerry.engine.history import HistoryLog
from skerry.engine.individuals import Individuals
from skerry.engine.island import Controller, Island
from skerry.engine.island_state import IslandState, Start
from skerry.engine.migration.mailboxes import Mailboxes, Migrator
from skerry.engine.migration.policies import Migration
from skerry.engine.migration.routes import Routes
from skerry.engine.migration.topology import Topology, hop_distances
from skerry.errors import InputError

MAX_ISLANDS = 4096
MAX_GENES = 2**29  # 4 GiB, over all populations, trials and migrants


@dataclass(frozen=True)
class Problem:
    """What a method may know when it sizes itself."""

    space: Space
    max_evals: int | None = None
    start: np.ndarray | None = None  # a point
    constraints: Constraints = field(default_factory=Constraints.none)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A method's answer to a problem. Counts of evaluations are over all islands together."""

    space: Space  # the problem's, perhaps recoded
    islands: list[Island]
    opening: int  # the evaluations of the first epoch
    per_epoch: int  # those of each later one; migrants and bulletins go out once an epoch
    patience: int  # with no limit on evaluations or time, stop after this many that bring nothing better
    # A long run waits as long again as its last gain took, up to this: noise brings small gains for ever.
    longest_wait: int = UNLIMITED
    migration: Migration
    topology: Topology = "ring"
    control: FuzzyControl | None = None
    solutions: int | None = None  # if the islands try each solution once, how many there are
    adaptive: bool = False  # share each epoch's evaluations by the islands' claims
    cycle: int | None = None  # with no limit on evaluations, the first cycle of the schedules; else patience


@runtime_checkable
class Method(Protocol):
    """Frozen settings. `repr` must say all that defines them: checkpoints are matched by it."""

    def plan(self, problem: Problem) -> Plan: ...


def choose_method(method: object, named: Mapping[str, Any], kinds: Any) -> Any:
    """The settings that a name stands for, or `method` itself if it is of one of the `kinds`."""
    found = named.get(method.lower().replace("_", "-")) if isinstance(method, str) else method
    if not isinstance(found, kinds) or isinstance(found, type):
        raise InputError(f"unknown method {method!r}; use {', '.join(named)}, or settings like theirs")
    return found


def check_size(individuals: int, genes: int) -> None:
    """Refuse, before anything is allocated, what would not fit."""
    if individuals * max(genes, 8) > MAX_GENES:
        raise InputError(
            f"{individuals:,} individuals of {genes:,} genes exceed the limit of {MAX_GENES:,} genes in all; "
            "use fewer or smaller islands"
        )


def assemble(
    problem: Problem,
    plan: Plan,
    *,
    seed: int,
    target: float | None = None,
    stop_when_stalled: bool = False,
    make_evaluator: Callable[[], Evaluator] | None = None,
) -> Archipelago:
    count, genes = len(plan.islands), plan.islands[0].coding.genes
    places = max(len(island.population.costs) for island in plan.islands)
    places = min(places, plan.migration.most or places)
    routes = plan.migration.routes(hop_distances(plan.topology, count), places)
    check_size(count * (routes.guest_capacity() + 2 * plan.migration.delay * places), genes)
    keys = np.random.SeedSequence(seed).generate_state(1 + 2 * count, np.uint64).tolist()
    routes.key = keys.pop(0)
    states = [_island_state(problem, plan, routes, index) for index in range(count)]
    for state, island_key, migrator_key in zip(states, keys[::2], keys[1::2]):
        state.island.rng.position, state.migrator.rng.position = island_key, migrator_key
        if make_evaluator:
            state.evaluator = make_evaluator()
    budget = Budget(
        total=plan.solutions or problem.max_evals or UNLIMITED,
        is_exhaustive=plan.solutions is not None,
        opening=plan.opening,
        per_epoch=plan.per_epoch,
        cycle=problem.max_evals or plan.cycle or plan.patience,
        target=-math.inf if target is None else target,
        patience=plan.patience if stop_when_stalled else UNLIMITED,
        longest_wait=plan.longest_wait,
        adaptive=plan.adaptive,
        census=plan.adaptive or stop_when_stalled or target is not None,
    )
    return Archipelago(
        states=states,
        mailboxes=Mailboxes(plan.migration, routes, genes),
        budget=budget,
        control=RunControl(horizon=UNLIMITED, halt=Halt()),
    )


def _island_state(problem: Problem, plan: Plan, routes: Routes, index: int) -> IslandState:
    island, space = plan.islands[index], plan.space
    genes, batch_size = island.coding.genes, len(island.trials.costs)
    island.guests = Individuals.empty(routes.guest_capacity(), genes)
    island.trials.points = np.zeros((batch_size, space.dimension), np.int64)
    island.trials.residuals = np.zeros((batch_size, len(problem.constraints.tolerance)))
    island.rates.migration = plan.migration.rate
    island.leader_cost = island.leader_violation = math.inf
    start = Start()
    if index == 0 and problem.start is not None:
        start = Start(genome=space.genome(problem.start).view(np.int64), point=problem.start.view(np.int64))
    return IslandState(
        index=index,
        island=island,
        constraints=problem.constraints,
        controller=plan.control.controller() if plan.control else Controller(),
        migrator=Migrator(index, routes, len(island.population.costs)),
        log=HistoryLog(),
        start=start,
        best=Individuals.empty(1, genes),
        best_point=np.zeros(space.dimension, np.int64),
    )
