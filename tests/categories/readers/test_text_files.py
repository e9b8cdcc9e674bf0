import csv

import pytest

from skerry import InputError
from skerry.categories import read_pairs

FILLER = 15_000  # rows that take a file past its first block


@pytest.mark.parametrize("before", [0, FILLER])
@pytest.mark.parametrize(
    "texts", [('"Well', "fine", "so"), ('"Well', "fine", 'so"'), ('"Well" he said', 'a 5" nail', '"')]
)
def test_a_quotation_mark_in_a_tsv_file_is_text(read, write, before, texts):
    rows = [
        ("text", "first", "second"),
        *[("plain", "a", "b")] * before,
        *((text, "b", "c") for text in texts),
    ]
    for order in ((0, 1, 2), (1, 2, 0)):
        path = write("".join("\t".join(row[column] for column in order) + "\n" for row in rows))
        assert read(path)["b", "c"] == 3


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "text",
    ["word " * 40_000, "one, two, three\nfour, five, six\n" * 9, 'a\tb;"c"\n\nd'],
    ids=["long", "lines", "signs"],
)
def test_a_quoted_cell_may_be_long_and_span_lines(read, write, delimiter, text):
    rows = [("text", "first", "second"), *[(text, "a", "b"), ("plain", "b", "c")] * 3]
    limit = csv.field_size_limit()
    assert read(write(rows, delimiter=delimiter)) == {("a", "b"): 3, ("b", "c"): 3}
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("before", [1, FILLER])
@pytest.mark.parametrize("rest", ["c,d\ne,f\n", 'c,d\ne,f"\n', 'c,d\ne,"f"\n'])
def test_an_unclosed_quotation_mark_is_found(write, before, rest):
    with pytest.raises(InputError, match=f"line {before + 2}: a quotation mark is not closed"):
        read_pairs(write("first,second\n" + "joy,sadness\n" * before + 'a,"b\n' + rest))


def test_lines_are_counted_through_cells_that_span_them(write):
    rows = [("text", "first", "second"), *[("one\ntwo\nthree", "a", "b")] * FILLER, ("", "a", "B")]
    with pytest.raises(InputError, match=f"line {3 * FILLER + 2}: 'B' and 'b'"):
        read_pairs(write(rows))


def test_a_short_row_does_not_make_up_for_a_long_one(write):
    with pytest.raises(InputError, match=f"line {FILLER + 3}: 3 cells"):
        read_pairs(write("first,second\n" + "joy,sadness\n" * FILLER + "a\nb,c,d\n"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_a_character_may_straddle_any_boundary(read, write, encoding):
    for shift in range(4):
        rows = 2**20 // 40
        text = "first,second" + " " * shift + "\n" + "😀😀😀😀😀😀😀😀😀,😀\n" * rows
        assert sum(read(write(text, encoding=encoding)).values()) == rows


@pytest.mark.parametrize("label", ["é", "гнев", "Ärger", "…", "怒り"])
def test_short_utf_8_is_not_taken_for_another_encoding(read, write, label):
    assert read(write(f"first,second\n{label},a\n")) == {(label, "a"): 1}


def test_an_accent_far_into_the_file_decides_the_encoding(write):
    text = "first,second\n" + "some label,another label\n" * 50_000 + "colère,joie\n"
    for encoding in ("utf-8", "cp1252"):
        assert "colère" in read_pairs(write(text, encoding=encoding)).labels
    assert "люди" in read_pairs(write("first,second\nлюди,x\n", encoding="cp1251"), encoding="cp1251").labels


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("rows", [3, 30_000])
@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8"}])
def test_one_western_byte_in_utf_8_is_refused_with_its_line(read, write, start, rows, options):
    good = f"{start}first,second\r\n" + "colère,joie\r\n" * rows
    path = write(good.encode() + "colère,joie\r\n".encode("cp1252") + b"joie,joie\r\n")
    with pytest.raises(InputError, match=f"line {rows + 2}: .*UTF-8"):
        read(path, **options)


def test_a_file_whose_lines_repeat(read, write):
    lines = ["a,b", '"c, d",a', "b, b", "a,"] * 5000
    lines[12_000] = "first,second"
    path = write("\n".join(["first,second", *lines]))
    assert read(path) == {("a", "b"): 4999, ("c, d", "a"): 5000, ("b", "b"): 5000}
    lines[15_000] = "a,NA"
    with pytest.raises(InputError, match="line 15002: 'NA'"):
        read(write("\n".join(["first,second", *lines])))
    wrapped = ["a,b", '"c\nd",a', "b,b", '"c\nd",b'] * 5000
    assert read(write("\n".join(["first,second", *wrapped])), split="") == dict.fromkeys(
        [("a", "b"), ("c d", "a"), ("b", "b"), ("c d", "b")], 5000
    )
