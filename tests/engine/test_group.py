import numpy as np
import pytest

from skerry.engine.individuals import Individuals


def random_group(rng, size, capacity, violating, first_name=0):
    group = Individuals.empty(capacity, 1)
    group.size = size
    group.genomes[:, 0] = first_name + np.arange(capacity)
    group.costs[:] = rng.choice([*range(20), np.inf], capacity)
    group.violations[:] = rng.choice([0, 0, 1, 2], capacity) * violating
    return group


def members(group):
    return list(zip(group.violations, group.costs, group.genomes[:, 0]))[: group.size]


@pytest.mark.parametrize("violating", [False, True])
@pytest.mark.parametrize("size", [0, 1, 2, 37, 700])
def test_rank_is_a_stable_sort(size, violating):
    group = random_group(np.random.default_rng(size), size, 700, violating)
    group.rank()
    assert group.order[:size].tolist() == [name for *_, name in sorted(members(group))]


@pytest.mark.parametrize("violating", [False, True])
def test_absorb_keeps_the_best_and_prefers_newcomers(violating):
    rng = np.random.default_rng(1)
    for _ in range(200):
        old_size, new_size, size = rng.integers(0, 13, 3).tolist()
        group = Individuals.empty(12, 1)
        group.absorb(random_group(rng, old_size, 12, violating, first_name=100), 12)
        newcomers = random_group(rng, new_size, 12, violating)
        expected = sorted(members(group) + members(newcomers))[:size]
        group.absorb(newcomers, size)
        assert members(group) == expected
