"""What each part of the default method adds to its score on BBOB.

    python benchmarks/ablation.py

The instances are not those of bbob.py. The figures do not depend on the machine's load.
"""

import argparse
import functools
from dataclasses import replace

import numpy as np
from bbob import run_skerry, scores

from skerry.methods import Auto, FuzzyControl

AUTO = Auto()
VARIANTS = {
    "auto": AUTO,
    **{
        f"without {name}": replace(
            AUTO, strategies=tuple(other for other in AUTO.strategies if other != name)
        )
        for name in AUTO.strategies
    },
    "equal shares of the budget": replace(AUTO, adaptive=False),
    "fuzzy migration rate": replace(AUTO, control=FuzzyControl()),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=["5x100", "5x1000", "10x20000"])
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS)
    parser.add_argument("--instances", type=int, default=10)
    options = parser.parse_args()
    instances = range(6, 6 + options.instances)
    print("| Variant |", " | ".join(options.cases), "|\n|---|" + "---|" * len(options.cases))
    for name in options.variants:
        method, cells = VARIANTS[name], []
        for case in options.cases:
            table = np.array(scores(functools.partial(run_skerry, method), case, instances))
            error = np.sqrt(table.var(axis=1, ddof=1).mean() / table.size)
            cells.append(f"{table.mean():.3f} ± {error:.3f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
