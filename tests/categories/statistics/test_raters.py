import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from skerry import InputError
from skerry.categories import cluster, read_pairs

ODD = Path(__file__).parents[1] / "readers/cases/odd_rater.csv"


def test_a_rater_who_swaps_two_codes_is_named(command):
    result = json.loads(command("cluster", ODD, "-k", 4, "--folds", 0, "--json").stdout)
    wide, cleo = (
        pd.read_csv(ODD).pivot(index="item", columns="rater", values="label"),
        result["by_rater"]["Cleo"],
    )
    assert cleo["kappa_with"] == pytest.approx(
        {n: cohen_kappa_score(wide.Cleo, wide[n]) for n in ("Anna", "Ben")}
    )
    assert cleo["kappa"] == pytest.approx(cohen_kappa_score([*wide.Cleo] * 2, [*wide.Anna, *wide.Ben]))
    assert cleo["others_kappa"] == pytest.approx(cohen_kappa_score(wide.Anna, wide.Ben), abs=0.005)
    assert [name for name, one in result["by_rater"].items() if one["stands_out"]] == ["Cleo"]
    (note,) = (note for note in result["notes"] if "stands out" in note)
    assert all(
        part in note
        for part in ("'Cleo'", "0.49", "0.50", "0.73", "'grief' with 'joy'", "--without-rater Cleo")
    )


def test_pairs_that_were_pickled_give_the_same_figures():
    pairs = read_pairs(ODD)
    sent = pickle.loads(pickle.dumps(pairs, protocol=4))  # Its arrays then lie in the pickle's bytes.
    assert cluster(sent, 4, folds=0, rng=0).to_dict() == cluster(pairs, 4, folds=0, rng=0).to_dict()


def test_a_rater_can_be_left_out(command, tmp_path):
    words = (
        "cluster",
        ODD,
        "-k",
        4,
        "--seed",
        1,
        "--json",
        "--without-rater",
        "cleo",
        "--recoded",
        tmp_path / "new.csv",
    )
    result = json.loads(command(*words).stdout)
    assert (result["pairs"], list(result["by_rater"])) == (200, ["Anna", "Ben"])
    assert (
        result["groups"]["joy"] != result["groups"]["grief"]
        and "left out 1 of the 3 raters" in result["methods"]
    )
    assert set(pd.read_csv(tmp_path / "new.csv").rater) == {"Anna", "Ben"}


@pytest.mark.parametrize(
    ("source", "names", "message"),
    [
        (ODD, ["Dora"], "no rater 'Dora'; it has 'Anna', 'Ben', 'Cleo'"),
        (ODD, ["Anna", "Ben"], "no item has two raters"),
        (np.ones((3, 3), int), ["Anna"], "does not name its raters"),
    ],
)
def test_raters_who_cannot_be_left_out(source, names, message):
    with pytest.raises(InputError, match=message):
        cluster(source, 2, without_rater=names)


def odd_ones(table):
    groups = {f"c{n}": n % 2 for n in range(6)}
    return [name for name, one in cluster(table, adopt=groups).by_rater.items() if one.stands_out]


def test_a_swap_of_two_codes_among_many_is_noticed():
    rng = np.random.default_rng(0)
    labels = np.where(
        rng.random((1500, 3)) < 0.8, rng.integers(40, size=(1500, 1)), rng.integers(40, size=(1500, 3))
    )
    labels[:, 2] = np.where(labels[:, 2] < 2, 1 - labels[:, 2], labels[:, 2])
    table = pd.DataFrame(labels, columns=["rater 1", "rater 2", "rater 3"])
    by_rater = cluster(table, adopt={n: n % 2 for n in range(40)}).by_rater
    assert [(name, one.confuses) for name, one in by_rater.items() if one.stands_out] == [
        ("rater 3", [("0", "1")])
    ]
    assert by_rater["rater 3"].kappa > by_rater["rater 3"].others_kappa - 0.1


def test_equal_raters_seldom_stand_out(panel):
    assert sum(bool(odd_ones(panel(60, 8, 6, seed, gaps=0.4))) for seed in range(40)) <= 3


@pytest.mark.parametrize("per_item", [2, 4])
def test_a_guesser_in_a_crowd_stands_out(per_item):
    rng = np.random.default_rng(0)
    rows = [
        (item, f"w{rater}", f"c{item % 6 if rater and rng.random() < 0.8 else rng.integers(6)}")
        for item in range(1500)
        for rater in rng.choice(30, per_item, replace=False)
    ]
    assert odd_ones([("item", "rater", "label"), *rows]) == ["w0"]
