"""Regrouping, beside KaHIP and METIS. Each mode prints a Markdown table.

python benchmarks/categories.py DATA            the rows of DATA/reference.tsv, and each existing grouping
python benchmarks/categories.py DATA --ablate   migration and fuzzy control, on and off
python benchmarks/categories.py DATA --coverage how often the cross-validated intervals hold
python benchmarks/categories.py DATA --large    the command on 5,000 categories and 10 million pairs
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from skerry.categories import Memetic, cluster, read_pairs, synthetic
from skerry.categories.statistics.coefficients import Coefficients
from skerry.methods import AllToAll, FixedRate, FuzzyControl, NoMigration

KAHIP_STRONG = 2


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def timed(function, *args, **kwargs):
    started = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - started


def references(data):
    with (data / "reference.tsv").open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            sizes = int(case["min_size"]), int(case["max_size"])
            name = f"{case['data']}, {case['groups']} groups of {sizes[0]} to {sizes[1]}"
            pairs = read_pairs(data / f"{case['data']}.csv")
            yield name, pairs, int(case["groups"]), sizes, float(case["best_cut"])


class Peers:
    """Both take whole weights and an upper size, but no lower one, so their problem is the easier."""

    def __init__(self, pairs, k, sizes):
        counts = pairs.matrix().astype(float)
        np.fill_diagonal(counts, 0)
        by_row, by_column = counts / counts.sum(1).clip(1)[:, None], counts / counts.sum(0).clip(1)
        self.weights, self.k, self.sizes, self.n = (
            counts * np.maximum(by_row, by_column),
            k,
            sizes,
            len(counts),
        )
        whole = np.ceil((self.weights + self.weights.T) * 1e8 / self.weights.sum()).astype(int)
        rows, columns = np.nonzero(whole)
        self.starts = np.searchsorted(rows, np.arange(self.n + 1)).tolist()
        self.neighbours, self.whole = columns.tolist(), whole[rows, columns].tolist()

    def cut(self, groups):
        groups = np.asarray(groups)
        return self.weights[groups[:, None] != groups].sum()

    def fits(self, groups):
        sizes = np.bincount(groups, minlength=self.k)
        return self.sizes[0] <= sizes.min() and sizes.max() <= self.sizes[1]

    def kahip(self, seed):
        import kahip

        imbalance = self.sizes[1] / -(-self.n // self.k) - 1 + 1e-6
        graph = [1] * self.n, self.starts, self.whole, self.neighbours
        return kahip.kaffpa(*graph, self.k, imbalance, True, seed, KAHIP_STRONG)[1]

    def metis(self, seed):
        """The better of its two methods, each with ten tries."""
        import pymetis

        slack = max(1, int(1000 * (self.sizes[1] * self.k / self.n - 1)))
        graph = pymetis.CSRAdjacency(self.starts, self.neighbours)
        found = [
            pymetis.part_graph(
                self.k,
                graph,
                eweights=self.whole,
                recursive=recursive,
                options=pymetis.Options(seed=seed, ufactor=ufactor, ncuts=10),
            )[1]
            for recursive, ufactor in ((False, slack), (True, 1))
        ]
        return min(found, key=lambda groups: (not self.fits(groups), self.cut(groups)))

    def best(self, runs):
        groups = min(
            (groups for groups, _ in runs), key=lambda groups: (not self.fits(groups), self.cut(groups))
        )
        return f"{self.cut(groups):.2f}{'' if self.fits(groups) else '*'}"


def against_peers(data, seeds):
    header(
        "Case",
        "Reference",
        "skerry, worst",
        "Seeds that reach it",
        "ms",
        "KaHIP, best",
        "ms",
        "METIS, best",
        "ms",
        "KaHIP's time / skerry's",
    )
    for name, pairs, k, sizes, best in references(data):
        peers, ours, kahip, metis = Peers(pairs, k, sizes), [], [], []
        cluster(pairs, k, sizes=sizes, folds=0, effort=0.01)  # loads the compiled code
        for seed in range(seeds):
            ours.append(timed(cluster, pairs, k, sizes=sizes, folds=0, rng=seed, workers=1))
            kahip.append(timed(peers.kahip, seed))
            metis.append(timed(peers.metis, seed))
        found = [list(result.groups.values()) for result, _ in ours]
        cuts = [peers.cut(groups) if peers.fits(np.array(groups) - 1) else np.inf for groups in found]
        ms = [1e3 * statistics.median(seconds for _, seconds in runs) for runs in (ours, kahip, metis)]
        reached = f"{sum(cut <= best + 5e-5 for cut in cuts)} of {seeds}"
        theirs = peers.best(kahip), f"{ms[1]:.1f}", peers.best(metis), f"{ms[2]:.1f}"
        row(name, f"{best:.2f}", f"{max(cuts):.2f}", reached, f"{ms[0]:.1f}", *theirs, f"{ms[1] / ms[0]:.1f}")
    print("\n\\* No run kept to the sizes. Times are medians on one thread.")


def against_existing(data):
    header("Data", "Existing kappa", "New kappa", "Cross-validated", "Gain (95%)")
    for path in sorted(data.glob("*.groups.csv")):
        name = path.name.split(".")[0]
        result = cluster(data / f"{name}.csv", compare=path, rng=0)
        kappas = result.existing.kappa, result.kappa, result.validation.kappa.value
        row(name, *(f"{kappa:.3f}" for kappa in kappas), result.validation.gain)


def coverage(data, samples=200):
    """Take a data set as the population, and regroup samples of it."""
    header("Population", "Pairs", "Kappa's interval holds", "The gain's holds", "A gain claimed wrongly")
    rng = np.random.default_rng(0)
    for name, size in (("goemotions", 300), ("news20", 300), ("morse", 300), ("goemotions", 2000)):
        whole = cluster(data / f"{name}.csv", compare=data / f"{name}.groups.csv", folds=0, rng=0)
        pairs, outcomes = whole.pairs, []
        for seed in range(samples):
            sample = pairs.with_counts(rng.multinomial(size, pairs.counts / pairs.total))
            result = cluster(sample, compare=whole.existing.groups, effort=0.3, rng=seed, workers=1)
            true = Coefficients(pairs).kappa.estimate(np.array(list(result.groups.values()))).value
            kappa, gain, gained = result.validation.kappa, result.validation.gain, true - whole.existing.kappa
            held = kappa.low <= true <= kappa.high, gain.low <= gained <= gain.high
            outcomes.append((*held, result.improved and gained <= 0))
        row(name, size, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0)))


def scattered(categories, pairs, dimensions, reach):
    """Categories at random points, mixed up more the closer they lie: no groups are planted."""
    rng = np.random.default_rng(categories)
    points, popularity = rng.random((categories, dimensions)), rng.lognormal(0, 1, categories)
    odds = (
        np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / reach) * popularity * popularity[:, None]
    )
    return read_pairs(rng.multinomial(pairs, (odds / odds.sum()).ravel()).reshape(odds.shape))


def ablate(data, seeds):
    methods = {
        "Default": Memetic(),
        "No migration": Memetic(migration=NoMigration(interval=1)),
        "Fixed rate": Memetic(migration=FixedRate(rate=0.34)),
        "All to all": Memetic(migration=AllToAll()),
        "Fuzzy control": Memetic(control=FuzzyControl()),
        "One island": Memetic(islands=1),
    }
    cases = [case[:4] for case in references(data) if len(case[1].labels) > 50]
    cases.append(("300 scattered, 50 groups of 5 to 7", scattered(300, 40_000, 3, 0.06), 50, (5, 7)))
    cases.append(("200 scattered, 6 groups, variance term", scattered(200, 20_000, 8, 0.2), 6, None))
    header("Mean fitness above the best found, %", *methods, "som")
    for name, pairs, k, sizes in cases:
        runs = [
            [
                cluster(pairs, k, sizes=sizes, folds=0, rng=seed, method=method).fitness
                for seed in range(count)
            ]
            for method, count in [*((method, seeds) for method in methods.values()), ("som", 1)]
        ]
        row(name, *(f"{100 * (statistics.mean(run) / min(map(min, runs)) - 1):.3f}" for run in runs))


def write_large(path):
    pairs, planted = synthetic(5000, 50, 10_000_000)
    with path.open("w") as file:
        file.write("first,second\n")
        file.writelines(f"{first},{second}\n" for first, second in pairs)
    return planted


def large():
    header("Categories", "Pairs", "Seconds, with 5 folds", "Peak MB", "Planted groups found")
    # Another process makes the file, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        path = Path(folder, "pairs.csv")
        planted = pool.submit(write_large, path).result()
        command = [sys.executable, "-m", "skerry", "cluster", path, "-k", "50", "--json", "--seed", "0"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            groups, usage = json.load(process.stdout)["groups"], os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - started
    found = len(members(groups) & members(planted))
    row("5,000", "10,000,000", f"{seconds:.0f}", usage.ru_maxrss // 1024, f"{found} of 50")


def members(groups):
    return {frozenset(name for name in groups if groups[name] == group) for group in set(groups.values())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds reference.tsv")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--coverage", action="store_true")
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    if arguments.ablate:
        ablate(arguments.data, arguments.seeds)
    elif arguments.coverage:
        coverage(arguments.data)
    elif arguments.large:
        large()
    else:
        against_peers(arguments.data, arguments.seeds)
        against_existing(arguments.data)
