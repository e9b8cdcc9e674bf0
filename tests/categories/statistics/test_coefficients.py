import itertools

import krippendorff
import numpy as np
import pytest
from statsmodels.stats.inter_rater import cohens_kappa, fleiss_kappa

from skerry.categories import cluster, read_pairs

# Twenty items and four raters. A full stop is no rating.
WORDS = "aab. bbbc cccc dd.c abab ccdc aaaa b.bb dcd. ..aa bbab cdcc a... dddd bcb. aa.a cc.. ddad bbbb .c.d"


def table_of(words):
    return [[f"rater {n}" for n in range(1, 5)], *([cell.strip(".") for cell in word] for word in words)]


def counts_of(rows, groups):
    """By item and group."""
    names = sorted(set(groups.values()))
    return np.array([[sum(groups.get(cell) == name for cell in row) for name in names] for row in rows])


def alpha_of(counts):
    return krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")


@pytest.mark.parametrize(("raters", "gaps"), [(2, 0.0), (5, 0.0), (5, 0.4)])
def test_alpha_and_fleiss_match_their_libraries(panel, raters, gaps):
    header, *rows = panel(200, raters, 7, raters, gaps)
    existing = {f"c{n}": n % 2 for n in range(6)}  # without c6
    result = cluster([header, *rows], 3, compare=existing, folds=0, rng=0)
    assert result.leading == ("kappa" if raters == 2 else "alpha")
    for grouping in (result, result.no_groups, result.existing):
        counts = counts_of(rows, grouping.groups)
        assert grouping.alpha == pytest.approx(alpha_of(counts))
        paired = counts[counts.sum(axis=1) > 1]
        assert grouping.shares == pytest.approx(paired.sum(axis=0) / paired.sum())
        if np.ptp(paired.sum(axis=1)):
            assert grouping.agreement.fleiss_kappa is None
        else:
            assert grouping.agreement.fleiss_kappa.value == pytest.approx(fleiss_kappa(paired))


def test_values_and_errors_match_irrcac():
    """The figures are those of irrCAC 0.4.4, which cannot be installed beside NumPy 2."""
    whole = cluster(table_of(word for word in WORDS.split() if "." not in word), 2, folds=0).ungrouped
    assert list(vars(whole.ac1).values()) == pytest.approx(
        [0.578947368, 0.116084427, 0.316346151, 0.841548586]
    )
    assert [whole.fleiss_kappa.value, whole.fleiss_kappa.se] == pytest.approx([0.574229692, 0.120109181])
    # Its error of alpha leaves out the factor (n - 1) / n, for n ratings.
    assert [whole.alpha.value, whole.alpha.se] == pytest.approx([0.58487395, 0.120109181 * 39 / 40])
    gappy = cluster(table_of(WORDS.split()), 2, folds=0).ungrouped
    assert [gappy.ac1.value, gappy.alpha.value] == pytest.approx([0.521184582, 0.533638145])
    assert [gappy.ac1.se, gappy.alpha.se] == pytest.approx([0.106173544, 0.095666733], rel=0.04)


def test_counted_pairs_give_what_their_items_give(panel):
    header, *rows = panel(120, 2, 5, 0)
    options = {"compare": {f"c{n}": n % 2 for n in range(4)}, "folds": 0, "rng": 0, "objective": "alpha"}
    counted = cluster([header, *rows], **options)
    by_item = cluster([["item", *header], *([n, *row] for n, row in enumerate(rows))], **options)
    assert counted.pairs.ratings is None and by_item.pairs.ratings is not None
    for ours, theirs in ((counted, by_item), (counted.existing, by_item.existing)):
        assert (ours.fitness, *ours.shares) == pytest.approx((theirs.fitness, *theirs.shares))
        for name in ("kappa", "alpha", "fleiss_kappa", "ac1"):
            assert vars(getattr(ours.agreement, name)) == pytest.approx(vars(getattr(theirs.agreement, name)))


def test_a_table_of_counts_gives_what_its_ratings_give(panel):
    header, *rows = panel(80, 6, 5, 0)
    names = [f"c{n}" for n in range(5)]
    counts = counts_of(rows, dict(zip(names, names))).tolist()
    named = cluster([header, *rows], 2, rng=0)
    counted = cluster([["item", *names], *([n, *row] for n, row in enumerate(counts))], 2, rng=0)
    assert counted.groups == named.groups and counted.verdict.startswith("Cross-validated alpha")
    for name in ("alpha", "fleiss_kappa", "ac1"):
        assert vars(getattr(counted.agreement, name)) == pytest.approx(vars(getattr(named.agreement, name)))
    assert np.array(list(counted.by_category.values())) == pytest.approx(
        np.array(list(named.by_category.values()))
    )


@pytest.mark.parametrize("raters", [2, 4])
def test_each_category_and_group_is_judged_against_the_rest(panel, raters):
    header, *rows = panel(150, raters, 6, 1, gaps=0.2 * (raters > 2))
    result = cluster([header, *rows], 3, folds=0, rng=0)
    for grouping in (result, result.no_groups):
        for group, figures in grouping.by_group.items():
            inside = {category: home == group for category, home in grouping.groups.items()}
            if raters > 2:
                assert figures.beyond_chance == pytest.approx(alpha_of(counts_of(rows, inside)))
                continue
            table = np.bincount([2 * inside[a] + inside[b] for a, b in rows], minlength=4).reshape(2, 2)
            assert figures.beyond_chance == pytest.approx(cohens_kappa(table).kappa)
            assert figures.agreement == pytest.approx(2 * table[1, 1] / (table[1].sum() + table[:, 1].sum()))


def test_the_labels_of_one_cell_share_their_rater():
    rows = [["a;b", "a", "c"], ["b", "b;c;d", "b"], ["c", "d", "d"], ["a", "a", "a;d"], ["d", "c", "b"]]
    result = cluster(read_pairs([["rater 1", "rater 2", "rater 3"], *rows], split=";"), 2, folds=0, rng=0)
    met = np.zeros((4, 4))
    for row in rows:
        cells = [np.isin(list("abcd"), cell.split(";")) / len(cell.split(";")) for cell in row]
        met += sum(np.outer(one, other) for one, other in itertools.permutations(cells, 2)) / 2
    uses = met.sum(axis=0)
    assert result.ungrouped.alpha.value == pytest.approx(1 - 14 * (15 - met.trace()) / (15**2 - uses @ uses))
    assert result.search.fun == pytest.approx(result.fitness)
    assert sum(one.share * one.agreement for one in result.by_category.values()) == pytest.approx(
        met.trace() / 15
    )


@pytest.mark.parametrize("patients", [False, True])
def test_every_error_matches_a_jackknife_over_the_independent_units(panel, patients):
    header, *rows = panel(60, 6, 4, 2)
    if patients:  # Each patient's three episodes are much alike.
        rows = [[f"p{n}", *row[turn : turn + 4]] for n, row in enumerate(rows) for turn in range(3)]
        header = ["patient", *header[:4]]
    distances = [
        ["", *(f"c{n}" for n in range(4))],
        *([f"c{a}", *(abs(a - b) for b in range(4))] for a in range(4)),
    ]

    def estimates(rows):
        agreement = cluster([header, *rows], 4, weights=distances, effort=0.01, folds=0).agreement
        return [
            getattr(agreement, name) for name in ("kappa", "weighted_kappa", "alpha", "fleiss_kappa", "ac1")
        ]

    step = len(rows) // 60
    left_out = [
        [one.value for one in estimates(rows[: n * step] + rows[(n + 1) * step :])] for n in range(60)
    ]
    assert [one.se for one in estimates(rows)] == pytest.approx(np.std(left_out, axis=0) * 59**0.5, rel=0.04)


def test_alpha_is_cross_validated_where_it_leads(panel):
    existing = {f"c{n}": n % 2 for n in range(6)}
    result = cluster(panel(600, 3, 6, 4), compare=existing, rng=0)
    keys = result.to_dict()["cross_validation"]
    assert keys["existing_alpha"] == pytest.approx(result.existing.alpha) and keys["by_item"]
    assert keys["alpha_gain"] == pytest.approx(keys["alpha"] - keys["existing_alpha"])
    assert keys["alpha"] == pytest.approx(result.alpha, abs=0.03) and result.improved
    assert (
        "600 items, each labelled by 3 raters" in result.methods and "Krippendorff's alpha" in result.methods
    )
