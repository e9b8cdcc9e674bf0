from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import skerry
from skerry.benchmarks import sphere
from skerry.engine.control.diversity import MEASURES
from skerry.methods import DM_FASPGA, FASPGA, PGA, SOM, AllToAll, FuzzyControl, Genetic, Selection

SHIFTED = sphere.shifted(np.linspace(-2, 2, 20))


def first_two_generations(method, space):
    """The parents, sorted by cost, and their children."""
    seen = []

    def cost(rows):
        seen.append(rows)
        return rows[:, 0]

    budget = method.population + method.children
    skerry.minimize(cost, space, method=method, batch=True, max_evals=2 * budget, rng=1)
    parents, children = np.split(np.concatenate(seen)[:budget], [method.population])
    return parents[np.argsort(parents[:, 0])], children


@pytest.mark.parametrize("tournament", [1, 2, 12])
def test_a_parent_is_the_best_of_a_tournament(tournament):
    method = Genetic(
        islands=1, population=20, children=20_000, tournament=tournament, crossover_rate=0, mutation_rate=0
    )
    parents, children = first_two_generations(method, [(0, 1)])
    found = np.bincount(np.searchsorted(parents[:, 0], children[:, 0]), minlength=20) / 20_000
    assert found == pytest.approx(
        -np.diff(np.linspace(1, 0, 21) ** tournament), abs=0.012
    )  # That is 3.4 standard errors.


@pytest.mark.parametrize(
    ("coding", "focus", "mean"), [("real", 0, 0.5), ("gray", 0, 1.5), ("binary", 1, 1.5)]
)
def test_the_changes_to_a_child_are_poisson(coding, focus, mean):
    method = Genetic(
        islands=1,
        population=1,
        children=4000,
        crossover_rate=0,
        mutation_rate=0.5,
        coding=coding,
        focus=focus,
    )
    parents, children = first_two_generations(method, [(0, 1)] * 400)
    found = np.bincount((children != parents[0]).sum(axis=1), minlength=5)[:5] / 4000
    assert found == pytest.approx(stats.poisson.pmf(range(5), mean), abs=0.02)


@pytest.mark.parametrize("bits", [1, 2, 52])
@pytest.mark.parametrize("coding", ["binary", "gray"])
def test_focused_steps_reach_the_bounds_and_never_pass_them(coding, bits):
    method = replace(DM_FASPGA, coding=coding, bits=bits, focus=1)
    result = skerry.minimize(
        lambda x: x[:, 0] - x[:, 1], [(2, 3)] * 2, method=method, batch=True, max_evals=9000, rng=1
    )
    assert list(result.x) == [2, 3]


def copy_mother(mother, father, child, rng):
    for gene in range(len(child)):
        child[gene] = mother[gene]


def median_cost(method, max_evals):
    runs = (
        skerry.minimize(SHIFTED, sphere.bounds(20), method=method, max_evals=max_evals, rng=s)
        for s in range(5)
    )
    return np.median([result.fun for result in runs])


def test_dm_faspga_is_far_ahead_of_pga():
    assert median_cost(DM_FASPGA, 60_000) < median_cost(replace(PGA, coding="gray"), 100_000)


def test_som_beats_all_to_all_with_under_a_tenth_of_the_migrants():
    rival = replace(SOM, migration=AllToAll(), selection=Selection())
    assert median_cost(SOM, 50_000) < median_cost(rival, 50_000)
    ours, theirs = (
        skerry.minimize(sphere, [(0, 1)], method=m, max_evals=50_000, rng=1) for m in (SOM, rival)
    )
    assert 0 < ours.migrants < theirs.migrants / 10


@pytest.mark.parametrize(
    "method", [DM_FASPGA, *(replace(FASPGA, control=FuzzyControl(inputs=(name, name))) for name in MEASURES)]
)
def test_the_rates_adapt_alike_whatever_the_offset_and_scale(method):
    def run(scale, offset):
        def cost(rows):
            return np.round(1e6 * (rows**2).sum(axis=1)) * scale + offset

        return skerry.minimize(cost, [(-1, 2)] * 8, method=method, batch=True, max_evals=10_000, rng=2)

    plain, moved = run(1, 0), run(2.0**-10, -(2.0**20))
    assert np.array_equal(plain.x, moved.x)
    assert plain.history.mutation == pytest.approx(moved.history.mutation, abs=1e-4)
    assert np.ptp(plain.history.mutation) > 0.1


@pytest.mark.parametrize("parts", [{"migration": AllToAll()}, {"crossover": copy_mother}, {"children": 7}])
def test_focus_works_with_other_parts(parts):
    assert median_cost(replace(DM_FASPGA, **parts), 60_000) < 1e-2


def test_dm_faspga_migrates_between_local_minima_and_hardly_in_a_valley():
    def rates(function):
        run = skerry.minimize(function, function.bounds(20), method=DM_FASPGA, max_evals=200_000, rng=1)
        # A valley is known only once the costs have fallen by five powers of ten, so the start is left out.
        return run.fun, run.history.migration[20:]

    (cost, rugged), (_, valley) = rates(skerry.benchmarks.rastrigin), rates(skerry.benchmarks.rosenbrock)
    assert cost < 1e-6 and rugged.min() == 0 and rugged.max() > 0.02
    # An island sends nothing while it is diverse, even on Rastrigin. Seeds 1 to 6 migrate in 71 to 75% of
    # the samples there, and in 7 to 14% in the valley, so 80% and 5% would describe another controller.
    assert (rugged > 0).mean() > 0.65
    assert (valley == 0).mean() > 0.9
