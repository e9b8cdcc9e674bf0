import pytest

from skerry.tables.writing import write_table


@pytest.mark.parametrize(("name", "unwritable"), [("groups.csv", "\ud800"), ("groups.xlsx", object())])
def test_a_failed_write_leaves_the_old_file(tmp_path, name, unwritable):
    (path := tmp_path / name).write_text("old")
    with pytest.raises((UnicodeError, TypeError)):
        write_table(path, [["category", "group"], ["a", unwritable]], "groups")
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]
