"""Ways to drive an archipelago. A back end moves migrants and runs evaluations, and decides nothing."""

from typing import Protocol


class Backend(Protocol):
    def run(self, seconds: float, horizon: int) -> bool:
        """Work for about this long, up to the epoch `horizon`. Return whether all islands are DONE.

        Work may go on in the background, and a later call carries on from there, even after an exception.
        """

    def rest(self) -> None:
        """Hold the islands still until the next `run`, so that their state can be read."""

    def close(self) -> None: ...
