import os
import subprocess
import sys

import numba
import numpy as np
import pytest

import skerry

CUBE = [(-1, 1)] * 3


@numba.njit
def project(x, scratch):
    np.dot(np.eye(3), x, scratch)


@numba.njit
def dot_in_a_callee(x, scratch):
    project(x, scratch)
    return ((scratch - 0.5) ** 2).sum()


@numba.njit
def assign(x, scratch):
    scratch[0] = x[0]
    return (scratch[0] - 0.5) ** 2


def distance(x, centre):
    return (x[0] - centre[0]) ** 2


@pytest.mark.parametrize(
    ("fun", "argument", "reason"),
    [
        (dot_in_a_callee, np.zeros(3), "np.dot writes"),
        (assign, np.zeros(3), "args read-only"),
        (numba.njit("f8(f8[::1], f8[::1])")(distance), np.full(3, 0.5), "args read-only"),
        (numba.njit(distance), [0.5], "its args are not all"),
        (numba.njit(lambda x, centre: (x[:1] - centre) ** 2), 0.5, "not one number"),
    ],
    ids=["dot", "assignment", "signature", "list", "array"],
)
@pytest.mark.filterwarnings("ignore:(?s).*reflected list")
def test_the_slow_path_gives_the_answer_and_its_reason(capsys, fun, argument, reason):
    result = skerry.minimize(fun, CUBE, args=(argument,), method="de", max_evals=3000, rng=1)
    assert result.x[0] == pytest.approx(0.5, abs=0.01)
    assert reason in capsys.readouterr().err


def test_products_with_the_args_stay_in_the_compiled_loop(capsys):
    fun = numba.njit(lambda x, matrix: np.dot(matrix, x, np.empty(3))[0] ** 2)
    assert skerry.minimize(fun, CUBE, args=(np.eye(3),), method="de", max_evals=3000, rng=1).fun < 1e-4
    assert "from Python" not in capsys.readouterr().err


def test_a_function_that_does_not_compile_shows_numbas_error():
    with pytest.raises(numba.TypingError, match="no_such_method"):
        skerry.minimize(numba.njit(lambda x: x.no_such_method()), CUBE)


def test_with_the_jit_disabled_the_objective_runs_as_python():
    script = """
import numba, skerry
seen = []
fun = numba.njit(lambda x: seen.append(x) or x @ x)
assert skerry.minimize(fun, [(-1, 1)] * 2, method="de", max_evals=50).nfev == len(seen) == 50
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
