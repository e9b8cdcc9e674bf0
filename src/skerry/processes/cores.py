"""The cores that this process may use."""

import os


def allowed_cores() -> frozenset[int]:
    """By number. Only Linux confines a process to some."""
    is_confined = hasattr(os, "sched_getaffinity")
    return frozenset(os.sched_getaffinity(0) if is_confined else range(os.cpu_count() or 1))


def usable_cores() -> int:
    return len(allowed_cores())
