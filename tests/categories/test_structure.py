"""Ordered scales, parents, and categories that stay alone, against trying every grouping."""

import itertools
import json
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest

from skerry import InputError
from skerry.categories import Apart, Together, cluster

ORDINAL = Path(__file__).parent / "readers/cases/ordinal.csv"
SCALE = ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"]


def kappa_of(pairs, groups):
    member = np.eye(max(groups) + 1)[list(groups)]
    table = member.T @ pairs.matrix() @ member / pairs.total
    chance = table.sum(0) @ table.sum(1)
    return (table.trace() - chance) / (1 - chance)


def test_only_neighbours_merge_and_ordinal_alpha_is_given(command):
    words = "cluster", ORDINAL, "-k", 3, "--json"
    free = json.loads(command(*words).stdout)["groups"]
    assert free["strongly agree"] == free["strongly disagree"]
    result = json.loads(command(*words, "--ordered", *SCALE).stdout)
    assert [result["groups"][label] for label in SCALE] == [1, 2, 2, 2, 3]
    ratings = pd.read_csv(ORDINAL)[["Anna", "Ben"]].T
    for figures, codes in ((result, result["groups"]), (result["ungrouped"], dict(zip(SCALE, range(5))))):
        expected = krippendorff.alpha(ratings.map(codes.get).to_numpy(float), level_of_measurement="ordinal")
        low, high = figures["ordinal_alpha_interval"]
        assert low < figures["ordinal_alpha"] == pytest.approx(expected) and expected < high


def test_ordinal_alpha_leaves_out_what_is_off_the_scale(panel):
    table = panel(150, 4, 6, 0, gaps=0.2)
    result = cluster(table, 4, ordered=[f"c{n}" for n in range(5)], alone=["c5"], folds=2, rng=0)
    codes = pd.DataFrame(table[1:]).map(lambda label: np.nan if label in ("", "c5") else result.groups[label])
    expected = krippendorff.alpha(codes.T.to_numpy(float), level_of_measurement="ordinal")
    assert result.agreement.ordinal_alpha.value == pytest.approx(expected) and result.members[4] == ["c5"]


@pytest.mark.parametrize("seed", range(12))
def test_the_best_cut_of_a_scale_is_found(skewed, seed):
    pairs, order = skewed(9, seed), np.random.default_rng(seed).permutation(9)
    scale = [pairs.labels[category] for category in order]
    old = dict(zip(scale, "abaabbccd"))
    rules = [Together(scale[1], scale[3]), Apart(scale[6], scale[8])]
    options = [{"sizes": (2, 3)}, {"compare": old}, {"balance": 0, "rules": rules}][seed % 3]
    result = cluster(pairs, 4, ordered=scale, folds=0, **options)
    best = -1
    for borders in itertools.combinations(range(1, 9), 3):
        along = np.searchsorted(borders, np.arange(9), side="right")
        keeps_rules = seed % 3 != 2 or (along[1] == along[3] and along[6] != along[8])
        if keeps_rules and result.limits.allow(np.bincount(along)):
            best = max(best, kappa_of(pairs, along[np.argsort(order)]))
    assert result.kappa == pytest.approx(best)
    assert (np.diff([result.groups[label] for label in scale]) >= 0).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_best_grouping_within_parents_is_found(skewed, seed):
    pairs, parents = skewed(8, seed), [0, 0, 0, 0, 1, 1, 1, 2]
    alone, sizes = (["7"], (2, 3)) if seed % 2 else (["0"], (1, 8))
    k = 4 if seed % 2 else 5
    result = cluster(pairs, k, within=dict(enumerate(parents)), alone=alone, sizes=sizes, folds=0, rng=seed)
    best, single = -1, int(alone[0])
    for rest in itertools.product(range(k - 1), repeat=6):
        groups = np.insert([0, *rest], single, k - 1)
        counts = np.bincount(groups, minlength=k)[:-1]
        if sizes[0] <= counts.min() and counts.max() <= sizes[1] and len(set(zip(groups, parents))) == k:
            best = max(best, kappa_of(pairs, groups))
    assert result.kappa == pytest.approx(best) and result.members[result.groups[alone[0]]] == alone


def test_the_command_keeps_a_code_alone_and_merges_within_parents(command, example, write):
    _, planted = example
    parents = {label: "low" if group < "G4" else "high" for label, group in planted.items()} | {
        "W02": "third"
    }
    matrix = write(pd.DataFrame(example[0].matrix(), *[example[0].labels] * 2).to_csv())
    words = "cluster", matrix, "--folds", 2, "--json", "--alone", "W01"
    groups = json.loads(command(*words, "-k", 8, "--within", write(parents.items(), "parents.csv")).stdout)[
        "groups"
    ]
    assert len({(groups[label], parents[label]) for label in groups}) == 8
    assert list(groups.values()).count(groups["W01"]) == 1
    compared = json.loads(command(*words, "--compare", write(planted.items(), "old.csv")).stdout)
    assert compared["k"] == 9 and compared["moved"].keys() == {"W01"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": SCALE[:4]}, "--ordered lacks 'strongly agree'"),
        ({"ordered": [*SCALE, "agree"]}, "names 'agree' twice"),
        ({"ordered": SCALE, "rules": [Together(SCALE[0], SCALE[4])]}, "cannot be cut into 3 groups"),
        ({"alone": ["neutrl"]}, "did you mean 'neutral'"),
        ({"alone": SCALE[:3]}, "-k must be above 3"),
        ({"alone": ["agree"], "rules": [Together("agree", "neutral")]}, "cannot hold under --alone"),
        ({"within": dict(zip(SCALE, "aab"))}, "no parent for 'agree'"),
        ({"within": dict(zip(SCALE, "abcdd"))}, "--within needs at least 4 groups"),
    ],
)
def test_what_cannot_hold_is_named(options, message):
    with pytest.raises(InputError, match=message):
        cluster(ORDINAL, 3, **options)
