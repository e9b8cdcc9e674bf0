"""What `cluster` returns."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any

from skerry.categories.pairs import Pairs
from skerry.categories.readers.codebook import write_table
from skerry.categories.search.proof import Proof
from skerry.categories.search.sizes import Sizes
from skerry.categories.statistics.agreement import Agreement, Estimate, Kappa
from skerry.categories.statistics.validation import ROUNDING, Validation
from skerry.results.result import Result
from skerry.results.viewing import Viewable


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouping:
    """One grouping, and its figures on all the pairs."""

    groups: dict[str, Any] = field(repr=False)  # by category: a number from 1, or an existing group's name
    cut: float
    fitness: float  # the cut, the variance term, and the weights of preferences that are not met
    agreement: Agreement

    @property
    def kappa(self) -> float:
        return self.agreement.kappa.value

    @property
    def kappa_se(self) -> float:
        return self.agreement.kappa.se

    @property
    def misclassified(self) -> int:
        return self.agreement.misclassified

    @property
    def members(self) -> dict[Any, list[str]]:
        """Each group's categories."""
        members: dict[Any, list[str]] = {group: [] for group in sorted(set(self.groups.values()))}
        for category, group in self.groups.items():
            members[group].append(category)
        return members

    @property
    def k(self) -> int:
        return len(set(self.groups.values()))

    def to_dict(self) -> dict[str, Any]:
        agreement = self.agreement
        return {
            "k": self.k,
            "groups": self.groups,
            "sizes": [len(members) for members in self.members.values()],
            "cut": self.cut,
            "fitness": self.fitness,
            "pairs": agreement.pairs,
            "misclassified": agreement.misclassified,
            **_figures("kappa", agreement.kappa),
            "quasi_kappa": agreement.quasi_kappa,
            **_figures("weighted_kappa", agreement.weighted_kappa),
        }


def _figures(name: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {}
    band = {f"{name}_band": estimate.band} if isinstance(estimate, Kappa) else {}
    return {
        name: estimate.value,
        f"{name}_se": estimate.se,
        f"{name}_interval": [estimate.low, estimate.high],
        **band,
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class AlternativeGrouping(Grouping):
    """Another grouping of similar fitness, numbered to match the best."""

    moves: dict[str, tuple[int, int]]  # the categories that differ: their group in the best, and here

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "moves": self.moves}


@dataclass(frozen=True, eq=False, kw_only=True)
class Regrouping(Grouping, Viewable):
    """The best grouping found. `print` it for the summary that the command shows."""

    pairs: Pairs = field(repr=False)
    limits: Sizes = field(repr=False)
    ungrouped: Agreement = field(repr=False)  # with each category as its own group
    existing: Grouping | None = field(repr=False)
    successors: dict[int, str] = field(repr=False)  # the existing group that each new one continues, if any
    validation: Validation | None
    alternatives: list[AlternativeGrouping] = field(repr=False)
    proof: Proof | None
    unmet: list[str] = field(repr=False)  # preferences
    unused: list[str] = field(repr=False)  # categories that occur in no pair
    unlisted: list[str] = field(repr=False)  # categories that the existing grouping lacks
    notes: list[str] = field(repr=False)
    search: Result = field(repr=False)  # the engine's account
    by_k: "list[Regrouping]" = field(default_factory=list, repr=False)  # for a range of k, every result

    @property
    def seed(self) -> int:
        return self.search.seed

    @property
    def moved(self) -> dict[str, tuple[str, int]]:
        """The categories that leave their existing group: its name, and their new group."""
        before = self.existing.groups if self.existing else {}
        return {
            category: (old, self.groups[category])
            for category, old in before.items()
            if self.successors.get(self.groups[category]) != old
        }

    @property
    def improved(self) -> bool | None:
        """Whether the cross-validated gain's interval lies above 0. None if that was not measured."""
        return self.validation.gain.low > ROUNDING if self.validation and self.validation.gain else None

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        from skerry.categories.summary import verdict

        return verdict(self)

    def __str__(self) -> str:
        from skerry.categories.summary import summarise

        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        validation = self.validation
        return {
            **super().to_dict(),
            "verdict": self.verdict,
            "improved": self.improved,
            "cross_validation": validation
            and {
                "folds": validation.folds,
                "by_item": validation.by_item,
                **_figures("kappa", validation.kappa),
                **_figures("existing_kappa", validation.existing),
                **_figures("gain", validation.gain),
            },
            "stability": validation and validation.stability,
            "existing": self.existing and self.existing.to_dict(),
            "moved": self.moved,
            "ungrouped": {
                "misclassified": self.ungrouped.misclassified,
                **_figures("kappa", self.ungrouped.kappa),
                **_figures("weighted_kappa", self.ungrouped.weighted_kappa),
            },
            "alternatives": [alternative.to_dict() for alternative in self.alternatives],
            "proof": self.proof and asdict(self.proof),
            "by_k": [result.to_dict() for result in self.by_k],
            "unmet": self.unmet,
            "unused": self.unused,
            "unlisted": self.unlisted,
            "skipped_rows": self.pairs.skipped,
            "notes": self.notes,
            "seed": self.seed,
            "nfev": self.search.nfev,
            "message": self.search.message,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the groups as .csv, .tsv or .xlsx, which `compare` reads back."""
        columns: dict[str, dict[str, Any]] = {"group": self.groups}
        if self.existing:
            columns["existing group"] = self.existing.groups
        if self.validation:
            columns["stability"] = {
                name: round(share, 3) for name, share in self.validation.stability.items()
            }
        order = [category for members in self.members.values() for category in members]
        rows = [[category, *(column.get(category, "") for column in columns.values())] for category in order]
        write_table(path, [["category", *columns], *rows])
