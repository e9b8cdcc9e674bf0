import os

import pytest

from skerry import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_CACHE_DIR", str(tmp_path))
    return tmp_path / "kind"


def test_a_result_is_made_once(folder):
    assert cache.cached("kind", "a", lambda: b"first") == b"first"
    assert cache.cached("kind", "a", lambda: b"second") == b"first"


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"?"])
def test_a_damaged_file_is_made_again(folder, damage):
    cache.write_cached("kind", "a", b"first")
    (folder / "a").write_bytes(damage((folder / "a").read_bytes()))
    assert cache.cached("kind", "a", lambda: b"second") == b"second"
    assert cache.read_cached("kind", "a") == b"second"


def test_a_file_under_another_name_is_not_taken(folder):
    cache.write_cached("kind", "a", b"first")
    (folder / "a").rename(folder / "b")
    assert cache.read_cached("kind", "b") is None


def test_the_file_that_was_used_longest_ago_makes_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    for age, key in enumerate("ab"):
        cache.write_cached("kind", key, bytes(1000))
        os.utime(folder / key, (age, age))
    cache.read_cached("kind", "a")
    cache.write_cached("kind", "c", bytes(1000))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c"]


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file in its place")
    assert cache.cached("kind", "a", lambda: b"first") == b"first"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(
    "use", [lambda: cache.read_cached("kind", "a"), lambda: cache.write_cached("kind", "b", b"")]
)
def test_only_the_owner_can_read_a_design_even_in_an_older_folder(folder, use):
    cache.write_cached("kind", "a", b"private")
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "a")] == [0o700, 0o600]
    folder.chmod(0o755)
    (other := folder.with_name("circuits")).mkdir(0o755)
    use()
    assert [path.stat().st_mode & 0o777 for path in (folder, other)] == [0o700, 0o700]


def test_kernels_can_be_compiled_for_all_accounts(folder):
    cache.write_cached("kernels", "a", b"code")
    folder.mkdir()
    (folder / "a").touch()
    for name in ("", "a"):
        assert (folder.with_name("kernels") / name).stat().st_mode == (folder / name).stat().st_mode
