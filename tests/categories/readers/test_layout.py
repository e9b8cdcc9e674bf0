"""One study in the shapes that data sets are published in: it is read right, or the reader asks."""

import io
import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from skerry import InputError
from skerry.categories import read_pairs


def ticks(long, dtype=int):
    return pd.concat([long.drop(columns="label"), pd.get_dummies(long.label, dtype=dtype)], axis=1)


def crowd(long):
    """With what a crowd platform adds about the item, the worker and the assignment."""
    rows = np.arange(len(long))
    return long.assign(
        AssignmentId=[f"a{row}" for row in rows],
        submitted=[f"2024-01-01 10:{row // 60:02}:{row % 60:02}" for row in rows],
        post='She said, "no",\nand left, ' + long.item,
        topic=[("sport", "news")[row // 3 % 2] for row in rows],
        gender=long.rater.map({"Anna": "f", "Ben": "m", "Cleo": "f"}),
    ).rename(columns={"item": "HITId", "rater": "WorkerId", "label": "Answer.emotion"})


def two_keys(long):
    number = long.item.str[1:].astype(int)
    return long.drop(columns="item").assign(transcript_id=number // 8, utterance_id=number % 8)


SHAPES = {
    "long": lambda study: study.long,
    "long, by rater": lambda study: study.long.sort_values("rater", ascending=False),
    "task and worker": lambda study: study.long.set_axis(["task", "worker", "label"], axis=1),
    "question and answer": lambda study: study.long.set_axis(["question", "worker", "answer"], axis=1),
    "text for an id": lambda study: study.long.set_axis(["text", "annotator", "annotation"], axis=1),
    "crowd export": lambda study: crowd(study.long),
    "with a gold label": lambda study: study.long.rename(columns={"label": "emotion"}).assign(
        label=study.wide.Anna.repeat(3).to_numpy()
    ),
    "two keys": lambda study: two_keys(study.long),
    "ticks": lambda study: ticks(study.long),
    "ticks as floats": lambda study: ticks(study.long, float),
    "True and False": lambda study: ticks(study.long, bool),
    "crosses": lambda study: ticks(study.long).replace({0: "", 1: "x"}),
    "ticks beside a flag": lambda study: ticks(study.long.assign(unclear=study.long.index % 7 == 0)),
    "lists": lambda study: study.long.assign(label=[[label] for label in study.long.label]),
    "wide": lambda study: study.wide.reset_index(),
    "wide, with ids and text": lambda study: study.wide.assign(
        link_id=study.wide.index,
        parent_id=study.wide.index,
        text="Text " + study.wide.index,
        gold=study.wide.Ben,
    ),
    "label1 to label3": lambda study: study.wide.set_axis(["label1", "label2", "label3"], axis=1),
    "annotator_0 to 2": lambda study: study.wide.set_axis([f"annotator_{n}" for n in range(3)], axis=1),
    "raters in rows": lambda study: study.wide.T.rename_axis("Coder").reset_index(),
    "raters in rows, numbered": lambda study: (
        study.wide.T.set_axis(range(1, 41), axis=1)
        .set_axis(["judge 1", "judge 2", "judge 3"])
        .reset_index(names="who")
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_plain_shapes_are_read(study, read, write, shape):
    frame = SHAPES[shape](study).reset_index(drop=True)
    for source in (frame, write(frame.to_csv(index=False)), write(frame.to_csv(sep="\t"), "indexed.tsv")):
        assert read(source) == study.pairs


def coarse(labels):
    return labels.replace({"annoyance": "anger", "pride": "joy"})


UNCLEAR = {
    "two levels": (
        lambda study: study.long.rename(columns={"label": "fine"}).assign(broad=coarse(study.long.label)),
        "'broad' and 'fine' look like two levels",
    ),
    "two levels, and unknown names": (
        lambda study: study.long.set_axis(["stimulus", "user", "lev3"], axis=1).assign(
            lev2=coarse(study.long.label)
        ),
        "'lev2' and 'lev3' look like two levels",
    ),
    "two levels, numbered": (
        lambda study: study.long.rename(columns={"label": "label 2"}).assign(
            **{"label 1": coarse(study.long.label)}
        ),
        "two levels",
    ),
    "unknown names": (
        lambda study: study.long.set_axis(["clip", "who", "what"], axis=1),
        "not clear which columns",
    ),
    "unknown item": (
        lambda study: study.long.set_axis(["clip", "coder", "code"], axis=1),
        "which column names the items",
    ),
    "ticks, unknown names": (
        lambda study: ticks(study.long).rename(columns={"item": "clip", "rater": "user"}),
        "not clear which columns",
    ),
    "raters in rows, unknown names": (
        lambda study: study.wide.T.reset_index(names="name"),
        "not clear",
    ),
}


@pytest.mark.parametrize("shape", UNCLEAR)
def test_the_first_reading_that_is_offered_is_the_right_one(study, read, choices, write, shape):
    make, cause = UNCLEAR[shape]
    path = write(make(study).to_csv(index=False))
    assert read(path, **choices(path, cause)[0]) == study.pairs


def test_columns_without_a_header_are_named_by_number(study, read, choices, write):
    numbers = [(item, rater, label) for (item, rater), label in np.ndenumerate(study.numbers)]
    path = write(numbers)
    assert choices(path, "not clear which columns")
    pairs = read(path, item="column 1", rater="column 2", columns=["column 3"])
    assert {tuple(study.labels[list(map(int, two))]): count for two, count in pairs.items()} == study.pairs


def test_variables_on_one_scale_are_not_taken_for_raters(choices):
    rng = np.random.default_rng(0)
    scales = {name: rng.choice(["low", "medium", "high"], 300) for name in ("warmth", "clarity", "pace")}
    assert choices(pd.DataFrame(scales | {"age": range(300), "sex": ["f", "m"] * 150}), "different variables")


def test_two_codes_of_each_of_two_coders_are_not_four_raters(study, choices):
    following = dict(zip(study.labels, np.roll(study.labels, 1)))
    codes = {
        f"{who} {n}": study.wide[who].replace(following if n else {})
        for who in ("Anna", "Ben")
        for n in (0, 1)
    }
    assert choices(pd.DataFrame(codes), "one coder's codes")


def test_the_names_of_each_items_workers_are_no_labels(study, choices):
    workers = {f"worker{n}": [f"w{(row + n) % 5}" for row in range(40)] for n in (1, 2)}
    assert choices(study.wide.assign(**workers), "hardly ever agree")


def test_two_levels_without_raters_are_not_offered_as_raters(study, choices):
    frame = study.long.drop(columns="rater").assign(broad=coarse(study.long.label))
    assert choices(frame, "two levels")[0] == {"columns": ["label"], "item": ["item"], "rater": ""}


def test_many_raters_with_few_items_each(study, read, choices):
    wide = np.full((200, 600), "", object)
    for row in range(200):
        wide[row, 3 * row : 3 * row + 3] = study.wide.iloc[row % 40]
    frame = pd.DataFrame(wide, columns=[f"w{number}" for number in range(600)])
    assert read(frame, **choices(frame, "not clear")[0]) == {two: 5 * n for two, n in study.pairs.items()}


@pytest.mark.parametrize("rows", [[("a", "a")] * 2, [("a", "z")] * 4])
def test_a_first_row_that_recurs_is_no_header(read, write, rows):
    rows = [*rows, ("b", "c"), ("c", "b"), ("c", "c")]
    assert read(write(rows)) == Counter(rows)


def test_a_rater_who_starts_late_is_not_left_out(study, read, choices):
    late = pd.concat([study.wide.assign(Cleo="")] * 60 + [study.wide], ignore_index=True)
    assert sum(read(late, **choices(late, "whether 'Cleo' is a rater's")[0]).values()) == 60 * 40 + 120


def test_a_second_row_of_headings_is_no_rating(study, write):
    rows = [("rater 1", "rater 2"), ("Anna's code", "Ben's code"), *study.wide[["Anna", "Ben"]].to_numpy()]
    with pytest.raises(InputError, match="line 2: this looks like a second row of headings"):
        read_pairs(write(rows))


def test_a_sum_of_numbered_labels_is_no_rating(study, write):
    rows = [("item", "rater 1", "rater 2", "rater 3"), *((n, *row) for n, row in enumerate(study.numbers))]
    pairs = read_pairs(write([*rows, ("Total", *study.numbers.sum(0))]))
    assert (pairs.total, len(pairs.labels)) == (120, 6)


def test_a_misspelt_rater_is_the_users_choice(study, read, choices):
    frame = study.long.copy()
    frame.loc[0, "rater"] = "Anna."
    merge, keep = choices(frame, "among the raters: 'Anna.' and 'Anna'")
    assert read(frame, **merge) == study.pairs and len(read_pairs(frame, **keep).raters) == 4


def test_a_surveys_other_questions_are_no_items(study, read, choices):
    frame = study.wide.T.reset_index(names="rater").assign(degree=["MD", "PhD", "MD"])
    assert read(frame, **choices(frame, "some may be no items")[0]) == study.pairs


def test_a_sparse_crowd_without_a_header_is_not_taken_for_counts(read, choices, write):
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((150, 30)) < 0.95, rng.integers(1, 4, (150, 1)), 1).astype(str)
    labels[rng.random(labels.shape).argsort(axis=1) >= 10] = ""
    path = write(labels.tolist())
    assert sum(read(path, **choices(path, "not clear")[0]).values()) == 150 * 45


def test_a_header_under_group_headings(read, write):
    text = "Codes,Codes,How often\nfirst,second,count\na,b,2\nb,a,1\n"
    assert read(write(text)) == {("a", "b"): 2, ("b", "a"): 1}


def test_coders_files_match_17_with_17_point_0(read, write):
    files = [write(f"item,code\n1{end},a\n2{end},b\n", f"{len(end)}.csv") for end in ("", ".0")]
    assert read(files) == {("a", "a"): 1, ("b", "b"): 1}


@pytest.mark.parametrize("extra", [("yes", "no", "yes"), (4, 6, 5), (0.75, 0.67, 0.8), ("", "", "")])
def test_a_matrix_ignores_remarks_sums_and_rates(read, write, extra):
    rows = [("Coder", *"abc"), ("a", 3, 1, 0), ("b", 1, 4, 1), ("c", 0, 1, 4)]
    assert read_pairs(write([(*row, one) for row, one in zip(rows, ("more", *extra))])).labels == list("abc")


def test_a_large_matrix_with_blanks_keeps_every_column(write):
    labels = [f"c{number}" for number in range(400)]
    frame = pd.DataFrame(np.eye(400, dtype=int) + np.eye(400, k=1, dtype=int), labels, labels)
    assert read_pairs(write(frame.replace(0, "").to_csv())).total == 799


def either_way(pairs):
    return sum((Counter({tuple(sorted(two)): count}) for two, count in pairs.items()), Counter())


def test_counts_by_item_and_category(study, read, write):
    counts = pd.crosstab(study.long.item, study.long.label)
    with_totals = pd.crosstab(study.long.item, study.long.label, margins=True, margins_name="Total")
    tidy = study.long.value_counts(["item", "label"]).reset_index()
    for source, options in (
        (counts, {}),
        (write(counts.to_csv(index=False)), {}),
        (write(with_totals.to_csv(), "totals.csv"), {}),
        (counts.replace(0, None), {"categories": ["anger:question"]}),
        (tidy, {}),
        (study.long.drop(columns="rater").sort_values("label"), {"rater": ""}),
        (ticks(study.long).drop(columns="rater"), {"rater": ""}),
    ):
        pairs = read(source, **options)
        assert either_way(pairs) == either_way(study.pairs)
        assert all(abs(count - pairs.get(two[::-1], 0)) <= 1 for two, count in pairs.items())


def test_numbered_items_and_categories_make_no_confusion_matrix(write):
    counts = np.random.default_rng(1).multinomial(14, [0.5, 0.3, 0.1, 0.05, 0.05], 10)
    pairs = read_pairs(write(pd.DataFrame(counts, range(1, 11), range(1, 6)).to_csv()))
    assert (pairs.total, list(pairs.ratings.raters_per_item)) == (10 * 14 * 13 // 2, [14] * 10)


def test_numbered_labels_are_not_taken_for_counts(study, choices):
    offered = choices(pd.DataFrame(study.numbers, columns=list("ABC")), "not clear which columns")
    assert offered == [{"columns": ["A", "B", "C"]}]


def test_ticks_without_raters_are_asked_about(study, choices):
    frame = ticks(study.long).drop(columns="rater")
    assert choices(frame, "not clear")[0]["rater"] == ""
    assert choices(frame, "several rows", categories=["anger:question"]) == [{"item": ["item"], "rater": ""}]


def test_one_file_or_sheet_for_each_coder(study, read, choices, write, workbook):
    frames = [study.wide[[rater]].sample(frac=1, random_state=n) for n, rater in enumerate(study.wide)]
    files = [write(frame.to_csv(), f"{number}.csv") for number, frame in enumerate(frames)]
    assert read(files) == read(frames) == study.pairs
    sheets = {name: [("item", "code"), *column.items()] for name, column in study.wide.items()}
    book = write(workbook(**sheets), "coders.xlsx")
    assert read(book, **choices(book, "could each be meant")[-1]) == study.pairs
    bare = [write(study.wide[rater].to_csv(index=False), f"{rater}.csv") for rater in study.wide]
    assert read(bare, **choices(bare, "names the items")[0]) == study.pairs
    with pytest.raises(InputError, match="different numbers of rows"):
        read([*bare, write("code\njoy\nfear\n")], item="")
    with pytest.raises(InputError, match="given twice"):
        read([*files, files[0]])


def test_one_export_in_several_files(study, read):
    assert read([study.long[::2], study.long[1::2]]) == study.pairs


def test_rows_that_repeat_are_the_users_choice(read, choices):
    rows = [("item", "rater", "label"), (1, "A", "x"), (1, "B", "z"), (1, "A", "y"), (1, "A", "y")]
    assert {"repeats": "all"} in choices(rows, "row 4: row 2 has the same 'item' and 'rater'")
    assert read(rows, repeats="first") == {("x", "z"): 1}
    assert read(rows, repeats="last") == {("y", "z"): 1}
    assert read(rows, repeats="all") == {("x", "z"): 1, ("y", "z"): 1}


def test_a_raters_own_session_does_not_split_the_items(study, read, choices):
    frame = study.long.assign(session=study.long.rater == "Ben")
    assert read(frame, **choices(frame, "differ in 'session'")[0]) == study.pairs


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("size", [4, 200])
def test_matrices_as_numpy_pandas_and_r_save_them(read, write, size):
    matrix = np.random.default_rng(0).poisson(0.4, (size, size)) + 9 * np.eye(size, dtype=int)
    labels = [str(label) for label in range(size)]
    named = pd.DataFrame(matrix, *[[f"c{label}" for label in labels]] * 2)
    expected = {two: count for two, count in zip(itertools.product(labels, labels), matrix.flat) if count}
    for content in (
        saved(lambda file: np.savetxt(file, matrix)),
        saved(lambda file: np.savetxt(file, matrix, "%4d")),
        saved(lambda file: np.savetxt(file, matrix, "%d", ",", header=",".join(named))),
        saved(lambda file: np.savetxt(file, matrix, header=" ".join(named))),
        saved(lambda file: np.save(file, matrix)),
        pd.DataFrame(matrix).to_csv(),
        pd.DataFrame(matrix).to_csv(index=False),
        named.to_csv(sep=" ", index_label=False, quoting=2),
    ):
        pairs = read(write(content))
        assert {(a.lstrip("c"), b.lstrip("c")): count for (a, b), count in pairs.items()} == expected


@pytest.mark.parametrize("separator", ", \t")
def test_row_names_as_r_writes_them(study, read, write, separator):
    for frame in (study.wide.reset_index(drop=True), study.long):
        assert read(write(frame.to_csv(sep=separator, index_label=False, quoting=2))) == study.pairs
