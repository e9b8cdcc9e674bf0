"""What the record of evaluations shows: the cost against each variable, and where evaluations failed."""

import collections
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from skerry.reports import drawing
from skerry.reports.page import Chart, Section, Table
from skerry.results.viewing import brief
from skerry.spaces.box import Box
from skerry.spaces.composite import Composite

if TYPE_CHECKING:
    from skerry.results.evaluations import Evaluations

_MOST_VARIABLES, _MOST_POINTS, _MOST_CAUSES = 12, 4000, 10
_SHOWN_SHARE = 0.98  # of the costs; a few huge ones would flatten the rest


def evaluation_sections(evaluations: "Evaluations") -> list[Section]:
    if not len(evaluations):
        return []
    return [*_variables(evaluations), *_failures(evaluations)]


def _variables(evaluations: "Evaluations") -> list[Section]:
    whole = evaluations.space
    space = whole.parts[-1] if isinstance(whole, Composite) else whole
    if not isinstance(space, Box):  # One bit, or one place in a tour, says little by itself.
        return []
    rows = np.unique(np.linspace(0, len(evaluations) - 1, _MOST_POINTS).astype(int))
    rows = np.union1d(rows, evaluations.rows.ranking()[:1])
    columns = whole.columns(evaluations.rows.points[rows].view(whole.dtype))
    free = np.flatnonzero(space.low < space.high)
    costs, violations = drawing.drawable(evaluations.fun[rows]), evaluations.violation[rows]
    charts = []
    for index in free[:_MOST_VARIABLES]:
        name = space.column_names[index]
        scale = "choice" if space.unordered[index] else "log" if space.log[index] else "linear"
        draw = partial(_draw_variable, name, scale, columns[name], costs, violations)
        charts.append(Chart(f"Cost against {drawing.label(name)}", "", draw))
    text = "Each mark is an evaluation; the other variables differ too. The highest costs are left out."
    if len(rows) < len(evaluations) or not evaluations.complete:
        text += f" {len(rows):,} of the {len(evaluations) + evaluations.omitted:,} evaluations are shown."
    if len(free) > _MOST_VARIABLES:
        text += f" These are the first {_MOST_VARIABLES} of {len(free):,} variables."
    return [Section("Cost against each variable", text, charts)] if charts else []


def _draw_variable(
    name: str, scale: str, column: np.ndarray, costs: np.ndarray, violations: np.ndarray, axes: Axes
) -> None:
    is_active = np.array([value is not None for value in column])
    column, costs, violations = column[is_active], costs[is_active], violations[is_active]
    if scale == "choice":
        options, places = np.unique(column.astype(str), return_inverse=True)
        values = places + np.random.default_rng(0).uniform(-0.25, 0.25, len(places))
        axes.set_xticks(
            range(len(options)),
            [drawing.label(option, 14) for option in options],
            rotation=30 * (len(options) > 4),
        )
    else:
        values = drawing.drawable(column.astype(float))
        axes.set_xscale(scale)
    finite = costs[np.isfinite(costs)]
    costs = np.where(
        costs <= (np.quantile(finite, _SHOWN_SHARE, method="higher") if len(finite) else 0), costs, np.nan
    )
    drawing.scale_costs(axes, costs)
    dots: dict[str, Any] = {"ls": "", "ms": 3.5, "rasterized": True}
    if (violations > 0).any():
        axes.plot(
            values[violations > 0],
            costs[violations > 0],
            "s",
            color=drawing.GREY,
            alpha=0.5,
            label="infeasible",
            **dots,
        )
    axes.plot(
        values[violations == 0],
        costs[violations == 0],
        "o",
        color=drawing.BLUE,
        alpha=0.5,
        label="feasible",
        **dots,
    )
    if (failed := np.isnan(violations)).any():
        top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "ms": 5}
        axes.plot(
            values[failed], np.full(failed.sum(), 1.03), "x", color=drawing.RED, label="failed", **dots | top
        )
    axes.set(xlabel=drawing.label(name, 60), ylabel="cost")
    if len(axes.lines) > 1:
        drawing.legend(axes)


def _failures(evaluations: "Evaluations") -> list[Section]:
    failed = np.flatnonzero(np.isnan(evaluations.fun))
    if not len(failed):
        return []
    causes = evaluations.cause[failed].tolist()
    rows = []
    for cause, count in collections.Counter(causes).most_common(_MOST_CAUSES):
        point = evaluations.rows.points[failed[causes.index(cause)]].view(evaluations.space.dtype)
        rows.append((cause, f"{count:,}", brief(evaluations.space.solution(point), 10, digits=4)))
    text = f"{len(failed):,} of the {len(evaluations):,} recorded evaluations failed."
    return [Section("Where evaluations failed", text, tables=[Table(("Cause", "Times", "First at"), rows)])]
