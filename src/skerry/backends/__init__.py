"""Ways to drive an archipelago. A back end moves migrants and runs evaluations, and decides nothing."""

from typing import Protocol


class Backend(Protocol):
    def run(self, seconds: float) -> bool:
        """Work for about this long, or until halted. Return whether every island is DONE.

        No kernel is running when this returns or raises, and a later call carries on from there.
        """

    def close(self) -> None: ...
