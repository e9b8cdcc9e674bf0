"""JSON, JSON Lines and Label Studio's exports."""

import json
from collections import Counter

import pytest

from skerry import InputError
from skerry.categories import read_pairs


def nested(study):
    return [
        {"id": item, "text": f"Text of {item}", "annotations": rows[["rater", "label"]].to_dict("records")}
        for item, rows in study.long.groupby("item")
    ]


FORMS = {
    "records": lambda study: study.long.to_json(orient="records", indent=2),
    "lines": lambda study: study.long.to_json(orient="records", lines=True),
    "wide": lambda study: study.wide.reset_index().to_json(orient="records"),
    "by id": lambda study: study.wide.to_json(orient="index"),
    "wrapped": lambda study: json.dumps({"version": 2, "data": study.long.to_dict("records")}),
    "nested": lambda study: "\n\n".join(map(json.dumps, nested(study))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_records_give_the_same_pairs(study, read, write, form, encoding):
    assert read(write(FORMS[form](study), "ratings.json", encoding)) == study.pairs


def test_a_list_of_all_the_raters_labels(study, read, choices, write):
    records = [{"pairID": item, "annotator_labels": list(row)} for item, row in study.wide.iterrows()]
    path = write("\n".join(map(json.dumps, records)), "ratings.jsonl")
    first = choices(path, "whose labels the lists in 'annotator_labels' hold")[0]
    unordered = Counter(tuple(sorted(two)) for two in study.pairs.elements())
    assert Counter(tuple(sorted(two)) for two in Counter(read(path, **first)).elements()) == unordered


def test_a_decimal_code_stays_as_it_was_written(read, write):
    assert read(write('[{"first": 345.10, "second": 345.2}]')) == {("345.10", "345.2"): 1}


def task(number, *annotations):
    return {"id": number, "data": {"text": f"Text {number}"}, "annotations": list(annotations)}


def annotation(who, cancelled=False, **value):
    result = [{"from_name": "topic", "value": value}]
    return {"completed_by": {"id": 1, "email": who}, "was_cancelled": cancelled, "result": result}


def test_label_studios_taxonomies_and_cancelled_annotations(read, write):
    tasks = [
        task(1, annotation("a", taxonomy=[["bad", "fear"]]), annotation("b", taxonomy=[["bad"]])),
        task(
            2,
            annotation("a", choices=["x"]),
            annotation("b", choices=["y"]),
            annotation("c", True, choices=["z"]),
        ),
        task(3),
    ]
    assert read(write(json.dumps(tasks))) == {("bad > fear", "bad"): 1, ("x", "y"): 1}


def test_label_studios_spans_are_refused(write):
    spans = [annotation(who, start=0, end=4, labels=["joy"]) for who in "ab"]
    with pytest.raises(InputError, match=r"record 1: .* neither a label nor a list of labels"):
        read_pairs(write(json.dumps([task(1, *spans)])), columns=["topic"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"first": "a", "second": "b"}\n{"first": "a", "second"}\n', "line 2: this is not valid JSON"),
        ("[[1, 2], [3, 4]]", "no list of records"),
        ('{"first": "a", "second": "b"}\n{"first": "A", "second": "b"}\n', "record 2: 'A' and 'a'"),
    ],
)
def test_errors_name_the_place(write, content, message):
    with pytest.raises(InputError, match=message):
        read_pairs(write(content))


def export(labels, who, first_id, field):
    return json.dumps(
        [
            task(first_id + item, annotation(who, choices=[label])) | {"data": {field: f"Words {item}"}}
            for item, label in enumerate(labels)
        ]
    )


FIRST, SECOND = list("abcab" * 8), list("abcac" * 8)


@pytest.mark.parametrize("field", ["text", "review"])
def test_exports_whose_ids_differ_for_the_same_texts_are_asked_about(read, choices, write, field):
    paths = [write(export(FIRST, "x", 1, field), "x.json"), write(export(SECOND, "y", 3, field), "y.json")]
    assert choices(paths, f"differ in '{field}'")[0] == {"item": [field]}
    assert read(paths, item=field) == Counter(zip(FIRST, SECOND))


def test_exports_with_one_and_the_same_annotator_can_be_read(read, choices, write):
    paths = [write(export(FIRST, "x", 1, "text"), "x.json"), write(export(SECOND, "x", 1, "text"), "y.json")]
    assert choices(paths, "has the same") == [{"rater": ""}]
    assert read_pairs(paths, rater="").total == 40


def test_records_that_hold_a_second_list_keep_their_ratings(study, read, write):
    records = [one | {"spans": [{"start": 0}] * (place % 2)} for place, one in enumerate(nested(study))]
    assert read(write(json.dumps(records), "ratings.json")) == study.pairs


def test_an_annotation_without_a_result_leaves_the_others_of_its_task(read, write):
    both = annotation("a", choices=["x"]), annotation("b", choices=["y"])
    tasks = [task(1, *both), task(2, *both, {"completed_by": "c", "result": None})]
    assert read(write(json.dumps(tasks))) == {("x", "y"): 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '{"first": "a", "second": "b"}\n{"first": "a", "second": "b", "first": "c"}\n{}',
            "line 2: the key 'first'",
        ),
        (
            '[\n{"first": "a", "second": "b"},\n{"second": "a", "second": "b"},\n{}\n]',
            "line 3: the key 'second'",
        ),
        ('{"x": {"first": "a", "second": "b"},\n"x": {"first": "b", "second": "b"}}', "line 2: the key 'x'"),
        ('[{"first": "a", "by": {"Ben": "b"}, "by.Ben": "c"}]', "the key 'by.Ben'"),
        ('first\tsecond\na\t{"choices": ["a"], "choices": ["b"]}\n', "line 2: the key 'choices'"),
    ],
)
def test_a_key_with_two_values_is_refused(read, write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))
