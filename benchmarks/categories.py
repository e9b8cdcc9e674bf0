"""Regrouping. Each mode prints a Markdown table.

python benchmarks/categories.py DATA            the rows of DATA/kappa.tsv, and each existing grouping
python benchmarks/categories.py DATA --cut      the rows of DATA/reference.tsv, beside KaHIP and METIS
python benchmarks/categories.py DATA --skewed   made-up skewed data, beside plain annealing on kappa
python benchmarks/categories.py DATA --ablate   migration and fuzzy control, on and off
python benchmarks/categories.py DATA --coverage how often the intervals hold
python benchmarks/categories.py DATA --scale    one search at 2,000 and 20,000 categories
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

import numba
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


def references(data, table="reference.tsv", column="best_cut"):
    with (data / table).open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            sizes = int(case["min_size"]), int(case["max_size"])
            name = f"{case['data']}, {case['groups']} groups of {sizes[0]} to {sizes[1]}"
            pairs = read_pairs(data / f"{case['data']}.csv")
            yield name, pairs, int(case["groups"]), sizes, float(case[column])


def against_references(data, seeds):
    header("Case", "Reference", "skerry, worst", "Seeds that reach it", "ms", "The cut's kappa", "ms")
    for name, pairs, k, sizes, best in references(data, "kappa.tsv", "best_kappa"):
        runs = {"kappa": [], "cut": []}
        for seed in range(-1, seeds):  # the first loads the compiled code
            for objective, found in runs.items():
                options = {"objective": objective, "sizes": sizes, "folds": 0, "workers": 1}
                result, seconds = timed(cluster, pairs, k, rng=max(seed, 0), **options)
                found.append((kappa_of(pairs.matrix(), np.array(list(result.groups.values())) - 1), seconds))
        ours, cut = (np.array(found[1:]) for found in runs.values())
        reached = f"{np.count_nonzero(ours[:, 0] >= best - 5e-5)} of {seeds}"
        ms = [f"{1e3 * np.median(found[:, 1]):.1f}" for found in (ours, cut)]
        row(name, f"{best:.4f}", f"{ours[:, 0].min():.4f}", reached, ms[0], f"{cut[:, 0].max():.4f}", ms[1])


def kappa_of(counts, groups):
    member = np.eye(groups.max() + 1)[groups]
    table = member.T @ counts @ member / counts.sum()
    chance = table.sum(axis=0) @ table.sum(axis=1)
    return (table.trace() - chance) / (1 - chance)


@numba.njit
def anneal_kappa(shares, k, least, most, steps, seed):
    """Random moves and swaps on kappa itself. It shares no code with skerry."""
    np.random.seed(seed)  # noqa: NPY002
    count, ties, rows, columns = len(shares), shares + shares.T, shares.sum(axis=1), shares.sum(axis=0)
    groups, pulls, totals = np.arange(count) % k, np.zeros((k, count)), np.zeros((3, k))
    for category, group in enumerate(groups):
        pulls[group] += ties[category]
        totals[:, group] += np.array([rows[category], columns[category], 1.0])
    agreeing = sum([pulls[group, category] for category, group in enumerate(groups)]) / 2
    chance, best = (totals[0] * totals[1]).sum(), groups.copy()
    kappa = highest = (agreeing - chance) / (1 - chance)
    for step in range(steps):
        one, other, target = [np.random.randint(limit) for limit in (count, count, k)]  # noqa: NPY002
        home, swap = groups[one], step % 2
        target = groups[other] if swap else target
        if home == target or not (swap or (totals[2, home] > least and totals[2, target] < most)):
            continue
        gain = pulls[target, one] - pulls[home, one] + ties[one, one]
        gain += swap * (pulls[home, other] - pulls[target, other] + ties[other, other] - 2 * ties[one, other])
        first, second = rows[one] - swap * rows[other], columns[one] - swap * columns[other]
        shift = first * (totals[1, target] - totals[1, home] + second)
        shift += second * (totals[0, target] - totals[0, home] + first)
        tried = (agreeing + gain - chance - shift) / (1 - chance - shift)
        if tried - kappa < 0.3 / count * 1e-4 ** (step / steps) * np.log(np.random.random()):  # noqa: NPY002
            continue
        agreeing, chance, kappa = agreeing + gain, chance + shift, tried
        for group, sign in ((home, -1), (target, 1)):
            totals[:, group] += sign * np.array([first, second, 1.0 - swap])
            pulls[group] += sign * (ties[one] - swap * ties[other])
        groups[one], groups[other] = target, home if swap else target if one == other else groups[other]
        if kappa > highest:
            highest, best = kappa, groups.copy()
    return best


def skewed(categories, pairs, exponent, seed):
    """Use follows Zipf's law. A rater gives the true category, or more often a near one than a far one."""
    rng = np.random.default_rng(seed)
    use, points = np.arange(1.0, categories + 1) ** -exponent, rng.random((categories, 3))
    given = np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 0.15) * use**0.7
    given += np.diag(given.sum(axis=1) * rng.beta(1, 2, categories))
    given /= given.sum(axis=1, keepdims=True)
    odds = given.T @ (use[:, None] * given)
    return read_pairs(rng.multinomial(pairs, (odds / odds.sum()).ravel()).reshape(odds.shape))


def on_skewed_data(seeds):
    names = "Annealing, best of 3", "s each", "skerry, worst", "Seeds that reach it", "s", "The cut's kappa"
    header("Case", *names, "-k alone: kappa, shares", "The cut's")
    anneal_kappa(np.full((4, 4), 1 / 16), 2, 1, 3, 10, 0)
    for number, (count, total, exponent, k, sizes) in enumerate(
        [
            (16, 600, 1.5, 3, (2, 10)),
            (30, 3000, 1.0, 5, (6, 6)),
            (30, 3000, 2.0, 4, (1, 27)),
            (45, 20_000, 1.3, 8, (3, 9)),
            (80, 10_000, 1.6, 6, (5, 30)),
            (120, 50_000, 1.1, 20, (4, 8)),
            (250, 100_000, 1.2, 10, (10, 60)),
        ]
    ):
        pairs = skewed(count, total, exponent, number)
        shares = pairs.matrix() / pairs.total
        theirs = [timed(anneal_kappa, shares, k, *sizes, 15_000 * count, seed) for seed in range(3)]
        best = max(kappa_of(shares, groups) for groups, _ in theirs)
        ours = [timed(cluster, pairs, k, sizes=sizes, folds=0, rng=seed, workers=1) for seed in range(seeds)]
        kappas, cut = (
            [result.kappa for result, _ in ours],
            cluster(pairs, k, objective="cut", sizes=sizes, folds=0, rng=0),
        )
        alone = [cluster(pairs, k, objective=objective, folds=0, rng=0) for objective in ("kappa", "cut")]
        row(
            f"{count} categories, {k} groups of {sizes[0]} to {sizes[1]}",
            f"{best:.4f}",
            f"{statistics.median(seconds for _, seconds in theirs):.2f}",
            f"{min(kappas):.4f}",
            f"{sum(kappa >= best - 5e-5 for kappa in kappas)} of {seeds}",
            f"{statistics.median(seconds for _, seconds in ours):.2f}",
            f"{cut.kappa:.4f}",
            *(f"{one.kappa:.3f}, {min(one.shares):.0%} to {max(one.shares):.0%}" for one in alone),
        )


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
        cluster(pairs, k, objective="cut", sizes=sizes, folds=0, effort=0.01)  # loads the compiled code
        for seed in range(seeds):
            ours.append(timed(cluster, pairs, k, objective="cut", sizes=sizes, folds=0, rng=seed, workers=1))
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
    header("Data", "Ungrouped kappa", "Existing", "New", "Cross-validated", "Gain (95%)", "Largest share")
    for path in sorted(data.glob("*.groups.csv")):
        name = path.name.split(".")[0]
        result = cluster(data / f"{name}.csv", compare=path, rng=0)
        kappas = result.no_groups.kappa, result.existing.kappa, result.kappa, result.validation.kappa.value
        row(name, *(f"{kappa:.3f}" for kappa in kappas), result.validation.gain, f"{max(result.shares):.0%}")


def coverage(data, samples=200):
    """Take a data set as the population, and regroup samples of it."""
    header("Population", "Pairs", "Kappa's interval holds", "The gain's holds", "A gain claimed wrongly")
    rng = np.random.default_rng(0)
    for name, size in (
        ("goemotions", 300),
        ("news20", 300),
        ("morse", 300),
        ("discourse", 300),
        ("goemotions", 2000),
    ):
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


def coverage_by_item(samples=400):
    """Five raters, and patients who differ in how easy they are to rate. No groups are searched for."""
    header(
        "Design", "Kappa's interval holds", "Alpha's", "AC1's", "Kappa's, with the pairs taken as independent"
    )
    rng, use = np.random.default_rng(0), [0.55, 0.25, 0.15, 0.05]

    def measure(patients, episodes):
        ease, truth = rng.beta(3, 2, patients).repeat(episodes), rng.choice(4, patients * episodes, p=use)
        guesses = rng.choice(4, (len(truth), 5), p=use)
        labels = np.where(rng.random(guesses.shape) < ease[:, None], truth[:, None], guesses)
        columns = {"patient": np.arange(patients).repeat(episodes)} | {
            f"rater {n}": labels[:, n] for n in range(5)
        }
        pairs = read_pairs(columns)
        each, groups = Coefficients(pairs), np.arange(len(pairs.labels))
        pooled = Coefficients(pairs.with_counts(pairs.counts)).kappa
        return [one.estimate(groups) for one in (each.kappa, each.alpha, each.ac1, pooled)]

    population = [estimate.value for estimate in measure(300_000, 1)]
    for name, design in (("100 items", (100, 1)), ("30 patients with 20 items each", (30, 20))):
        held = [
            [one.low <= true <= one.high for one, true in zip(measure(*design), population)]
            for _ in range(samples)
        ]
        row(name, *(f"{share:.1%}" for share in np.mean(held, axis=0)))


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
                cluster(pairs, k, objective="cut", sizes=sizes, folds=0, rng=seed, method=method).fitness
                for seed in range(count)
            ]
            for method, count in [*((method, seeds) for method in methods.values()), ("som", 1)]
        ]
        row(name, *(f"{100 * (statistics.mean(run) / min(map(min, runs)) - 1):.3f}" for run in runs))


def scale():
    header("Categories", "Groups", "Pairs", "Seconds", "Planted groups found", "Under the cut")
    for objective in ("kappa", "cut"):
        cluster(synthetic()[0], 8, objective=objective, folds=0)  # loads the compiled code
    for categories, k in ((2000, 20), (20_000, 20), (20_000, 200)):
        rows, planted = synthetic(categories, k, 100 * categories)
        pairs = read_pairs(rows)
        (result, seconds), (_, by_cut) = (
            timed(cluster, pairs, k, objective=objective, folds=0, rng=0) for objective in ("kappa", "cut")
        )
        found = f"{len(members(result.groups) & members(planted))} of {k}"
        row(f"{categories:,}", k, f"{pairs.total:,}", f"{seconds:.1f}", found, f"{by_cut:.1f}")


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
    by_group = {}
    for name, group in groups.items():
        by_group.setdefault(group, []).append(name)
    return set(map(frozenset, by_group.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds reference.tsv")
    parser.add_argument("--seeds", type=int, default=10)
    for mode in ("--cut", "--skewed", "--ablate", "--coverage", "--scale", "--large"):
        parser.add_argument(mode, action="store_true")
    arguments = parser.parse_args()
    if arguments.cut:
        against_peers(arguments.data, arguments.seeds)
    elif arguments.skewed:
        on_skewed_data(arguments.seeds)
    elif arguments.ablate:
        ablate(arguments.data, arguments.seeds)
    elif arguments.coverage:
        coverage_by_item()
        coverage(arguments.data)
    elif arguments.scale:
        scale()
    elif arguments.large:
        large()
    else:
        against_references(arguments.data, arguments.seeds)
        against_existing(arguments.data)
