"""Converting a file of format 1, which holds the raw fields of the engine and the islands by dotted name."""

import math
from typing import Any

import numpy as np

from skerry.checkpoints.saved import CheckpointHeader, SavedIsland, SavedRun, Tree
from skerry.errors import check_count, check_number

_RENAMED = {"stations": "states", "harbour": "migrator", "post": "mailboxes", "record": "run_best"}
# The file names no kinds. The first of these fields that an island has tells its kind.
_KINDS = {
    "curvature": "DescentIsland",
    "hessian": "SqpIsland",
    "axes": "CoordinateIsland",
    "gaussian": "CmaIsland",
    "retired": "DifferentialIsland",
    "visitor": "ExhaustiveIsland",
    "first_acceptance": "AnnealingIsland",
}
# Nor does it hold the islands' claims on the budget, which were these.
_CLAIMS = {
    "DescentIsland": (0.07, 20.0, 0.6, 15.0),
    "SqpIsland": (3.0, 20.0, 3.0, 15.0),
    "CoordinateIsland": (0.01, 10.0, 0.02, 1.0),
    "CmaIsland": (1.0, 1.0, 1.0, 2.0),
    "DifferentialIsland": (0.2, 0.2, 1.0, 1.0),
}
_TYPES = ("<f8", "<i8", "<u8", "<i4", "|u1", "|b1")


def convert(facts: Tree, state: np.ndarray) -> SavedRun:
    """The file has no checksum, so all that can be checked is."""
    tree = _unflatten(facts["arrays"], state)
    states = [tree["states"][str(index)] for index in range(len(tree["states"]))]
    islands = [_island(books, ahead) for books, ahead in zip(states, tree["ahead"], strict=True)]
    best = min(
        states,
        key=lambda books: (
            (books["best"]["violations"][0], books["best"]["costs"][0])
            if books["best"]["size"]
            else (math.inf, math.inf)
        ),
    )
    record = {
        "mapping": {"kind": "linear"},
        "history": [books.pop("log") for books in states],
        "witness": {
            "point": best["best_point"],
            "cost": float(best["best"]["costs"][0]),
            "violation": float(best["best"]["violations"][0]),
        },
    }
    engine = {"version": 0, "fields": {"states": states, "mailboxes": tree["mailboxes"]}}
    return SavedRun(_header(facts), record, engine, islands, source_format=1)


def _header(facts: Tree) -> CheckpointHeader:
    counts: Tree = {name: check_count(name, facts[name], 0, 2**128) for name in ("seed", "nfev", "granted")}
    budgets: Tree = {
        name: facts[name] and check_count(name, facts[name]) for name in ("max_evals", "sized_for")
    }
    if not all(budget is None or budget > 0 for budget in budgets.values()):
        raise ValueError("a budget is no count")
    # Of an objective's digests, only those of data and files can still be made.
    objective = {
        part: text for part, text in facts["objective"].items() if part.split()[0] in ("data", "file")
    }
    seconds = check_number("seconds", facts["seconds"], 0, 1e12)
    return CheckpointHeader(
        **counts, **budgets, seconds=seconds, problem=dict(facts["problem"]), objective=objective
    )


def _unflatten(layout: list[Any], state: np.ndarray) -> Tree:
    tree: Tree = {}
    first = 0
    for name, dtype, shape in layout:
        *parents, last = (_RENAMED.get(part, part) for part in name.split("."))
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        if dtype not in _TYPES or last in branch:
            raise ValueError(f"{name} is no array of the state")
        branch[last] = np.ndarray(shape, dtype, state, first).copy()
        first += branch[last].nbytes
    if first != len(state):
        raise ValueError("the arrays do not fill the state")
    return tree


def _island(books: Tree, ahead: np.ndarray) -> SavedIsland:
    fields = books.pop("island")
    fields["trials"]["done"] = ahead[: len(fields["trials"]["costs"])]
    books["settled"] = books["booked"]
    kind = next((kind for field, kind in _KINDS.items() if field in fields), None)
    if kind in _CLAIMS:
        fields["claims"] = dict(
            zip(("usual", "opening", "holding", "advancing"), _CLAIMS[kind]), most=math.inf
        )
    return SavedIsland(kind, 1, fields)
