import collections

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import InputError
from skerry.categories import cluster, read_pairs

LABELS = ["0117", "345.10", "Joy", "fear, panic", "Ärger"]
ROWS = [(LABELS[int(a)], LABELS[int(b)]) for a, b in ["01", "01", "10", "23", "32", "34", "44", "40", "12"]]
COUNTS = collections.Counter(ROWS)
COUNTED = [(*pair, count) for pair, count in COUNTS.items()]
MATRIX = [(first, *(COUNTS[first, second] for second in LABELS)) for first in LABELS]
TOTALS = [(*row, sum(row[1:])) for row in MATRIX]
FORMS = {
    "pairs": [("first", "second"), *ROWS],
    "no header": ROWS,
    "counts": [("First", "SECOND", "Count"), *COUNTED],
    "counts, no header": COUNTED,
    "other names": [("n", "truth", "guess"), *((count, *pair) for pair, count in COUNTS.items())],
    "extra columns": [
        ("row", "second", "remark", "first"),
        *((n, b, "so so", a) for n, (a, b) in enumerate(ROWS)),
    ],
    "raters": [("Rater 1", "Rater 2"), *ROWS],
    "named raters": [
        ("Anna", "remark", "Ben"),
        *((a, f"seen {n} times", b) for n, (a, b) in enumerate(ROWS)),
    ],
    "a row per rating": [
        ("ID", "Coder", "Code", "Item"),
        *((f"b{n}", "Ben", b, n) for n, (_, b) in enumerate(ROWS)),
        *((f"a{n}", "Anna", a, n) for n, (a, _) in enumerate(ROWS)),
    ],
    "matrix": [("", *LABELS), *MATRIX],
    "matrix, as SPSS has it": [
        ("", "", *LABELS, "Total"),
        *(("" if n else "Anna", *row) for n, row in enumerate(reversed(TOTALS))),
        ("Total", "", *np.sum([row[1:] for row in TOTALS], 0).tolist()),
    ],
    "matrix, named corner": [("first", *LABELS), *reversed(MATRIX)],
    "matrix, no row labels": [LABELS, *(row[1:] for row in MATRIX)],
    "matrix, totals": [
        ("", *LABELS, "Total"),
        *TOTALS,
        ("Total", *np.sum([row[1:] for row in TOTALS], 0).tolist()),
    ],
}


def counted(pairs):
    entries = zip(pairs.first, pairs.second, pairs.counts)
    return {(pairs.labels[first], pairs.labels[second]): count for first, second, count in entries}


def untidy(rows):
    spaced = [[f" {cell}\xa0" if cell != "" else "" for cell in row] for row in rows]
    blank = [""] * len(rows[0])
    return [["Study 3, second wave"], [], *spaced[:3], blank, *spaced[3:], blank]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("change", [list, untidy])
@pytest.mark.parametrize(
    ("encoding", "delimiter"),
    [("utf-8", ","), ("utf-8-sig", ";"), ("cp1252", ";"), ("utf-16", "\t"), ("utf-16-le", ",")],
)
def test_every_form_gives_the_same_pairs(write, form, change, encoding, delimiter):
    pairs = read_pairs(write(change(FORMS[form]), encoding=encoding, delimiter=delimiter))
    assert (counted(pairs), pairs.labels, pairs.skipped) == (COUNTS, LABELS, 0)


@pytest.mark.parametrize("form", FORMS)
def test_excel_finds_the_sheet(write, workbook, form):
    content = workbook(
        about=[["Notes on the study"]], data=[["Title"], [], *(["", *row] for row in FORMS[form])]
    )
    assert counted(read_pairs(write(content, "ratings.xlsx"))) == COUNTS


def test_two_likely_sheets_need_a_choice(write, workbook):
    path = write(workbook(pilot=[("first", "second"), (1, 2.0)], main=FORMS["pairs"]), "ratings.xlsx")
    with pytest.raises(InputError, match=r"(?s)'pilot', 'main'.*--sheet"):
        read_pairs(path)
    assert counted(read_pairs(path, sheet="pilot")) == {("1", "2"): 1}


def test_python_objects():
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    table = pd.crosstab(frame.a, frame.b, margins=True)
    for source in (
        ROWS,
        COUNTED,
        COUNTS,
        frame,
        pd.DataFrame(ROWS),
        table,
        frame.to_dict("list"),
        frame.value_counts(),
        np.array(ROWS),
    ):
        assert counted(read_pairs(source)) == COUNTS
    assert counted(read_pairs([("a", "b"), ("c", "d")] * 30)) == {("a", "b"): 30, ("c", "d"): 30}
    shuffled = pd.DataFrame([[0, 0, 4], [0, 5, 0], [0, 0, 0]], index=[2, 1, 3], columns=[1, 2, 3])
    assert counted(read_pairs(shuffled)) == {("2", "3"): 4, ("1", "2"): 5}
    assert counted(read_pairs(np.array([[0, 2], [3, 0]]))) == {("0", "1"): 2, ("1", "0"): 3}


def test_gaps_in_a_frame_are_missing_and_leave_whole_numbers_whole():
    pairs = read_pairs(pd.DataFrame({"x": [1, 2, None, 2], "y": pd.array([2, None, 1, 1], "Int64")}))
    assert (counted(pairs), pairs.skipped) == ({("1", "2"): 1, ("2", "1"): 1}, 2)


def test_every_two_raters_make_a_pair_and_gaps_are_counted(write):
    pairs = read_pairs(write("item,Cleo,Anna,Ben\n1,x,x,y\n2,,y,z\n3,w,,\n4,z,z,z\n"))
    assert counted(pairs) == {("x", "y"): 1, ("x", "x"): 1, ("y", "x"): 1, ("y", "z"): 1, ("z", "z"): 3}
    assert pairs.skipped == 1
    assert "'w'" in " ".join(pairs.notes)


@pytest.mark.parametrize("label", ["label", "score"])
def test_a_row_per_rating_is_as_a_column_per_rater(label):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.choice([1, 2, 3, 4, np.nan], (400, 4)), columns=[1, 2, 3, 4])
    wide["patient"], wide["segment"] = np.divmod(np.arange(400), 20)
    long = wide.melt(["patient", "segment"], var_name="rater", value_name=label).sample(
        frac=1, random_state=0
    )
    expected = read_pairs(wide, columns=["1", "2", "3", "4"])
    for pairs in (read_pairs(long), read_pairs(long.assign(sure=3), columns=[label])):
        assert counted(pairs) == counted(expected)
        assert sorted(np.bincount(pairs.ratings.unit)) == sorted(np.bincount(expected.ratings.unit))
        assert pairs.skipped == long[label].isna().sum()


def test_a_consensus_is_no_rater(write):
    pairs = read_pairs(write([("Anna", "Ben", "Final code"), *((*pair, pair[0]) for pair in ROWS)]))
    assert counted(pairs) == COUNTS
    assert "Not read: 'Final code'" in " ".join(pairs.notes)


def test_the_names_of_raters_are_not_taken_for_labels():
    with pytest.raises(InputError, match="not clear which columns"):
        read_pairs(pd.DataFrame({"item": range(40), "who": ["Anna", "Ben"] * 20, "what": ["x", "y"] * 20}))


def test_columns_by_name(write):
    path = write("Title\nward,a,b,c,times\n1,1,2,3,5\n2,2,1,3,7\n")
    pairs = read_pairs(path, columns=["B", "a"], count="times", item="ward")
    assert counted(pairs) == {("2", "1"): 5, ("1", "2"): 7}
    assert sorted(pairs.ratings.repeats) == [5, 7] and sorted(pairs.ratings.unit) == [0, 1]


def test_totals_footnotes_and_repeated_headers_are_no_categories(write):
    pairs = read_pairs(write('first,second,n\na,b,"1,200"\nfirst,second,n\nb,a,3.0\nTotal,,1203\nMade up\n'))
    assert (counted(pairs), pairs.labels) == ({("a", "b"): 1200, ("b", "a"): 3}, ["a", "b"])


def test_a_category_named_all_is_no_total(write):
    assert read_pairs(write(",AML,CML,ALL\nAML,9,1,2\nCML,1,9,0\nALL,3,1,9\n")).total == 35


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("first,second\n", "holds no pairs"),
        ("first,second\njoy,fear\nJoy,fear\n", "line 3: 'Joy' and 'joy' differ only in letter case"),
        ("first,second,count\na,b,1\nb,a,-2\n", "line 3: '-2' is not a count"),
        ("first;second;count\na;b;1,000\n", "line 2: '1,000' is not a count"),
        ("first,second,count\na,b,1e99\n", "line 2: '1e99' is not a count"),
        (",a,b\na,0.9,0.1\nb,0.2,0.8\n", "line 2: '0.9' is not a count"),
        (",a,b,a\na,1,2,3\nb,1,2,3\n", "line 1: the matrix has two columns for 'a'"),
        ("first,second\na,b\nfear, panic,b\n", "line 3: 3 cells, where 2 are expected"),
        ('first,second\na,"b\nc,d\ne,f\n', "line 2: a quotation mark is not closed"),
        ("first,second,times\na,b,7\nb,a,3\n", "line 1: it is not clear if the column 'times' holds counts"),
        ("x,y,z\n1,2,3\n2,1,3\n2,1,2\n3,3,1\n", "line 1: it is not clear which columns"),
        ("first,second,first\na,b,c\n", "line 1: 2 columns are named 'first'"),
        ("patient,first,second\np,a,b\n,b,a\n", "line 3: the 'patient' cell is empty"),
        ("item,rater,label\n1,A,x\n1,B,y\n1,a,y\n", "line 4: line 2 has the same 'item' and 'rater'"),
        ("item,rater,label\n1,A,x\n1,,y\n", "line 3: the 'rater' cell is empty"),
        ("item,rater,label\n1,A,x\n2,B,y\n", "no two ratings have the same 'item'"),
        ("item,rater,label\n", "holds no pairs"),
        ("first,second\n1,2.0\n2,1.0\n", "line 3: '1' and '1.0' are the same number"),
        (b"PK\x03\x04 and no more", "cannot be opened as a spreadsheet"),
        (bytes(range(256)), "neither a spreadsheet nor text"),
        pytest.param(
            "first,second\n" + "".join(f"a,{n}\n" for n in range(50_001)), "more than 50,000", id="limit"
        ),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(write, content, message):
    with pytest.raises(InputError, match=f"pairs.csv.*{message}"):
        read_pairs(write(content))


SOUND = {
    "pairs": "patient,first,second,count\np,a,b,3\nq,b,c,2\nr,c,d,4\nr,d,a,1\n",
    "matrix": ",a,b,c,d,Total\na,0,3,1,0,4\nb,2,0,1,1,4\nc,0,1,0,5,6\nd,1,0,4,0,5\n",
    "raters": "Title\nAnna;Ben;Cleo\na;b;a\nc;d;\nb;a;c\nd;d;c\n",
    "long": "item,rater,label\n1,A,a\n1,B,b\n2,A,c\n2,B,d\n3,B,a\n3,A,c\n3,C,c\n",
    "workbook": FORMS["counts"],
    "ticks": "id,rater,a,b,c\n1,A,1,0,0\n1,B,0,1,1\n2,A,0,0,1\n2,B,1,0,0\n3,A,0,1,0\n3,B,0,1,0\n",
    "counts": "item,a,b,c\nw,2,1,0\nx,0,0,3\ny,1,1,1\nz,0,3,0\n",
    "rows": "coder\t1\t2\t3\t4\nA\ta\tb\tc\ta;b\nB\tb\tb\ta\tc\n",
    "bare": "# a b c\n3 1 0\n2 4 1\n0 1 5\n",
    "json": 'id,rater,label\n1,A,"[""a"", ""b""]"\n1,B,c\n2,A,"[\'b\']"\n2,B,a\n',
    "compare": "category,group\na,x\nb,x\nc,y\nd,y\n",
    "rules": "rule,first,second,weight\ntogether,a,b,\napart,a,c,2.5\n",
    "weights": ",a,b,c,d\na,1,.5,0,0\nb,.5,1,0,0\nc,0,0,1,0\nd,0,0,0,1\n",
}
DAMAGE = st.sampled_from(
    [b"", b",", b";", b'"', b"\n", b"\r", b"\0", b"\xff", b"-1", b"9" * 25, b"A", b"a", b"nan", b",,"]
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SOUND)
@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), DAMAGE), min_size=1, max_size=4))
def test_damaged_input_gives_a_result_or_a_clear_error(tmp_path_factory, workbook, kind, edits):
    content = workbook(data=SOUND[kind]) if kind == "workbook" else SOUND[kind].encode()
    for share, length, damage in edits:
        place = int(share * len(content))
        content = content[:place] + damage + content[place + length :]
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content)
    sound = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "c")]
    given_as = {"pairs": sound, kind: path} if kind in ("compare", "rules", "weights") else {"pairs": path}
    try:
        result = cluster(k=2, folds=2, effort=0.1, rng=0, workers=1, **given_as)
    except InputError as error:
        assert "damaged" in str(error) or "groups" in str(error) or "hold" in str(error)
    else:
        assert set(result.groups.values()) == {1, 2}
        assert "" not in result.groups
        assert str(result)


@pytest.mark.parametrize("name", ["agg", "reconciliation", "code_consensus"])
def test_other_names_for_a_consensus(write, name):
    assert counted(read_pairs(write([("Anna", "Ben", name), *((*pair, pair[0]) for pair in ROWS)]))) == COUNTS


def test_a_consensus_under_any_name_is_asked_about(choices):
    rng, labels = np.random.default_rng(0), np.array(["anger", "fear", "joy", "pride"])
    true = rng.integers(4, size=200)
    anna, ben, cleo = labels[np.where(rng.random((3, 200)) < 0.7, true, rng.integers(4, size=(3, 200)))]
    table = pd.DataFrame({"Anna": anna, "Ben": ben, "ours": np.where(rng.random(200) < 0.5, anna, ben)})
    assert choices(table, "'ours' hardly ever differs") == [
        {"columns": ["Anna", "Ben"]},
        {"columns": ["Anna", "Ben", "ours"]},
    ]
    assert read_pairs(table.assign(ours=cleo)).total == 600


def test_votes_joined_by_commas_are_not_one_label(choices, read):
    votes = ["0,0,0", "0,0,1", "1,1,0", "2,1,2", "0,1,2"] * 8
    table = pd.DataFrame({"hate": votes, "insult": [*votes[:-1], "0,0,0"]})
    options = {"columns": ["hate"], "rater": ""}
    assert options in choices(table, "whose labels the lists in 'hate' hold")
    lists = pd.DataFrame({"hate": [f"[{cell}]" for cell in votes]})
    assert read(table, **options) == read(lists, **options)
    assert sum(read(table, **options).values()) == 120


def test_numbers_joined_by_commas_may_be_several_labels(choices):
    def table(*cells):
        return pd.DataFrame({"rater 1": ["1", "2", "5", *cells], "rater 2": ["1", "5", "2", *cells]})

    assert choices(table("1,2", "1,5"), "may hold several labels") == [{"split": ","}, {"split": ""}]
    assert sorted(read_pairs(table("1,2", "1,5"), split=",").labels) == ["1", "2", "5"]
    assert sorted(read_pairs(table("1,5", "2,5")).labels) == ["1", "1,5", "2", "2,5", "5"]
