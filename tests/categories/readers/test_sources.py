"""Workbooks, and the files of SPSS and Stata."""

import re
import sys

import pandas as pd
import pyreadstat
import pytest

from skerry import InputError
from skerry.categories import cluster, read_pairs
from skerry.errors import MissingExtraError

HEADER = ("first", "second")
ROWS = [HEADER, *[("a", "b"), ("b", "c"), ("c", "a")] * 2]
PAIRS = dict.fromkeys(ROWS[1:], 2)


@pytest.mark.parametrize(
    ("role", "rows", "place"),
    [
        ("pairs", [*ROWS, ("a", "#REF!")], "B8"),
        ("pairs", [(*HEADER, "count"), ("a", "b", 3), ("b", "c", "#DIV/0!")], "C3"),
        ("pairs", [("patient", *HEADER), ("p", "a", "b"), ("#N/A", "b", "c")], "A3"),
        ("pairs", [("item", "rater", "label"), (1, "A", "a"), (1, "#NAME?", "b")], "B3"),
        ("compare", [("category", "group"), ("a", "x"), ("b", "#N/A"), ("c", "y")], "B3"),
        ("compare", [("category", "group"), ("a", 1), ("#REF!", 1), ("c", 2)], "A3"),
        ("rules", [("rule", "first", "second", "weight"), ("apart", "a", "b", "#VALUE!")], "D2"),
        ("weights", [("", *"abc"), ("a", 1, 0, 0), ("b", "#NUM!", 1, 0), ("c", 0, 0, 1)], "B3"),
    ],
)
def test_an_error_cell_stops_the_run(write, workbook, role, rows, place):
    with pytest.raises(InputError, match=f"cell {place}: .*#"):
        cluster(**{"pairs": ROWS, role: write(workbook(data=rows), "book.xlsx")}, k=2)


def test_an_error_in_a_column_that_is_not_read_does_not_matter(read, write, workbook):
    assert read(write(workbook(data=[(*HEADER, "check"), *((*row, "#REF!") for row in ROWS[1:])]))) == PAIRS


def hide_old(book):
    book["old"].sheet_state = "hidden"


def test_a_hidden_sheet_is_read_only_by_name(read, write, workbook):
    old = [HEADER, ("x", "y")]
    assert read(write(workbook(hide_old, old=old, main=ROWS))) == PAIRS
    path = write(workbook(hide_old, old=old, main=[*ROWS, ("A", "b")]))
    with pytest.raises(InputError, match="sheet 'main', cell A8"):
        read(path)
    assert read(path, sheet="old") == {("x", "y"): 1}
    with pytest.raises(InputError, match="Hidden, and read only with --sheet: 'old'"):
        read(write(workbook(hide_old, old=old)))


@pytest.mark.parametrize("main", [[*ROWS, ("A", "b")], [("frist", "second"), *ROWS[1:]]])
def test_a_sheet_with_a_typo_does_not_lose_to_another(choices, write, workbook, main):
    assert {"sheet": "main"} in choices(write(workbook(pilot=ROWS, main=main)), "could each be meant")


def test_ratings_and_codebook_in_one_workbook(write, workbook):
    path = write(workbook(data=ROWS, codes=[("category", "group"), ("a", "x"), ("b", "x"), ("c", "y")]))
    assert cluster(path, compare=path, folds=0).existing.members == {"x": ["a", "b"], "y": ["c"]}


@pytest.mark.parametrize("cell", ["XFD5000", "Z1048576", "XFD1048576"])
def test_a_vast_and_nearly_empty_sheet_is_refused(write, workbook, cell):
    path = write(workbook(lambda book: book["data"].__setitem__(cell, "oops"), data=ROWS))
    column, row = re.fullmatch(r"(\D+)(\d+)", cell).groups()
    with pytest.raises(InputError, match=f"reaches to column {column} and row {int(row):,}"):
        read_pairs(path)


def test_a_format_far_away_does_not_make_a_sheet_vast(read, write, workbook):
    def colour(book):
        book["data"]["XFD5000"].number_format = "0.00"

    assert read(write(workbook(colour, data=ROWS))) == PAIRS


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_values_become_their_labels(study, read, tmp_path, suffix):
    frame = pd.DataFrame([*study.numbers.tolist(), (1, None, None)], columns=study.wide.columns)
    labels = {rater: dict(enumerate(study.labels.tolist())) for rater in frame}
    getattr(pyreadstat, f"write_{suffix}")(
        frame, path := tmp_path / f"a.{suffix}", variable_value_labels=labels
    )
    assert read(path) == study.pairs
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be opened as an SPSS or Stata file"):
        read(path)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("names", [("Anna", "Ben", "Cleo"), ("rater1", "rater2", "rater3")])
@pytest.mark.parametrize("labelled", [5, 0])
def test_a_code_keeps_its_label_in_a_column_that_lacks_it(
    study, read, choices, tmp_path, suffix, names, labelled
):
    frame = pd.DataFrame(study.numbers, columns=names).assign(ward=[1, 2] * 20)
    labels = {rater: dict(enumerate(study.labels.tolist())) for rater in names}
    labels[names[1]] = dict(enumerate(study.labels[:labelled].tolist()))
    write_file = getattr(pyreadstat, f"write_{suffix}")
    write_file(
        frame, path := tmp_path / f"a.{suffix}", variable_value_labels={n: v for n, v in labels.items() if v}
    )
    # Ben agrees so little with the others that only his heading can tell that he is a rater.
    is_plain = labelled or "Ben" not in names
    options = {} if is_plain else choices(path, "whether 'Ben' is a rater's")[0]
    assert read(path, **options) == read(path, columns=names) == study.pairs


def test_two_codes_with_one_label_stay_two(read, tmp_path):
    frame = pd.DataFrame([(1, 8), (8, 9), (9, 9)], columns=HEADER)
    labels = {"first": {1: "joy", 8: "other", 9: "other"}, "second": {1: "joy", 8: "other"}}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert set(read(path)) == {("joy", "other (8)"), ("other (8)", "other (9)"), ("other (9)", "other (9)")}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_the_encoding_of_a_statistics_file_can_be_named(read, tmp_path, suffix):
    labels = {rater: {1: "XXXX", 2: "joy"} for rater in HEADER}
    write_file = getattr(pyreadstat, f"write_{suffix}")
    write_file(
        pd.DataFrame([(1, 2)], columns=HEADER), path := tmp_path / f"a.{suffix}", variable_value_labels=labels
    )
    path.write_bytes(path.read_bytes().replace(b"XXXX", "гнев".encode("cp1251")))
    assert read(path, encoding="cp1251") == {("гнев", "joy"): 1}


def test_what_spss_declares_missing_is_not_rated(read, tmp_path, monkeypatch):
    frame = pd.DataFrame([(1, 2), (2, 8)], columns=HEADER)
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", missing_ranges={"second": [8]})
    assert read(path) == {("1", "2"): 1}
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(MissingExtraError, match=r"\[spss\]"):
        read(path)


@pytest.mark.parametrize("names", [("Anna", "Ben"), ("first", "second")])
def test_raters_codes_take_no_labels_from_another_variable(read, tmp_path, names):
    frame = pd.DataFrame([(1, 1, 2), (2, 2, 1), (4, 4, 1), (4, 1, 2), (1, 2, 2)] * 4, columns=[*names, "sex"])
    labels = {name: {1: "calm", 4: "severe", 9: "unknown"} for name in names}
    labels["sex"] = {2: "female", 9: "unknown"}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert {label for two in read(path) for label in two} == {"calm", "2", "severe"}


@pytest.mark.parametrize(("labels", "shown"), [({}, "7"), ({7: "cannot tell"}, "cannot tell")])
def test_a_code_that_only_one_rater_declares_missing_is_asked_about(read, choices, tmp_path, labels, shown):
    frame = pd.DataFrame([(1, 2)] * 3000 + [(7, 1), (2, 7)], columns=HEADER)
    by_rater = dict.fromkeys(HEADER, labels) if labels else None
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=by_rater, missing_ranges={"first": [7]})
    assert choices(path, f"case 3002: '{shown}' may mean")[0] == {"missing": [shown]}
    assert read(path, missing=shown) == read(path, missing="7") == {("1", "2"): 3000}
    assert read(path, missing="") == {("1", "2"): 3000, ("2", shown): 1}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("files", [1, 2])
def test_one_code_with_two_labels_is_asked_about(read, choices, tmp_path, suffix, files):
    frame = pd.DataFrame({"item": [1, 2, 3], "first": [1, 2, 2], "second": [1, 2, 1]})
    labels = {"first": {1: "joy", 2: "fear"}, "second": {1: "joy", 2: "afraid"}}
    parts = [frame] if files == 1 else [frame[["item", name]] for name in labels]
    paths = [tmp_path / f"{number}.{suffix}" for number in range(files)]
    for part, path in zip(parts, paths):
        own = {name: labels[name] for name in part if name in labels}
        getattr(pyreadstat, f"write_{suffix}")(part, path, variable_value_labels=own)
    merge, keep = choices(paths, "case 2: the code 2 has the label 'fear' .* 'afraid'")
    assert read(paths, **merge) == {("joy", "joy"): 1, ("fear", "fear"): 1, ("fear", "joy"): 1}
    assert read(paths, **keep) == {("joy", "joy"): 1, ("fear", "afraid"): 1, ("fear", "joy"): 1}


def test_columns_that_number_the_same_labels_differently_need_no_question(read, tmp_path):
    labels = {"first": {1: "joy", 2: "fear"}, "second": {1: "fear", 2: "joy"}}
    frame = pd.DataFrame({"first": [1, 2], "second": [2, 1]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert read(path) == {("joy", "joy"): 1, ("fear", "fear"): 1}
