"""Where release 0.1 had `Optimizer`. Its pickles name this module, and nothing else imports it."""

from typing import Any

from skerry.api import optimizer
from skerry.checkpoints.upgrades.pickles import restore_names_of_0_1

restore_names_of_0_1()


class _OldOptimizer(optimizer.Optimizer):
    def __setstate__(self, state: Any) -> None:
        self.__class__ = optimizer.Optimizer  # type: ignore[assignment]
        self._open_pickle_of_0_1(*state)


Optimizer = _OldOptimizer
