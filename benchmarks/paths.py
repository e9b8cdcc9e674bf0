"""Whole-process time and peak memory of everything that users call, at three sizes, beside its peer.

    python benchmarks/paths.py [WORD...]      only the rows whose names hold a WORD

A case is a command line, or Python code. `{n}` stands for the evaluations, and `{k}` for the groups.
"""

import functools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EVALUATIONS = (1000, 50_000, 500_000)
GROUPS = (2, 8, 83)
SETUP = "import numpy as np; from model import cost; box = [(-5, 5)] * 10; "


def ours(space="box", fun="cost", options="", evaluations="{n}"):
    return f"{SETUP}import skerry; skerry.minimize({fun}, {space}, max_evals={evaluations}, rng=1{options})"


def scipy_de(options=""):
    call = f"de(cost, box, popsize=10, maxiter={{n}} // 100 - 1, tol=-1, polish=False, rng=1{options})"
    return f"{SETUP}from scipy.optimize import differential_evolution as de, LinearConstraint; {call}"


def pygmo(algorithm, size):
    problem = (
        "type('P', (), dict(fitness=lambda s, x: (cost(x),), get_bounds=lambda s: ([-5] * 10, [5] * 10)))"
    )
    evolve = f"pg.algorithm(pg.{algorithm}gen={{n}} // {size})).evolve(pg.population({problem}(), {size}))"
    return f"{SETUP}import pygmo as pg; {evolve}"


def yosys(script):
    return f"from pyosys import libyosys as y; y.run_pass({script!r}, y.Design())"


def minimize_rows():
    line = "skerry minimize model.py:cost --bounds -5:5 --dim 10 --seed 1 --max-evals {n}"
    sade, sga = ("pygmo sade", pygmo("sade(ftol=0, xtol=0, ", 20)), ("pygmo sga", pygmo("sga(", 50))
    cmaes = ("pygmo cmaes", pygmo("cmaes(ftol=0, xtol=0, force_bounds=True, ", 10))
    for method in ("auto", "de", "cma", "som", "pga", "fasga", "faspga", "dm-faspga"):
        peer = {"auto": sade, "de": sade, "cma": cmaes}.get(method, sga)
        yield f"method {method}", ours(options=f", method='{method}'"), f"{line} --method {method}", peer
    rows = "lambda rows: ((rows - 0.3) ** 2).sum(axis=1)"
    columns = scipy_de(", vectorized=True, updating='deferred'").replace(
        "de(cost", "de(lambda x: ((x - 0.3) ** 2).sum(axis=0)"
    )
    yield "batch objective", ours(fun=rows, options=", batch=True"), None, ("SciPy", columns)
    yield "Numba objective", ours(fun="__import__('numba').njit(cost)"), None, sade
    whole, limit = ", integrality=[1, 0] * 5", ", constraints=LinearConstraint(np.ones(10), 5, 9)"
    yield "space with integers", ours(options=whole), None, ("SciPy", scipy_de(whole))
    constrained = f"from scipy.optimize import LinearConstraint; {ours(options=limit)}"
    yield "space with constraints", constrained, None, ("SciPy", scipy_de(limit))
    named = "dict(a=skerry.Real(1e-3, 9, log=True), b=skerry.Integer(0, 9), c=skerry.Choice(1, 2, 3))"
    yield "space of named variables", ours(named, "lambda v: sum(v.values())"), None, None
    for space in ("Bits(100)", "Permutation(100)", "Partition(100, 5)"):
        yield f"space {space}", ours(f"skerry.{space}", "np.sin(np.arange(100)).dot"), None, None
    loop = "o = skerry.Optimizer(box, max_evals={n}, rng=1)\nwhile not o.done: o.tell([*map(cost, o.ask())])"
    yield "ask and tell", f"{SETUP}import skerry; {loop}", None, None
    pooled = ("SciPy", scipy_de(", workers=2, updating='deferred'"))
    yield "back end: 2 workers", ours(options=", workers=2"), f"{line} --workers 2", pooled
    yield "back end: 2 MPI ranks", None, f"mpiexec -n 2 {line} --mpi", None
    yield "checkpoint", ours(options=", checkpoint='saved'"), f"{line} --checkpoint saved", None
    program = "skerry minimize --command 'echo {{gain}}' --variables gain.toml --seed 1 --max-evals {few}"
    yield "external program, n / 200", None, program, None
    yield "report of a run", ours() + ".report('r.html')", f"{line} --report r.html", None


def circuit_rows():
    setup, split = "from skerry.circuits import *; ", "partition('c.aig', 8, rng=1"
    for suffix, peer in (
        ("bench", None),
        ("bench.gz", None),
        ("blif", "read_blif c.blif"),
        ("aag", "read_aiger c.aag"),
        ("aig", "read_aiger c.aig"),
        ("graph", None),
        ("v", None),
    ):
        line = f"skerry partition c.{suffix} -k 1"
        yield f"reader .{suffix}", f"{setup}read_netlist('c.{suffix}')", line, peer and ("Yosys", yosys(peer))
    line = "skerry partition c.aig -k 8 --seed 1"
    yield "partition, 8 blocks", f"{setup}{split})", f"{line} -o blocks", None
    yield "partition by som", f"{setup}{split}, method='som')", f"{line} --method som", None
    yield "simulate", f"{setup}simulate('c.aig', 'blocks')", "skerry simulate c.aig blocks", None
    yield "partition with netlists", f"{setup}{split}).write_blocks('out')", f"{line} --netlists out", None
    yield "partition with report", f"{setup}{split}).report('r.html')", f"{line} --report r.html", None


def category_rows():
    setup = "from skerry.categories import *; "
    crosstab = "import pandas as pd; t = pd.read_{}('{}', dtype=str); pd.crosstab(t['first'], t['second'])"
    for file, peer in (
        ("pairs.csv", crosstab.format("csv", "pairs.csv")),
        ("pairs.xlsx", crosstab.format("excel", "pairs.xlsx").replace("str", "str, engine='calamine'")),
        ("matrix.csv", "import pandas as pd; pd.read_csv('matrix.csv', index_col=0)"),
        (
            "raters.csv",
            "import pandas as pd, itertools; t = pd.read_csv('raters.csv', dtype='category'); "
            "[t.value_counts(list(two)) for two in itertools.combinations(t, 2)]",
        ),
        (
            "ratings.csv",
            "import pandas as pd; t = pd.read_csv('ratings.csv', dtype=dict(label='category')); "
            "t.merge(t, on='item').query('rater_x < rater_y').value_counts(['label_x', 'label_y'])",
        ),
    ):
        line = f"skerry cluster {file} -k {{k}} --folds 0 --seed 1"
        call = f"from skerry.categories import read_pairs; read_pairs('{file}')"
        yield f"reader {file}", call, line, ("pandas", peer)
    call = f"{setup}cluster('pairs.csv', compare='groups.csv', rng=1"
    line = "skerry cluster pairs.csv --compare groups.csv --seed 1"
    yield "cluster, kappas, 5 folds", f"{call})", line, None
    yield "cluster by som", f"{call}, method='som')", f"{line} --method som", None
    yield "cluster with proof", f"{call}, prove=True)", f"{line} --prove", None
    yield "cluster with report", f"{call}).report('r.html')", f"{line} --report r.html", None


@functools.cache
def measure(case, size, folder):
    """Return seconds and peak MiB. The two smaller sizes are run twice, so that all kernels are cached."""
    text = case.format(n=EVALUATIONS[size], few=EVALUATIONS[size] // 200, k=GROUPS[size])
    argv = [sys.executable, "-c", text]
    if text.startswith(("skerry", "mpiexec")):
        words = shlex.split(text)
        at = words.index("skerry")
        argv = [*words[:at], sys.executable, "-m", *words[at:]]
    for _ in range(1 if size == 2 else 2):
        Path(folder, "saved").unlink(missing_ok=True)
        with Path(folder, "c.v").open("a") as verilog:  # so that its synthesis is not in the cache
            verilog.write("\n")
        with tempfile.TemporaryFile("w+") as errors:
            started = time.perf_counter()
            process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                errors.seek(0)
                sys.exit(f"{text}\n{errors.read()}")
    return seconds, usage.ru_maxrss / 1024


def cell(case, folders):
    if not case:
        return ""
    figures = [measure(case, size, folder) for size, folder in enumerate(folders)]
    return " / ".join(f"{seconds:.2f}" for seconds, _ in figures) + f" ({figures[-1][1]:.0f})"


def main(*words):
    with tempfile.TemporaryDirectory() as root:
        folders = [tempfile.mkdtemp(dir=root) for _ in EVALUATIONS]
        for size, folder in enumerate(folders):
            writer = Path(__file__).resolve().with_name("path_inputs.py")
            subprocess.run([sys.executable, writer, str(size)], cwd=folder, check=True)
        print("| Path | Python | Command line | Peer |\n|---|---|---|---|")
        for name, code, line, peer in (*minimize_rows(), *circuit_rows(), *category_rows()):
            if not words or any(word in name for word in words):
                theirs = f"{peer[0]}: {cell(peer[1], folders)}" if peer else ""
                print(f"| {name} | {cell(code, folders)} | {cell(line, folders)} | {theirs} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
