import math

import numpy as np
import pytest

import skerry
from skerry.benchmarks import rastrigin
from skerry.compiled import Rng
from skerry.engine.individuals import Individuals
from skerry.engine.migration.mailboxes import RouletteWheel
from skerry.engine.migration.topology import hop_distances
from skerry.methods import AllToAll, FixedRate, FuzzyControl, Genetic, NoMigration, Rules, SomMigration


def search(epochs=22, islands=4, **settings):
    method = Genetic(islands=islands, population=10, children=10, **settings)
    return skerry.minimize(
        rastrigin, rastrigin.bounds(4), method=method, max_evals=10 * islands * epochs, rng=1
    )


def test_hop_distances():
    assert hop_distances("ring", 5)[0].tolist() == [0, 1, 2, 2, 1]
    assert hop_distances("lattice", 9)[0].tolist() == [0, 1, 2, 1, 2, 3, 2, 3, 4]
    assert hop_distances("complete", 3)[1].tolist() == [1, 0, 1]
    assert hop_distances(lambda n: np.eye(n, k=1), 3).tolist() == [[0, 1, 2], [-1, 0, 1], [-1, -1, 0]]


@pytest.mark.parametrize(("topology", "cause"), [("star", "unknown topology"), (np.ones((3, 3)), "4 x 4")])
def test_a_bad_topology_is_refused(topology, cause):
    with pytest.raises(skerry.InputError, match=cause):
        search(topology=topology)


def test_all_to_all_sends_everyone_everywhere():
    result = search(migration=AllToAll(rate=1, interval=1, delay=2))
    assert (result.messages, result.migrants) == (20 * 12, 20 * 12 * 10)


def test_fixed_rate_follows_a_directed_matrix():
    result = search(topology=np.eye(4, k=1), migration=FixedRate(rate=0.2, interval=1, delay=2))
    assert result.history.traffic.tolist() == (np.eye(4, k=1) * 20 * 2).tolist()


def test_no_migration():
    result = search(migration=NoMigration())
    assert (result.messages, result.migrants) == (0, 0)


def test_som_visits_follow_the_neighbourhood_function():
    migration = SomMigration(rate=1, interval=1, sigma_start=0.8, sigma_end=0.8, eps=0.05)
    traffic = search(epochs=2002, islands=7, migration=migration).history.traffic
    expected = [0.95 * math.exp(-hops / 1.28) + 0.05 for hops in (1, 2, 3)]
    assert traffic[0, 1:4] / (2000 * 10) == pytest.approx(expected, rel=0.05)


def test_som_visits_die_down_but_never_stop():
    migrants = search(epochs=1000, islands=7, migration=SomMigration()).history.migrants.sum(axis=1)
    tenth = len(migrants) // 10
    assert migrants[tenth] > 10 * (migrants[-1] - migrants[-tenth]) > 0


def test_som_migration_runs_under_a_users_fuzzy_rules():
    def flat(rate):
        return ((rate,) * 3,) * 3

    rules = Rules(crossover=flat(0.25), mutation=flat(3.0), migration=flat(0.0))
    result = search(migration=SomMigration(), control=FuzzyControl(inputs=("DF III", "HD IV"), rules=rules))
    assert result.history.crossover == pytest.approx(0.25)
    assert result.history.mutation == pytest.approx(3.0)
    assert result.migrants == 0


@pytest.mark.parametrize(
    ("costs", "favour_fit", "expected"),
    [
        ([-9, -8, -5], True, [4 / 7, 3 / 7, 0]),
        ([-9, -8, -5], False, [0, 1 / 5, 4 / 5]),
        ([2, 2, 2], True, [1 / 3] * 3),
        ([1, 2, np.inf], True, [2 / 3, 1 / 3, 0]),
    ],
)
def test_roulette_weighs_by_distance_from_the_end(costs, favour_fit, expected):
    population = Individuals.empty(3, 1)
    population.costs[:], population.size = costs, 3
    wheel, rng, draws = RouletteWheel(3), Rng(), []
    for _ in range(4000):
        wheel.prepare(population, favour_fit)
        draws.append([wheel.spin(0, 3, rng) for _ in range(3)])
    assert (np.sort(draws) == [0, 1, 2]).all()
    assert np.bincount(np.array(draws)[:, 0], minlength=3) / 4000 == pytest.approx(expected, abs=0.03)


def test_history_stays_bounded_and_ends_with_the_result():
    result = search(epochs=5000)
    history = result.history
    assert 100 < len(history.epoch) <= 257
    assert (np.diff(history.best, axis=0) <= 0).all()
    assert history.best[-1].min() == result.fun
    assert 0 < result.nfev - history.nfev[-1].sum() < 40  # Those repeat good points.


def test_late_messages_do_not_grow_with_the_islands():
    def late_messages(islands):
        history = search(epochs=200, islands=islands, migration=SomMigration(most=4)).history
        return (history.messages[-1] - history.messages[160]).mean()

    assert late_messages(256) < 1.2 * late_messages(8)
