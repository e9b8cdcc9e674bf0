"""A checkpoint's evaluations, for a new run that is given them as `known`."""

from pathlib import Path

from skerry.checkpoints.files import load
from skerry.checkpoints.identity import difference_in_problem
from skerry.checkpoints.resuming import Outline, whole_account
from skerry.engine.plan import Problem
from skerry.engine.record import RecordRows
from skerry.errors import InputError


def saved_evaluations(path: Path, problem: Problem) -> RecordRows:
    """Its points and values are numbers whose meaning only the same space and constraints give."""
    saved = load(path)
    assert saved
    if other := difference_in_problem(saved.header.problem, problem, ("space", "set of constraints")):
        raise InputError(f"{path}: this checkpoint is from a run with another {other}; give its log instead")
    settled = Outline.of(saved).settled(problem)
    return RecordRows.join(
        [*filter(None, [settled.known]), whole_account(saved, settled).reusable_rows(True)]
    )
