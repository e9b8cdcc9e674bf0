import csv
import itertools
import pickle
import time

import numpy as np
import pytest

from skerry import InputError
from skerry.categories import Apart, Memetic, Together, cluster, read_pairs, synthetic
from skerry.categories.labels import Names
from skerry.categories.readers.rules import place_rules
from skerry.categories.rules import Knowledge
from skerry.categories.search.annealing import GroupAnnealer
from skerry.categories.search.bounds import linear_bound
from skerry.categories.search.cut import CutTask
from skerry.categories.search.graph import Coarsener
from skerry.categories.search.sizes import choose_sizes
from skerry.compiled import Rng
from skerry.methods import FuzzyControl


def naive_weights(pairs):
    counts = pairs.matrix()
    np.fill_diagonal(counts, 0)
    weights = np.zeros(counts.shape)
    for a, b in zip(*np.nonzero(counts)):
        weights[a, b] = counts[a, b] * max(counts[a, b] / counts[a].sum(), counts[a, b] / counts[:, b].sum())
    return weights


def naive_fitness(pairs, groupings, k, sizes=None, balance=0.0, rules=()):
    """Of each row of `groupings`; infinite where it is not allowed."""
    weights = naive_weights(pairs)
    apart = groupings[:, :, None] != groupings[:, None, :]
    loads = (groupings[:, :, None] == np.arange(k)).sum(axis=1)
    fitness = (apart * weights).sum(axis=(1, 2)) + balance * weights.sum() * loads.var(1) / loads.mean() ** 2
    least, most = sizes or (1, np.inf)
    fitness[(loads.min(1) < least) | (loads.max(1) > most)] = np.inf
    for rule in rules:
        for a, b in itertools.combinations(map(pairs.labels.index, rule.categories), 2):
            fitness[apart[:, a, b] == rule.together] += np.inf if rule.weight is None else rule.weight
    return fitness


def as_array(result):
    return np.array(list(result.groups.values())) - 1


def as_sets(groups):
    return {frozenset(name for name in groups if groups[name] == group) for group in groups.values()}


@pytest.mark.parametrize("seed", range(60))
def test_search_proof_and_clashes_agree_with_trying_everything(noise, seed):
    rng, pairs, k = np.random.default_rng(seed), noise(8, seed), 3
    rules = [
        (Together, Apart)[rng.integers(2)](
            *rng.choice(8, rng.integers(2, 4), replace=False), weight=[None, None, 2.0][rng.integers(3)]
        )
        for _ in range(seed % 6)
    ]
    options = [{"sizes": (2, 3)}, {"sizes": (1, 4)}, {"balance": 0.3}, {"sizes": (1, 5), "balance": 1.0}][
        seed % 4
    ]
    everything = np.array(list(itertools.product(range(k), repeat=8)))
    best = naive_fitness(pairs, everything, k, rules=rules, **options).min()
    if best == np.inf:
        with pytest.raises(InputError, match="cannot") as caught:
            cluster(pairs, k, rules=rules, **options)
        named = [rule for rule in rules if f"{rule}\n" in f"{caught.value}\n"]
        assert naive_fitness(pairs, everything, k, rules=named, **options).min() == np.inf
        for fewer in itertools.combinations(named, len(named) - 1):
            assert naive_fitness(pairs, everything, k, rules=fewer, **options).min() < np.inf
        return
    result = cluster(pairs, k, objective="cut", rules=rules, folds=0, rng=seed, **options)
    recounted = naive_fitness(pairs, as_array(result)[None], k, rules=rules, **options)[0]
    assert [result.fitness, result.search.fun, recounted] == pytest.approx([best] * 3)
    # The proof must reach the optimum from a search that has hardly begun.
    proved = cluster(
        pairs, k, rules=rules, folds=0, rng=seed, method="som", effort=0.001, prove=True, **options
    )
    assert proved.proof.optimal
    assert proved.fitness == pytest.approx(best)


def test_the_gap_is_reported_where_groups_are_too_many(noise):
    result = cluster(noise(30, 0), 3, objective="cut", sizes=(10, 10), folds=0, prove=True, rng=0)
    assert not result.proof.optimal
    assert 0.5 * result.fitness < result.proof.bound < result.fitness
    assert f"{result.proof.gap:.1%}" in str(result)


@pytest.mark.parametrize("seed", range(20))
def test_bounds_never_exceed_the_optimum(noise, seed):
    pairs, rules = (
        noise(11, seed),
        [Together("0", "1"), Apart("2", "3"), Apart("4", "5", weight=3), Together("6", "7", weight=1)][
            : seed % 5
        ],
    )
    bounds, balance = [((3, 4), None), ((1, 7), None), (None, 0.25), ((2, 5), 1.0)][seed % 4]
    best = cluster(
        pairs, 3, objective="cut", sizes=bounds, balance=balance, rules=rules, folds=0, prove=True, rng=0
    )
    task = CutTask(pairs, best.limits, Knowledge(11, place_rules(rules, Names(pairs.labels, None))), None)
    (question,) = task.questions(2 * best.fitness, 0.0)
    assert 0 < task.quick_bound() <= best.fitness + 1e-6
    assert 0.8 * best.fitness < 2 * best.fitness + linear_bound(task, question, np.inf) <= best.fitness + 1e-6


def test_contraction_and_annealing_match_a_recount(noise):
    pairs = noise(30, 0, mean=0.7)
    task = CutTask(pairs, choose_sizes(30, 4, (7, 8), None, None, 0.0), Knowledge(30, []), None)
    graph, ties = task.terms.graph, naive_weights(pairs) + naive_weights(pairs).T
    coarsener, clusters = Coarsener(30, graph.edges), np.arange(30) % 7
    coarsener.contract(graph, clusters, 7)
    for a, b in itertools.permutations(range(7), 2):
        assert coarsener.coarse.bond(a, b) == pytest.approx(ties[clusters == a][:, clusters == b].sum())
    annealer = GroupAnnealer(task.terms)  # starts with everything in one group
    annealer.prices[:] = 1.0
    annealer.anneal(graph, np.arange(30), 0.1, 20, 0.0, Rng())
    groups = np.zeros(30, int)
    for group, count in enumerate(annealer.counts):
        groups[annealer.members[group, :count]] = group
    assert annealer.ties == pytest.approx(ties @ np.eye(4)[groups])
    assert annealer.cut == pytest.approx(ties[groups[:, None] != groups].sum() / 2)
    assert sorted(np.bincount(annealer.groups)) == [7, 7, 8, 8]


@pytest.mark.parametrize("method", ["auto", Memetic(islands=3, control=FuzzyControl())])
def test_planted_groups_are_found(example, method):
    pairs, planted = example
    assert (len(pairs.labels), pairs.total) == (34, 7922)
    assert as_sets(cluster(pairs, 8, folds=0, rng=0, method=method).groups) == as_sets(planted)


@pytest.mark.parametrize("objective", ["kappa", "cut"])
def test_a_dense_problem_is_searched_through_its_strongest_edges(objective):
    rows, planted = synthetic(700, 10, 600_000, within=0.2)
    result = cluster(rows, 10, objective=objective, sizes=(70, 70), folds=0, rng=0, effort=0.2)
    assert len(result.pairs.counts) > 200_000
    assert as_sets(result.groups) == as_sets(planted)


def test_the_papers_method_keeps_the_rules(example):
    rules = [Together("W01", "W02"), Apart("W01", "W03")]
    result = cluster(example[0], 8, sizes=(3, 6), rules=rules, method="som", folds=0, effort=0.1, rng=0)
    assert naive_fitness(example[0], as_array(result)[None], 8, (3, 6), rules=rules)[0] == pytest.approx(
        result.cut
    )
    assert result.search.history.best.shape[1] == 7


def test_the_seed_alone_decides(noise):
    pairs = noise(110, 1)
    first, second = (cluster(pairs, 7, folds=2, effort=0.1, rng=5, workers=n).to_dict() for n in (1, 3))
    assert first == second
    assert first["groups"] != cluster(pairs, 7, folds=0, effort=0.1, rng=6).groups


def test_a_checkpoint_resumes_exactly(noise, tmp_path):
    pairs, options = noise(60, 2), {"folds": 2, "effort": 0.1}
    stopped = cluster(
        pairs, 5, rng=3, checkpoint=tmp_path / "run", callback=lambda now: now.nfev > 20, **options
    )
    assert "ended early" in str(stopped)
    resumed = cluster(pairs, 5, checkpoint=tmp_path / "run", **options)
    assert resumed.to_dict() == cluster(pairs, 5, rng=3, **options).to_dict()
    with pytest.raises(InputError):
        cluster(noise(60, 3), 5, checkpoint=tmp_path / "run", **options)
    cluster(pairs, range(2, 4), checkpoint=tmp_path / "range.ckpt", **options)
    assert sorted(path.name for path in tmp_path.glob("range*.ckpt")) == ["range-k2.ckpt", "range-k3.ckpt"]


def test_a_checkpoint_resumes_in_the_middle_of_a_child(noise, tmp_path):
    pairs, options = noise(150, 2), {"folds": 0, "rng": 3, "effort": 0.3}
    for _ in range(4):
        cluster(pairs, 5, checkpoint=tmp_path / "run", max_time=0.02, **options)
    resumed, whole = cluster(pairs, 5, checkpoint=tmp_path / "run", **options), cluster(pairs, 5, **options)
    assert resumed.groups == whole.groups
    np.testing.assert_array_equal(resumed.search.history.mean, whole.search.history.mean)


def test_time_bounds_the_search_and_the_folds_together(example):
    cluster(example[0], 8, folds=0)
    started = time.perf_counter()
    result = cluster(example[0], range(7, 9), effort=1e5, max_time=0.6)
    assert time.perf_counter() - started < 10  # the work that was asked for takes hours
    assert [one.k for one in result.by_k] == [7, 8]
    assert cluster(example[0], 8, sizes=(4, 5), max_time=1e-6).k == 8


def test_an_interrupt_carries_the_best_groups_so_far(example):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        cluster(example[0], 8, callback=interrupt)
    assert caught.value.result.k == 8
    assert "interrupted" in str(caught.value.result)


def test_alternatives_are_distinct_and_say_what_differs(noise):
    result = cluster(noise(20, 4), 4, sizes=(4, 6), folds=0, rng=0)
    assert len({frozenset(as_sets(one.groups)) for one in [result, *result.alternatives]}) == 4
    for other in result.alternatives:
        assert result.fitness <= other.fitness <= result.fitness + 0.02
        assert result.groups | {name: to for name, (_, to) in other.moves.items()} == other.groups
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize("k", [None, 4])
def test_new_groups_are_no_more_uneven_than_the_old(noise, k):
    old = dict(enumerate([0] * 8 + [1] * 4 + [2] * 3 + [3] * 2 + [4] * 3))
    sizes = np.bincount(as_array(cluster(noise(20, 5), k, compare=old, folds=0, rng=0)))
    assert len(sizes) == (k or 5)
    assert sizes.std() / sizes.mean() <= np.std([8, 4, 3, 2, 3]) / 4 + 1e-12
    assert k or 2 <= sizes.min() <= sizes.max() <= 8


def test_unused_and_unlisted_categories_are_reported_and_kept(example):
    pairs, planted = example
    codebook = {**planted, "never": planted["W05"]}
    del codebook["W09"]
    result = cluster(pairs, compare=codebook, sizes=(3, 6), rng=0)
    assert (result.unused, result.unlisted) == (["never"], ["W09"])
    assert as_sets(result.groups) == as_sets({**planted, "never": planted["W05"]})
    assert result.validation.gain.value == pytest.approx(0)
    assert "'never'" in str(result) and "'W09'" in str(result)


def test_a_range_leaves_out_what_the_sizes_forbid(example):
    result = cluster(example[0], range(5, 10), sizes=(4, 5), rng=0)
    assert ([one.k for one in result.by_k], result.k) == ([7, 8], 8)
    assert "Left out k = 5, 6, 9" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give the number of groups"),
        ({"k": 1}, "at least 2"),
        ({"k": 35}, "34 categories cannot fill 35 groups"),
        ({"k": 8, "sizes": (5, 6)}, "hold 40 to 48 categories, but there are 34"),
        ({"k": 8, "folds": 1}, "folds must be at least 2"),
        ({"k": 8, "objective": "ac1"}, "objective must be"),
        ({"k": 8, "method": "cma"}, "unknown method"),
        ({"k": 8, "rules": [Apart("W01", "W2")]}, "no category 'W2'; did you mean"),
        ({"k": 8, "rules": [Apart("W01", "w02")]}, "differ only in letter case"),
        ({"compare": {"x": 1, "y": 2}}, "does not list both categories of any pair"),
        ({"compare": [("W01", "a"), ("W02", "a"), ("W01", "b")]}, "'W01' is in two groups"),
    ],
)
def test_wrong_arguments(example, options, message):
    with pytest.raises(InputError, match=message):
        cluster(example[0], **options)


def test_reference_cuts(shared):
    with (shared / "data/categories/reference.tsv").open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            pairs = read_pairs(shared / f"data/categories/{case['data']}.csv")
            sizes = int(case["min_size"]), int(case["max_size"])
            prove = case["proved_optimal"] == "yes"
            result = cluster(
                pairs, int(case["groups"]), objective="cut", sizes=sizes, folds=0, rng=0, prove=prove
            )
            assert result.search.fun <= float(case["best_cut"]) + 5e-5, case
            assert not prove or result.proof.optimal, case
