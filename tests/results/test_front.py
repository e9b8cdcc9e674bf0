import csv
import pickle

import moocore
import numpy as np
import pytest

import skerry


def front_of(values, **options):
    """The front of a table, by way of one evaluation that all its rows beat."""
    names = [f"f{index}" for index in range(values.shape[1])]
    known = {"x0": np.arange(len(values)), **dict(zip(names, values.T))}
    return skerry.pareto(
        lambda x: values.max(axis=0) + 1,
        [(-1e4, 1e4)],
        objectives=len(names),
        known=known,
        x0=[-1],
        max_evals=1,
    )


ALONG = np.linspace(0, 1, 1001)


def test_the_knee_is_at_the_bend_whatever_the_units():
    bent = np.column_stack([ALONG, np.interp(ALONG, [0, 0.1, 1], [1, 0.3, 0])])
    assert front_of(bent * [1e6, 1e-3] + [5, -7]).knee.x.tolist() == [100]


@pytest.mark.parametrize("power", [1, 2])
def test_a_front_with_no_bulge_has_its_knee_in_the_middle(power):
    knee = front_of(np.column_stack([ALONG, (1 - ALONG**power) ** (1 / power)])).knee
    assert knee.fun[0] == pytest.approx(knee.fun[1], abs=2e-3)


def test_ends_break_ties_by_the_other_objectives():
    front = front_of(np.array([[0, 9, 1], [0, 2, 3], [0, 1, 9], [5, 0, 5], [4, 4, 0.0]]))
    assert [end.fun.tolist() for end in front.ends] == [[0, 2, 3], [5, 0, 5], [4, 4, 0]]


def test_spread_is_even_however_dense_the_front():
    front = front_of(np.column_stack([ALONG**3, 1 - ALONG**3]))
    assert front.spread(6).fun[:, 0] == pytest.approx(np.linspace(0, 1, 6), abs=0.02)
    assert [len(front.spread(count)) for count in (1, 2, 100, 5000)] == [1, 2, 100, 1001]
    few = front.spread(4)
    assert [(choice.x[0] / 1000) ** 3 for choice in few] == pytest.approx(few.to_frame()["f0"].tolist())
    assert pickle.loads(pickle.dumps(few)).fun.tolist() == few.fun.tolist()


@pytest.mark.parametrize(("objectives", "error"), [(2, 1e-12), (4, 1e-12), (7, 0.02)])
def test_hypervolume(objectives, error):
    values = np.random.default_rng(0).dirichlet(np.ones(objectives), 40) * 10.0 ** np.arange(objectives)
    front, corner = front_of(values), values.max(axis=0) + 0.1 * np.ptp(values, axis=0)
    assert front.hypervolume() == pytest.approx(moocore.hypervolume(values, ref=corner), rel=error)
    assert front.hypervolume(np.zeros(objectives)) == 0
    with pytest.raises(skerry.InputError, match="finite numbers"):
        front.hypervolume([1])


def test_a_table_keeps_text_as_text(tmp_path):
    space = {"=name": skerry.Choice(["=1+1", "a,b"])}
    front = skerry.pareto(lambda x: (len(x["=name"]), -len(x["=name"])), space, objectives=["+a", "b"], rng=1)
    front.to_csv(tmp_path / "front.csv")
    rows = list(csv.reader((tmp_path / "front.csv").read_text().splitlines()))
    assert [row[:2] for row in rows] == [["'=name", "'+a"], ["a,b", "3.0"], ["'=1+1", "4.0"]]


def test_an_empty_front_says_why():
    front = skerry.pareto(lambda x: np.nan, [(0, 1)], max_evals=10)
    assert (front.x.shape, front.fun.shape, len(front.to_frame()), front.hypervolume()) == (
        (0, 1),
        (0, 2),
        0,
        0,
    )
    with pytest.raises(ValueError, match="no evaluation gave finite numbers"):
        front.knee  # noqa: B018
