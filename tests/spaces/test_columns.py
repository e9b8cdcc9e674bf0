import csv
import io
import math

import numpy as np
import pytest

from skerry import Bits, Box, Choice, InputError, Integer, Partition, Permutation, Real, Subset
from skerry.compiled import Rng
from skerry.spaces.named import Named

AWKWARD = {
    "rate": Real(1e-5, 1, log=True),
    "layers": Integer(1, 8),
    "alike": Choice(1, 1.0, True, "1", None, "", math.nan),
    "objects": Choice(np.sin, lambda x: x, lambda x: -x, object(), (64, 64), np.eye(2)),
    "depth": Choice(None, 3),
    "epochs": 20,
}
SPACES = [
    Box([0, -3, 2], [1, 3, 2], integer=[0, 1, 0]),
    Named(AWKWARD),
    Bits(5),
    Permutation(5),
    Partition(6, 3),
    Subset(9, 4),
    Named({"on": Bits(70), **AWKWARD, "order": Permutation(4)}),
]


def random_points(space, count=60):
    coding, operators, rng = space.coding(), space.operators(), Rng(position=1)
    genomes, points = np.zeros((count, coding.genes), np.int64), np.zeros((count, space.dimension), np.int64)
    for genome in genomes:
        operators.randomize(genome, rng)
    coding.decode(genomes, points)
    return points.view(space.dtype)


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_points_come_back_from_their_columns_and_from_csv(space):
    points, text = random_points(space), io.StringIO()
    columns = space.columns(points)
    rows = list(zip(*columns.values()))
    csv.writer(text).writerows([columns, *rows])
    for table in ([dict(zip(columns, row)) for row in rows], csv.DictReader(io.StringIO(text.getvalue()))):
        np.testing.assert_array_equal([space.point_from_row(row) for row in table], points)


def test_columns_are_in_the_users_terms():
    space = Named({"layers": Integer(1, 8), "solver": Choice("adam", "sgd"), "f": Choice(np.sin, np.cos)})
    columns = space.columns(space.point({"layers": 3, "solver": "sgd", "f": np.cos})[None])
    assert repr({name: column.tolist() for name, column in columns.items()}) == (
        "{'layers': [3], 'solver': ['sgd'], 'f': ['cos']}"
    )
    assert list(Bits(2).columns(np.zeros((0, 2), int))) == ["x0", "x1"]


def test_a_row_may_have_been_through_a_spreadsheet():
    space = Named({"on": Choice(True, False), "size": Choice(16, 32), "count": Integer(1, 8), "epochs": 20})
    row = {"on": "FALSE", "size": "32.0", "count": " 3.0", "fun": "0.1"}
    assert space.solution(space.point_from_row(row)) == {"on": False, "size": 32, "count": 3, "epochs": 20}


@pytest.mark.parametrize(
    ("space", "row", "cause"),
    [
        (Bits(2), {"x0": "1"}, "no column 'x1'"),
        (Bits(2), {"x0": "1", "x1": "0.5"}, "zeros and ones"),
        (Box(0, 1), {"x0": "much"}, "'x0' must be a number, not 'much'"),
        (Box(0, 1), {"x0": "2"}, "do not hold"),
        (Box(0, 1), {"x0": "nan"}, "do not hold"),
        (Named({"solver": Choice("adam", "sgd")}), {"solver": "lbfgs"}, "not one of"),
        (Named({"rate": Real(0, 1), "epochs": 20}), {"rate": "0.5", "epochs": "10"}, "not one of"),
    ],
)
def test_a_row_outside_the_space_is_refused(space, row, cause):
    with pytest.raises(InputError, match=cause):
        space.point_from_row(row)
