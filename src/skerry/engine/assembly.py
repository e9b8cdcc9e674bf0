"""From a plan to an archipelago that is ready to run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.engine.archipelago import Archipelago, RunControl
from skerry.engine.budget import UNLIMITED, Budget
from skerry.engine.errands import Errands
from skerry.engine.evaluation import Evaluator, Halt
from skerry.engine.history import HistoryLog
from skerry.engine.individuals import Individuals
from skerry.engine.island import Controller, Island
from skerry.engine.island_state import IslandState, StartingPoints
from skerry.engine.migration.mailboxes import Mailboxes, Migrator
from skerry.engine.migration.routes import Routes
from skerry.engine.migration.topology import hop_distances
from skerry.engine.plan import Method, Plan, Problem, check_size
from skerry.engine.python_island import PythonIsland
from skerry.engine.recall import REPEATS_SAVED
from skerry.engine.record import SHARED_RECORD, Record
from skerry.engine.seeding import genomes_of, seed_islands
from skerry.engine.turns import NOBODY, Turns
from skerry.errors import InputError

_MOST_SEEDS = 256


@dataclass(frozen=True)
class Assembly:
    """An archipelago, and what it was made from."""

    problem: Problem
    method: Method
    plan: Plan
    seed: int
    archipelago: Archipelago

    @classmethod
    def of(cls, problem: Problem, method: Method, plan: Plan, *, seed: int, **settings: Any) -> "Assembly":
        """The settings are those of `assemble`."""
        return cls(problem, method, plan, seed, assemble(problem, plan, seed=seed, **settings))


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
    starts = _starts(problem, plan)
    errand_starts = starts if len(starts) > 1 else starts[:0]
    has_errands = plan.checks_noise or plan.width > 1 or len(errand_starts) > 0
    record = _record(problem, plan, is_shared=has_errands or plan.turns > 0)
    islands: list[Island] = list(plan.islands)
    if has_errands:
        unknown = np.array([record.find(point) < 0 for point in errand_starts], bool)
        islands.append(errands := Errands(plan.space, errand_starts[unknown], plan.width, plan.checks_noise))
    turns = _turns(plan, record, first=count if has_errands else 0 if plan.turns else NOBODY)
    routes.key, *keys = np.random.SeedSequence(seed).generate_state(1 + 2 * len(islands), np.uint64).tolist()
    states = [_island_state(problem, plan, routes, record, *numbered) for numbered in enumerate(islands)]
    for state, island_key, migrator_key in zip(states, keys[::2], keys[1::2]):
        state.island.rng.position, state.migrator.rng.position = island_key, migrator_key
        if isinstance(state.island, PythonIsland):
            state.island.begin()
        if make_evaluator:
            state.evaluator = make_evaluator()
        if turns.are_taken:
            state.operators = plan.space.operators()
    archipelago = Archipelago(
        states=states,
        mailboxes=Mailboxes(plan.migration, routes, genes),
        budget=_budget(problem, plan, record, target, stop_when_stalled),
        turns=turns,
        record=record,
        control=RunControl(horizon=UNLIMITED, halt=Halt(), paused_at=-1),
    )
    if plan.front:
        archipelago.front = plan.front
    elif problem.objectives:
        raise InputError("this method takes one objective; for several, use auto, nsga2 or their settings")
    _seed(archipelago, plan, starts)
    if has_errands:
        errands.attach(archipelago)
    return archipelago


def _starts(problem: Problem, plan: Plan) -> np.ndarray:
    """The distinct starting points, as words. A plan that tries every solution needs only the first."""
    starts = problem.own_starts
    distinct = {point.tobytes(): point for point in starts[: 1 if plan.solutions else None].view(np.int64)}
    return np.array(list(distinct.values()), np.int64).reshape(-1, problem.space.dimension)


def _record(problem: Problem, plan: Plan, is_shared: bool) -> Record:
    dimension, residuals = problem.space.dimension, len(problem.constraints.tolerance)
    most = problem.max_evals or UNLIMITED
    known = len(problem.known.costs) if problem.known else 0
    starts = 0 if problem.starts is None else len(problem.starts)
    shared = min(SHARED_RECORD.rows_of(dimension, residuals), 2 * plan.turns if plan.width == 1 else most)
    shared = min(most, max(shared, 2 * starts, 8)) if is_shared else 0
    rows = max(shared, min(most, problem.record_limit.rows_of(dimension, residuals)))
    record = Record(known + rows, known + shared, dimension, plan.islands[0].coding.genes, residuals)
    if problem.known:
        record.known = known
        record.put_rows(0, problem.known)
        record.share(genomes_of(plan.space, problem.known.points))
    return record


def _turns(plan: Plan, record: Record, first: int) -> Turns:
    until = plan.turns
    if plan.width > 1 or (plan.solutions and first != NOBODY):
        until = UNLIMITED
    elif until <= SHARED_RECORD.rows:
        until = min(until, max(8, record.room_under(SHARED_RECORD)))
    return Turns(first, until, plan.width)


def _budget(problem: Problem, plan: Plan, record: Record, target: float | None, may_stall: bool) -> Budget:
    total = most = problem.max_evals or UNLIMITED
    if plan.solutions:
        total = plan.solutions - int(np.count_nonzero(record.table))
    claims = [island.first_claim for island in plan.islands]
    return Budget(
        first_claims=np.array(claims if plan.adaptive and min(claims) < max(claims) else [], float),
        most=most,
        total=min(total, most),
        is_exhaustive=plan.solutions is not None and total <= most,
        opening=plan.opening,
        per_epoch=plan.per_epoch,
        cycle=problem.max_evals or plan.cycle or plan.patience,
        target=-math.inf if target is None else target,
        patience=plan.patience if may_stall else UNLIMITED,
        longest_wait=plan.longest_wait,
        adaptive=plan.adaptive,
        census=plan.adaptive or may_stall or target is not None,
    )


def _seed(archipelago: Archipelago, plan: Plan, starts: np.ndarray) -> None:
    """One starting point is evaluated by the first island. Several are errands; the best seed all."""
    own = starts if len(starts) == 1 else starts[:0]
    seeds = (
        0
        if plan.solutions or plan.front
        else min(_MOST_SEEDS, archipelago.record.known + len(starts) - len(own))
    )
    points = np.pad(own, ((0, seeds), (0, 0)))
    genomes = np.zeros((len(points), plan.islands[0].coding.genes), np.int64)
    if len(own):
        genomes[:1] = genomes_of(plan.space, own)
    archipelago.starts = StartingPoints(genomes=genomes, points=points, size=len(own))
    if archipelago.record.known:
        seed_islands(archipelago, len(own))


def _island_state(
    problem: Problem, plan: Plan, routes: Routes, record: Record, index: int, island: Island
) -> IslandState:
    genes, dimension = island.coding.genes, plan.space.dimension
    island.guests, island.record = Individuals.empty(routes.guest_capacity(), genes), record
    island.trials.equip(dimension, len(problem.constraints.tolerance))
    island.rates.migration = plan.migration.rate
    island.leader_cost = island.leader_violation = math.inf
    return IslandState(
        index=index,
        island=island,
        constraints=problem.constraints,
        controller=plan.control.controller() if plan.control else Controller(),
        migrator=Migrator(index, routes, len(island.population.costs)),
        log=HistoryLog(),
        free_repeats=REPEATS_SAVED + record.known,
        best=Individuals.empty(1, genes),
        best_point=np.zeros(dimension, np.int64),
    )
