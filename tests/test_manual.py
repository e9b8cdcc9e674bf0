"""Runs each page's Python blocks, in order, and the examples that have no test of their own."""

import itertools
import re
import runpy
import shutil
from pathlib import Path

import moocore
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL))
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page):
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(PAGES[page], 1):
        exec(compile(block, f"{page}, block {number}", "exec"), namespace)


def test_fitting_a_differential_equation():
    example = runpy.run_path("examples/fit_equation.py")
    assert example["result"].x == pytest.approx(example["TRUE_RATES"], rel=0.1)


def test_tour_with_an_operator_of_your_own():
    example = runpy.run_path("examples/tour.py")
    # The shortest tour of 200 random cities in a unit square is about 10.7.
    assert example["plain"].fun < 11.5
    assert example["own"].fun < 11.5


def test_a_trade_off_against_a_fine_grid():
    example = runpy.run_path("examples/trade_off.py")
    designs = itertools.product(example["METALS"], np.linspace(20, 80, 301), np.arange(1, 8.1, 0.5))
    outcomes = [example["bracket"](dict(zip(example["space"], design))) for design in designs]
    grid = np.array([list(costs.values()) for costs, values in outcomes if values["utilisation"] <= 1])
    assert example["front"].hypervolume([12, 80]) > 0.999 * moocore.hypervolume(grid, ref=[12, 80])


def test_scheduling_beats_the_rule_of_due_dates():
    example = runpy.run_path("examples/schedule_jobs.py")
    assert example["result"].fun < 0.9 * example["lateness_and_energy"](example["by_due_date"])


def test_feature_selection_finds_the_true_features():
    example = runpy.run_path("examples/select_features.py")
    assert example["result"].x["columns"].tolist() == example["TRUE_FEATURES"]
