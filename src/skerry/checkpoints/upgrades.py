"""Carrying saved state over to this release. An upgrade is a function on stored data.

After a change to the saved fields of a kind of island, raise its `version`. A field that was added needs
no more, as it keeps the value that a new island has. For any other change, add a function here.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skerry.checkpoints.saved import SavedIsland, SavedRun, Tree
from skerry.engine.control.fuzzy import Rules
from skerry.engine.island import Island
from skerry.engine.plan import Method, Plan, Problem
from skerry.spaces.box import Box
from skerry.strategies.genetic.island import Genetic
from skerry.strategies.genetic.papers import DM_FASPGA

ENGINE_VERSION = 1


def _gauge_by_all_moves(island: SavedIsland) -> SavedIsland:
    """Its shares of uphill moves were those of all kinds."""
    fields = island.fields | {"gauging": np.ones(len(island.fields["successes"]), bool)}
    return SavedIsland(island.kind, 2, fields)


# By the kind and the version that it reads. It returns a later version, or another kind.
UPGRADES: dict[tuple[str | None, int], Callable[[SavedIsland], SavedIsland]] = {
    ("AnnealingIsland", 1): _gauge_by_all_moves,
}

# What classes of settings were called in format 1, whose digests hold the names.
FORMAT_1_NAMES: dict[str, str] = {"MemeticGrouping": "Memetic"}
# They also hold the settings in this order.
FORMAT_1_ORDER = {
    "Genetic": "islands population children topology migration selection control",
    "Annealing": "islands acceptance migration",
    "Memetic": "islands population newcomer_wait sweeps heat crossover_rate topology migration control",
}


def upgraded(island: SavedIsland) -> SavedIsland:
    while later := [
        version for kind, version in UPGRADES if kind == island.kind and version >= island.version
    ]:
        island = UPGRADES[island.kind, min(later)](island)
    return island


def blank_island(kind: str, problem: Problem, earlier: list[Any]) -> Island:
    """An island to restore a saved one into, of a kind that today's plan for the problem may not have."""
    from skerry.strategies.annealing import Annealing
    from skerry.strategies.cma.island import Cma
    from skerry.strategies.de import Differential
    from skerry.strategies.exhaustive import exhaustive_plan
    from skerry.strategies.local.coordinates import CoordinateIsland
    from skerry.strategies.local.descent import DescentIsland
    from skerry.strategies.local.framed import FramedIsland
    from skerry.strategies.local.sqp import SqpIsland
    from skerry.strategies.models.roles import NoiseScoutIsland, OpeningIsland, RelayIsland
    from skerry.strategies.models.trust import TrustRegionIsland

    box: Any = problem.space
    makers: dict[str, Callable[[], Any]] = {
        "DescentIsland": lambda: DescentIsland(box),
        "SqpIsland": lambda: SqpIsland(box, problem.constraints),
        "FramedIsland": lambda: FramedIsland(problem, box),
        "CoordinateIsland": lambda: CoordinateIsland(box),
        "TrustRegionIsland": lambda: TrustRegionIsland(problem, box),
        "OpeningIsland": lambda: OpeningIsland(problem, box, 0),
        "NoiseScoutIsland": lambda: NoiseScoutIsland(problem, box, None),
        "RelayIsland": lambda: RelayIsland(box, earlier[-1]),
        "CmaIsland": lambda: Cma().plan(problem).islands[0],
        "DifferentialIsland": lambda: Differential().plan(problem).islands[0],
        "AnnealingIsland": lambda: Annealing().plan(problem).islands[0],
        "ExhaustiveIsland": lambda: exhaustive_plan(problem, box).islands[0],  # type: ignore[union-attr]
    }
    return makers[kind]()


def as_in_format_1(method: Any) -> Iterator[Any]:
    """The settings that the same call may have stood for when format 1 was written."""
    yield method
    if getattr(method, "parallel", None) == 1:
        yield dataclasses.replace(method, parallel=None)
    if isinstance(method, Genetic):
        yield from _before_dm_faspga_was_retuned(method)


def _before_dm_faspga_was_retuned(method: Genetic) -> Iterator[Genetic]:
    """Each value that is the preset's may have come from it, or have been the user's own."""
    controls = [method.control]
    if method.control and DM_FASPGA.control:
        rules, preset = method.control.rules, DM_FASPGA.control.rules
        old = Rules(mutation=((0.45, 0.85, 1.6), (0.35, 0.7, 1.3), (0.3, 0.55, 1.1)))
        tables = {name: vars(old)[name] for name, table in vars(rules).items() if table == vars(preset)[name]}
        controls.append(dataclasses.replace(method.control, rules=dataclasses.replace(rules, **tables)))
        if method.control.inputs == DM_FASPGA.control.inputs:
            controls += [dataclasses.replace(each, inputs=("RP", "HD")) for each in controls if each]
    for control in controls:
        for focus in {method.focus, 0.9 if method.focus == DM_FASPGA.focus else method.focus}:
            yield dataclasses.replace(method, control=control, focus=focus)


def format_1_schedule(saved: SavedRun, method: Method, plan: Plan) -> Plan:
    """Format 1 holds no schedule. Today's stands in, but for `auto` in a box, whose islands have changed."""
    is_exhaustive = saved.islands[0].kind == "ExhaustiveIsland"
    solutions = len(plan.islands[0].table.genomes) if is_exhaustive else None  # type: ignore[attr-defined]
    plan = dataclasses.replace(plan, turns=0, checks_noise=False, width=1, solutions=solutions)
    if is_exhaustive or not (isinstance(plan.space, Box) and hasattr(method, "adaptive")):
        return plan
    auto: Any = method
    genes, width = plan.islands[0].coding.genes, auto.parallel or 1
    per_epoch = max(8, min((saved.header.sized_for or math.inf) / 50, 10 * genes + 50, 2000), 3 * width)
    patience = min(2000 * (genes + 1), 50_000 + 100 * genes)
    return dataclasses.replace(
        plan,
        opening=max(2 * len(plan.islands), 4 * width if width > 2 else 0),
        per_epoch=int(per_epoch),
        patience=patience,
        longest_wait=2 * patience,
        cycle=None,
        migration=dataclasses.replace(auto.migration, delay=max(auto.migration.delay, 4 if width > 2 else 1)),
        topology="complete",
        adaptive=auto.adaptive,
    )


def format_1_engine(saved: SavedRun, plan: Plan, total: int, fresh: Tree) -> Tree:
    """The engine's fields. If they are not those of the plan's schedule, all islands begin an epoch afresh.

    `fresh` holds the fields of an engine that has not begun.
    """
    fields = saved.engine["fields"]
    states, old_boxes, boxes = fields["states"], fields["mailboxes"], fresh["mailboxes"]

    def is_on_schedule(books: Tree) -> bool:
        grants = (books["epoch"] + books["in_epoch"]).item()
        return bool(books["granted"] == (grants and min(total, plan.opening + (grants - 1) * plan.per_epoch)))

    if old_boxes["offers"]["genomes"].shape == boxes["offers"]["genomes"].shape and all(
        map(is_on_schedule, states)
    ):
        return fields
    paid = sum(
        (books["evaluations"] + island.fields["trials"]["end"] - books["booked"]).item()
        for books, island in zip(states, saved.islands)
    )
    epoch = max(1, paid // plan.per_epoch)
    news = [
        (
            *(
                (books["best"]["costs"][0], books["best"]["violations"][0])
                if books["best"]["size"]
                else (math.inf,) * 2
            ),
            1.0,
        )
        for books in states
    ]
    restarted = {"epoch": epoch, "in_epoch": False, "credit": 0, "granted": paid, "leader_since": paid}
    counts = ("rng", "traffic", "migrants", "messages")
    return {
        "states": [
            books | restarted | {"migrator": {name: books["migrator"][name] for name in counts}}
            for books in states
        ],
        "mailboxes": {
            "posted": np.full(len(states), epoch),
            "bulletins": np.resize(np.array(news), boxes["bulletins"].shape),
        },
    }
