"""What `cluster` returns: the findings, and the forms in which they leave."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from skerry.categories.findings import GroupingFindings, estimate_keys
from skerry.categories.methods_paragraph import methods_paragraph
from skerry.categories.readers.codebook import CHOSEN_ON
from skerry.categories.statistics.validation import Validation
from skerry.categories.summary import summarise
from skerry.categories.wording import odd_rater_notes, verdict
from skerry.errors import InputError, protect_inputs
from skerry.results.viewing import Viewable
from skerry.tables.writing import write_table


@dataclass(frozen=True, eq=False, kw_only=True)
class Regrouping(GroupingFindings, Viewable):
    """The best grouping found. `print` it for the summary that the command shows."""

    _page_maker = "skerry.reports.categories:categories_page"

    @property
    def verdict(self) -> str:
        """The outcome in a few sentences."""
        return verdict(self)

    @property
    def methods(self) -> str:
        """What was done, as a paragraph for a paper."""
        return methods_paragraph(self)

    def __str__(self) -> str:
        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        validation = self.validation
        return {
            **super().to_dict(),
            "objective": self.objective,
            "leading": self.leading,
            "verdict": self.verdict,
            "improved": self.improved,
            "worse": self.worse,
            "cross_validation": validation and _validation_keys(validation),
            "stability": validation and validation.stability,
            "existing": self.existing and self.existing.to_dict(),
            "moved": self.moved,
            "ungrouped": self.no_groups.to_dict(),
            "alternatives": [alternative.to_dict() for alternative in self.alternatives],
            "proof": self.proof and asdict(self.proof),
            "by_k": [result.to_dict() for result in self.by_k],
            "by_rater": {name: asdict(figures) for name, figures in self.by_rater.items()},
            "adopted": self.adopted,
            **estimate_keys("difference", self.difference),
            "chosen_on": self.chosen_on,
            "unmet": self.unmet,
            "unused": self.unused,
            "unlisted": self.unlisted,
            "skipped_rows": self.pairs.skipped,
            "notes": [*odd_rater_notes(self), *self.notes],
            "methods": self.methods,
            "seed": self.seed,
            "nfev": self.search.nfev if self.search else 0,
            "message": self.search.message if self.search else "no search was needed",
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the groups as .csv, .tsv or .xlsx, which `compare` and `adopt` read back."""
        columns: dict[str, dict[str, Any]] = {"group": self.groups}
        if self.existing:
            columns["existing group"] = self.existing.groups
        if self.validation:
            columns["stability"] = {
                name: round(share, 3) for name, share in self.validation.stability.items()
            }
        if self.chosen_on:
            columns[CHOSEN_ON] = dict.fromkeys(self.groups, self.chosen_on)
        order = [category for members in self.members.values() for category in members]
        rows = [[category, *(column.get(category, "") for column in columns.values())] for category in order]
        write_table(path, [["category", *columns], *rows], "groups")

    def save_recoded(self, path: str | os.PathLike[str]) -> None:
        """Write the ratings as they were laid out, with groups in place of categories."""
        source = self.pairs.source
        if source is None:
            raise InputError("these pairs were not read from a table, so there is none to recode")
        protect_inputs([path], source.paths, "an input of this run")
        groups = {category: str(group) for group, members in self.members.items() for category in members}
        write_table(path, source.recoded(groups, self.pairs.left_out, self.pairs.digest), "ratings")


def _validation_keys(validation: Validation) -> dict[str, Any]:
    estimates = {"kappa": validation.kappa, "existing_kappa": validation.existing, "gain": validation.gain}
    estimates |= zip(("alpha", "existing_alpha", "alpha_gain"), validation.alpha or ())
    keys: dict[str, Any] = {"folds": validation.folds, "by_item": validation.by_item}
    for name, estimate in estimates.items():
        keys |= estimate_keys(name, estimate)
    return keys
