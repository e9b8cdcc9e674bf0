"""A column that tells items apart is known by what it does to them, whatever it is called."""

import numpy as np
import pandas as pd
import pytest

from skerry import InputError
from skerry.categories import read_pairs


def dialogues(rater_of, count=6, length=30, raters=3, seed=0):
    """Utterances are numbered from 0 in each dialogue. `rater_of` names a dialogue's n-th rater."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=(count, length))
    rows = [
        (f"d{dialogue}", utterance, rater_of(dialogue, utterance, n), f"c{label}")
        for (dialogue, utterance), true in np.ndenumerate(truth)
        for n, label in enumerate(np.where(rng.random(raters) < 0.7, true, rng.integers(5, size=raters)))
    ]
    return pd.DataFrame(rows, columns=["outer", "utterance", "rater", "label"])


DESIGNS = {
    "a team for each dialogue": lambda dialogue, utterance, n: f"r{dialogue}-{n}",
    "the same raters throughout": lambda dialogue, utterance, n: f"r{n}",
    "a crowd in which nobody repeats a number": lambda dialogue, utterance, n: (
        f"w{(3 * dialogue + n + utterance) % 18}"
    ),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["interview", "video", "file", "Sitzung"])
def test_numbered_items_are_never_merged(choices, design, name):
    frame = dialogues(DESIGNS[design]).rename(columns={"outer": name})
    first = choices(frame, "the same 'utterance'")[0]
    assert first == {"item": [name, "utterance"]}
    assert read_pairs(frame, **first).total == 6 * 30 * 3


def test_a_second_dialogue_far_down_the_file_is_noticed(choices):
    frame = dialogues(DESIGNS["a team for each dialogue"], count=2, length=1500)
    assert choices(frame, "differ in 'outer'")[0] == {"item": ["outer", "utterance"]}


def test_items_that_are_numbered_within_each_file(choices):
    frames = [
        part.drop(columns="outer")
        for _, part in dialogues(DESIGNS["a team for each dialogue"]).groupby("outer")
    ]
    assert choices(frames, "each file seems to number its own items") == [{"item": ["utterance"]}]


def test_counted_rows_of_two_dialogues_are_not_added_up():
    counts = dialogues(DESIGNS["the same raters throughout"]).value_counts(["outer", "utterance", "label"])
    frame = counts.reset_index().rename(columns={"outer": "item", "utterance": "turn"})
    assert read_pairs(frame).total == 6 * 30 * 3
    with pytest.raises(InputError, match="--item"):
        read_pairs(frame.drop(columns="turn"))


@pytest.mark.parametrize("seed", range(5))
def test_what_describes_the_rater_or_the_rating_does_not_split_items(seed):
    frame = dialogues(lambda dialogue, utterance, n: f"r{n}", count=1, length=150, raters=8, seed=seed)
    frame = frame.drop(columns="outer").assign(
        team=frame.rater < "r4",
        sure=np.random.default_rng(seed).integers(2, size=len(frame)),
        is_first_code=frame.label == "c0",
    )
    assert read_pairs(frame).total == 150 * 28
