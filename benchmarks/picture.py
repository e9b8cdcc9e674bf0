"""Draw the README's picture: one chart from the report of each front door.

Usage: python benchmarks/picture.py NETLIST docs/picture.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import skerry
from skerry.benchmarks import rastrigin
from skerry.categories import cluster, synthetic
from skerry.circuits import partition
from skerry.reports.categories import categories_page
from skerry.reports.circuit import circuit_page
from skerry.reports.run import run_page


def main(netlist, picture):
    run = skerry.minimize(rastrigin, rastrigin.bounds(20), method="dm-faspga", max_evals=200_000, rng=1)
    pairs, _ = synthetic()
    panels = [
        ("Minimise Rastrigin's function", run_page(run, None), "Convergence"),
        (
            f"Partition {Path(netlist).stem}",
            circuit_page(partition(netlist, 15, rng=1), None),
            "The cost of each block",
        ),
        (
            "Regroup 34 synthetic categories",
            categories_page(cluster(pairs, 8, rng=1), None),
            "After: the new groups",
        ),
    ]
    figure = Figure((13.5, 3.9), layout="constrained")
    for (title, page, wanted), panel in zip(
        panels, figure.subfigures(1, 3, width_ratios=(1.1, 1.15, 1), wspace=0.03)
    ):
        axes = panel.add_subplot()
        next(chart for part in page.sections for chart in part.charts if chart.title == wanted).draw_on(axes)
        axes.set_title(title, loc="left", fontweight="bold")
    axes.set(xticks=[], yticks=[], xlabel="second category", ylabel="first category")
    figure.savefig(picture, dpi=100, bbox_inches="tight", pad_inches=0.15)


if __name__ == "__main__":
    main(*sys.argv[1:])
