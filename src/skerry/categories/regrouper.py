"""From checked input to a result, for one number of groups at a time."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.categories.pairs import Pairs
from skerry.categories.readers.codebook import Codebook
from skerry.categories.result import AlternativeGrouping, Grouping, Regrouping
from skerry.categories.rules import Knowledge
from skerry.categories.search.feasibility import find_witness
from skerry.categories.search.fitness import Task
from skerry.categories.search.proof import Proof, prove
from skerry.categories.search.searcher import GroupSearcher
from skerry.categories.search.sizes import Sizes
from skerry.categories.statistics.agreement import measure
from skerry.categories.statistics.validation import Fold, Validation, split, validate
from skerry.errors import InputError, Salvage
from skerry.results.result import Result
from skerry.spaces.partition import Aligner

_SIMILAR = 0.05  # an alternative's fitness is at most this share above the best
_PROOF_SECONDS = 60.0


def align(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each group of `other`, the group of `reference` that it overlaps most, each taken once."""
    aligner = Aligner(int(max(reference.max(), other.max())) + 1)
    aligner.match(reference, other)
    return aligner.renamed


@dataclass(frozen=True, kw_only=True)
class Regrouper:
    pairs: Pairs
    codebook: Codebook | None
    knowledge: Knowledge
    weights: np.ndarray | None
    searcher: GroupSearcher
    folds: int
    alternatives: int
    prove: bool

    def start(self, sizes: Sizes) -> np.ndarray | None:
        """Each unit's group in an allowed grouping: the existing one if it is. Rules that clash raise."""
        knowledge, codebook = self.knowledge, self.codebook
        if codebook and codebook.groups.min() >= 0 and sizes.allow(codebook.sizes):
            rules = [placed for placed in knowledge.rules if placed.rule.weight is None]
            if all(placed.is_kept(codebook.groups) for placed in rules):
                start = np.zeros(knowledge.unit_count, np.int64)
                start[knowledge.units] = codebook.groups
                return start
        return find_witness(knowledge, sizes)

    def regroup(self, sizes: Sizes, start: np.ndarray | None, share: float, in_range: bool) -> Regrouping:
        """Use at most `share` of the time that is left. An interrupt carries the best so far."""
        searcher, task = self.searcher, Task(self.pairs, sizes, self.knowledge)
        left = searcher.seconds_left()
        reserved = left * (1 - share) if math.isfinite(left) else 0.0  # for other values of k
        search = None
        try:
            seconds = (left - reserved) * 0.9 / (1 + bool(self.folds) + self.prove)
            search = searcher.main(task, start, seconds, in_range)
            units, proof = self._best(search, start, sizes), None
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
            if search is not None and (start is not None or _is_allowed(search)):
                task = Task(self.pairs, sizes, self.knowledge)
                result = self._describe(task, search, self._best(search, start, sizes), None)
                result.notes.append("The run was interrupted. These are the best groups so far.")
                Salvage(error).hand_over(result, "its groups")
            raise

    def _best(self, search: Result, start: np.ndarray | None, sizes: Sizes) -> np.ndarray:
        if _is_allowed(search):
            return search.x
        if start is None:
            rules = "".join(f"\n  {one.rule}" for one in self.knowledge.rules if one.rule.weight is None)
            raise InputError(
                f"no way was found to keep all these rules with {sizes}; give some of them a weight, "
                f"or search longer with --effort:{rules}"
            )
        return start

    def _validate(
        self, sizes: Sizes, start: np.ndarray | None, groups: np.ndarray, reserved: float
    ) -> tuple[Validation | None, list[str]]:
        searcher, groupings, notes = self.searcher, [], []
        folds = split(self.pairs, self.folds, searcher.seed or 0)
        if len(folds) < 2:
            return None, ["There are too few pairs to cross-validate."]
        for number, fold in enumerate(folds):
            task = self._task_without(fold, sizes)
            seconds = (searcher.seconds_left() - reserved) / (len(folds) - number)
            search = searcher.fold(task, start, seconds, number) if seconds > 0 else None
            if search is None or search.nfev < 2 or (start is None and not _is_allowed(search)):
                return None, ["There was too little time or effort to cross-validate."]
            if search.nfev < searcher.work(task):
                notes = [
                    "--time cut the searches of the folds short, so cross-validated kappa may be too low."
                ]
            found = self._best(search, start, sizes)[self.knowledge.units]
            groupings.append(align(groups, found)[found])
            del task, search  # so that one graph is in memory at a time
        return validate(
            self.pairs, folds, groupings, groups, self.codebook.groups if self.codebook else None
        ), notes

    def _task_without(self, fold: Fold, sizes: Sizes) -> Task:
        """Nothing in it may come from the fold's pairs, not even which categories are never mixed up."""
        rest, knowledge = fold.rest(self.pairs), self.knowledge
        if self.codebook:
            knowledge = Knowledge(len(rest.labels), knowledge.rules, self.codebook.affinities(rest))
        return Task(rest, sizes, knowledge)

    def _figures(self, task: Task, groups: np.ndarray, names: list[Any]) -> dict[str, Any]:
        return {
            "groups": {
                label: names[group] for label, group in zip(self.pairs.labels, groups.tolist()) if group >= 0
            },
            **vars(task.score(groups)),
            "agreement": measure(self.pairs, groups, self.weights),
        }

    def _describe(self, task: Task, search: Result, units: np.ndarray, proof: Proof | None) -> Regrouping:
        pairs, codebook, k = self.pairs, self.codebook, task.sizes.k
        groups, labels = _in_order(units[self.knowledge.units]), np.array(pairs.labels, object)
        figures = self._figures(task, groups, list(range(1, k + 1)))
        notes = list(pairs.notes)
        if pairs.skipped:
            notes.append(f"Skipped {pairs.skipped:,} row{'s' * (pairs.skipped > 1)} with an empty cell.")
        if search.nfev < self.searcher.work(task):
            notes.append("The search ended early, so the seed alone will not repeat it.")
        if codebook and len(codebook.names) != k:
            notes.append(
                "Kappa tends to change with the number of groups, so the comparison is not like for like."
            )
        return Regrouping(
            **figures,
            pairs=pairs,
            limits=task.sizes,
            ungrouped=measure(pairs, np.arange(len(labels)), self.weights),
            existing=Grouping(**self._figures(task, codebook.groups, codebook.names)) if codebook else None,
            successors=_successors(codebook, groups) if codebook else {},
            validation=None,
            alternatives=self._alternatives(task, search, groups, figures["fitness"]),
            proof=proof,
            unmet=[str(placed.rule) for placed in self.knowledge.rules if not placed.is_kept(groups)],
            unused=labels[pairs.uses() == 0].tolist(),
            unlisted=labels[codebook.groups < 0].tolist() if codebook else [],
            notes=notes,
            search=search,
        )

    def _alternatives(
        self, task: Task, search: Result, groups: np.ndarray, fitness: float
    ) -> list[AlternativeGrouping]:
        alternatives: list[AlternativeGrouping] = []
        seen, used = [groups], self.pairs.uses() > 0
        candidates: list[Any] = [search, *search.alternatives] if _is_allowed(search) else []
        for candidate in candidates:
            if len(alternatives) == self.alternatives or candidate.fun > fitness * (1 + _SIMILAR):
                break
            other = candidate.x[self.knowledge.units]
            if any(np.array_equal(_in_order(other[used]), _in_order(known[used])) for known in seen):
                continue
            seen.append(other)
            other = align(groups, other)[other]
            moves = {
                self.pairs.labels[index]: (int(groups[index]) + 1, int(other[index]) + 1)
                for index in np.flatnonzero(other != groups)
            }
            figures = self._figures(task, other, list(range(1, task.sizes.k + 1)))
            alternatives.append(AlternativeGrouping(**figures, moves=moves))
        return alternatives


def _is_allowed(search: Result) -> bool:
    return search.x is not None and search.violation == 0


def _in_order(groups: np.ndarray) -> np.ndarray:
    """Numbered by their first categories, so that equal groupings look equal."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups.tolist()], np.int64)


def _successors(codebook: Codebook, groups: np.ndarray) -> dict[int, str]:
    listed = codebook.groups >= 0
    old, new = codebook.groups[listed], groups[listed]
    renamed = align(old, new)
    return {
        group + 1: codebook.names[renamed[group]] for group in sorted(set(new[renamed[new] == old].tolist()))
    }
