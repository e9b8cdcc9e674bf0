"""An island of the two papers."""

from skerry.engine.strategy import Strategy


class Island(Strategy):
    """One population that evolves by generations, and exchanges migrants with its neighbours.

    `Plan.islands` lists these. `Strategy` says what `ask` and `tell` must do.
    """
