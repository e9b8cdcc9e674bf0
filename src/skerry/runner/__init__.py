"""Runs a method on a problem, for every front door: on threads, workers or ranks, and with checkpoints."""

from skerry.runner.loop import run
from skerry.runner.options import RunKeywords, RunOptions, SearchKeywords, Snapshot, make_seed, usable_cores

__all__ = ["RunKeywords", "RunOptions", "SearchKeywords", "Snapshot", "make_seed", "run", "usable_cores"]
