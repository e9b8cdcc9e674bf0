from dataclasses import replace

import numpy as np
import pytest

import skerry
from skerry import Bits, Box, Choice, Integer, Named, Partition, Permutation, Real, Subset
from skerry.compiled import Rng
from skerry.methods import SOM
from skerry.spaces.partition import Aligner
from skerry.strategies.annealing import Annealing

MIXED = Box([-3, 2, 1e-3, 5, 0], [4, 2, 10, 9, 2], integer=[0, 0, 0, 1, 1], log=[0, 0, 1, 0, 0])


def decode(space, genome):
    points = np.zeros((1, space.dimension), np.int64)
    space.coding().decode(np.array([genome]).view(np.int64), points)
    return points[0].view(space.dtype)


@pytest.mark.parametrize(
    "space",
    [
        *(MIXED, MIXED.recoded("gray", 7), Box([0], [1]), Box([1], [1])),
        *(Bits(1), Bits(9), Permutation(1), Permutation(2), Permutation(11)),
        *(Partition(1, 1), Partition(5, 5), Partition(9, 4), Partition(9, 4, align=False)),
        *(Partition(3, 5, sizes=(0, None)), Partition(12, 4, sizes=(3, 3)), Partition(11, 4, sizes=(0, 3))),
        *(Bits(64), Bits(130).compact(), Subset(1, 1), Subset(7, 6), Subset(40, 9), Subset(10**9, 3)),
        Named({"order": Permutation(4), "on": Bits(70), "speed": Real(0, 3), "few": Subset(9, 2)}),
    ],
    ids=repr,
)
def test_operators_give_valid_solutions(space):
    operators, rng = space.operators(), Rng()
    mother, father, child = np.zeros((3, space.coding().genes), np.int64)
    for round_ in range(200):
        operators.randomize(mother, rng)
        operators.randomize(father, rng)
        operators.cross(mother, father, child, rng)
        operators.mutate(mother, rng)
        operators.move(father, round_ % operators.kinds(), rng)
        operators.learn(mother, father)
        for genome in (mother, father, child):
            point = decode(space, genome)
            given = space.point(space.solution(point))  # point() refuses what is not valid
            assert given.tolist() == point.tolist()


@pytest.mark.parametrize("coding", ["binary", "gray"])
def test_bit_codings_against_a_naive_decoder(coding):
    space = Box([-1], [3]).recoded(coding, 40)
    for code in np.random.default_rng(0).integers(2**40, size=50).tolist():
        bits = [int(bit) for bit in f"{code:040b}"]
        bits = np.cumsum(bits) % 2 if coding == "gray" else bits
        expected = -1 + 4 * int("".join(map(str, bits)), 2) / (2**40 - 1)
        assert decode(space, [code])[0] == pytest.approx(expected, abs=1e-14)
        assert space.genome(np.array([expected])).tolist() == [code]


def test_hamming_distance_counts_bits():
    coding = Box([0, 0], [1, 1]).recoded("binary", 8).coding()
    assert coding.distance(np.array([0b1011, 0]), np.array([0b0001, 0b111])) == 5


def test_positions_cover_each_scale_evenly():
    points = np.array([decode(MIXED, [position] * 4) for position in (np.arange(300) + 0.5) / 300])
    assert set(points[:, 1]) == {2}
    assert np.median(points[:, 2]) == pytest.approx(0.1, rel=1e-3)
    assert np.unique(points[:, 3], return_counts=True)[1].tolist() == [60] * 5
    assert decode(MIXED, [1.0] * 4).tolist() == pytest.approx(MIXED.high.tolist())


def test_aligner_sees_through_group_names():
    reference = np.array([0, 0, 0, 1, 1, 1, 2, 2, 3])
    aligner = Aligner(4)
    assert aligner.match(reference, np.array([2, 2, 2, 3, 3, 3, 0, 0, 1])) == 0
    assert aligner.renamed.tolist() == [2, 3, 0, 1]
    assert aligner.match(reference, np.array([2, 2, 3, 3, 3, 3, 0, 0, 1])) == 1


def test_named_variables_reach_the_objective_with_their_own_types():
    space = Named(
        {"rate": Real(1e-5, 1, log=True), "depth": Integer(1, 9), "kind": Choice("a", None, 3), "tag": "x"}
    )

    def cost(x):
        assert (type(x["rate"]), type(x["depth"]), x["tag"]) == (float, int, "x")
        return np.log10(x["rate"] / 1e-3) ** 2 + abs(x["depth"] - 7) + (x["kind"] is not None)

    result = skerry.minimize(cost, space, x0={"rate": 0.5, "depth": 1, "kind": 3}, max_evals=5000, rng=1)
    assert result.x == {"rate": pytest.approx(1e-3, rel=0.05), "depth": 7, "kind": None, "tag": "x"}


def test_a_tour_of_points_on_a_circle_is_solved():
    places = np.exp(2j * np.pi * np.random.default_rng(0).permutation(40) / 40)
    result = skerry.minimize(
        lambda tour: np.abs(places[tour] - places[np.roll(tour, 1)]).sum(),
        Permutation(40),
        max_evals=2e4,
        rng=1,
    )
    assert result.fun == pytest.approx(80 * np.sin(np.pi / 40))


def sort_in_place(genome, rng):
    genome.sort()


@pytest.mark.parametrize("method", [SOM, Annealing()], ids=["som", "annealing"])
def test_a_users_mutation_is_used(method):
    def needle(order):
        return float((np.diff(order) < 0).any())

    settings = {"max_evals": 2000, "rng": 1}
    assert skerry.minimize(needle, Permutation(30), method=method, **settings).fun == 1
    method = replace(method, mutation=sort_in_place)
    assert skerry.minimize(needle, Permutation(30), method=method, **settings).fun == 0


def test_a_users_crossover_sees_positions():
    def to_three_quarters(mother, father, child, rng):
        for gene in range(len(child)):
            child[gene] = 0.75

    method = replace(SOM, crossover=to_three_quarters)
    result = skerry.minimize(
        lambda x: float((x != 3).any()), [(0, 4)] * 3, method=method, max_evals=1e3, rng=1
    )
    assert result.x.tolist() == [3, 3, 3]


def repeat_an_element(genome, rng):
    genome[0] = genome[1]


def write_outside(genome, rng):
    genome[len(genome)] = 0


@pytest.mark.parametrize(
    ("mutation", "error", "cause"),
    [
        (repeat_an_element, ValueError, "not a permutation"),
        (write_outside, IndexError, "out of bounds"),
        (lambda genome: None, skerry.InputError, "mutation.genome, rng"),
    ],
)
def test_a_faulty_operator_is_caught(mutation, error, cause):
    with pytest.raises(error, match=cause):
        skerry.minimize(sum, Permutation(5), method=replace(SOM, mutation=mutation), max_evals=2000)
