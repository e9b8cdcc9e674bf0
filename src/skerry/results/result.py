"""What a run returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.budget import EXHAUSTED, OUT_OF_EVALUATIONS, REACHED_TARGET, RUNNING, STALLED, UNLIMITED
from skerry.engine.coding import Space
from skerry.engine.history import COLUMNS
from skerry.engine.island_state import IslandState
from skerry.results.viewing import Viewable

_MOST_ALTERNATIVES = 10
_CANDIDATES_PER_ISLAND = 8
_VERDICTS = {
    RUNNING: "is not finished",
    OUT_OF_EVALUATIONS: "used all evaluations",
    REACHED_TARGET: "reached the target",
    STALLED: "stopped improving: the last part of the run found nothing better",
    EXHAUSTED: "tried every solution",
}


@dataclass(frozen=True, eq=False)
class History:
    """The run, sampled at up to 257 epochs. Each array has a row per sample and a column per island."""

    epoch: np.ndarray
    nfev: np.ndarray  # the island's evaluations so far
    best: np.ndarray  # its best feasible cost so far
    mean: np.ndarray  # the mean cost of its population
    diversity: np.ndarray  # the mean distance from its best individual (HD II)
    crossover: np.ndarray  # its three rates
    mutation: np.ndarray
    migration: np.ndarray
    migrants: np.ndarray  # received so far
    messages: np.ndarray
    traffic: np.ndarray  # the migrants of the whole run, by sender (row) and receiver (column)
    strategies: list[str]  # by island


@dataclass(frozen=True, eq=False)
class Alternative:
    x: Any
    fun: float
    distance: float  # from the best solution, in the space's own measure


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Viewable):
    x: Any  # the best solution, or None if nothing was evaluated
    fun: float
    success: bool
    message: str
    nfev: int
    nit: int  # the most generations that an island made
    violation: float  # the sum of the amounts by which `x` misses its constraints' tolerances
    failures: int  # evaluations that gave NaN or failed
    migrants: int = field(repr=False)
    messages: int = field(repr=False)
    seed: int
    seconds: float = field(repr=False)
    method: Any = field(repr=False)  # the settings that ran
    space: Space = field(repr=False)
    max_evals: int | None = field(repr=False)
    target: float | None = field(repr=False)
    history: History = field(repr=False)
    # Good solutions unlike `x` and each other, best first.
    alternatives: list[Alternative] = field(repr=False)
    # For a Program: what the evaluation of `x`, and each failed one, printed and wrote.
    folder: Path | None = field(default=None, repr=False)
    failed_folders: list[Path] = field(default_factory=list, repr=False)


def best_state(archipelago: Archipelago) -> IslandState | None:
    evaluated = [state for state in archipelago.states if state.best.size]
    return min(evaluated, key=lambda state: (state.best.violations[0], state.best.costs[0]), default=None)


def summarise(
    archipelago: Archipelago, space: Space, *, success: bool = True, message: str | None = None, **facts: Any
) -> Result:
    """The result so far. No kernel may be running. The message defaults to the islands' own verdict."""
    states, budget = archipelago.states, archipelago.budget
    message = message or _VERDICTS[states[0].verdict]
    for state in states:
        state.book()
    leader = best_state(archipelago)
    nfev = sum(state.evaluations for state in states)
    failures = sum(state.failures for state in states)
    x, fun, violation = None, np.nan, 0.0
    if leader is not None:
        x = space.solution(leader.best_point.view(space.dtype).copy())
    if leader is None or failures == nfev:
        success = False
        message += "; no evaluation gave a number"
    else:
        fun, violation = float(leader.best.costs[0]), float(leader.best.violations[0])
    if violation:
        success = False
        message += f"; no feasible solution was found: the best misses the constraints by {violation:.3g}"
    elif fun == np.inf:
        success = False
        message += "; the best cost is infinite"
    elif leader and fun > budget.target and (doubt := space.doubt(leader.best_point.view(space.dtype))):
        success = False
        message += f"; {doubt}"
    if success and budget.target > -np.inf and fun <= budget.target:
        message = _VERDICTS[REACHED_TARGET]
    elif success and budget.target > -np.inf:
        success = False
        message += "; the target was not reached"
    return Result(
        space=space,
        max_evals=None if budget.total == UNLIMITED else budget.total,
        target=None if budget.target == -np.inf else budget.target,
        x=x,
        fun=fun,
        success=success,
        message=message,
        nfev=nfev,
        nit=max(state.generations for state in states),
        violation=violation,
        failures=failures,
        migrants=sum(state.migrator.migrants for state in states),
        messages=sum(state.migrator.messages for state in states),
        history=_history(states),
        alternatives=_alternatives(states, leader, space) if leader and np.isfinite(fun) else [],
        **facts,
    )


def _history(states: list[IslandState]) -> History:
    stride = max(state.log.stride for state in states)
    logs = [state.log.rows[: state.log.size : stride // state.log.stride] for state in states]
    samples = min(map(len, logs))
    table = np.empty((len(COLUMNS), samples + 1, len(states)))
    for index, (state, rows) in enumerate(zip(states, logs)):
        state.write_log()
        table[:, :samples, index] = rows[:samples].T
        table[:, samples, index] = state.log.rows[state.log.size]
    traffic = np.column_stack([state.migrator.traffic for state in states])
    strategies = [type(state.island).__name__.removesuffix("Island").lower() for state in states]
    return History(**dict(zip(COLUMNS, table)), traffic=traffic, strategies=strategies)


def _alternatives(states: list[IslandState], leader: IslandState, space: Space) -> list[Alternative]:
    """The best feasible solutions that lie at least the space's `resolution` from all better ones."""
    candidates = [
        (float(group.costs[row]), group.genomes[row])
        for state in states
        for group in (state.best, state.island.archive, state.island.population)
        for row in range(min(group.size, _CANDIDATES_PER_ISLAND))
        if group.violations[row] == 0 and group.costs[row] < np.inf
    ]
    if not candidates:
        return []
    candidates.sort(key=lambda candidate: candidate[0])
    genomes = np.array([genome for _, genome in candidates])
    points: np.ndarray = np.empty((len(candidates), space.dimension), space.dtype)
    leader.island.coding.decode(genomes, points.view(np.int64))
    if "genome" in vars(start := states[0].start):
        points[(genomes == start.genome).all(axis=1)] = start.point.view(space.dtype)
    chosen: list[np.ndarray] = [leader.best_point.view(space.dtype)]
    alternatives = []
    for (cost, _), point in zip(candidates, points):
        gaps = space.separation(np.array(chosen), point)
        if gaps.min() >= space.resolution:
            chosen.append(point)
            alternatives.append(Alternative(space.solution(point.copy()), cost, float(gaps[0])))
            if len(alternatives) == _MOST_ALTERNATIVES:
                break
    return alternatives
