"""The page of a regrouped coding scheme."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from skerry.categories.findings import Grouping
from skerry.categories.pairs import Pairs
from skerry.categories.result import Regrouping
from skerry.categories.statistics.estimates import Estimate
from skerry.categories.statistics.validation import Validation
from skerry.categories.wording import all_notes
from skerry.reports import drawing
from skerry.reports.page import Chart, Page, Section, Table
from skerry.reports.run import counted, repeat_section, search_section

_MOST_NAMES = 40  # on one axis
_LEAST_STABLE = 15
_LONG_LIST = 150  # a table with more categories starts folded


def categories_page(result: Regrouping, command: str | None) -> Page:
    pairs = result.pairs
    scheme = f"{counted(len(pairs.labels), 'category', 'categories')} in {counted(result.k, 'group')}"
    if result.existing and result.improved:
        answer = f"The new grouping of {scheme} is more reliable than the existing one."
    elif result.existing and result.improved is not None:
        answer = f"The new grouping of {scheme} is no better than the existing one."
    else:
        kappa = result.validation.kappa if result.validation else result.agreement.kappa
        answer = f"With {scheme}, kappa is {kappa.value:.2f}: {kappa.band}."
    sections = [
        _groups(result),
        _confusion(result),
        *_moves(result),
        _reliability(result),
        *_stability(result),
        *_alternatives(result),
        Section("Notes", items=all_notes(result)),
        search_section(result.search, "fitness"),
        repeat_section(result.seed, result.search, command, {"Pairs": pairs.name, "Sizes": result.limits}),
    ]
    return Page(answer, f"{result.verdict} The figures rest on {counted(pairs.total, 'pair')}.", sections)


def _name(result: Regrouping, group: int) -> str:
    return f"{group} ({result.successors[group]})" if group in result.successors else str(group)


def _groups(result: Regrouping) -> Section:
    rows = [(_name(result, group), len(names), " · ".join(names)) for group, names in result.members.items()]
    text = "In brackets is the existing group that a new one continues." if result.successors else ""
    folded = f"All {result.k:,} groups" if len(result.groups) > _LONG_LIST else ""
    return Section("The groups", text, tables=[Table(("Group", "Size", "Categories"), rows, folded)])


def _confusion(result: Regrouping) -> Section:
    before = "Before: the existing groups" if result.existing else "Before: no groups"
    charts = []
    for title, grouping in ((before, result.existing), ("After: the new groups", result)):
        agreement = grouping.agreement if grouping else result.ungrouped
        share = agreement.misclassified / max(1, agreement.pairs)
        caption = f"{counted(agreement.misclassified, 'pair')} ({share:.1%}) are misclassified."
        charts.append(Chart(title, caption, partial(_draw_confusion, result.pairs, grouping), height=4.8))
    text = (
        "Darker cells are categories that meet more often, first in rows and second in columns. "
        "Each square is a group, and pairs outside the squares are misclassified. "
        "Pairs of equal categories are left out."
    )
    return Section("Which categories get mixed up", text, charts)


def _moves(result: Regrouping) -> list[Section]:
    if not result.existing:
        return []
    routes = defaultdict(list)
    for category, route in result.moved.items():
        routes[route].append(category)
    rows = [(old, _name(result, new), " · ".join(names)) for (old, new), names in sorted(routes.items())]
    text = f"{len(result.moved):,} of {len(result.groups):,} categories left their group."
    table = Table(("From", "To", "Categories"), rows, "All moves" if len(result.moved) > _LONG_LIST else "")
    return [Section("What moved", text, tables=[table] if rows else [])]


def _reliability(result: Regrouping) -> Section:
    validation, existing = result.validation, result.existing
    candidates = {
        "no groups": result.ungrouped.kappa,
        "existing": (validation and validation.existing) or (existing and existing.agreement.kappa),
        "new, cross-validated": validation and validation.kappa,
        "new, on all pairs": result.agreement.kappa,
        "existing, weighted": existing and existing.agreement.weighted_kappa,
        "new, weighted": result.agreement.weighted_kappa,
    }
    kappas: dict[str, Estimate] = {name: kappa for name, kappa in candidates.items() if kappa}
    caption = "With 95% intervals. Kappa on all pairs flatters the groups, as the same pairs chose them."
    charts = [Chart("Kappa", caption, partial(_draw_kappas, kappas), height=2.8)]
    if result.by_k:
        by_k = {f"{one.k} groups": (one.validation or one.agreement).kappa for one in result.by_k}
        caption = "Cross-validated." if validation else "On all pairs."
        height = 0.8 + 0.2 * max(10, len(by_k))
        charts.append(Chart("Kappa for each k", caption, partial(_draw_kappas, by_k), height=height))
    rows = [(name, str(kappa), f"{kappa.se:.4f}") for name, kappa in kappas.items()]
    if result.agreement.quasi_kappa is not None:
        rows.append(("new, under quasi-independence", f"{result.agreement.quasi_kappa:.3f}", ""))
    if validation and validation.gain:
        rows.append(("gain, cross-validated", str(validation.gain), f"{validation.gain.se:.4f}"))
    return Section("Reliability", "", charts, [Table(("Grouping", "Kappa (95%)", "Standard error"), rows)])


def _stability(result: Regrouping) -> list[Section]:
    if not (validation := result.validation):
        return []
    unsteady = sorted((share, name) for name, share in validation.stability.items() if share < 1)
    text = (
        f"The search was repeated {validation.folds} times, each without a part of the pairs. "
        f"Of the categories, {len(result.groups) - len(unsteady):,} always kept their group."
    )
    if not unsteady:
        return [Section("Stability", text)]
    least = unsteady[:_LEAST_STABLE]
    charts = [
        Chart("All categories", "How often they kept their group.", partial(_draw_stability, validation)),
        Chart("The least stable", "These deserve an expert's look.", partial(_draw_least_stable, least)),
    ]
    rows = [(name, _name(result, result.groups[name]), f"{share:.0%}") for share, name in unsteady]
    table = Table(("Category", "Group", "Kept it"), rows, folded="All categories that changed their group")
    return [Section("Stability", text, charts, [table])]


def _alternatives(result: Regrouping) -> list[Section]:
    rows = [
        (
            f"{other.fitness:,.2f}",
            f"{other.kappa:.3f}",
            " · ".join(f"{category} to {group}" for category, (_, group) in other.moves.items()),
        )
        for other in result.alternatives
    ]
    text = f"Groupings that are almost as good as the best, whose fitness is {result.fitness:,.2f}."
    return (
        [Section("Alternatives", text, tables=[Table(("Fitness", "Kappa", "What differs"), rows)])]
        if rows
        else []
    )


def _draw_confusion(pairs: Pairs, grouping: Grouping | None, axes: Axes) -> None:
    members = grouping.members if grouping else {}
    index = {label: place for place, label in enumerate(pairs.labels)}
    # Categories that the grouping lacks come last.
    order = list(dict.fromkeys([*(name for names in members.values() for name in names), *pairs.labels]))
    place = np.argsort([index[name] for name in order])
    mixed = pairs.first != pairs.second
    cells = place[pairs.first[mixed]], place[pairs.second[mixed]]
    drawing.heat_map(axes, len(order), cells, pairs.counts[mixed], "pairs")
    edges = np.cumsum([0, *map(len, members.values())]) - 0.5
    squares = [[(a, a), (a, b), (b, b), (b, a)] for a, b in pairwise(edges)]
    axes.add_collection(PolyCollection(squares, facecolors="none", edgecolors=drawing.RED, linewidths=1.2))
    ticks, names = np.arange(float(len(order))), order
    if len(order) > _MOST_NAMES:
        middles = (edges[:-1] + edges[1:]) / 2
        kept = _spaced(middles, len(order) / _MOST_NAMES)
        ticks, names = middles[kept], [list(members)[group] for group in kept]
    labels = [drawing.label(name, 18) for name in names]
    axes.set_xticks(ticks, labels, rotation=90, fontsize=7)
    axes.set_yticks(ticks, labels, fontsize=7)
    axes.tick_params(length=0)


def _spaced(places: np.ndarray, gap: float) -> list[int]:
    """The places that have room for a name."""
    kept: list[int] = []
    for index, place in enumerate(places):
        if not kept or place - places[kept[-1]] >= gap:
            kept.append(index)
    return kept


def _draw_kappas(kappas: Mapping[str, Estimate], axes: Axes) -> None:
    for row, kappa in enumerate(kappas.values()):
        axes.plot([kappa.low, kappa.high], [row, row], color=drawing.BLUE, marker="|")
        axes.plot(kappa.value, row, color=drawing.BLUE, marker="o")
    axes.set_yticks(range(len(kappas)), list(kappas))
    axes.set(ylim=(len(kappas) - 0.5, -0.5), xlabel="kappa")
    axes.grid(axis="x", alpha=0.3)


def _draw_stability(validation: Validation, axes: Axes) -> None:
    counts = Counter(round(share * validation.folds) for share in validation.stability.values())
    axes.bar_label(axes.bar(list(counts), list(counts.values()), color=drawing.BLUE), fontsize=8)
    axes.set_xlim(-0.6, validation.folds + 0.6)
    drawing.count_axis(axes.xaxis, f"times out of {validation.folds}")
    drawing.count_axis(axes.yaxis, "categories")


def _draw_least_stable(least: list[tuple[float, str]], axes: Axes) -> None:
    rows = range(len(least))
    axes.barh(rows, [100 * share for share, _ in least], color=drawing.BLUE)
    axes.set_yticks(rows, [drawing.label(name) for _, name in least], fontsize=8)
    axes.set(
        xlim=(0, 100), ylim=(max(len(least), 8) - 0.4, -0.6), xlabel="% of the times that it kept its group"
    )
