"""The checkpoints that are kept to prove that old files still open.

Run this once for each new format or strategy. It writes the files that are missing, and no others.
"""

import contextlib
import dataclasses
import itertools
import lzma
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import skerry
from skerry.benchmarks import sphere
from skerry.checkpoints.files import FORMAT

FOLDER = Path(__file__).parent
MAX_EVALS = 20_000
_PLANE = {"type": "ineq", "fun": lambda x: x.sum() - 1}
_NAMED = {
    "rate": skerry.Real(1e-3, 1, log=True),
    "depth": skerry.Integer(1, 9),
    "kind": skerry.Choice("a", "b"),
}

calls = []  # of the objective
fault_at = []  # the numbers of the calls that raise


def _minimize(method, fun=sphere, space=((-1, 2),) * 3, max_evals=MAX_EVALS, door="minimize", **fixed):
    def counted(x):
        calls.append(x)
        if len(calls) in fault_at:
            time.sleep(0.05)  # so that later trials overtake it
            raise MemoryError
        return fun(x)

    return lambda **options: getattr(skerry, door)(
        counted, space, method=method, max_evals=max_evals, **fixed, **options
    )


def _disorder(order):
    return float(abs(order[1:] - order[:-1]).sum())


def _loss(v):
    return (v["rate"] - 0.1) ** 2 + abs(v["depth"] - 3) + (v["kind"] == "a")


def two_costs(x):
    return sphere(x), sphere(x - 1)


def _noisy(x, random=np.random.default_rng(0)):  # noqa: B008
    return sphere(x) + 0.1 * random.normal()


def _partition(**options):
    netlist = FOLDER / "ring.bench"
    return skerry.circuits.partition(netlist, 3, max_evals=MAX_EVALS, **options).search


def _cluster(**options):
    pairs, _ = skerry.categories.synthetic()
    return skerry.categories.cluster(pairs, 4, folds=0, **options).search


SEARCHES = {
    **{method: _minimize(method) for method in skerry.methods.BY_NAME},
    "auto-constrained": _minimize("auto", constraints=_PLANE),
    "auto-exhaustive": _minimize("auto", space=[(0, 9)] * 3, integrality=[1] * 3),
    "auto-permutation": _minimize("auto", _disorder, skerry.Permutation(8)),
    "partition": _partition,
    "cluster": _cluster,
}
# These were cut short by an error on workers, with gaps among their trials, at this call.
BROKEN_OFF = {
    "auto-small": (_minimize("auto", max_evals=150, x0=[1, 1, 1]), 70),
    "auto-named": (_minimize("auto", _loss, _NAMED, max_evals=400), 150),
    "auto-wide": (_minimize(skerry.methods.Auto(parallel=8), space=[(-1e12, 1e12)] * 3, max_evals=2000), 700),
    "auto-bits": (_minimize("auto", sum, skerry.Bits(40), max_evals=2000), 300),
    "pga-small": (
        _minimize(
            dataclasses.replace(skerry.methods.PGA, islands=2, population=8, children=8), max_evals=900
        ),
        333,
    ),
    "dm-faspga-small": (
        _minimize(
            dataclasses.replace(skerry.methods.DM_FASPGA, islands=2, population=8, children=8), max_evals=900
        ),
        333,
    ),
}
if hasattr(skerry, "pareto"):
    BROKEN_OFF |= {
        "front": (_minimize("auto", two_costs, max_evals=1500, door="pareto"), 400),
        "front-nsga2": (_minimize("nsga2", two_costs, max_evals=900, door="pareto"), 333),
        "noisy": (_minimize("auto", _noisy, max_evals=1500), 600),
        "noisy-small": (_minimize("auto", _noisy, max_evals=150), 145),
    }
SEARCHES |= {name: search for name, (search, _) in BROKEN_OFF.items()}


# By name, the objective and the arguments of an `Optimizer` that is pickled with candidates out.
OPTIMIZERS = {
    "auto": (sphere, {"space": [(-1, 2)] * 3, "x0": [1, 1, 1]}),
    "named": (_loss, {"space": _NAMED}),
    "order": (_disorder, {"space": skerry.Permutation(8)}),
    "bits": (sum, {"space": skerry.Bits(40)}),
    "groups": (_disorder, {"space": skerry.Partition(9, 3)}),
    "constrained": (sphere, {"space": [(-1, 2)] * 3, "constraints": {"type": "ineq", "fun": np.sum}}),
    **{name: (sphere, {"space": [(-1, 2)] * 3, "method": name}) for name in ("cma", "de", "som", "faspga")},
}
if hasattr(skerry, "pareto"):
    OPTIMIZERS["front"] = (two_costs, {"space": [(-1, 2)] * 3, "objectives": 2})
    OPTIMIZERS["wide"] = (sphere, {"space": [(-1, 2)] * 3, "method": skerry.methods.Auto(parallel=8)})
OPTIMIZER_EVALS = 1100


def _keep_optimizer(path, fun, options):
    optimizer, told = skerry.Optimizer(max_evals=OPTIMIZER_EVALS, rng=1, **options), []
    while len(told) < 100:
        told += (costs := [fun(x) for x in optimizer.ask()])
        optimizer.tell(costs)
    kept = {"out": optimizer.ask(), "optimizer": optimizer, "told": told}
    path.write_bytes(lzma.compress(pickle.dumps(kept)))


if __name__ == "__main__":
    for name, (fun, options) in OPTIMIZERS.items():
        if not (path := FOLDER / f"format-{FORMAT}" / f"{name}.pickle.xz").exists():
            path.parent.mkdir(exist_ok=True)
            _keep_optimizer(path, fun, options)
    for name, search in SEARCHES.items():
        path = FOLDER / f"format-{FORMAT}" / f"{name}.npz"
        if path.exists():
            continue
        path.parent.mkdir(exist_ok=True)
        calls[:], fault_at[:] = [], BROKEN_OFF.get(name, ())[1:]
        if fault_at:
            with contextlib.suppress(MemoryError), ThreadPoolExecutor(3) as executor:
                search(rng=1, checkpoint=path, workers=executor)
        else:
            epochs = itertools.count()
            search(rng=1, checkpoint=path, callback=lambda _: next(epochs))  # noqa: B023
        print(f"{path}: {path.stat().st_size:,} bytes")
