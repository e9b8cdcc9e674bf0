import pytest

from skerry import InputError
from skerry.categories import read_pairs
from skerry.categories.readers.codebook import read_codebook

PAIRS = [("a", "b"), ("c", "d")]
MEMBERS = {"x": ["a", "b"], "y": ["c", "d"]}


def members(source, case=None, missing=None):
    codebook, pairs = read_codebook(source, read_pairs(PAIRS), case, None, missing)
    return {
        name: [label for label, group in zip(pairs.labels, codebook.groups) if group == number]
        for number, name in enumerate(codebook.names)
    }


@pytest.mark.parametrize(
    "text", ["x,a\n,b\ny,c\n,d\n", "x,\n,a\n,b\n\ny,\n,c\n,d\n", "x,a\nx,b\n,e\ny,c\ny,d\n"]
)
def test_a_group_that_is_named_once_holds_the_categories_below_it(write, text):
    assert members(write("group,category\n" + text)) == MEMBERS


def test_a_group_merged_over_rows_counts_in_each(write, workbook):
    rows = [("Theme", "Code"), ("x", "a"), (None, "b"), ("y", "c"), ("y", "d")]
    assert members(write(workbook(lambda book: book["data"].merge_cells("A2:A3"), data=rows))) == MEMBERS


def test_row_names_as_r_writes_them(write):
    assert (
        members(write('"category" "group"\n"1" "a" "x"\n"2" "b" "x"\n"3" "c" "y"\n"4" "d" "y"\n')) == MEMBERS
    )


@pytest.mark.parametrize("text", ["a,x.\nb,x\n", "a,x\nb.,x\n", "\uff41,x\nb,X\n"])
def test_near_duplicates_are_the_users_choice(write, text):
    path = write("category,group\n" + text + "c,y\nd,y\n")
    with pytest.raises(InputError, match="--case merge"):
        members(path)
    assert members(path, "merge") == MEMBERS


def test_a_group_that_may_mean_none(write):
    path = write("category,group\na,x\nb,x\nc,y\nd,y\ne,NA\n")
    with pytest.raises(InputError, match=r"(?s)line 6: 'NA'.*--missing NA"):
        members(path)
    assert members(path, missing="NA") == MEMBERS
    assert members(path, missing="")["NA"] == ["e"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "groups.csv",
            "category,group,existing group,stability\na,1,NA,1\nb,1,,1\nc,2,x,1\nd,2,,1\n'-e,2,,1\n#N/A,2\n",
        ),
        (
            "groups.json",
            '{"k": 2, "groups": {"a": 1, "b": 1, "c": 2, "d": 2, "-e": 2, "#N/A": 2}, "sizes": [2, 3]}',
        ),
    ],
)
def test_groups_that_release_0_1_saved(write, name, content):
    assert members(write(content, name)) == {"1": ["a", "b"], "2": ["c", "d", "#N/A", "-e"]}
