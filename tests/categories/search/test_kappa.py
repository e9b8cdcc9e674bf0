import csv
import itertools
import shutil
from pathlib import Path

import krippendorff
import numpy as np
import pytest

from skerry import InputError
from skerry.categories import Apart, Together, cluster, read_pairs, synthetic

LABELS = ["reflect", "question", "inform", "joke", "praise", "warn"]
FREQUENT = [
    ["", *LABELS],
    ["reflect", 300, 120, 40, 3, 3, 3],
    ["question", 120, 300, 40, 3, 3, 3],
    ["inform", 40, 40, 300, 3, 3, 3],
    ["joke", 3, 3, 3, 2, 0, 0],
    ["praise", 3, 3, 3, 0, 2, 0],
    ["warn", 3, 3, 3, 0, 0, 2],
]
EXISTING = dict(zip(LABELS, "ABBAAB"))


def naive_fitness(result, groupings, rules=()):
    """Of each row of `groupings`, under the result's limits; infinite where it is not allowed."""
    pairs, limits, (least, most) = result.pairs, result.limits, result.share_limits
    member = (groupings[:, :, None] == np.arange(limits.k)).astype(float)
    tables = member.transpose(0, 2, 1) @ (pairs.matrix() / pairs.total) @ member
    rows, columns, sizes = tables.sum(axis=2), tables.sum(axis=1), member.sum(axis=1)
    shares, chance = (rows + columns) / 2, (rows * columns).sum(axis=1)
    allowed = (sizes.min(1) >= limits.least) & (sizes.max(1) <= limits.most)
    allowed &= (shares.min(1) >= least - 1e-12) & (shares.max(1) <= most + 1e-12)
    cost = 1 - tables.trace(axis1=1, axis2=2) + limits.balance * shares.var(axis=1) * limits.k**2
    fitness = np.where(allowed, cost / np.maximum(1 - chance, 1e-12), np.inf)
    for rule in rules:
        for a, b in itertools.combinations(map(pairs.labels.index, rule.categories), 2):
            broken = (groupings[:, a] == groupings[:, b]) != rule.together
            fitness[broken] += np.inf if rule.weight is None else rule.weight
    return fitness


@pytest.mark.parametrize("seed", range(36))
def test_search_and_proof_agree_with_trying_everything(skewed, seed):
    rng, pairs = np.random.default_rng(seed), skewed(8, seed)
    rules = [
        (Together, Apart)[rng.integers(2)](*rng.choice(8, 2, replace=False), weight=weight)
        for weight in [0.02, None, 0.1, 1e9][: seed // 4 % 5]
    ]
    options = [{"sizes": (2, 3)}, {"sizes": (1, 6)}, {}, {"sizes": (1, 4), "balance": 0.3}][seed % 4]
    result = cluster(pairs, 3, rules=rules, folds=0, rng=seed, **options)
    everything = np.array([(0, *rest) for rest in itertools.product(range(3), repeat=7)])
    best = naive_fitness(result, everything, rules).min()
    recounted = naive_fitness(result, np.array([list(result.groups.values())]) - 1, rules)[0]
    assert [result.fitness, result.search.fun, recounted] == pytest.approx([best] * 3)
    # The proof must reach the optimum from a search that has hardly begun.
    options |= {"method": "som", "objective": "kappa", "effort": 0.001}
    proved = cluster(pairs, 3, rules=rules, folds=0, rng=seed, prove=True, **options)
    assert proved.proof.optimal and proved.fitness == pytest.approx(best)


def test_frequent_categories_are_not_lumped_together():
    result = cluster(FREQUENT, compare=EXISTING, prove=True, rng=0)
    assert [result.kappa, result.existing.kappa] == pytest.approx([0.669, 0.442], abs=5e-4)
    assert result.improved and "Proved optimal: no allowed grouping has a higher kappa" in str(result)
    by_cut = cluster(FREQUENT, compare=EXISTING, objective="cut", prove=True, rng=0)
    assert by_cut.kappa == pytest.approx(0.161, abs=5e-4) and by_cut.worse
    assert "worse than the existing one" in by_cut.verdict and "Keep the existing groups" in by_cut.verdict
    assert "lower fitness, which is the cut" in str(by_cut)
    assert "worse" in cluster(FREQUENT, compare=EXISTING, method="som", effort=0.1, folds=0, rng=0).verdict


@pytest.mark.parametrize("seed", range(5))
def test_the_result_is_never_below_the_existing_grouping(skewed, seed):
    pairs = skewed(40, seed)
    best = cluster(pairs, 5, sizes=(4, 12), folds=0, rng=0)
    for haste in ({"effort": 0.001}, {"max_time": 1e-6}):
        result = cluster(pairs, compare=best.groups, folds=0, rng=seed, **haste)
        assert result.kappa >= result.existing.kappa - 1e-12


def test_alpha_is_searched_for_with_more_than_two_raters(panel):
    header, *rows = panel(60, 6, 6, 3, gaps=0.5)
    result = cluster([header, *rows], 2, sizes=(1, 5), folds=0, prove=True, rng=0)
    codes = np.array([[int(cell[1]) if cell else 6 for cell in row] for row in rows]).T
    best = max(
        krippendorff.alpha(np.array([0, *groups, np.nan])[codes], level_of_measurement="nominal")
        for groups in itertools.product(range(2), repeat=5)
        if any(groups)
    )
    assert (result.objective, result.proof.optimal) == ("alpha", True)
    assert [result.alpha, 1 - result.search.fun] == pytest.approx([best, best])
    by_kappa = cluster([header, *rows], 2, objective="kappa", sizes=(1, 5), folds=0, rng=0)
    assert 1 - by_kappa.search.fun == pytest.approx(by_kappa.kappa) and by_kappa.kappa >= result.kappa


@pytest.mark.parametrize("k", [2, 3, 5])
def test_k_alone_leaves_no_group_of_leftovers(k):
    """Rare categories that are never mixed up give a perfect kappa, and useless groups."""
    counts = np.diag([0] * 10 + [5] * 6)
    counts[:10, :10] = 20 + 15 * (np.arange(10)[:, None] // 2 == np.arange(10) // 2)
    result = cluster(counts, k, folds=0, rng=0)
    assert 0.1 / k <= min(result.shares) and max(result.shares) <= (1 + 1 / k) / 2
    unchecked = cluster(counts, k, balance=0, folds=0, rng=0)
    assert unchecked.kappa == pytest.approx(1) and max(unchecked.shares) > 0.98
    assert "almost none of the ratings" in str(unchecked)


def test_a_category_with_nearly_all_the_ratings_is_no_obstacle(noise):
    counts = noise(12, 0).matrix()
    counts[0, 0] = 20 * counts.sum()
    result = cluster(counts, 4, rules=[Apart("1", "2", "3")], rng=0)
    assert result.k == 4 and not result.unmet and max(result.shares) < 0.97


def test_more_balance_gives_more_even_shares(skewed):
    results = [cluster(skewed(30, 1), 4, balance=balance, folds=0, rng=0) for balance in (0, 0.05, 5)]
    assert np.all(np.diff([np.std(result.shares) for result in results]) < 0)
    assert np.all(np.diff([result.kappa for result in results]) < 0)


@pytest.mark.parametrize("kind", [Together, Apart])
def test_a_preference_is_worth_its_weight_in_kappa(skewed, kind):
    def regroup(*rules):
        return cluster(skewed(14, 2), 3, sizes=(3, 6), rules=list(rules), folds=0, rng=0)

    free = regroup()
    by_share = sorted(free.groups, key=lambda name: -free.by_category[name].share)
    two = next(
        (a, b)
        for a, b in itertools.combinations(by_share, 2)
        if (free.groups[a] == free.groups[b]) != kind.together
    )
    price = free.kappa - regroup(kind(*two)).kappa
    assert price > 0.01
    assert regroup(kind(*two, weight=0.98 * price)).unmet
    assert not regroup(kind(*two, weight=1.02 * price)).unmet
    assert "such as 0.02" in str(regroup(kind(*two, weight=20)))


def test_the_proof_says_when_it_cannot(noise):
    result = cluster(noise(130, 0), 3, sizes=(40, 50), folds=0, effort=0.1, prove=True, rng=0)
    assert not result.proof.optimal and result.kappa < 1 - result.proof.bound < 3 * result.kappa
    assert f"No allowed grouping has a kappa above {1 - result.proof.bound:.4f}" in " ".join(
        str(result).split()
    )
    wishes = [Together(a, a + 1, weight=1e-5) for a in range(12)]
    result = cluster(noise(13, 0), 6, sizes=(2, 3), rules=wishes, folds=0, prove=True, rng=0, max_time=0.5)
    assert not result.proof.optimal and "preferences" in result.proof.message


def test_groups_that_are_too_many_to_list_can_still_be_proved():
    result = cluster(synthetic(30, 3, 5000)[0], 3, sizes=(5, 15), folds=0, prove=True, rng=0)
    assert result.proof.optimal


def test_many_groups_keep_their_preferences():
    rows, planted = synthetic(3000, 300, 90_000, within=0.8)
    pairs, old = read_pairs(rows), {**planted, "never": planted["W0001"]}
    result = cluster(pairs, compare=old, sizes=(5, 15), effort=0.1, folds=0, rng=0)
    assert result.groups["never"] == result.groups["W0001"]
    assert cluster(pairs, 300, folds=0, rng=0).kappa > result.existing.kappa - 0.001


def test_a_checkpoint_of_the_cut_goes_on_under_the_cut(tmp_path):
    kept = Path(__file__).parents[2] / "checkpoints/format-1/cluster.npz"
    path, pairs = shutil.copy(kept, tmp_path / "run.npz"), synthetic()[0]
    with pytest.raises(InputError, match="was made under the cut"):
        cluster(pairs, 4, objective="kappa", checkpoint=path)
    by_cut = cluster(pairs, 4, objective="cut", folds=2, rng=1)
    for _ in range(2):  # the second time from the file that the first has saved
        result = cluster(pairs, 4, checkpoint=path, folds=2)
        assert (result.objective, result.fitness) == ("cut", by_cut.fitness)
        assert "went on under the cut" in " ".join(str(result).split())
    shutil.copy(kept, tmp_path / "run-k4.npz")
    assert {one.objective for one in cluster(pairs, range(3, 5), checkpoint=path, folds=0, rng=1).by_k} == {
        "cut"
    }


def test_a_checkpoint_of_kappa_is_not_taken_for_the_cuts(example, tmp_path):
    cluster(example[0], 4, checkpoint=tmp_path / "run", folds=0)
    assert cluster(example[0], 4, checkpoint=tmp_path / "run", folds=0).objective == "kappa"
    with pytest.raises(InputError, match="not made under the cut"):
        cluster(example[0], 4, objective="cut", checkpoint=tmp_path / "run", folds=0)


@pytest.mark.parametrize("objective", ["kappa", "cut"])
@pytest.mark.parametrize("k", [3, 40])
def test_a_brood_is_measured_as_a_recount_would(noise, objective, k):
    result = cluster(noise(120, 0), k, objective=objective, method="som", effort=0.2, folds=0, rng=0)
    assert result.search.fun == pytest.approx(result.fitness, rel=1e-12)


def test_reference_kappas(shared):
    with (shared / "data/categories/kappa.tsv").open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            sizes = int(case["min_size"]), int(case["max_size"])
            path = shared / f"data/categories/{case['data']}.csv"
            result = cluster(path, int(case["groups"]), sizes=sizes, folds=0, rng=0)
            assert result.kappa >= float(case["best_kappa"]) - 5e-5, case
