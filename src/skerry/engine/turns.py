"""Islands that take turns.

In its turn an island takes in its last trials' costs, and releases the next trials. These are evaluated
while the others have their turns. As the order is fixed, an island may read all that was done before.
"""

import numpy as np

from skerry.compiled import Ints, Struct, kernel
from skerry.compiled.atomics import load_acquire, store_release

NOBODY = -1


class Turns(Struct):
    holder: Ints  # holds the index of the island whose turn it is; NOBODY once all run freely
    count: int  # the turns so far
    until: int  # islands run freely once this many evaluations are released
    released: int
    extra: int  # those of them that came from no island's credit
    reserve: int  # the end of the budget, which islands leave to errands
    is_barren: bool  # no point could be found that is not in the record
    width: int  # errands bring `released` to a multiple of this in each round
    errand_due: int  # errands are next asked when this many are released
    is_held: bool  # errands keep the turn

    def __init__(self, holder: int, until: int, width: int) -> None:
        super().__init__(holder=np.array([holder], np.int64), until=until, width=width)

    @kernel(inline=True)
    def current(self) -> int:
        return load_acquire(self.holder, 0)

    @kernel(inline=True)
    def give_to(self, island: int) -> None:
        self.count += 1
        store_release(self.holder, 0, island)

    @property
    def are_taken(self) -> bool:
        return bool(self.holder[0] != NOBODY)
