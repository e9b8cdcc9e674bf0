"""Made-up files of the kinds that are easily misread, through the command."""

import json
import re
import shlex
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")
EMOTIONS = ["anger", "annoyance", "fear", "joy", "pride", "worry"]


@pytest.fixture
def cluster(command, monkeypatch):
    monkeypatch.chdir(CASES)
    return lambda line: command("cluster", *shlex.split(line), "-k", 2, "--folds", 0, "--json")


@pytest.mark.parametrize(
    ("line", "pairs"),
    [
        ("two_levels.csv --columns fine --item instance_id --rater prolific_id", 90),
        ("one_hot.csv", 74),
        ("one_hot.csv --categories anger:worry", 74),
        ("one_hot.csv --columns anger:worry", 74),
        ("not_rated.csv --missing NA", 20),
        ("raters_in_rows.csv", 90),
        ("row_names.csv", 90),
        ("label_studio.csv", 90),
        ("label_studio_same_text.csv", 90),
        ("label_studio_same_text.csv --columns sentiment --item id", 90),
        ("label_studio_json_cells.csv --columns sentiment", 116),
        ("value_labels.sav", 90),
    ],
)
def test_ratings_are_read(cluster, line, pairs):
    result = json.loads(cluster(line).stdout)
    assert (result["pairs"], sorted(result["groups"])) == (pairs, EMOTIONS)


def first_offer(stop):
    assert stop.returncode == 2 and "To name the columns yourself" in stop.stderr
    return shlex.split(re.findall(r"^  skerry (.*)", stop.stderr, re.MULTILINE)[0])


@pytest.mark.parametrize(
    ("name", "pairs", "categories", "figure"),
    [
        ("counts_headerless.csv", 2700, 6, 0.486),
        ("counts_uneven.csv", 3845, 6, 0.308),
        ("index_column.csv", 80, 8, 0.442),
        ("prefixed_matrix.csv", 36, 4, 0.556),
        ("newline_labels.csv", 173, 5, None),
        ("label_studio.json", 120, 6, None),
        ("label_studio_taxonomy.csv", 120, 6, None),
    ],
)
def test_published_shapes_are_read_unasked(cluster, name, pairs, categories, figure):
    result = json.loads(cluster(name).stdout)
    assert (result["pairs"], len(result["groups"])) == (pairs, categories)
    assert figure is None or result["ungrouped"][result["leading"]] == pytest.approx(figure, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "gives", "alpha"),
    [
        ("redcap.csv", "8 items, 12 raters, 3 categories and 528 pairs", 0.485),
        ("item_rater_by_examinee.csv", "80 items, 3 raters, 4 categories and 240 pairs", 0.570),
    ],
)
def test_the_first_offer_is_right_and_says_what_it_gives(cluster, command, name, gives, alpha):
    stop = cluster(name)
    assert re.search("That gives (.*)\\.", stop.stderr)[1] == gives
    result = json.loads(command(*first_offer(stop)).stdout)
    assert result["ungrouped"]["alpha"] == pytest.approx(alpha, abs=5e-4)
    assert f" {result['pairs']} pairs" in gives


def test_items_that_are_numbered_within_a_dialogue(cluster):
    stop = cluster("nested_items.csv")
    assert stop.returncode == 2 and "--item dialogue --item utterance\n  That gives 80 items" in stop.stderr
    result = json.loads(cluster("nested_items.csv --item dialogue --item utterance").stdout)
    assert (result["pairs"], result["ungrouped"]["alpha"]) == (80, pytest.approx(0.400, abs=5e-4))


def test_label_studios_json_and_its_csv_agree(read):
    assert read(CASES / "label_studio.json") == read(CASES / "label_studio_taxonomy.csv")


def test_matrices(read):
    assert sum(read(CASES / "bare_matrix.csv").values()) == 30
    assert read(CASES / "matrix_extra_column.csv") == read(CASES / "frequent.csv")


def test_the_figures_once_the_question_is_answered(cluster):
    rated = json.loads(cluster("not_rated.csv --missing NA").stdout)
    assert rated["ungrouped"]["kappa"] == pytest.approx(0.215, abs=5e-4)
    merged = json.loads(cluster("three_raters.csv --compare stray_dot.groups.csv --case merge").stdout)
    assert merged["existing"]["kappa"] == pytest.approx(0.717, abs=5e-4)
    assert merged["existing"]["groups"]["anger"] == "hostile"


@pytest.mark.parametrize(
    ("line", "cause", "option"),
    [
        ("two_levels.csv", "'coarse' and 'fine' look like two levels", "--columns fine --item instance_id"),
        ("several_variables.csv --missing n/a", "'question_kind', 'client_talk'", "--columns client_talk"),
        ("one_coder_two_codes.csv", "one coder's codes, or first and second", '--columns "Code 1" "Code 2"'),
        ("not_rated.csv", "line 22: 'NA' may mean 'not rated'", "--missing NA"),
        ("three_raters.csv --compare stray_dot.groups.csv", "line 3: 'hostile' and 'hostile.'", "--case"),
    ],
)
def test_each_command_that_is_offered_settles_the_question(cluster, command, line, cause, option):
    stop = cluster(line)
    assert stop.returncode == 2
    assert cause in stop.stderr and option in stop.stderr
    for offered in re.findall(r"^  skerry (.*)", stop.stderr, re.MULTILINE):
        assert command(*shlex.split(offered)).returncode == 0


def test_an_error_cell_stops_the_run(cluster):
    stop = cluster("error_cell.xlsx")
    assert stop.returncode == 2
    assert "cell C2: the cell holds the error #REF!" in stop.stderr


def test_an_offered_command_keeps_the_files_words_as_text(command, write):
    names = ["$(touch x)", "-b `y`"]
    path = write([names, *[("a", "b"), ("b", "c"), ("c", "a")] * 9])
    (offered,) = re.findall(r"^  skerry (.*)", command("cluster", path, "-k", 2).stderr, re.MULTILINE)
    assert offered.endswith("--columns='$(touch x)' --columns='-b `y`'")
    assert command(*shlex.split(offered)).returncode == 0


def test_one_file_for_each_coder(command, study, tmp_path):
    for rater in study.wide:
        study.wide[rater].rename("code").to_csv(tmp_path / f"{rater}.csv")
    assert json.loads(command("cluster", *tmp_path.iterdir(), "-k", 2, "--json").stdout)["pairs"] == 120
