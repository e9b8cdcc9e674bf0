"""From the groups that a search found to a result with all its figures."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.categories.findings import AlternativeGrouping, Grouping, RatingDesign
from skerry.categories.pairs import Pairs
from skerry.categories.readers.codebook import Codebook
from skerry.categories.result import Regrouping
from skerry.categories.search.cut import Cut
from skerry.categories.search.proof import Proof
from skerry.categories.search.searcher import is_allowed
from skerry.categories.search.task import Task
from skerry.categories.statistics.agreement import measure, measure_groups
from skerry.categories.statistics.coefficients import Coefficients
from skerry.results.result import Result
from skerry.spaces.partition import Aligner


def align(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each group of `other`, the group of `reference` that it overlaps most, each taken once."""
    aligner = Aligner(int(max(reference.max(), other.max())) + 1)
    aligner.match(reference, other)
    return aligner.renamed


@dataclass(frozen=True, kw_only=True)
class Describer:
    pairs: Pairs
    codebook: Codebook | None
    weights: np.ndarray | None
    alternatives: int

    @functools.cached_property
    def whole(self) -> Coefficients:
        return Coefficients(self.pairs)

    @functools.cached_property
    def covered(self) -> Coefficients:
        """On the ratings whose categories the existing grouping lists."""
        if self.codebook is None or self.codebook.groups.min() >= 0:
            return self.whole
        return Coefficients(self.pairs, self.codebook.groups >= 0)

    def describe(
        self, task: Task, search: Result, units: np.ndarray, proof: Proof | None, notes: list[str]
    ) -> Regrouping:
        pairs, codebook, k, rules = self.pairs, self.codebook, task.sizes.k, task.knowledge.rules
        groups, labels = _in_order(units[task.knowledge.units]), np.array(pairs.labels, object)
        figures = functools.partial(self._figures, task, Cut(pairs))
        best = figures(groups, range(1, k + 1))
        if pairs.skipped:
            notes = [f"Skipped {pairs.skipped:,} row{'s' * (pairs.skipped > 1)} with an empty cell.", *notes]
        if codebook and len(codebook.names) != k:
            notes = [
                *notes,
                "Agreement changes with the number of groups, so the comparison is not like for like.",
            ]
        return Regrouping(
            **best,
            pairs=pairs,
            design=self._design(),
            objective=task.objective,
            leading=self.whole.leading.name,
            limits=task.sizes,
            share_limits=task.share_limits,
            rules=[placed.rule for placed in rules],
            no_groups=Grouping(**figures(np.arange(len(labels)), pairs.labels)),
            existing=Grouping(**figures(codebook.groups, codebook.names)) if codebook else None,
            successors=_successors(codebook, groups) if codebook else {},
            validation=None,
            alternatives=[
                AlternativeGrouping(**figures(other, range(1, k + 1)), moves=self._moves(groups, other))
                for other in self._alternatives(task, search, groups, best["fitness"])
            ],
            proof=proof,
            unmet=[str(placed.rule) for placed in rules if not placed.is_kept(groups)],
            unused=labels[pairs.uses() == 0].tolist(),
            unlisted=labels[codebook.groups < 0].tolist() if codebook else [],
            notes=[*pairs.notes, *notes],
            search=search,
        )

    def _design(self) -> RatingDesign:
        if (ratings := self.pairs.ratings) is None:
            return RatingDesign(None, 2, (2, 2), None)
        units = None if ratings.unit is None else int(np.count_nonzero(np.bincount(ratings.unit)))
        each = ratings.raters_per_item
        return RatingDesign(
            int(ratings.repeats.sum()), self.whole.raters, (int(each.min()), int(each.max())), units
        )

    def _figures(self, task: Task, cut: Cut, groups: np.ndarray, names: Any) -> dict[str, Any]:
        coefficients = self.whole if groups.min() >= 0 else self.covered
        return {
            "groups": {
                label: names[group] for label, group in zip(self.pairs.labels, groups.tolist()) if group >= 0
            },
            "cut": cut.of(groups),
            "fitness": task.fitness(groups),
            "agreement": measure(coefficients, groups, self.weights),
            "by_group": dict(zip(names, measure_groups(coefficients.leading, groups))),
        }

    def _alternatives(
        self, task: Task, search: Result, groups: np.ndarray, fitness: float
    ) -> list[np.ndarray]:
        seen, used = [groups], self.pairs.uses() > 0
        candidates: list[Any] = [search, *search.alternatives] if is_allowed(search) else []
        for candidate in candidates:
            if len(seen) > self.alternatives or candidate.fun > task.similar_limit(fitness):
                break
            other = candidate.x[task.knowledge.units]
            if not any(np.array_equal(_in_order(other[used]), _in_order(known[used])) for known in seen):
                seen.append(align(groups, other)[other])
        return seen[1:]

    def _moves(self, groups: np.ndarray, other: np.ndarray) -> dict[str, tuple[int, int]]:
        return {
            self.pairs.labels[index]: (int(groups[index]) + 1, int(other[index]) + 1)
            for index in np.flatnonzero(other != groups)
        }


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
