"""Where a rater gives an item several labels, each figure of a grouping is that of the recoded ratings."""

import itertools
from dataclasses import astuple

import numpy as np
import pytest

from skerry.categories import Together, cluster, read_pairs
from skerry.categories.statistics.coefficients import Coefficients

LABELS = list("abcdefg")
GROUPS = dict(zip(LABELS, "XXXYYZZ"))


def ratings(seed, raters=3, most=4, items=60, gaps=0.25):
    rng, rows = np.random.default_rng(seed), [["item", "rater", "label"]]
    for item in range(items):
        odds = rng.dirichlet(np.full(len(LABELS), 0.4)) + 0.01
        for rater in np.flatnonzero(rng.random(raters) >= gaps):
            labels = rng.choice(LABELS, rng.integers(1, most + 1), replace=False, p=odds / odds.sum())
            rows.append([f"i{item}", f"r{rater}", "; ".join(labels)])
    return rows


def read(source):
    return read_pairs(source, columns=["label"], item="item", rater="rater", split=";")


def read_back(result, folder):
    result.save_recoded(folder / "recoded.csv")
    recoded = read(folder / "recoded.csv")
    return cluster(recoded, adopt={label: label for label in recoded.labels})


def test_by_hand():
    cells = [("a; b; c", "a"), ("c", "c"), ("a; b", "b"), ("c", "a")]
    result = cluster(read_pairs(cells, split=";"), adopt={"a": "X", "b": "X", "c": "Y"})
    # Recoded, they are (X; Y, X), (Y, Y), (X, X) and (Y, X). X holds 4.5 of the 8 ratings.
    assert result.shares == pytest.approx([4.5 / 8, 3.5 / 8])
    assert result.alpha == pytest.approx(1 - (1.5 / 4) / (2 * 4.5 * 3.5 / (8 * 7)))
    assert result.kappa == pytest.approx((3 / 5 - 11 / 25) / (1 - 11 / 25))
    assert "labels of one group counted as one" in result.methods


@pytest.mark.parametrize(
    ("design", "left_out"), [({}, None), ({}, "r1"), ({"most": 2}, None), ({"raters": 2, "gaps": 0}, None)]
)
def test_every_figure_is_that_of_the_recoded_table(design, left_out, tmp_path):
    result = cluster(read(ratings(1, **design)), adopt=GROUPS, without_rater=left_out)
    again = read_back(result, tmp_path)
    for name in ("kappa", "alpha", "ac1", *["fleiss_kappa"] * ("gaps" in design)):
        assert astuple(getattr(result.agreement, name)) == pytest.approx(
            astuple(getattr(again.agreement, name))
        )
    for group, figures in result.by_group.items():
        assert figures == pytest.approx(again.by_group[group])
    assert result.fitness == pytest.approx(1 - result.alpha)


def test_ordinal_alpha_is_that_of_the_recoded_table(tmp_path):
    result = cluster(read(ratings(2)), 3, ordered=LABELS, folds=0)
    result.save_recoded(tmp_path / "recoded.csv")
    again = cluster(read(tmp_path / "recoded.csv"), adopt={one: one for one in "123"}, ordered=list("123"))
    assert result.agreement.ordinal_alpha.value == pytest.approx(again.agreement.ordinal_alpha.value)
    assert "exact" not in result.methods


def test_cross_validation_judges_the_recoded_ratings(tmp_path):
    rules = [Together("a", "b", "c"), Together("d", "e"), Together("f", "g")]  # Every fold finds GROUPS.
    old = dict(zip(LABELS, "PQRPQRP"))
    result = cluster(pairs := read(ratings(3)), 3, rules=rules, compare=old, rng=1, folds=3)
    new, before = read_back(result, tmp_path), read_back(cluster(pairs, adopt=old), tmp_path)
    validation = result.validation
    assert astuple(validation.kappa)[:2] == pytest.approx(astuple(new.agreement.kappa)[:2])
    assert astuple(validation.alpha.new)[:2] == pytest.approx(astuple(new.agreement.alpha)[:2])
    assert validation.alpha.gain.value == pytest.approx(new.alpha - before.alpha)
    assert validation.gain.value == pytest.approx(new.kappa - before.kappa)

    # The gain's standard error is near the jackknife's.
    kappa = Coefficients(pairs).kappa
    groupings = [np.unique(list(one.values()), return_inverse=True)[1] for one in (GROUPS, old)]
    parts = (kappa.with_repeats(1 - row) for row in np.eye(len(kappa.repeats), dtype=int))
    gains = [np.subtract(*(part.estimate(groups).value for groups in groupings)) for part in parts]
    assert validation.gain.se == pytest.approx(np.std(gains) * np.sqrt(len(gains) - 1), rel=0.05)


@pytest.mark.parametrize(("seed", "objective"), [(1, "alpha"), (2, "alpha"), (3, "alpha"), (4, "kappa")])
def test_the_search_raises_the_figure_of_the_recoded_ratings(seed, objective):
    pairs = read(ratings(seed))
    result = cluster(pairs, 3, sizes=(2, 3), objective=objective, rng=1, folds=0, prove=True)
    coefficient = getattr(Coefficients(pairs), objective)
    groupings = {one for one in itertools.permutations([0, 0, 0, 1, 1, 2, 2]) if one.index(1) < one.index(2)}
    best = max(coefficient.estimate(np.array(groups)).value for groups in groupings)
    assert getattr(result, objective) == pytest.approx(best) == 1 - result.fitness
    assert not result.proof.optimal


def test_two_labels_at_most_still_allow_a_proof():
    assert cluster(read(ratings(1, most=2)), 3, rng=1, folds=0, prove=True).proof.optimal


@pytest.mark.parametrize(("name", "joint"), [("X; more", "|"), ("X; more | less", "newline")])
def test_the_groups_of_a_cell_are_joined_by_a_mark_that_no_name_holds(name, joint, tmp_path):
    result = cluster(read(ratings(1)), adopt=GROUPS | dict.fromkeys("abc", name))
    result.save_recoded(tmp_path / "recoded.csv")
    assert sorted(read_pairs(tmp_path / "recoded.csv", split=joint).labels) == [name, "Y", "Z"]
