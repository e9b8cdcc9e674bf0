"""Schedule 20 jobs on a line of four machines: choose their order, and how fast each machine runs."""

import numpy as np

import skerry

random = np.random.default_rng(0)
hours = random.uniform(1, 9, (20, 4))  # by job and machine, at speed 1
due = random.uniform(20, 110, 20)
MACHINES = ("saw", "lathe", "drill", "paint")


def lateness_and_energy(plan):
    """An hour's lateness costs 1, and the energy for a job grows with the square of the speed."""
    speeds = np.array([plan[machine] for machine in MACHINES])
    free_at, lateness = [0.0] * len(MACHINES), 0.0
    for job, durations in zip(plan["order"], (hours[plan["order"]] / speeds).tolist()):
        end = 0.0
        for machine, duration in enumerate(durations):
            end = free_at[machine] = max(end, free_at[machine]) + duration
        lateness += max(0.0, end - due[job])
    return lateness + 0.2 * hours.sum(axis=0) @ speeds**2


space = {"order": skerry.Permutation(20), **dict.fromkeys(MACHINES, skerry.Real(0.5, 2))}
by_due_date = {"order": np.argsort(due), **dict.fromkeys(MACHINES, 1.0)}
result = skerry.minimize(lateness_and_energy, space, max_evals=20_000, rng=1)
print(f"by due date at speed 1: {lateness_and_energy(by_due_date):.1f}; found: {result.fun:.1f}")
print("order:", *result.x["order"])
print("speeds:", *(f"{machine} {result.x[machine]:.2f}" for machine in MACHINES))
