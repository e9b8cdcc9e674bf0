"""Ranks, workers, migration and checkpoints, with pygmo's archipelago beside them.

    python benchmarks/parallel.py             the timed tables, for an idle machine with two cores or more
    python benchmarks/parallel.py messages    the messages of an island, from 8 to 1,024 islands
    python benchmarks/parallel.py kills       kill -9 at 100 random moments, and resume

Times are of whole calls, so they include starting the workers. Ranks are started before the clock.
On epochs as short as the bare migration round, skerry chooses to use only one of its threads.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np

import skerry
from skerry.benchmarks import rastrigin, sphere
from skerry.methods import PGA, SOM, FixedRate

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
BOUNDS = rastrigin.bounds(10)
ISLANDS = 8
EIGHT = replace(SOM, islands=ISLANDS)
COSTLY_EVALS = 1000
ROUNDS = 20_000


def wavy(x):
    return float(10 * len(x) + (x * x - 10 * np.cos(2 * np.pi * x)).sum())


def ten_milliseconds(x):
    """Of the processor's time, so that sharing a core does not pass for a gain."""
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    return wavy(x)


@numba.njit
def hundred_microseconds(x):
    total = 0.0
    for step in range(1000):
        for value in x:
            total += np.sin(step * value) ** 2
    return total


def timed(function, *args, **options):
    started = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - started


def costly(method, **options):
    skerry.minimize(wavy, BOUNDS, method=method, max_evals=2000, comm=options.get("comm"))
    return timed(
        skerry.minimize, ten_milliseconds, BOUNDS, method=method, max_evals=COSTLY_EVALS, rng=1, **options
    )


def best_of_three(fun, bounds, **options):
    skerry.minimize(fun, bounds, **options | {"max_evals": 50_000})
    return min(timed(skerry.minimize, fun, bounds, rng=1, **options) for _ in range(3))


def compiled(**options):
    method = replace(PGA, migration=FixedRate(interval=20))
    return best_of_three(rastrigin, rastrigin.bounds(100), method=method, max_evals=2e6, workers=1, **options)


def one_island(threads):
    options = {"method": "cma", "max_evals": 10_000, "workers": threads}
    return min(timed(skerry.minimize, hundred_microseconds, BOUNDS, rng=1, **options) for _ in range(3))


def migration_round(**options):
    """A whole epoch of a ring of 8 islands of 20, with one child each and one migrant on each link."""
    method = replace(EIGHT, population=20, children=1, migration=FixedRate(interval=1, rate=0.05))
    return best_of_three(sphere, BOUNDS, method=method, max_evals=ISLANDS * ROUNDS, **options) / ROUNDS


def pygmo_round(kind, rounds):
    """The same ring, with an algorithm that does nothing, so that only the round is timed."""
    import pygmo

    archipelago = pygmo.archipelago(
        ISLANDS,
        t=pygmo.ring(),
        udi=getattr(pygmo, kind)(),
        algo=pygmo.null_algorithm(),
        prob=pygmo.rastrigin(len(BOUNDS)),
        pop_size=20,
    )

    def evolve():
        archipelago.evolve(rounds)
        archipelago.wait_check()

    return min(timed(evolve) for _ in range(3)) / rounds


class PygmoProblem:
    def fitness(self, x):
        return (ten_milliseconds(x),)

    def get_bounds(self):
        return tuple(zip(*BOUNDS))


def pygmo_on_two_processes():
    import pygmo

    def run():
        pygmo.mp_island.init_pool(2)
        settings = {"udi": pygmo.mp_island(), "algo": pygmo.sade(gen=9), "prob": PygmoProblem()}
        archipelago = pygmo.archipelago(2, t=pygmo.ring(), pop_size=10, **settings)
        archipelago.evolve(round((COSTLY_EVALS - 20) / 180))
        archipelago.wait_check()
        counts.extend(island.get_population().problem.get_fevals() for island in archipelago)

    counts = []
    return timed(run) * COSTLY_EVALS / sum(counts)


def on_ranks():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    seconds = {name: costly(method, comm=comm) for name, method in {"auto": "auto", "som": EIGHT}.items()}
    seconds |= {"compiled": compiled(comm=comm), "round": migration_round(comm=comm, workers=1)}
    if comm.rank == 0:
        print(json.dumps(seconds))


def speed():
    ranks = json.loads(subprocess.check_output([MPIEXEC, "-n", "2", sys.executable, __file__, "on_ranks"]))
    alone = {"auto": costly("auto"), "som": costly(EIGHT)}
    print("| Two against one | One, s | Two, s | Ratio |\n|---|---|---|---|")
    for name, one, two in (
        ("Workers, 10 ms objective, `auto`", alone["auto"], costly("auto", workers=2)),
        ("Workers, 10 ms objective, `som` with 8 islands", alone["som"], costly(EIGHT, workers=2)),
        ("Threads, costly Numba objective, `cma` on one island", one_island(1), one_island(2)),
        ("pygmo's two process islands, 10 ms objective", alone["som"], pygmo_on_two_processes()),
        ("Ranks, 10 ms objective, `auto`", alone["auto"], ranks["auto"]),
        ("Ranks, 10 ms objective, `som` with 8 islands", alone["som"], ranks["som"]),
        ("Ranks, built-in Rastrigin in 100 variables, `pga`", compiled(), ranks["compiled"]),
    ):
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |")

    print("\n| A migration round of 8 islands | skerry, µs | pygmo, µs | Ratio |\n|---|---|---|---|")
    for name, ours, theirs in (
        ("Threads", migration_round(workers=2), pygmo_round("thread_island", 300)),
        ("Two processes", ranks["round"], pygmo_round("mp_island", 30)),
    ):
        print(f"| {name} | {ours * 1e6:.1f} | {theirs * 1e6:,.0f} | {theirs / ours:,.0f} |")


def count_messages(islands):
    """What an island of `som` receives in an epoch: in a run's first fifth, last fifth and last fiftieth."""
    epochs, method = 200, replace(SOM, islands=islands)
    max_evals = islands * (SOM.population + epochs * SOM.children)
    seeds = range(max(1, 512 // islands))
    runs = [skerry.minimize(sphere, BOUNDS, method=method, max_evals=max_evals, rng=seed) for seed in seeds]
    received = np.diff(np.mean([run.history.messages[1:-1].mean(axis=1) for run in runs], axis=0))
    return [
        part.mean() for part in (received[: epochs // 5], received[-epochs // 5 :], received[-epochs // 50 :])
    ]


def messages():
    print("| Islands | First fifth | Last fifth | Last fiftieth | All to all |\n|---|---|---|---|---|")
    for islands in (2**power for power in range(3, 11)):
        early, late, last = count_messages(islands)
        print(f"| {islands:,} | {early:.1f} | {late:.2f} | {last:.2f} | {islands - 1:,} |")


def kills():
    """Each process is killed while it searches and saves, and what it leaves is run to the end here."""
    from skerry.checkpoints.files import load

    words = "-m skerry minimize rastrigin --dim 10 --max-evals 3e5 --checkpoint-every 0.002 --seed 1"
    options, rng = {"max_evals": 3e5, "rng": 1}, random.Random(1)

    def essence(result):
        return (
            result.x.tolist(),
            result.fun,
            result.nfev,
            [np.asarray(a).tobytes() for a in vars(result.history).values()],
        )

    methods = ("auto", "som", "dm-faspga", "cma")
    expected = {
        method: essence(skerry.minimize(rastrigin, BOUNDS, method=method, **options)) for method in methods
    }
    identical, places = 0, []
    while len(places) < 100:
        method = methods[len(places) % len(methods)]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "run")
            command = [sys.executable, *words.split(), "--method", method, "--checkpoint", file]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
                while not file.exists() and job.poll() is None:
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.15))
                job.kill()
            if (nfev := load(file).header.nfev) < options["max_evals"]:
                places.append(nfev)
                result = skerry.minimize(
                    rastrigin, BOUNDS, method=method, checkpoint=file, workers=rng.randint(1, 3), **options
                )
                identical += essence(result) == expected[method]
    print(
        f"{identical} of 100 resumed runs equal the unbroken one. They resumed at {len(set(places))} "
        f"counts from {min(places):,} to {max(places):,}."
    )


if __name__ == "__main__":
    {"speed": speed, "messages": messages, "kills": kills, "on_ranks": on_ranks}[(*sys.argv, "speed")[1]]()
