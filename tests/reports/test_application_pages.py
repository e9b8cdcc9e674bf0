import base64
import re

import numpy as np
import pytest
from matplotlib import pyplot

from skerry.categories import cluster
from skerry.circuits import partition
from skerry.methods import Genetic

SMALL = Genetic(islands=2, population=4, children=8)
ODD = ["<b id=planted>", "$\\oops{$", "日本語", "a&b", "_first", "x" * 300]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:matplotlib")


def write_ring(path, latches):
    """Each latch takes a gate that reads its own and its neighbour's gate."""
    lines = ["OUTPUT(q0)"]
    for i in range(latches):
        j = (i + 1) % latches
        lines += [f"q{i} = DFF(d{i})", f"g{i} = NAND(q{i}, q{j})", f"d{i} = XOR(g{i}, g{j})"]
    path.write_text("\n".join(lines))
    return path


def regroup(folder, labels, k, **options):
    """Neighbours in `labels` get mixed up, and the existing groups cut across them."""
    rng = np.random.default_rng(1)
    first = rng.integers(len(labels), size=20 * len(labels))
    second = (first + rng.integers(1, 4, len(first))) % len(labels)
    rows = [f"{labels[a]},{labels[b]}" for a, b in zip(first, second)]
    (folder / "pairs.csv").write_text("\n".join(["first,second", *rows]), encoding="utf-8")
    existing = {label: f"old {index % k}" for index, label in enumerate(labels)}
    return cluster(folder / "pairs.csv", compare=existing, rng=1, **options)


def test_a_browser_shows_a_circuit_in_256_blocks(tmp_path, browse, chart_texts):
    netlist = write_ring(tmp_path / "<b id=planted>.bench", 1200)
    result = partition(netlist, [4, 256], method=SMALL, max_evals=100, rng=1)
    result.report(path := tmp_path / "circuit.html")
    seen, charts = browse(path), chart_texts(path)
    assert f"<h1>In 256 blocks, a cycle costs {result.cycle_time:,.0f} gate evaluations" in seen.dom
    assert "<b id" not in seen.dom and seen.coloured_pixels > 20_000
    assert {"own", "replicated", "communication", "lower bound"} < set(charts["The cost of each block"])
    assert {"Traffic between blocks", "Speed-up against k", "Convergence"} < set(charts)
    assert max(map(len, charts.values())) < 40


@pytest.mark.parametrize("k", [1, 3])
def test_each_bar_is_as_tall_as_its_blocks_cost(k, tmp_path):
    result = partition(write_ring(tmp_path / "ring.bench", 30), k, method="som", max_evals=500, rng=1)
    figure = result.plot()
    figure.canvas.draw()
    tops = [bar.get_y() + bar.get_height() for bar in figure.axes[0].containers[-1]]
    pyplot.close(figure)
    assert tops == list(result.loads + result.costs.communication)
    assert "cycle_time" in result._repr_html_()


def test_a_browser_shows_categories_whose_names_stay_text(tmp_path, browse, chart_texts):
    result = regroup(tmp_path, [*ODD, *"ABCDEFGHIJ"], 4)
    result.report(path := tmp_path / "groups.html")
    seen = browse(path)
    assert "<h1>The new grouping of 16 categories in 4 groups is more reliable" in seen.dom
    assert "<b id" not in seen.dom + result._repr_html_() and seen.coloured_pixels > 20_000
    before, after = (
        chart_texts(path)[title] for title in ("Before: the existing groups", "After: the new groups")
    )
    assert set(ODD[:-1]) < set(after) and ODD[-1] in "".join(after)
    assert {f"old {n}" for n in range(4)} < set(before) and {
        f"Group {result.name(n)}" for n in range(1, 5)
    } < set(after)
    assert (
        seen.dom.rsplit("<h2>", 1)[1].startswith("Methods") and f"was {result.validation.kappa}" in seen.dom
    )


def test_each_figure_can_be_saved(tmp_path):
    def saved(labels):
        regroup(tmp_path, labels, 2, folds=0).report(path := tmp_path / "groups.html")
        links = re.findall(r'download="([^"]*)" href="[^,]*,([^"]*)"', page := path.read_text("utf-8"))
        assert sum(name.endswith(".svg") for name, _ in links) == page.count("<img")
        return {name: base64.b64decode(data) for name, data in links}

    files = saved(list("ABCDEÖ"))
    assert (
        files["after-the-new-groups.pdf"].startswith(b"%PDF") and b"<svg" in files["after-the-new-groups.svg"]
    )
    # A PDF would show boxes for these letters.
    assert {"after-the-new-groups.pdf", "cohen-s-kappa.pdf"} - saved([*"ABCDE", "日本語"]).keys() == {
        "after-the-new-groups.pdf"
    }


def test_the_squares_of_the_matrix_hold_the_pairs_that_agree(tmp_path):
    result = regroup(tmp_path, list("ABCDEFGHIJKL"), 3)
    figure = result.plot()
    for axes, grouping in zip(figure.axes, (result.existing, result)):
        matrix = axes.images[0].get_array().filled(0)
        groups = np.array([grouping.groups[name.get_text()] for name in axes.get_yticklabels()])
        assert list(groups) == sorted(groups)
        assert matrix[groups[:, None] != groups].sum() == grouping.misclassified
    pyplot.close(figure)


def test_500_categories_get_few_labels(tmp_path, chart_texts):
    regroup(tmp_path, [f"c{index}" for index in range(500)], 50, effort=0.05, folds=2).report(
        path := tmp_path / "groups.html"
    )
    assert max(map(len, chart_texts(path).values())) < 120
