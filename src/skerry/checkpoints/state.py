"""Between a running archipelago and what is saved of it. Checkpoints and pickled optimisers share this."""

import dataclasses
import json
import math
from typing import Any

import numpy as np

from skerry.checkpoints import upgrades
from skerry.checkpoints.saved import CheckpointHeader, SavedIsland, SavedRun, Tree
from skerry.checkpoints.trees import check_sizes, restore, to_tree
from skerry.engine.archipelago import Archipelago
from skerry.engine.assembly import Assembly
from skerry.engine.budget import RUNNING
from skerry.engine.island import Island
from skerry.engine.migration import policies
from skerry.engine.plan import Method, Plan, Problem, width_for
from skerry.engine.record import RecordRows
from skerry.engine.standing import Best, best_of, counts_of, errands_of, evaluations_of

_SCHEDULE = (
    "opening",
    "per_epoch",
    "patience",
    "longest_wait",
    "solutions",
    "adaptive",
    "cycle",
    "turns",
    "checks_noise",
    "width",
)


def capture(assembly: Assembly, seconds: float, sized_for: int | None) -> SavedRun:
    """No kernel may be running. The arrays are the archipelago's own, not copies."""
    archipelago, problem, plan = assembly.archipelago, assembly.problem, assembly.plan
    record, states, turns = archipelago.record, archipelago.states, archipelago.turns
    for state in states:
        state.book()
    granted = max(state.granted for state in states)
    header = CheckpointHeader(
        seed=assembly.seed,
        seconds=seconds,
        nfev=counts_of(states)[0],
        max_evals=problem.max_evals,
        sized_for=sized_for,
        granted=max(granted, turns.released) if turns.are_taken else granted + turns.extra,
        width=problem.width,
    )
    kept = {
        "settings": repr(assembly.method),
        "mapping": getattr(problem.space, "mapping", None),
        "history": [to_tree(state.log) for state in states],
        "witness": _witness(archipelago),
        "evaluations": record.rows()._asdict(),
        "known": record.known,
        "causes": [[np.frombuffer(point, np.int64), cause] for point, cause in record.causes.items()],
        "populations": [_in_points(state.island, problem.space.dimension) for state in archipelago.islands],
    }
    engine = {
        "version": upgrades.ENGINE_VERSION,
        "schedule": _schedule(plan),
        "limits": _limits(archipelago),
        "record_rows": len(record.costs),
        "shared": {
            "genomes": record.genomes[: record.shared],
            "is_settled": record.is_settled[: record.shared],
        },
        "fields": to_tree(archipelago, without=("island", "log")),
        "errands": (errands := errands_of(states)) and to_tree(errands),
    }
    islands = [
        SavedIsland(type(each).__name__, each.version, to_tree(each, without=("front",)))
        for each in plan.islands
    ]
    return SavedRun(header, kept, engine, islands, source_format=2)


def _witness(archipelago: Archipelago) -> Tree | None:
    """The best that this run evaluated itself, which a resumed run evaluates again."""
    best, record = best_of(archipelago.states), archipelago.record
    if archipelago.has_front:
        return _witness_of_front(archipelago)
    if best.point is not None and record.known and 0 <= record.find(best.point) < record.known:
        rows = evaluations_of(archipelago)
        rows = rows.take(rows.ranking()[:1])
        best = Best.among(list(map(Best, rows.violations.tolist(), rows.costs.tolist(), rows.points)))
    if best.point is None or best.cost == best.violation == math.inf:
        return None
    return best._asdict() | {"noise": archipelago.states[0].island.noise}


def _witness_of_front(archipelago: Archipelago) -> Tree | None:
    rows, objectives = evaluations_of(archipelago), len(archipelago.front.values)
    rows = rows.take(np.flatnonzero(rows.violations < math.inf)[-1:])
    if not len(rows.costs):
        return None
    cost, *others = rows.values(objectives)[0].tolist()
    return {"point": rows.points[0], "cost": cost, "violation": float(rows.violations[0]), "others": others}


def _in_points(island: Island, dimension: int) -> Tree:
    population, size = island.population, island.population.size
    points = np.zeros((size, dimension), np.int64)
    island.coding.decode(population.genomes[:size], points)
    return {"points": points, "costs": population.costs[:size], "violations": population.violations[:size]}


def _schedule(plan: Plan) -> Tree:
    """What is the user's own, such as a function for the topology, comes from the method again."""
    schedule = {name: getattr(plan, name) for name in _SCHEDULE}
    if isinstance(plan.topology, str):
        schedule["topology"] = plan.topology
    if type(plan.migration).__module__ == policies.__name__:
        schedule["migration"] = [type(plan.migration).__name__, vars(plan.migration)]
    return json.loads(json.dumps(schedule, default=lambda number: number.item()))


def _limits(archipelago: Archipelago) -> list[float]:
    budget = archipelago.budget
    return [budget.most, budget.target, budget.patience]


def resumed_problem(problem: Problem, method: Method, saved: SavedRun) -> Problem:
    """With what the run settled when it began: its width, its known evaluations, and the map of its space."""
    space: Any = problem.space
    if saved.record["mapping"] and hasattr(space, "mapped"):
        space = space.mapped(saved.record["mapping"])
    known = None
    if count := saved.record.get("known"):
        known = RecordRows(**saved.record["evaluations"]).take(slice(count))
    width = saved.header.width or width_for(method, 1)
    return dataclasses.replace(problem, space=space, width=width).knowing(known)


def rebuild(saved: SavedRun, problem: Problem, method: Method, **settings: Any) -> Assembly:
    """The islands and the schedule are the saved ones. The method only lends what belongs to the problem.

    `problem` comes from `resumed_problem`, and the settings are those of `Assembly.of`. What does not fit
    raises ValueError, TypeError or LookupError.
    """
    sized = dataclasses.replace(problem, max_evals=saved.header.sized_for)
    kept, plan = list(map(upgrades.upgraded, saved.islands)), method.plan(sized)
    plan = dataclasses.replace(plan, islands=_islands(kept, plan.islands, sized))
    is_format_1 = saved.engine["version"] == 0
    if is_format_1:
        plan = upgrades.format_1_schedule(saved, method, plan)
    else:
        schedule = dict(saved.engine["schedule"])
        if migration := schedule.get("migration"):
            schedule["migration"] = getattr(policies, migration[0])(**migration[1])
        plan = dataclasses.replace(plan, **schedule)
    assembly = Assembly.of(problem, method, plan, seed=saved.header.seed, **settings)
    archipelago, fields = assembly.archipelago, saved.engine["fields"]
    if is_format_1:
        total = min(archipelago.budget.total, saved.header.max_evals or archipelago.budget.total)
        fields = upgrades.format_1_engine(saved, plan, total, to_tree(archipelago, without=("island",)))
    restore(archipelago, fields, may_resize=False)
    # Again, as the engine has equipped the islands since.
    for island, stored in zip(plan.islands, kept):
        restore(island, stored.fields)
        check_sizes(island, island.coding.genes)
    for state, log in zip(archipelago.states, saved.record["history"], strict=True):
        restore(state.log, log, may_resize=False)
    if errands := errands_of(archipelago.states):
        restore(errands, saved.engine["errands"])
    if not is_format_1:
        _restore_record(archipelago, saved)
    if saved.engine.get("limits") != _limits(archipelago):
        for state in archipelago.states:
            state.verdict = RUNNING
        if errands:
            errands.reopen()
    return assembly


def _islands(kept: list[SavedIsland], planned: list[Island], problem: Problem) -> list[Island]:
    islands: list[Island] = []
    unused = list(planned)
    for stored in kept:
        island = next((each for each in unused if stored.kind in (None, type(each).__name__)), None)
        if island is None:
            island = upgrades.blank_island(stored.kind or "", problem, islands)
        else:
            unused.remove(island)
        if stored.version > island.version:
            raise ValueError(f"{stored.kind} is from a later release")
        restore(island, stored.fields, may_resize=stored.kind is not None)
        islands.append(island)
    return islands


def _restore_record(archipelago: Archipelago, saved: SavedRun) -> None:
    record = archipelago.record
    if saved.engine["record_rows"] > len(record.costs):
        record.enlarge(archipelago.budget.most)
    record.put_rows(0, RecordRows(**saved.record["evaluations"]))
    record.share(**saved.engine["shared"])
    record.causes.update({point.tobytes(): cause for point, cause in saved.record["causes"]})
