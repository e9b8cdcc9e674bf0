"""A step that takes long to work out holds up neither the clock nor Ctrl-C."""

import signal

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import skerry
from skerry.methods import Auto

DESCENT = Auto(strategies=("descent",))


def problem(size):
    """The first programme is posed after `size` + 1 evaluations, and takes many slices."""
    rng = np.random.default_rng(0)
    centre = rng.normal(size=size)
    return {
        "fun": lambda x: float(np.sum((x - centre) ** 2)),
        "space": [(-5, 5)] * size,
        "constraints": LinearConstraint(rng.normal(size=(size, size)), ub=-1),
        "method": DESCENT,
        "rng": 1,
    }


def test_ctrl_c_is_seen_before_the_step_is_found(set_clock):
    arguments, calls, readings = problem(1000), [], []
    cost = arguments.pop("fun")

    def read_clock():
        """The clock is read a few times between slices, and nearly 400 times during the whole step."""
        readings.append(len(calls))
        if readings[-100:] == [len(calls)] * 100 and len(readings) == readings.index(len(calls)) + 100:
            signal.raise_signal(signal.SIGINT)
        return 0.0

    set_clock(read_clock)
    with pytest.raises(KeyboardInterrupt) as caught:
        skerry.minimize(lambda x: calls.append(None) or cost(x), **arguments, max_evals=5000)
    assert (caught.value.result.evaluations.island >= 0).sum() == 1001  # These are a gradient.
    assert readings.count(len(calls)) < 120


def test_slices_change_nothing_on_workers_by_ask_and_tell_or_after_a_stop(tmp_path):
    arguments = problem(300) | {"max_evals": 900}
    expected = skerry.minimize(**arguments)
    assert expected.violation < 1e-3
    assert (
        skerry.minimize(**arguments | {"method": Auto(strategies=("descent",), parallel=1)}, workers=2).fun
        == expected.fun
    )

    for _ in range(5):
        skerry.minimize(**arguments, max_time=0.01, checkpoint=tmp_path / "run.npz")
    assert skerry.minimize(**arguments, checkpoint=tmp_path / "run.npz").fun == expected.fun

    fun = arguments.pop("fun")
    optimizer = skerry.Optimizer(**arguments)
    while not optimizer.done:
        optimizer.tell([fun(x) for x in optimizer.ask()])
    assert optimizer.result().fun == expected.fun
