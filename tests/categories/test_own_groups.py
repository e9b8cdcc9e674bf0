"""Adopting groups, recoding the ratings, and knowing on which ratings groups were chosen."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from skerry import InputError
from skerry.categories import Apart, Together, cluster, read_pairs, synthetic

CASES = Path(__file__).parent / "readers/cases"
OWN = {"worry": "afraid", "fear": "afraid", "anger": "=hostile", "annoyance": "=hostile", "joy": "glad"}
OWN |= {"pride": "glad", "grief": "low", "shame": "low"}


@pytest.fixture
def own(write):
    return write([("category", "group"), *OWN.items()], "own.csv")


def test_adopted_groups_are_scored_saved_and_reported_under_their_names(command, own, tmp_path):
    outputs = (
        "-o",
        tmp_path / "groups.xlsx",
        "--report",
        tmp_path / "page.html",
        "--recoded",
        tmp_path / "new.xlsx",
    )
    result = json.loads(command("cluster", CASES / "unused.csv", "--adopt", own, "--json", *outputs).stdout)
    ratings = pd.read_csv(CASES / "unused.csv")
    kappa = cohen_kappa_score(ratings.Anna.map(OWN), ratings.Ben.map(OWN))
    assert (result["groups"], result["kappa"]) == (OWN, pytest.approx(kappa))
    assert list(result["by_group"]) == ["afraid", "=hostile", "glad", "low"]
    assert (result["nfev"], result["cross_validation"], result["improved"]) == (0, None, None)
    assert dict(pd.read_excel(tmp_path / "groups.xlsx").to_numpy()) == OWN
    assert pd.read_excel(tmp_path / "new.xlsx").equals(ratings.replace(OWN))
    assert "=hostile" in (page := (tmp_path / "page.html").read_text("utf-8")) and "evolutionary" not in page


def test_adopted_groups_beside_the_existing_ones():
    existing = OWN | {"shame": "afraid"}
    result = cluster(CASES / "unused.csv", adopt=OWN, compare=existing)
    assert result.difference.value == pytest.approx(result.kappa - result.existing.kappa)
    assert result.difference.low < result.difference.value < result.difference.high
    assert result.moved == {"shame": ("afraid", "low")} and str(result.difference) in " ".join(
        str(result).split()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adopt": {"joy": "a", "pride": "b"}}, "has no group for 'anger'"),
        ({"adopt": dict.fromkeys(OWN, "all")}, "has 1 group, and not at least 2"),
        ({"adopt": OWN, "k": 3}, "has 4 groups, and not the 3 of -k"),
        ({"adopt": OWN, "prove": True}, "leave out --prove"),
        ({"adopt": OWN, "rules": [Apart("joy", "pride")]}, "do not keep to apart: 'joy', 'pride'"),
        ({"adopt": OWN, "alone": ["joy"]}, "do not keep to --alone"),
    ],
)
def test_groups_that_cannot_be_adopted(options, message):
    with pytest.raises(InputError, match=message):
        cluster(CASES / "unused.csv", **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("three_raters.csv", {}),
        ("odd_rater.csv", {}),
        ("raters_in_rows.csv", {}),
        ("counts_uneven.csv", {}),
        ("counts_headerless.csv", {}),
        ("prefixed_matrix.csv", {}),
        ("label_studio.json", {}),
        ("value_labels.sav", {}),
        ("not_rated.csv", {"missing": "NA"}),
        ("item_rater_by_examinee.csv", {"item_columns": ["Examinee1:Examinee8"]}),
    ],
)
def test_the_recoded_ratings_have_the_groups_figures(tmp_path, name, options):
    labels = read_pairs(CASES / name, **options).labels
    result = cluster(CASES / name, adopt={label: f"G{n % 3}" for n, label in enumerate(labels)}, **options)
    result.save_recoded(path := tmp_path / "new.csv")
    options = {"categories": ["G0:G2"]} if name.startswith("counts") else options
    again = cluster(path, adopt={group: group for group in result.members}, **options)
    assert (again.alpha, again.pairs.total) == (pytest.approx(result.alpha), result.pairs.total)


def recoded(result, tmp_path):
    result.save_recoded(path := tmp_path / "new.csv")
    return list(csv.reader(path.read_text("utf-8-sig").splitlines(keepends=True)))


def test_recoding_keeps_other_columns_and_merges_a_raters_labels(tmp_path):
    rows = [
        ("item", "rater", "label", "text"),
        (1, "A", "a;b", "one\ntwo"),
        (1, "B", "a;c", "-1.5"),
        (2, "A", "b", ""),
    ]
    rows += [(2, "B", "c", ""), (3, "A", "d", "")]
    assert recoded(cluster(iter(rows), adopt={"a": "x", "b": "x", "c": "y"}), tmp_path) == [
        ["item", "rater", "label", "text"],
        ["1", "A", "x", "one\ntwo"],
        ["1", "B", "x; y", "-1.5"],
        ["2", "A", "x", ""],
        ["2", "B", "y", ""],
        ["3", "A", "ungrouped: d", ""],
    ]


def test_two_ticks_in_one_group_are_one_tick(tmp_path):
    rows = [("item", "rater", *"abc"), (1, "A", 1, 1, 0), (1, "B", 0, 0, 1)]
    table = recoded(cluster(rows, adopt={"a": "x", "b": "x", "c": "y"}), tmp_path)
    assert table == [["item", "rater", "x", "y"], ["1", "A", "1", "0"], ["1", "B", "0", "1"]]


def test_coders_files_are_recoded_into_one(write, tmp_path):
    texts = {"anna": "item,code\n1,a\n2,c\n", "ben": "my code,id\nb,1\nc,2\n", "cleo": "item,code\n1,c\n"}
    files = [write(text, f"{name}.csv") for name, text in texts.items()]
    result = cluster(files, adopt={"a": "x", "b": "x", "c": "y"}, without_rater="cleo")
    assert recoded(result, tmp_path) == [
        ["rater", "item", "label"],
        *(["anna", *cells] for cells in ("1x", "2y")),
        *(["ben", *cells] for cells in ("1x", "2y")),
    ]


def test_recoding_never_overwrites_the_ratings_or_reads_changed_ones(command, write, tmp_path):
    path = write((CASES / "unused.csv").read_text())
    assert command("cluster", path, "-k", 2, "--recoded", path).returncode == 2
    result = cluster(path, adopt=OWN)
    with pytest.raises(InputError, match="an input of this run"):
        result.save_recoded(path)
    path.write_text(path.read_text() + "401,joy,fear\n")
    with pytest.raises(InputError, match="have changed"):
        result.save_recoded(tmp_path / "new.csv")


@pytest.mark.parametrize("name", ["groups.csv", "groups.xlsx", "groups.json", None])
def test_groups_that_these_ratings_chose_are_not_cross_validated(command, tmp_path, name):
    """Without a name, they come from a release that saved no digest."""
    ratings, saved = CASES / "noise.csv", tmp_path / name if name else CASES / "noise.groups.csv"
    if name:
        command("cluster", ratings, "-k", 6, "--seed", 1, "--folds", 0, "-o", saved)
    words = "cluster", ratings, "--compare", saved, "--seed", 1
    result = json.loads(command(*words, "--json").stdout)
    assert result["existing"]["kappa"] > 0.25 and abs(result["cross_validation"]["kappa"]) < 0.15
    assert not {"existing_kappa", "gain"} & result["cross_validation"].keys() and result["worse"] is None
    (row,) = (
        line for line in command(*words).stdout.splitlines() if line.startswith("Cross-validated kappa  ")
    )
    assert "chosen on these ratings" in row and f"{result['existing']['kappa']:.3f}" not in row
    assert "on the ratings that chose them" in cluster(ratings, adopt=saved).verdict


def test_the_digest_survives_another_layout_and_adoption_but_tells_other_ratings(tmp_path):
    wide = pd.read_csv(CASES / "noise.csv")
    cluster(wide, 4, folds=0, rng=0).save(chosen := tmp_path / "chosen.csv")
    cluster(wide, adopt=chosen).save(adopted := tmp_path / "adopted.csv")
    long = wide.melt("item", var_name="rater", value_name="label").sample(frac=1, random_state=0)
    assert cluster(long, compare=adopted, folds=2, rng=0).validation.gain is None
    other = cluster(wide[:100], compare=adopted, folds=2, rng=0)
    assert other.validation.gain is not None and "on other ratings" in " ".join(other.notes)


def test_rules_that_decide_most_are_prior_knowledge():
    rows, planted = synthetic(12, 3, 400)
    members = [
        [label for label in planted if planted[label] == group] for group in sorted(set(planted.values()))
    ]
    for weight in (None, 0.5):
        result = cluster(
            rows, 3, rules=[Together(*some, weight=weight) for some in members[:2]], folds=2, rng=0
        )
        assert "prior knowledge" in result.verdict and "prior knowledge" in result.methods
    assert "prior knowledge" not in str(cluster(rows, 3, rules=[Together(*members[0][:2])], folds=2, rng=0))


@pytest.mark.parametrize("objective", ["kappa", "cut"])
@pytest.mark.parametrize("options", [{}, {"sizes": (3, 3)}, {"balance": 0}, {"k": 5, "prove": True}])
def test_no_group_is_made_of_unused_categories(objective, options):
    result = cluster(
        CASES / "unused.csv",
        compare=CASES / "unused.groups.csv",
        objective=objective,
        folds=2,
        rng=0,
        **options,
    )
    assert result.k == options.get("k", 4) and min(result.shares) > 0


def test_unused_categories_stay_with_their_group_and_pad_no_other():
    result = cluster(CASES / "unused.csv", compare=CASES / "unused.groups.csv", rng=0)
    assert result.unchanged and result.unused == ["panic", "regret", "relief", "scorn"]


def test_a_checkpoint_that_counted_unused_categories_resumes(tmp_path):
    """Release 0.2 saved it, with -k 4, --seed 1 and the files below."""
    path = shutil.copy(Path(__file__).with_name("unused-0.2.npz"), tmp_path)
    for checkpoint in (path, tmp_path / "new.npz", tmp_path / "new.npz"):
        options = {"compare": CASES / "unused.groups.csv", "checkpoint": checkpoint}
        result = cluster(CASES / "unused.csv", folds=0, rng=1, **options)
        assert min(result.shares) > 0 and result.kappa >= result.existing.kappa - 1e-12


def test_an_existing_group_that_nobody_used_is_not_counted():
    result = cluster(CASES / "unused.csv", compare=OWN | {"awe": "rare", "envy": "rare"}, folds=2, rng=0)
    assert result.k == 4 and min(result.shares) > 0 and "not like for like" not in str(result)
    with pytest.raises(InputError, match="only 3 categories were used"):
        cluster(np.pad(np.ones((3, 3), int), (0, 3)), 4)


def test_no_stranger_fills_a_group_up_to_the_least_share():
    """Two rare categories are mixed up only with each other, and a third belongs with a frequent one."""
    counts = np.zeros((7, 7), int)
    counts[:3, :3], counts[3:5, 3:5], counts[5:, 5:] = [[800, 500, 40], [500, 800, 40], [40, 40, 30]], 700, 20
    result = cluster(counts, 3, folds=0, rng=0, prove=True)
    assert sorted(result.members.values()) == [["0", "1", "2"], ["3", "4"], ["5", "6"]]
    assert result.share_limits[0] <= min(result.shares) < 0.1 / 3 and result.proof.optimal


@pytest.mark.parametrize(
    ("raters", "case", "left_out", "kept"),
    [
        (["1", "2", "3", "1", "2", "3.0"], None, "3", {"1", "2"}),
        (["A", "B", "Cleo", "A", "B", "Cleo."], "merge", "Cleo", {"A", "B"}),
        (["A", "a", "B", "A", "a", "B"], "keep", "a", {"A", "B"}),
    ],
)
def test_the_recoded_table_lacks_just_the_raters_who_were_left_out(tmp_path, raters, case, left_out, kept):
    rows = [("item", "rater", "label"), *zip("111222", raters, "xyxzzy")]
    result = cluster(rows, adopt={"g": ["x", "y"], "h": ["z"]}, case=case, without_rater=left_out)
    result.save_recoded(path := tmp_path / "recoded.csv")
    assert {line.split(",")[1] for line in path.read_text().splitlines()[1:]} == kept


def test_parents_that_were_chosen_on_these_ratings_are_not_cross_validated(tmp_path):
    rows = [("first", "second"), *[("a", "b"), ("c", "d"), ("a", "a"), ("d", "d"), ("b", "c")] * 20]
    found = cluster(rows, 2, folds=0, rng=0)
    found.save(path := tmp_path / "saved.csv")
    again = cluster(rows, 2, within=path, folds=2, rng=0)
    assert again.validation is None and "flatters" in again.verdict
    assert cluster(rows, 2, within=found.groups, folds=2, rng=0).validation is not None


@pytest.mark.parametrize(
    ("rows", "options", "recoded"),
    [
        ("item,rater,label 1,A,a 1,B,b 1,A,c 2,A,c 2,B,c", {"repeats": "last"}, "1,B,X 1,A,Y 2,A,Y 2,B,Y"),
        ("item,rater,label 1,A,a 1,B,b 1,A,c 2,A,c 2,B,c", {"repeats": "first"}, "1,A,X 1,B,X 2,A,Y 2,B,Y"),
        (
            "item,rater,a,b,c 1,A,1,0,0 1,B,0,1,0 1,A,0,0,1",
            {"repeats": "last", "categories": ["a:c"]},
            "1,B,1,0 1,A,0,1",
        ),
        (
            "rater,q1,q2 A,a,b B,b,c A,c,",
            {"repeats": "last", "item_columns": ["q1", "q2"]},
            "A,,X B,X,Y A,Y,",
        ),
        ("item,label,count 1,a,9 1,b,2 1,a,1 1,c,4 2,a,2", {"repeats": "last"}, "1,X,3 1,Y,4 2,X,2"),
    ],
)
def test_the_recoded_table_lacks_superseded_ratings(write, tmp_path, rows, options, recoded):
    result = cluster(write(rows.replace(" ", "\n")), adopt={"a": "X", "b": "X", "c": "Y"}, **options)
    result.save_recoded(tmp_path / "recoded.csv")
    assert (tmp_path / "recoded.csv").read_text().split()[1:] == recoded.split()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_name_that_begins_with_an_apostrophe_comes_back(tmp_path, suffix):
    rows, groups = [("a", "b"), ("b", "'=c"), ("a", "a")], {"a": "'=y", "b": "=z", "'=c": "''+x", "'=d": "=z"}
    result = cluster(rows, adopt=groups)
    result.save(path := tmp_path / f"groups.{suffix}")
    assert result.groups == cluster(rows, adopt=path).groups == groups


def test_labels_with_a_point_zero_meet_a_codebook_without(tmp_path):
    rows = [(1, 2), (2, 2), (3, 4), (4, 4), (1, 3)] * 5
    cluster(rows, 2, folds=0, rng=0).save(path := tmp_path / "groups.csv")
    floats = [(f"{first}.0", f"{second}.0") for first, second in rows]
    with pytest.raises(InputError, match="are the same number"):
        cluster(floats, adopt=path)
    result = cluster(floats, adopt=path, case="merge")
    assert len(result.groups) == 4 and result.is_flattered


def test_saved_json_that_lists_a_category_twice_is_refused(write):
    path = write('{"groups": {"a": 1, "b": 2, "a": 2}}', "groups.json")
    with pytest.raises(InputError, match="the key 'a' stands twice"):
        cluster([("a", "b")], adopt=path)
