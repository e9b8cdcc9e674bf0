import pytest

from skerry import InputError
from skerry.locks import exclusive


@pytest.mark.parametrize("same", ["x" * 60, "x" * 250, "\N{GRINNING FACE}" * 62], ids=["60", "250", "wide"])
@pytest.mark.parametrize("pattern", ["{0}{1}", "{1}{0}"])
def test_long_names_that_differ_in_one_letter_have_locks_of_their_own(tmp_path, same, pattern):
    first, second = (tmp_path / pattern.format(same, seed) for seed in (1, 2))
    with (
        exclusive(first, "log"),
        exclusive(second, "log"),
        pytest.raises(InputError, match="in use by another run"),
        exclusive(first, "log"),
    ):
        pass
    assert not list(tmp_path.iterdir())
