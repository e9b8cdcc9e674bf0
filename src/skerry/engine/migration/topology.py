"""Which islands are neighbours."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from skerry.errors import InputError

# A name, a connection matrix, or a function from the number of islands to one.
Topology = str | ArrayLike | Callable[[int], ArrayLike]

UNREACHABLE = -1


def _ring(islands: int) -> np.ndarray:
    apart = np.abs(np.arange(islands)[:, None] - np.arange(islands))
    return np.minimum(apart, islands - apart)


def _lattice(islands: int) -> np.ndarray:
    """A square grid, filled row by row, without wrapping round."""
    rows, columns = np.divmod(np.arange(islands), math.ceil(math.sqrt(islands)))
    return np.abs(rows[:, None] - rows) + np.abs(columns[:, None] - columns)


def _complete(islands: int) -> np.ndarray:
    return 1 - np.eye(islands, dtype=int)


_NAMED = {"ring": _ring, "lattice": _lattice, "complete": _complete}


def hop_distances(topology: Topology, islands: int) -> np.ndarray:
    """The fewest links from each sender (row) to each receiver (column), or UNREACHABLE."""
    if isinstance(topology, str):
        if topology not in _NAMED:
            raise InputError(f"unknown topology {topology!r}; use {', '.join(_NAMED)} or a connection matrix")
        return _NAMED[topology](islands).astype(np.int32)
    links = np.asarray(topology(islands) if callable(topology) else topology)
    if links.shape != (islands, islands):
        raise InputError(
            f"{islands} islands need a {islands} x {islands} connection matrix, not {links.shape}"
        )
    from scipy.sparse.csgraph import shortest_path

    hops = shortest_path(np.ascontiguousarray(links != 0), unweighted=True)
    return np.where(np.isinf(hops), UNREACHABLE, hops).astype(np.int32)
