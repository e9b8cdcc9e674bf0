from collections import Counter

import numpy as np
import pytest

from skerry.compiled import Rng
from skerry.strategies.genetic.coded import Mutator, cross_brood


def test_crossover_cuts_the_bit_string_anywhere_and_the_rest_are_copies():
    parents, children = np.array([[0, 0, 0], [15, 15, 15]]), np.zeros((30_000, 3), np.int64)
    cross_brood(parents, children, 24_000, np.array([0, 1], np.int32), 4, Rng())
    strings = ["".join(f"{gene:04b}" for gene in child) for child in children]
    naive = Counter(a * cut + b * (12 - cut) for a in "01" for b in "01" for cut in range(1, 13))
    found = Counter(strings[:24_000])
    assert set(found) == set(naive)
    assert all(found[string] == pytest.approx(500 * count, rel=0.2) for string, count in naive.items())
    assert set(strings[24_000:]) == {"0" * 12, "1" * 12}


@pytest.mark.parametrize("gray", [False, True])
def test_steps_go_both_ways_at_about_the_size_that_paid_off(gray):
    mutator, rng, start = Mutator(1.0, 24, gray, 1), Rng(), 5_000_000
    mutator.highest[0] = 10
    for _ in range(8):
        mutator.learn(0, True, rng)
    steps = []
    for _ in range(2000):
        child = np.array([[start ^ start >> 1 if gray else start]])
        mutator.mutate(child, 1, rng)
        value = np.bitwise_xor.reduce(child[0, 0] >> np.arange(24)) if gray else child[0, 0]
        steps.append(int(value) - start)
        assert mutator.highest[0] == abs(steps[-1]).bit_length() - 1
    assert {abs(step).bit_length() - 1 for step in steps} == {8, 9, 10, 11}
    assert np.mean(np.sign(steps)) == pytest.approx(0, abs=0.1)
