"""Time reading ratings into counts of pairs, beside pandas.

    python benchmarks/ratings.py FOLDER [--cpu]

The synthetic files are written to the folder, unless they are there already. pandas is told the columns and
their types, and checks nothing. Each figure is the best of three new processes, with and without imports.
--cpu counts processor time, which other work on the machine disturbs less.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

_LABELS = np.array([f"category {number}" for number in range(40)])
_MERGED = (
    "t = pd.read_csv(f, usecols=['item', 'rater', 'label'], dtype={'label': 'category'}); "
    "m = t.merge(t, on='item'); total = m[m.rater_x < m.rater_y].value_counts(['label_x', 'label_y']).sum()"
)
PANDAS = {
    "matrix.csv": "total = pd.read_csv(f, index_col=0).to_numpy().sum()",
    "pairs.csv": "total = pd.read_csv(f, dtype='category').value_counts().sum()",
    "pairs.xlsx": "total = pd.read_excel(f, dtype=str, engine='calamine').value_counts().sum()",
    "wide.csv": "t = pd.read_csv(f, dtype='category', usecols=range(1, 6)); "
    "total = sum(t.value_counts(list(two)).sum() for two in itertools.combinations(t, 2))",
    "long.csv": _MERGED,
    "crowd.csv": _MERGED,
}


def write_files(folder):
    rng = np.random.default_rng(5)

    def rated(items, raters):
        true, other = rng.integers(40, size=(items, 1)), rng.integers(40, size=(items, raters))
        labels = _LABELS[np.where(rng.random((items, raters)) < 0.6, true, other)]
        return pd.DataFrame(labels, pd.Index([f"i{number}" for number in range(items)], name="item"))

    def by_rating(items, raters):
        return rated(items, raters).stack().rename_axis(["item", "rater"]).reset_index(name="label")

    names = [f"c{number}" for number in range(500)]
    pd.DataFrame(rng.poisson(2, (500, 500)), names, names).to_csv(folder / "matrix.csv")
    pairs = rated(1_000_000, 2).set_axis(["first", "second"], axis=1)
    pairs.to_csv(folder / "pairs.csv", index=False)
    pairs[:100_000].to_excel(folder / "pairs.xlsx", index=False)
    rated(300_000, 5).add_prefix("rater ").to_csv(folder / "wide.csv")
    by_rating(200_000, 5).to_csv(folder / "long.csv", index=False)
    crowd = by_rating(10_000, 30)
    crowd.assign(text='A post, with "quotes", on ' + crowd.item, lead_time=rng.random(len(crowd))).to_csv(
        folder / "crowd.csv", index=False
    )


def measure(imports, job, file, cpu):
    """Seconds for the process and for the job alone, and the number of pairs."""
    clock = "time.process_time()" if cpu else "time.perf_counter()"
    script = f"import time; {imports}; f = {str(file)!r}; start = {clock}; {job}; "
    script += f"print({clock} - start, time.process_time(), total)"
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        alone, busy, total = subprocess.check_output([sys.executable, "-c", script]).split()
        runs.append((float(busy) if cpu else time.perf_counter() - start, float(alone), int(total)))
    return min(runs)


def main(folder, cpu):
    if not (folder / "crowd.csv").exists():
        folder.mkdir(exist_ok=True)
        write_files(folder)
    print(
        "| File | skerry | pandas | skerry, without imports | pandas, without imports |\n" + "|---" * 5 + "|"
    )
    for name, job in PANDAS.items():
        ours = measure(
            "from skerry.categories import read_pairs", "total = read_pairs(f).total", folder / name, cpu
        )
        theirs = measure("import itertools, pandas as pd", job, folder / name, cpu)
        assert ours[2] == theirs[2], f"{name}: {ours[2]} pairs against {theirs[2]}"
        print(f"| {name} | {ours[0]:.2f} | {theirs[0]:.2f} | {ours[1]:.2f} | {theirs[1]:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cpu", action="store_true")
    main(**vars(parser.parse_args()))
