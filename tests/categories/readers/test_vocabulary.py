import pandas as pd
import pytest

from skerry import InputError
from skerry.categories import read_pairs

HEADER = ("first", "second")
ROWS = [HEADER, ("joy", "fear"), ("fear", "rage"), ("rage", "joy")]
PAIRS = dict.fromkeys(ROWS[1:], 1)


@pytest.mark.parametrize(
    "gap", ["NA", "N/A", "n/a", "None", ".", "-", "--", "?", "NaN", "<NA>", "-99", "999"]
)
def test_a_label_that_may_mean_not_rated(read, choices, gap):
    rows = [*ROWS, (gap, "joy"), (gap, gap)]
    missing, counted = choices(rows, "row 5: .* may mean 'not rated'")
    assert read(rows, **missing) == PAIRS and read_pairs(rows, **missing).skipped == 2
    assert read(rows, **counted) == PAIRS | {(gap, "joy"): 1, (gap, gap): 1}


def test_missing_labels_that_match_nothing_settle_nothing(read, choices):
    rows = [*ROWS, ("NA", "None")]
    assert choices(rows, "'NA', 'None' may mean", missing=["N/A"])[0] == {"missing": ["N/A", "NA", "None"]}
    assert read([*rows, ("None", "joy")], missing="na") == PAIRS | {("None", "joy"): 1}
    assert read([*ROWS, ("skip", "joy")], missing=["skip"]) == PAIRS


def test_nines_among_their_neighbours_are_labels():
    assert "99" in read_pairs([HEADER, ("98", "99"), ("1", "98")]).labels


def test_a_matrix_loses_what_is_not_rated(read, choices, write):
    path = write(",a,b,NA\na,3,1,7\nb,0,2,7\nNA,7,7,7\n")
    assert read(path, **choices(path, "line 1")[0]) == {("a", "a"): 3, ("a", "b"): 1, ("b", "b"): 2}


@pytest.mark.parametrize(
    ("label", "twin"),
    [
        ("joy", "Joy"),
        ("joy", "joy."),
        ("joy", "\uff4a\uff4f\uff59"),
        ("joy", "'joy'"),
        ("self-blame", "self blame"),
        ("low mood", "low_mood"),
        ("colère", "colere"),
        ("1", "1.0"),
    ],
)
def test_near_duplicates_are_the_users_choice(read, choices, label, twin):
    rows = [HEADER, (label, "fear"), (twin, "fear")]
    merge, keep = choices(rows, "row 3")
    assert read(rows, **merge) == {(label, "fear"): 2}
    assert len(read(rows, **keep)) == 2


def test_the_tidy_spelling_names_the_category(read):
    assert read([HEADER, ("joy.", "2.0"), ("joy", "2")], case="merge") == {("joy", "2"): 2}


def test_a_point_zero_is_asked_about_on_a_scale_with_halves_too(read, choices):
    rows = [HEADER, ("1", "1.0"), ("1.5", "1.0")]
    merge, keep = choices(rows, "'1' and '1.0' are the same number")
    assert read(rows, **merge) == {("1", "1"): 1, ("1.5", "1"): 1}
    assert read(rows, **keep) == {("1", "1.0"): 1, ("1.5", "1.0"): 1}


def test_codes_that_differ_in_a_sign_or_a_digit_stay_apart():
    labels = [
        "345.0",
        "345.1",
        "345.10",
        "34.51",
        "A+",
        "A-",
        "A",
        "-1",
        "1",
        ".5",
        "5",
        "1-2",
        "12",
        "PRP$",
        "PRP",
    ]
    assert read_pairs([HEADER, *zip(labels, labels[::-1])]).labels == sorted(labels)


@pytest.mark.parametrize(
    "cell",
    [
        "joy;fear",
        "fear, joy",
        "joy|fear",
        "joy\r\nfear",
        '["joy", "fear"]',
        "['joy', 'fear', 'joy']",
        '{"choices": ["joy", "fear"]}',
    ],
)
def test_several_labels_in_a_cell(read, cell):
    rows = [*ROWS, (cell, "rage")]
    assert read(rows) == PAIRS | {("fear", "rage"): 2, ("joy", "rage"): 1}
    assert (" ".join(cell.split()), "rage") in read(rows, split="")
    assert sorted(read_pairs(rows).ratings.share) == [0.5] * 2 + [1] * 7


@pytest.mark.parametrize("cell", ["joy/fear", "joy + fear", "joy; awe", "joy\nawe", "joy fear"])
def test_a_cell_that_may_be_one_label_or_several(read, choices, cell):
    rows = [*ROWS, (cell, "rage")]
    several, one = choices(rows, "row 5: .* may hold several labels")
    assert ("joy", "rage") in read(rows, **several)
    assert (" ".join(cell.split()), "rage") in read(rows, **one)


def test_a_label_that_is_wrapped_over_lines_is_one_label(read):
    rows = [*ROWS, ("low\nmood", "low mood"), ("needs\nhelp", "joy")]
    assert read(rows) == PAIRS | {("low mood", "low mood"): 1, ("needs help", "joy"): 1}


def test_a_path_through_a_taxonomy_is_one_label(read):
    cell = '[{"taxonomy": [["bad", "other"], ["good", "other"]]}]'
    assert read([*ROWS, (cell, "joy")]) == PAIRS | {("bad > other", "joy"): 1, ("good > other", "joy"): 1}


def test_a_name_with_a_comma_is_one_label(read):
    assert ("fear, panic", "joy") in read([*ROWS, ("fear, panic", "joy")])


def test_spans_are_no_labels():
    with pytest.raises(InputError, match=r"row 5: .* neither a label nor a list of labels"):
        read_pairs([*ROWS, ('[{"start": 0, "end": 4, "labels": ["joy"]}]', "joy")])


def test_a_label_that_is_used_once_is_pointed_out():
    assert "spelling: 'faer'." in " ".join(read_pairs([HEADER, *ROWS[1:] * 10, ("joy", "faer")]).notes)
    assert len(read_pairs([HEADER, *ROWS[1:] * 10]).notes) == 1


def test_true_and_one_are_two_labels_in_any_order(read, write, workbook):
    rows = [(True, "a"), (1, "a"), (1.0, "a"), (False, 0)]
    for ordered in (rows, rows[::-1]):
        frame = pd.DataFrame(ordered, columns=HEADER, dtype=object)
        for source in (frame, write(workbook(data=[HEADER, *ordered]), "ratings.xlsx")):
            assert read(source) == {("True", "a"): 1, ("1", "a"): 2, ("False", "0"): 1}
