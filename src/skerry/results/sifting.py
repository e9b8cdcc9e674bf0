"""From evaluations to the front that they form."""

import numpy as np

from skerry.engine.front.choice import most_solutions, new_archive
from skerry.engine.record import RecordRows
from skerry.results.trade_offs import normalised, unbeaten_rows


def sift(parts: list[RecordRows], objectives: int, most: int | None = None) -> tuple[RecordRows, bool]:
    """The rows that no other beats, in lexical order, and whether they had to be thinned.

    Of equal rows the first is kept. With none that is feasible, so is the least infeasible.
    """
    rows = RecordRows.join(parts)
    values = rows.values(objectives)
    violations = np.where(np.isfinite(values.T).all(axis=0), rows.violations, np.inf)
    least = violations.min(initial=np.inf)
    if least > 0:
        return rows.take(np.flatnonzero(violations == least)[: int(least < np.inf)]), False
    feasible, most = np.flatnonzero(violations == 0), most or most_solutions(rows.points.shape[1])
    kept = feasible[unbeaten_rows(values[feasible] if len(feasible) < len(values) else values)]
    if is_thinned := len(kept) > most:
        kept = kept[(_thin_curve if objectives == 2 else _thin_surface)(values[kept], most)]
    return rows.take(kept), is_thinned


def _thin_curve(values: np.ndarray, most: int) -> np.ndarray:
    """Keep a row for each stretch of some length. A longer gap counts as one stretch."""
    gaps = np.abs(np.diff(normalised(values).T)).sum(axis=0) + 1e-300
    ordered = np.sort(gaps)
    stretches = np.cumsum(ordered) / ordered + np.arange(len(gaps))[::-1]  # if each gap were that length
    short = np.count_nonzero(stretches > most - 2)
    length = ordered[:short].sum() / (most - 2 - (len(gaps) - short))
    is_first = np.diff(np.floor(np.cumsum(np.minimum(gaps / length, 1.0))), prepend=0.0) > 0
    return np.concatenate([[0], np.flatnonzero(is_first[:-1]) + 1, [len(gaps)]])


def _thin_surface(values: np.ndarray, most: int) -> np.ndarray:
    archive, rows = new_archive(values.shape[1], 1, most), np.random.default_rng(0).permutation(len(values))
    archive.offer_all(rows[:, None], np.ascontiguousarray(values[rows]))
    return np.sort(archive.genomes[archive.order[: archive.size], 0])
