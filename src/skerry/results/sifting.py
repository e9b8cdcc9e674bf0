"""From evaluations to the front that they form."""

import numpy as np

from skerry.engine.front.choice import most_solutions, new_archive
from skerry.engine.record import RecordRows
from skerry.results.trade_offs import unbeaten


def sift(parts: list[RecordRows], objectives: int, most: int | None = None) -> tuple[RecordRows, bool]:
    """The rows that no other beats, in lexical order, and whether they had to be thinned.

    Of equal rows the first is kept. With none that is feasible, so is the least infeasible.
    """
    rows = RecordRows.join(parts)
    values = rows.values(objectives)
    violations = np.where(np.isfinite(values).all(axis=1), rows.violations, np.inf)
    least = violations.min(initial=np.inf)
    if least > 0:
        return rows.take(np.flatnonzero(violations == least)[: int(least < np.inf)]), False
    kept = np.flatnonzero(violations == 0)
    kept, most = kept[unbeaten(values[kept])], most or most_solutions(rows.points.shape[1])
    if is_thinned := len(kept) > most:
        archive = new_archive(objectives, 1, most)
        archive.offer_all(kept[:, None], values[kept])
        kept = archive.genomes[archive.order[: archive.size], 0]
    return rows.take(kept[np.lexsort(values[kept].T[::-1])]), is_thinned
