"""Optimizers that release 0.2 pickled look for `Cma` in this module."""

from skerry.strategies.cma.strategy import Cma

__all__ = ["Cma"]
