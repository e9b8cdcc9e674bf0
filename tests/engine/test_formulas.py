"""The papers' formulas, against values worked out by hand."""

import math

import numpy as np
import pytest

from skerry import Bits
from skerry.engine.control.diversity import MEASURES, genotypic, phenotypic
from skerry.engine.control.fuzzy import infer
from skerry.engine.individuals import Individuals
from skerry.engine.migration.routes import neighbourhood
from skerry.methods import Selection

COSTS = np.array([1.0, 2.0, 5.0, 8.0])  # the mean is 4, and 5 is nearest to it
GENOMES = [[0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [0, 1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("name", "expected"), [("AF", 4), ("DF", 3), ("DF II", 4), ("DF III", 10 / 3), ("DF IV", 4), ("RP", 0.25)]
)
def test_phenotypic_measures(name, expected):
    assert phenotypic(MEASURES.index(name), COSTS) == pytest.approx(expected)


def test_rp_of_a_collapsed_island_is_one():
    assert phenotypic(MEASURES.index("RP"), np.zeros(3)) == 1


def measure_genomes(name, genomes):
    population = Individuals.empty(4, 5)
    population.genomes[:], population.size = genomes, 4
    return genotypic(MEASURES.index(name), population, COSTS, Bits(5).coding())


@pytest.mark.parametrize(
    ("name", "expected"), [("HD", 7 / 3), ("HD II", 7 / 3), ("HD III", 4 / 9), ("HD IV", 4 / 9)]
)
def test_genotypic_measures(name, expected):
    # From the third genome the distances are 2, 1, 4; from the first, 1, 2, 4.
    assert measure_genomes(name, GENOMES) == pytest.approx(expected)
    assert measure_genomes(name, np.zeros((4, 5))) == 0


@pytest.mark.parametrize(
    ("name", "expected"), [("HD", 2), ("HD II", 8 / 3), ("HD III", 1 / 2), ("HD IV", 5 / 12)]
)
def test_genotypic_measures_use_their_own_reference(name, expected):
    # From the third genome the distances are 2, 1, 3; from the first, 1, 2, 5.
    assert measure_genomes(name, [*GENOMES[:3], [1, 1, 1, 1, 1]]) == pytest.approx(expected)


def test_neighbourhood_does_not_square_the_distance():
    assert neighbourhood(3, 1.0, 0.01) == pytest.approx(0.99 * math.exp(-1.5) + 0.01)
    assert neighbourhood(3, 1e-3, 0.01) == 0.01


def test_competing_parents_fall_from_all_to_the_elite():
    survival = Selection(elite=2, switch=0.5, width=0.05).survival(42)
    # At 0.55 the Fermi function is 1 / (1 + e) = 0.2689, and 40 times that is 10.76.
    assert [survival.competing_parents(progress) for progress in (0.0, 0.5, 0.55, 1.0)] == [42, 22, 13, 2]
    assert Selection(elite=2, width=1e-9).survival(42).competing_parents(1.0) == 2


@pytest.mark.parametrize("progress", [0.0, 0.5, 1.0])
def test_the_two_ends_of_selection(progress):
    assert Selection.plus().survival(42).competing_parents(progress) == 42
    assert Selection.comma().survival(42).competing_parents(progress) == 0


def test_inference_is_the_mean_weighted_by_firing_strength():
    table = np.arange(9.0).reshape(3, 3)
    assert infer(table, 1.0, 0.5) == 7
    # Memberships (.5, .5, 0) and (0, .2, .8) fire rules 1, 2, 4 and 5 at .2, .5, .2 and .5.
    assert infer(table, 0.25, 0.9) == pytest.approx((0.2 + 1.0 + 0.8 + 2.5) / 1.4)
