import collections
import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from skerry import InputError
from skerry.categories import Kappa, cluster, read_pairs, synthetic
from skerry.categories.statistics.coefficients import Coefficients
from skerry.categories.statistics.validation import split


def by_group(result):
    member = np.eye(result.k)[np.array(list(result.groups.values())) - 1]
    return member, member.T @ result.pairs.matrix() @ member


@pytest.mark.parametrize("seed", range(3))
def test_kappa_matches_statsmodels(noise, seed):
    result = cluster(noise(9, seed), 3, folds=0, rng=0)
    _, table = by_group(result)
    theirs, ours = cohens_kappa(table), result.agreement.kappa
    expected = [theirs.kappa, theirs.std_kappa, theirs.kappa_low, theirs.kappa_upp]
    assert [ours.value, ours.se, ours.low, ours.high] == pytest.approx(expected)
    assert result.misclassified == table.sum() - table.trace()
    assert result.agreement.quasi_kappa is None


def test_weighted_kappa_matches_statsmodels(noise):
    pairs, distance = noise(9, 0), np.abs(np.subtract.outer(range(9), range(9))) / 8
    for weights in (distance, 1 - distance, 8 * distance):
        result = cluster(pairs, 3, weights=weights, folds=0, rng=0)
        member, _ = by_group(result)
        for ours, theirs in (
            (result.ungrouped, distance),
            (result.agreement, distance * (1 - member @ member.T)),
        ):
            expected = cohens_kappa(pairs.matrix(), weights=theirs)
            assert [ours.weighted_kappa.value, ours.weighted_kappa.se] == pytest.approx(
                [expected.kappa, expected.std_kappa]
            )
    with pytest.raises(InputError, match="no column for '8'"):
        cluster(pairs, 3, weights=distance[:8, :8])
    with pytest.raises(InputError, match="the diagonal"):
        cluster(pairs, 3, weights=distance + np.diag(range(9)))


def test_quasi_independence_matches_a_log_linear_model():
    result = cluster(synthetic(9, 3, 2000)[0], 3, folds=0, rng=0)
    member, table = by_group(result)
    rows, columns = np.nonzero(1 - np.eye(9))
    design = np.hstack([np.eye(9)[rows], np.eye(9)[columns][:, 1:]])
    fitted = sm.GLM(result.pairs.matrix()[rows, columns], design, sm.families.Poisson()).fit().fittedvalues
    chance = fitted @ (member @ member.T)[rows, columns] / 2000
    assert result.agreement.quasi_kappa == pytest.approx((table.trace() / 2000 - chance) / (1 - chance))


def test_the_papers_bands():
    bands = [Kappa(value, 0, 0, 0).band.removesuffix(" agreement") for value in (0.09, 0.1, 0.4, 0.6, 0.8)]
    assert bands == ["no", "weak", "clear", "strong", "nearly complete"]


def test_cross_validation_finds_nothing_in_noise():
    results = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        pairs = read_pairs(rng.multinomial(300, np.full(900, 1 / 900)).reshape(30, 30))
        results.append(cluster(pairs, compare={n: n % 6 for n in range(30)}, rng=seed))
    assert np.mean([result.kappa for result in results]) > 0.15
    assert abs(np.mean([result.validation.kappa.value for result in results])) < 0.03
    assert sum(result.improved for result in results) <= 1
    assert np.mean([list(result.validation.stability.values()) for result in results]) < 0.8


def test_the_interval_holds_the_kappa_of_new_pairs_where_pairs_are_few():
    rng, planted = np.random.default_rng(0), np.arange(16) % 4
    chances = (1 + 1.5 * (planted[:, None] == planted)) / 352
    held = 0
    for seed in range(80):
        counts = rng.multinomial(100, chances.ravel()).reshape(16, 16)
        result = cluster(counts, 4, sizes=(4, 4), effort=0.1, rng=seed, workers=1)
        member = np.eye(4)[[result.groups[str(category)] - 1 for category in range(16)]]
        true = cohens_kappa(member.T @ chances @ member).kappa
        held += result.validation.kappa.low <= true <= result.validation.kappa.high
    assert held >= 73


def test_a_category_that_only_the_held_out_fold_has_stays_in_its_old_group():
    rows = [(f"a{n}", f"b{n}") for n in range(8)]
    existing = {label: n for n, pair in enumerate(rows) for label in pair}
    validation = cluster(rows, compare=existing, folds=2, rng=0).validation
    assert validation.kappa.value == 1 and set(validation.stability.values()) == {1}


def test_a_few_pairs_that_all_agree_prove_little():
    rows = [("a", "b"), ("c", "d")] * 2
    result = cluster(rows, compare={"a": 1, "b": 2, "c": 1, "d": 2}, rng=0)
    kappa = result.validation.kappa
    assert (kappa.value, kappa.high) == (1, 1) and kappa.low < 0
    assert result.agreement.kappa.low < 0


def test_three_raters_have_the_same_error_in_sorted_or_counted_rows():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=(3000, 1))
    rows = np.where(rng.random((3000, 3)) < 0.7, truth, rng.integers(4, size=(3000, 3))).tolist()
    header, tally = ["rater 1", "rater 2", "rater 3"], collections.Counter(map(tuple, rows))
    named, *others = (
        cluster(table, 4, rng=0).validation.kappa.se
        for table in (
            [["item", *header], *([n, *row] for n, row in enumerate(rows))],
            [header, *sorted(rows)],
            [[*header, "count"], *([*row, count] for row, count in tally.items())],
        )
    )
    assert others == pytest.approx([named] * 2, rel=0.2)


def test_a_result_pickles_and_is_saved_under_no_misleading_name(example, tmp_path):
    result = cluster(example[0], range(7, 9), compare=example[1], folds=2, rng=0)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    with pytest.raises(InputError, match="can be written as"):
        result.save(tmp_path / "groups.json")


def test_a_real_gain_holds_and_the_groups_are_firm(example):
    pairs, planted = example
    result = cluster(pairs, compare=planted | {"W01": planted["W02"], "W02": planted["W01"]}, rng=0)
    validation = result.validation
    assert result.improved and set(result.moved) == {"W01", "W02"}
    assert set(validation.stability.values()) == {1.0}
    # With the same groups in every fold, cross-validation changes nothing.
    assert [validation.kappa.value, validation.kappa.se] == pytest.approx([result.kappa, result.kappa_se])
    assert validation.gain.value == pytest.approx(result.kappa - result.existing.kappa)


@pytest.mark.parametrize("seed", range(12))
def test_the_same_groups_are_never_a_gain(seed):
    rows, planted = synthetic(18, 6, 2000, within=0.7, rng=seed)
    result = cluster(rows, compare=planted, rng=seed, folds=3)
    assert result.improved is False
    assert result.verdict.startswith("The new grouping is no better")


def test_folds_hold_each_pair_once_and_keep_items_whole():
    rows = [(f"p{n % 23}", f"own{n % 23}", f"c{n % 7}") for n in range(500)]
    for item in ("patient", ""):
        pairs = read_pairs([("patient", "first", "second"), *rows], item=item)
        folds = split(kappa := Coefficients(pairs).kappa, 5, 0)
        held = [pairs.matrix() - pairs.with_repeats(fold.rest(kappa.repeats)).matrix() for fold in folds]
        assert np.array_equal(sum(held), pairs.matrix())
        assert (sum(np.count_nonzero(matrix.sum(axis=1)) for matrix in held) == 23) == bool(item)


def test_copies_within_an_item_do_not_narrow_the_interval():
    rows = synthetic(12, 3, 600, within=0.7)[0]
    once = cluster(rows, 3, rng=0)
    copies = [("item", "first", "second", "count"), *((n, *pair, 9) for n, pair in enumerate(rows))]
    copied = cluster(copies, 3, rng=0)
    assert copied.kappa_se == pytest.approx(once.kappa_se, rel=0.2)
    assert copied.validation.by_item
    assert copied.validation.kappa.se == pytest.approx(once.kappa_se, rel=0.2)


@pytest.mark.parametrize("patients", [3, 6, 9])
def test_few_patients_widen_the_interval_as_students_t(patients):
    rows = [(f"p{n % patients}", *pair) for n, pair in enumerate(synthetic(12, 3, 600)[0])]
    kappa = cluster([("patient", "first", "second"), *rows], 3, rng=0).validation.kappa
    assert (kappa.high - kappa.value) / kappa.se == pytest.approx(stats.t.ppf(0.975, patients - 1), rel=2e-3)


def test_goemotions(shared):
    folder = shared / "data/categories"
    result = cluster(folder / "goemotions.csv", compare=folder / "goemotions.groups.csv", rng=0)
    assert [result.existing.kappa, result.existing.kappa_se] == pytest.approx(
        [0.3482286, 0.0073277], abs=1e-7
    )
    assert min(result.kappa, result.validation.kappa.value) >= 0.39
    assert result.improved
