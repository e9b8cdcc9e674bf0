"""Which of a program's evaluations keep their folders, and telling the user where those are."""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skerry.engine.evaluation import Constraints
from skerry.errors import Salvage
from skerry.objectives.failures import EvaluationFailed
from skerry.objectives.programs import Program
from skerry.objectives.programs.folders import RunFolders, discard, new_run_folder
from skerry.objectives.python import PythonObjective
from skerry.results.result import Result
from skerry.runner.options import RunOptions

if TYPE_CHECKING:
    from skerry.backends.pool.tasks import Reply

_NOTABLE_BYTES = 200 * 10**6

Scores = tuple[float, ...]  # the violation, and then each cost


def search_in_folders(search: Callable[[Any], Result], objective: Any, options: RunOptions) -> Result:
    """Call `search(objective)`. A program gets folders to run in, and its result says which are kept."""
    if not isinstance(program := getattr(objective, "fun", None), Program):
        return search(objective)
    folders = RunFolders(Path.cwd(), options.ranks.first(new_run_folder(program.folders)), program.shared)
    if (listing := folders.listing) and listing.size > _NOTABLE_BYTES and options.ranks.speaks:
        print(f"skerry: {listing.advice()}", file=sys.stderr)

    def settled(result: Result) -> Result:
        best, space = None, result.space
        if program.objectives:
            return _settled_front(result, program, folders, options)
        if not np.isnan(result.fun):
            best = folders.keep_best(program.arguments(space.whole_solution(space.point(result.x))))
        bests, failed = zip(*options.ranks.gather_or_raise((best, folders.failed())))
        return dataclasses.replace(
            result, folder=next(filter(None, bests), None), failed_folders=sorted(set().union(*failed))
        )

    try:
        result = settled(search(dataclasses.replace(objective, folders=folders)))
    except BaseException as error:
        if (salvage := Salvage(error)).result is not None:
            salvage.result = settled(salvage.result)
        if isinstance(error, EvaluationFailed) and error.folder:
            error.add_note(f"What it printed and wrote is in {error.folder}")
        raise
    finally:
        folders.clear()
    return result


def _settled_front(front: Any, program: Program, folders: RunFolders, options: RunOptions) -> Result:
    solutions = map(front.space.whole_solution, front.points)
    kept = [folders.keep_best(program.arguments(x), f"front-{row}") for row, x in enumerate(solutions)]
    kept_by_rank, failed = zip(*options.ranks.gather_or_raise((kept, folders.failed())))
    found = [next(filter(None, places), None) for places in zip(*kept_by_rank)]
    return dataclasses.replace(front, folders=found, failed_folders=sorted(set().union(*failed)))


class CandidatePruner:
    """Removes the folders of evaluations that can no longer be the result.

    Any of several equals can be. So can a candidate that is evaluated again, as noise is then at play.
    """

    def __init__(self, program: Program, objective: PythonObjective, constraints: Constraints) -> None:
        assert objective.folders
        self._program, self._folders = program, objective.folders
        self._convert, self._constraints = objective.convert or np.asarray, constraints
        self._seen: set[str] = set()
        self._repeated: set[Path] = set()
        self._unbeaten: dict[Scores, list[Path]] = {}

    def __call__(self, points: np.ndarray, reply: "Reply") -> None:
        for point, cost, residuals in zip(points, reply.costs, reply.residuals):
            if not np.isnan(cost).any():
                violation = self._constraints.violation(residuals) if len(residuals) else 0.0
                folder = self._folders.candidate(self._program.arguments(self._convert(point)))
                others = residuals[len(residuals) - len(self._program.objectives[1:]) :]
                self._enter(folder, (violation, float(cost), *others.tolist()))

    def _enter(self, folder: Path, scores: Scores) -> None:
        if folder.name in self._seen:
            self._repeated.add(folder)
        self._seen.add(folder.name)
        self._unbeaten.setdefault(scores, []).append(folder)
        lost = [other for other in self._unbeaten if _beats(scores, other)]
        if any(_beats(other, scores) for other in self._unbeaten):
            lost.append(scores)
        for beaten in {each for other in lost for each in self._unbeaten.pop(other)} - self._repeated:
            discard(beaten)


def _beats(first: Scores, second: Scores) -> bool:
    if first[0] != second[0]:
        return first[0] < second[0]
    return first != second and all(one <= other for one, other in zip(first, second))
