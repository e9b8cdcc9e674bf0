"""How busy skerry keeps its workers, with an objective that sleeps for 100 ms on average.

    python benchmarks/busy.py threads                 2 to 256 workers, with even and uneven times
    python benchmarks/busy.py stragglers              one call in a hundred takes 100 times as long
    mpiexec -n 64 python benchmarks/busy.py ranks     and what a host spends on an evaluation

Uneven times are log-normal, and span a hundredfold. A share is taken from the first start of an evaluation
to the last, as any method must wait for its last evaluations.
"""

import random
import sys
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import numpy as np
from wide import duration

import skerry

MEAN_SECONDS = 0.1
STRAGGLING_SECONDS = 30


class Sleeper:
    def __init__(self, times, seed=1):
        self.times, self.spans, self.random = times, [], np.random.default_rng(seed)

    def __call__(self, x):
        share = (
            (1, 100)[random.random() < 0.01]
            if self.times == "stragglers"
            else duration(self.times, self.random)
        )
        started = time.time()
        time.sleep(MEAN_SECONDS * share)
        self.spans.append((started, time.time()))
        return float(10 * len(x) + (x * x - 10 * np.cos(2 * np.pi * x)).sum())


def busy_share(spans, workers):
    starts, ends = np.transpose(spans)
    return (np.minimum(ends, starts.max()) - starts).sum() / (workers * np.ptp(starts))


def search(sleeper, variables=10, **options):
    return skerry.minimize(sleeper, [(-4, 5)] * variables, progress=False, **options)


def threads():
    print("| Workers | Times | Repeatable | Variables | Rounds | Busy |\n|---|---|---|---|---|---|")
    cases = [(workers, times, False, 10, 50) for workers in (2, 16, 64, 256) for times in ("even", "uneven")]
    cases += [(workers, "uneven", True, variables, 100) for variables in (10, 2) for workers in (16, 64)]
    for workers, times, repeatable, variables, rounds in cases:
        with ThreadPoolExecutor(workers) as executor:
            options = {"workers": executor, "max_evals": workers * rounds, "repeatable": repeatable, "rng": 1}
            search(sleeper := Sleeper(times), variables, **options)
        share = busy_share(sleeper.spans, workers)
        print(f"| {workers} | {times} | {repeatable} | {variables} | {rounds} | {share:.0%} |", flush=True)


def asynchronous_de(sleeper, executor, workers):
    import nevergrad

    space = nevergrad.p.Array(shape=(10,), lower=-4, upper=5)
    optimizer, out = nevergrad.optimizers.TwoPointsDE(space, num_workers=workers), {}
    until = time.time() + STRAGGLING_SECONDS
    while time.time() < until:
        while len(out) < workers:
            candidate = optimizer.ask()
            out[executor.submit(sleeper, candidate.value)] = candidate
        for future in wait(out, return_when=FIRST_COMPLETED).done:
            optimizer.tell(out.pop(future), future.result())


def stragglers(workers=64):
    solvers = {
        "skerry": lambda sleeper, executor: search(sleeper, workers=executor, max_time=STRAGGLING_SECONDS),
        "Nevergrad's DE": lambda sleeper, executor: asynchronous_de(sleeper, executor, workers),
    }
    for name, solve in solvers.items():
        random.seed(1)
        with ThreadPoolExecutor(workers) as executor:
            solve(sleeper := Sleeper("stragglers"), executor)
        print(f"{name}: {workers * busy_share(sleeper.spans, workers):.1f} times one worker", flush=True)


def ranks():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    for times in ("even", "uneven"):
        search(lambda x: x @ x, comm=comm, max_evals=20 * comm.size)  # This loads the kernels.
        began = time.process_time()
        result = search(sleeper := Sleeper(times, comm.rank), comm=comm, max_evals=100 * comm.size)
        each = (time.process_time() - began) / result.nfev
        if spans := comm.reduce(sleeper.spans):
            share = busy_share(spans, comm.size)
            print(f"{comm.size} ranks, {times}: {share:.0%} busy; host {each * 1e6:.0f} µs an evaluation")


if __name__ == "__main__":
    {"threads": threads, "stragglers": stragglers, "ranks": ranks}[sys.argv[1]]()
