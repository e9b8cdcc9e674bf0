"""A result in words and tables."""

import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING

from skerry.categories.labels import listing
from skerry.categories.statistics.agreement import Estimate

if TYPE_CHECKING:
    from skerry.categories.result import Grouping, Regrouping

_WIDTH = 100
_MOST_MOVES = 8


def verdict(result: "Regrouping") -> str:
    validation, existing = result.validation, result.existing
    if existing and not result.moved and existing.k == result.k and not result.unlisted:
        return "The new grouping is no better than the existing one: the search found the same groups."
    if validation is None:
        words = f"Kappa is {result.agreement.kappa} on the pairs that chose the groups, which flatters it."
        if existing and not result.kappa > existing.kappa:
            words += " Even so, the new grouping is no better than the existing one"
            return f"{words}, whose kappa is {existing.kappa:.3f}."
        return f"{words} It was not cross-validated."
    if math.isnan(validation.kappa.value):
        return "Kappa is undefined, as all the pairs fall in one group."
    words = f"Cross-validated kappa is {validation.kappa}: {validation.kappa.band}."
    if validation.gain is None or validation.existing is None:
        return words
    covered = "on the pairs that it covers, " if result.unlisted else ""
    figures = f"whose kappa is {validation.existing.value:.3f}: {covered}the gain is {validation.gain}"
    if result.improved:
        return f"{words} The new grouping is more reliable than the existing one, {figures}."
    chance = ", which may be chance" if validation.gain.value >= 5e-4 else ""
    return f"{words} The new grouping is no better than the existing one, {figures}{chance}."


def summarise(result: "Regrouping") -> str:
    categories, pairs = len(result.groups), result.pairs.total
    sections = [
        _wrap(f"{categories:,} categories and {pairs:,} pair{'s' * (pairs > 1)}, in {result.limits}."),
        _wrap(result.verdict),
        _range_of_k(result),
        _figures(result),
        _groups(result),
        _alternatives(result),
        "\n".join(_wrap(f"- {note}", "  ") for note in all_notes(result)),
    ]
    return "\n\n".join(filter(None, sections))


def _wrap(words: str, indent: str = "") -> str:
    return textwrap.fill(
        words, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def _table(rows: list[list[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join((indent + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _shown(value: Estimate | None) -> str:
    return "" if value is None else str(value)


def _sizes(grouping: "Grouping") -> str:
    sizes = [len(members) for members in grouping.members.values()]
    return f"{min(sizes)} to {max(sizes)}" if min(sizes) < max(sizes) else f"{sizes[0]} each"


def _range_of_k(result: "Regrouping") -> str:
    if not result.by_k:
        return ""
    rows = [["k", "Sizes", "Cut", "Misclassified", "Kappa", "Cross-validated kappa", ""]]
    for one in result.by_k:
        validated = _shown(one.validation.kappa if one.validation else None)
        figures = [f"{one.cut:,.2f}", f"{one.misclassified:,}", f"{one.kappa:.3f}", validated]
        rows.append([str(one.k), _sizes(one), *figures, "shown below" if one.k == result.k else ""])
    return _table(rows)


def _figures(result: "Regrouping") -> str:
    groupings = {"Existing": result.existing, "New": result}
    columns = [grouping for grouping in groupings.values() if grouping]
    rows = [["", *(name for name, grouping in groupings.items() if grouping)]]

    def add(name: str, show: Callable[["Grouping"], str]) -> None:
        rows.append([name, *map(show, columns)])

    if validation := result.validation:
        add(
            "Cross-validated kappa (95%)",
            lambda one: _shown(validation.kappa if one is result else validation.existing),
        )
    add("Kappa on all pairs (95%)", lambda one: str(one.agreement.kappa))
    add("  standard error", lambda one: f"{one.kappa_se:.4f}")
    add("  in words", lambda one: one.agreement.kappa.band)
    if result.agreement.quasi_kappa is not None:
        add("  under quasi-independence", lambda one: f"{one.agreement.quasi_kappa:.3f}")
    if result.agreement.weighted_kappa:
        add("  weighted (95%)", lambda one: _shown(one.agreement.weighted_kappa))
    add(
        "Misclassified pairs",
        lambda one: f"{one.misclassified:,} ({one.misclassified / one.agreement.pairs:.1%})",
    )
    add("Cut", lambda one: f"{one.cut:,.4f}")
    if not math.isclose(result.fitness, result.cut, abs_tol=1e-3):
        add("Fitness", lambda one: f"{one.fitness:,.4f}")
    add("Groups", lambda one: f"{one.k}, of {_sizes(one)}")
    return _table(rows)


def _groups(result: "Regrouping") -> str:
    validation, moved = result.validation, result.moved
    rows = [["Group", "Category", "Stays in" if validation else "", "Moved from" if moved else ""]]
    for group, members in result.members.items():
        title = f"{group} ({result.successors[group]})" if group in result.successors else str(group)
        for category in members:
            stays = ""
            if validation:
                stays = (
                    f"{round(validation.stability[category] * validation.folds)} of {validation.folds} folds"
                )
            origin = moved[category][0] if category in moved else ""
            rows.append([title if category == members[0] else "", category, stays, origin])
    return _table(rows)


def _alternatives(result: "Regrouping") -> str:
    lines = ["Alternatives of similar fitness"] if result.alternatives else []
    for number, other in enumerate(result.alternatives, 1):
        moves = [f"{category} to group {group}" for category, (_, group) in other.moves.items()]
        rest = f"; and {len(moves) - _MOST_MOVES} more" if len(moves) > _MOST_MOVES else ""
        figures = f"Fitness {other.fitness:,.2f}, kappa {other.kappa:.3f}"
        lines.append(_wrap(f"{number}. {figures}: {'; '.join(moves[:_MOST_MOVES])}{rest}", "   "))
    return "\n".join(lines)


def all_notes(result: "Regrouping") -> list[str]:
    notes = []
    if proof := result.proof:
        gap = f"No fitness is below {proof.bound:,.4f}, a gap of {proof.gap:.1%}."
        notes.append(
            f"Proved optimal: {proof.message}." if proof.optimal else f"Not proved: {proof.message}. {gap}"
        )
    notes += [f"This preference is not met: {rule}." for rule in result.unmet]
    if result.ungrouped.weighted_kappa:
        notes.append(f"Weighted kappa of the categories without groups is {result.ungrouped.weighted_kappa}.")
    if result.unused:
        notes.append(f"Never used, so placed without evidence: {listing(result.unused, 20)}.")
    if result.unlisted:
        notes.append(
            f"Not in the existing grouping: {listing(result.unlisted, 20)}. They have new groups, but their "
            "pairs are left out of the existing grouping's figures and of the gain."
        )
    return [*notes, *result.notes, f"To repeat this run, use --seed {result.seed}."]
