"""The checkpoints that are kept to prove that old files still open.

Run this once for each new format or strategy. It writes the files that are missing, and no others.
"""

from pathlib import Path

import skerry
from skerry.benchmarks import sphere
from skerry.checkpoints.files import FORMAT

FOLDER = Path(__file__).parent
MAX_EVALS = 20_000
_PLANE = {"type": "ineq", "fun": lambda x: x.sum() - 1}


def _minimize(method, fun=sphere, space=((-1, 2),) * 3):
    return lambda **options: skerry.minimize(fun, space, method=method, max_evals=MAX_EVALS, **options)


def _disorder(order):
    return float(abs(order[1:] - order[:-1]).sum())


def _partition(**options):
    netlist = FOLDER / "ring.bench"
    return skerry.circuits.partition(netlist, 3, max_evals=MAX_EVALS, **options).search


def _cluster(**options):
    pairs, _ = skerry.categories.synthetic()
    return skerry.categories.cluster(pairs, 4, folds=0, **options).search


SEARCHES = {
    **{method: _minimize(method) for method in skerry.methods.BY_NAME},
    "auto-constrained": lambda **options: _minimize("auto")(constraints=_PLANE, **options),
    "auto-exhaustive": lambda **options: _minimize("auto", space=[(0, 9)] * 3)(
        integrality=[1] * 3, **options
    ),
    "auto-permutation": _minimize("auto", _disorder, skerry.Permutation(8)),
    "partition": _partition,
    "cluster": _cluster,
}

if __name__ == "__main__":
    import sys

    for name in sys.argv[1:] or SEARCHES:
        path = FOLDER / f"format-{FORMAT}" / f"{name}.npz"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            epochs = iter(range(2))
            SEARCHES[name](rng=1, checkpoint=path, callback=lambda _: next(epochs))  # noqa: B023
            print(f"{path}: {path.stat().st_size:,} bytes")
