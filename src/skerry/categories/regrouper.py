"""From checked input to a result, for one number of groups at a time."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.categories.describing import Describer, align
from skerry.categories.result import Regrouping
from skerry.categories.rules import Knowledge
from skerry.categories.search.cut import CutTask
from skerry.categories.search.feasibility import find_witness
from skerry.categories.search.kappa import KappaTask, even_out, limits_shares
from skerry.categories.search.proof import Proof, prove
from skerry.categories.search.searcher import GroupSearcher, is_allowed
from skerry.categories.search.sizes import Sizes
from skerry.categories.search.task import Task
from skerry.categories.statistics.coefficients import Coefficient
from skerry.categories.statistics.validation import CrossValidation, Fold, Validation, split
from skerry.errors import InputError, Salvage
from skerry.results.result import Result

_PROOF_SECONDS = 60.0


@dataclass(frozen=True, kw_only=True)
class Regrouper:
    describer: Describer
    knowledge: Knowledge
    searcher: GroupSearcher
    coefficient: Coefficient | None  # to raise; with None, the cut is lowered
    folds: int
    prove: bool
    notes: list[str]

    def start(self, sizes: Sizes) -> np.ndarray | None:
        """Each unit's group in an allowed grouping: the existing one if it is. Rules that clash raise."""
        knowledge, codebook = self.knowledge, self.describer.codebook
        if codebook and codebook.groups.min() >= 0 and sizes.allow(codebook.sizes):
            rules = [placed for placed in knowledge.rules if placed.rule.weight is None]
            if all(placed.is_kept(codebook.groups) for placed in rules):
                start = np.zeros(knowledge.unit_count, np.int64)
                start[knowledge.units] = codebook.groups
                return start
        witness = find_witness(knowledge, sizes)
        if witness is not None and self.coefficient and limits_shares(sizes):
            return even_out(witness, self.coefficient.margins.mean(axis=0), knowledge)
        return witness

    def _task(self, sizes: Sizes, start: np.ndarray | None, without: Fold | None = None) -> Task:
        """Nothing in it may come from the fold, not even which categories are never mixed up."""
        codebook, knowledge = self.describer.codebook, self.knowledge
        coefficient = self.coefficient or self.describer.whole.kappa
        if without:
            coefficient = coefficient.with_repeats(without.rest(coefficient.repeats))
        if without and codebook:
            knowledge = Knowledge(sizes.categories, knowledge.rules, codebook.affinities(coefficient.pairs))
        if self.coefficient:
            return KappaTask(coefficient, sizes, knowledge, start)
        return CutTask(coefficient.pairs, sizes, knowledge, start)

    def regroup(self, sizes: Sizes, start: np.ndarray | None, share: float, in_range: bool) -> Regrouping:
        """Use at most `share` of the time that is left. An interrupt carries the best so far."""
        searcher, task = self.searcher, self._task(sizes, start)
        left = searcher.seconds_left()
        reserved = left * (1 - share) if math.isfinite(left) else 0.0  # for other values of k
        search = None
        try:
            seconds = (left - reserved) * 0.9 / (1 + bool(self.folds) + self.prove)
            search = searcher.main(task, seconds, in_range)
            units, proof = _best(task, search), None
            if self.prove:
                seconds = (searcher.seconds_left() - reserved) / (1 + bool(self.folds))
                units, proof = searcher.agreed(
                    prove(task, units, _PROOF_SECONDS if seconds == math.inf else seconds)
                )
            result = self._describe(task, search, units, proof)
            if not self.folds:
                return result
            groups = np.array(list(result.groups.values())) - 1
            del task
            validation, notes = self._validate(sizes, start, groups, reserved)
            return dataclasses.replace(result, validation=validation, notes=[*result.notes, *notes])
        except BaseException as error:
            search = search or Salvage(error).result
            Salvage(error).hand_over(None, "")  # The engine's result shows a raw genome.
            if search is not None and (start is not None or is_allowed(search)):
                task = self._task(sizes, start)
                result = self._describe(task, search, _best(task, search), None)
                result.notes.append("The run was interrupted. These are the best groups so far.")
                Salvage(error).hand_over(result, "its groups")
            raise

    def _describe(self, task: Task, search: Result, units: np.ndarray, proof: Proof | None) -> Regrouping:
        notes = list(self.notes)
        if search.nfev < self.searcher.work(task):
            notes.append("The search ended early, so the seed alone will not repeat it.")
        return self.describer.describe(task, search, units, proof, notes)

    def _validate(
        self, sizes: Sizes, start: np.ndarray | None, groups: np.ndarray, reserved: float
    ) -> tuple[Validation | None, list[str]]:
        searcher, describer, groupings, notes = self.searcher, self.describer, [], []
        folds = split(describer.whole.kappa, self.folds, searcher.seed or 0)
        if len(folds) < 2:
            return None, ["There are too few pairs to cross-validate."]
        for number, fold in enumerate(folds):
            task = self._task(sizes, start, fold)
            seconds = (searcher.seconds_left() - reserved) / (len(folds) - number)
            search = searcher.fold(task, seconds, number) if seconds > 0 else None
            if search is None or search.nfev < 2 or (start is None and not is_allowed(search)):
                return None, ["There was too little time or effort to cross-validate."]
            if search.nfev < searcher.work(task):
                notes = ["--time cut the searches of the folds short, so their figure may be too low."]
            found = _best(task, search)[self.knowledge.units]
            groupings.append(align(groups, found)[found])
            del task, search  # so that one graph is in memory at a time
        existing = describer.codebook.groups if describer.codebook else None
        trial = CrossValidation(folds, groupings, groups, existing)
        return trial.judge(describer.whole, describer.covered), notes


def _best(task: Task, search: Result) -> np.ndarray:
    """The start counts too, as a search that was cut short may not have come to it."""
    start, knowledge = task.start, task.knowledge
    found: list[Any] = [search.x] * is_allowed(search) + [start] * (start is not None)
    if not found:
        rules = "".join(f"\n  {one.rule}" for one in knowledge.rules if one.rule.weight is None)
        raise InputError(
            f"no way was found to keep all these rules with {task.sizes}; give some of them a weight, "
            f"or search longer with --effort:{rules}"
        )
    return min(found, key=lambda units: task.fitness(units[knowledge.units]))
