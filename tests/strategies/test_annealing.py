import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import skerry
from skerry.compiled import Rng


@pytest.mark.parametrize("elements", [1, 2, 3, 4, 30, 600])
def test_every_kind_of_move_gives_an_order(elements):
    operators, rng, order = skerry.Permutation(elements).operators(), Rng(), np.arange(elements)
    for kind in list(range(operators.kinds())) * 30:
        operators.move(order, kind, rng)
        assert -1 <= operators.topic < len(operators.rises)
        assert sorted(order) == list(range(elements))


def test_moves_turn_to_the_pairs_whose_joining_was_cheap():
    operators, rng, gaps = skerry.Permutation(60).operators(), Rng(), []
    start = np.random.default_rng(0).permutation(60)
    pair_gaps = {
        larger * (larger + 1) // 2 + smaller: larger - smaller
        for larger in range(60)
        for smaller in range(60)
        if smaller <= larger
    }
    for _ in range(8000):
        operators.move(start.copy(), operators.kinds() - 1, rng)
        gaps.append(pair_gaps[operators.topic])
        operators.note_rise(operators.topic, float(gaps[-1]))
    assert np.mean(gaps[-500:]) < 0.6 * np.mean(gaps[:500])


def test_an_assignment_is_solved_exactly():
    costs = np.random.default_rng(0).random((15, 15))
    least = costs[linear_sum_assignment(costs)].sum()

    def cost(orders):
        return costs[np.arange(15), orders].sum(axis=1)

    found = [
        skerry.minimize(cost, skerry.Permutation(15), batch=True, max_evals=30_000, rng=seed).fun
        for seed in range(20)
    ]
    assert np.isclose(found, least).sum() >= 11  # Four runs in five do.


def test_wide_batches_are_the_annealers_own():
    method = skerry.methods.Auto(parallel=96)
    result = skerry.minimize(np.sum, skerry.Bits(200), method=method, max_evals=10_000, rng=1)
    assert (result.evaluations.island >= 0).mean() > 0.5 and result.fun < 30
