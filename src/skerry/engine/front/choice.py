"""Which archive suits a front."""

from skerry.engine.front.archive import FrontArchive
from skerry.engine.front.curve import CurveArchive
from skerry.engine.front.surface import SurfaceArchive

MOST_SOLUTIONS = 10_000  # slots have 16 bits
_FEWEST, _MOST_WORDS = 32, 2**24


def most_solutions(dimension: int) -> int:
    return max(_FEWEST, min(MOST_SOLUTIONS, _MOST_WORDS // dimension))


def new_archive(objectives: int, genes: int, capacity: int) -> FrontArchive:
    return (CurveArchive if objectives == 2 else SurfaceArchive)(objectives, genes, max(_FEWEST, capacity))
