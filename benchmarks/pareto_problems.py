"""The problems of benchmarks/pareto.py. Most functions are COCO's and pymoo's own."""

import functools
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cocoex
import moocore
import numpy as np
from pymoo.problems import get_problem

cocoex.log_level("error")
REFERENCE = 1.1  # the corner of the hypervolume, where the true front runs from 0 to 1


@dataclass
class Case:
    name: str
    objectives: int
    low: np.ndarray
    high: np.ndarray
    evaluate: Callable  # from rows of points to rows of objectives, followed by constraints that are <= 0
    constraints: int = 0
    kind: str = "box"  # or "bits" or "order"
    nadir: np.ndarray | None = None  # with `volume`, where the true front is known; its ideal is 0
    volume: float | None = None


def hypervolume(values):
    """Exact up to three objectives. Above, moocore's estimate, which uses the same directions each time."""
    corner = np.full(values.shape[1], REFERENCE)
    values = values[(values < corner).all(axis=1)]
    if len(values) == 0:
        return 0.0
    if values.shape[1] <= 3:
        return moocore.hypervolume(values, ref=corner)
    return moocore.hv_approx(values, ref=corner, nsamples=2**14)


@functools.cache
def _coco_suite(instance, variables):
    return cocoex.Suite("bbob-biobj", f"instances: {instance}", f"dimensions: {variables}")


def coco(function, instance, variables=10):
    problem = _coco_suite(instance, variables).get_problem(function - 1)
    bound = np.full(variables, 5.0)
    name = f"f{function}-i{instance}-d{variables}"
    return Case(name, 2, -bound, bound, lambda points: np.array([problem(point) for point in points]))


def coco_gap(function, instance, points):
    """What COCO's own observer logs for these points: their hypervolume's gap to the best known."""
    with tempfile.TemporaryDirectory() as folder:
        problem = _coco_suite(instance, points.shape[1]).get_problem(function - 1)
        problem.observe_with(cocoex.Observer("bbob-biobj", f"outer_folder: {folder} log_nondominated: none"))
        for point in points:
            problem(point)
        problem.free()
        return float(next(Path(folder).rglob("*_hyp.dat")).read_text().splitlines()[-1].split()[1])


def _from_pymoo(name, problem, warp=lambda points: points, **known):
    def evaluate(points):
        out = {}
        with np.errstate(divide="ignore"):  # as a truss with no cross-section does
            problem._evaluate(warp(points), out)
        parts = [out[key] for key in "FG" if key in out]
        return np.column_stack([np.column_stack(part) if isinstance(part, list) else part for part in parts])

    return Case(name, problem.n_obj, problem.xl, problem.xu, evaluate, problem.n_ieq_constr, **known)


def _optimum(name, count, shift):
    """Shares of each variable's range, away from both its bounds and its centre."""
    rng = np.random.default_rng([shift, *name.encode()])
    return 0.5 + rng.choice([-1, 1], count) * rng.uniform(0.1, 0.35, count)


def _sphere_volume(objectives):
    return REFERENCE**objectives - (math.pi / 4) ** (objectives / 2) / math.gamma(objectives / 2 + 1)


def zdt(number, shift=0):
    """The distance variables are mirrored about a new optimum. ZDT4's are stretched, as in `dtlz`."""
    problem = get_problem(f"zdt{number}")
    best = _optimum(f"zdt{number}", problem.n_var - 1, shift)

    def warp(points):
        points = points.copy()
        if number == 4:
            points[:, 1:] = 10 * _stretch(points[:, 1:] / 10 + 0.5, best, 0.5) - 5
        else:
            points[:, 1:] = abs(points[:, 1:] - best) / np.maximum(best, 1 - best)
        return points

    return _from_pymoo(f"zdt{number}", problem, warp)


def _stretch(shares, best, original):
    """Map [0, 1] onto itself, in two straight pieces that take `best` to `original`."""
    above = original + (shares - best) * (1 - original) / (1 - best)
    return np.where(shares < best, shares * original / best, above)


def dtlz(number, objectives, shift=0, distances=None):
    name, distances = f"dtlz{number}-{objectives}", distances or {1: 5, 7: 20}.get(number, 10)
    problem = get_problem(f"dtlz{number}", n_var=objectives - 1 + distances, n_obj=objectives)
    best = _optimum(name, distances, shift)

    def warp(points):
        points, tail = points.copy(), points[:, objectives - 1 :]
        mirrored = abs(tail - best) / np.maximum(best, 1 - best)
        points[:, objectives - 1 :] = mirrored if number in (6, 7) else _stretch(tail, best, 0.5)
        return points

    known = {}
    if number == 1:
        volume = REFERENCE**objectives - 1 / math.factorial(objectives)
        known = {"nadir": np.full(objectives, 0.5), "volume": volume}
    elif number <= 4:
        known = {"nadir": np.ones(objectives), "volume": _sphere_volume(objectives)}
    return _from_pymoo(name, problem, warp, **known)


def wfg(number, objectives, distances=10):
    """The optimum lies at 0.35 of each range as published."""
    positions = max(4, 2 * (objectives - 1))
    problem = get_problem(f"wfg{number}", n_var=positions + distances, n_obj=objectives, k=positions)
    known = {"nadir": 2.0 * np.arange(1, objectives + 1), "volume": _sphere_volume(objectives)}
    return _from_pymoo(f"wfg{number}-{objectives}", problem, **known if number >= 4 else {})


def constrained(name):
    return _from_pymoo(name, get_problem(name))


def knapsack(items=100, seed=0):
    """Two profits and two weights, each half of the total at most, as Zitzler and Thiele draw them."""
    profits, weights = np.random.default_rng([seed, items]).integers(10, 101, (2, items, 2)).astype(float)

    def evaluate(points):
        return np.column_stack([-(points @ profits), points @ weights - weights.sum(axis=0) / 2])

    return Case(f"knapsack-{items}", 2, np.zeros(items), np.ones(items), evaluate, 2, "bits")


def tour(cities=30, seed=0):
    """Each city has a place on two maps."""
    places = np.random.default_rng([seed, cities]).random((cities, 2, 2))
    lengths = np.linalg.norm(places[:, None] - places, axis=-1)

    def evaluate(points):
        return lengths[points, np.roll(points, 1, axis=1)].sum(axis=1)

    return Case(f"tour-{cities}", 2, np.zeros(cities), np.full(cities, cities - 1), evaluate, 0, "order")


def coating(layers=8, bands=((0, 12, True), (16, 30, False))):
    """A stack of films on glass, which has many local fronts. Each band is to be reflected, or passed."""
    waves = np.linspace(420, 700, 30)

    def evaluate(points):
        electric, magnetic = np.ones((len(points), 30), complex), np.full((len(points), 30), 1.52 + 0j)
        for layer, thickness in enumerate(10 + 190 * points.T):
            index = (2.3, 1.45)[layer % 2]
            phase = 2 * np.pi * index * thickness[:, None] / waves
            cos, sin = np.cos(phase), 1j * np.sin(phase)
            electric, magnetic = (
                cos * electric + sin / index * magnetic,
                index * sin * electric + cos * magnetic,
            )
        reflected = abs((electric - magnetic) / (electric + magnetic)) ** 2
        return np.column_stack([abs(goal - reflected[:, low:high].mean(axis=1)) for low, high, goal in bands])

    return Case(f"coating-{layers}-{len(bands)}", len(bands), np.zeros(layers), np.ones(layers), evaluate)


def bbob_triple(functions, instance, variables):
    """Three of BBOB's functions, each with its own optimum."""
    parts = [cocoex.BareProblem("bbob", each, variables, instance + at) for at, each in enumerate(functions)]
    bound, name = np.full(variables, 5.0), "bbob-" + "-".join(map(str, functions))
    return Case(name, 3, -bound, bound, lambda points: np.array([[f(x) for f in parts] for x in points]))


def costly():
    """Three objectives in few variables, as where each evaluation takes minutes."""
    return [
        dtlz(2, 3, distances=4),
        dtlz(7, 3, distances=4),
        wfg(4, 3, distances=4),
        wfg(7, 3, distances=4),
        coating(6, ((0, 8, True), (11, 19, False), (22, 30, True))),
        bbob_triple((1, 8, 14), 1, 10),
        bbob_triple((7, 17, 21), 1, 5),
    ]


def costly_for_tuning():
    return [
        dtlz(2, 3, shift=1, distances=6),
        dtlz(7, 3, shift=1, distances=3),
        wfg(5, 3, distances=4),
        wfg(6, 3, distances=2),
        coating(5, ((0, 10, False), (12, 20, True), (23, 30, False))),
        bbob_triple((2, 9, 13), 4, 6),
        bbob_triple((6, 15, 22), 4, 4),
        constrained("carside"),
    ]


def classic():
    """By group."""
    return {
        "ZDT": [zdt(number) for number in (1, 2, 3, 4, 6)],
        "DTLZ": [*(dtlz(number, 3) for number in (1, 2, 3, 4, 7)), dtlz(1, 5), dtlz(2, 5)],
        "WFG": [
            wfg(*pair) for pair in [(1, 2), (2, 2), (4, 2), (9, 2), (5, 3), (6, 3), (7, 3), (4, 5), (8, 5)]
        ],
        "Constrained": [
            constrained(name) for name in ("bnh", "osy", "tnk", "truss2d", "welded_beam", "carside", "mw3")
        ],
        "Discrete": [knapsack(), tour()],
    }
