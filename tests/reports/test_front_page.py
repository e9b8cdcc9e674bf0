import numpy as np
import pytest
from matplotlib import pyplot

import skerry

MARKUP = '<b id="planted">$\\oops{$'

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_browser_shows_the_front_its_knee_its_variables_and_its_finders(tmp_path, browse, chart_texts):
    space = {MARKUP: skerry.Real(0, 2), "metal": skerry.Choice(["tin", MARKUP])}

    def design(x):
        return x[MARKUP] ** 2 + (x["metal"] == "tin"), (x[MARKUP] - 2) ** 2 - (x["metal"] == "tin")

    front = skerry.pareto(design, space, objectives=["mass", MARKUP], max_evals=700, rng=4321)
    front.report(path := tmp_path / "front.html")
    seen = browse(path)
    assert (
        f"<h1>The front has {len(front)} solutions. The knee is at mass {front.knee.fun[0]:.5g}" in seen.dom
    )
    assert "<td>4321</td>" in seen.dom and "<b id" not in seen.dom and seen.coloured_pixels > 3000
    texts = chart_texts(path)
    assert "tin" in texts["metal"] and "the knee" in next(iter(texts.values()))
    assert any("filling" in text for text in texts["Which island found what"])


@pytest.mark.parametrize(
    ("objectives", "variables", "first"), [(3, 3, "f1 against f0"), (5, 20, "All objectives")]
)
def test_more_objectives_and_variables(objectives, variables, first):
    front = skerry.pareto(
        lambda x: ((x - np.eye(variables)[:objectives]) ** 2).sum(axis=1),
        [(-1, 2)] * variables,
        objectives=objectives,
        max_evals=500,
        rng=1,
    )
    figure = front.plot()
    titles = [axes.get_title("left") for axes in figure.axes]
    pyplot.close(figure)
    assert titles[0] == first and ("All variables" in titles) == (variables == 20)


@pytest.mark.parametrize(
    ("fun", "limits", "answer"),
    [
        (lambda x: np.nan, None, "found no solution"),
        (lambda x: (1, 2), None, "One solution is the best"),
        (lambda x: ((x[0], -x[0]), [1]), 1, "No solution met the constraints"),
    ],
)
def test_fronts_that_are_none(fun, limits, answer, tmp_path):
    skerry.pareto(fun, [(0, 1)], limits=limits, max_evals=20).report(tmp_path / "front.html")
    assert answer in (tmp_path / "front.html").read_text("utf-8")
