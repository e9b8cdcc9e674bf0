"""Regroup a coding scheme so that it is more reliable."""

from skerry.categories.agreement import Agreement, Estimate, Kappa
from skerry.categories.clustering import cluster
from skerry.categories.memetic import Memetic
from skerry.categories.pairs import Pairs
from skerry.categories.proof import Proof
from skerry.categories.reading import read_pairs
from skerry.categories.result import Alternative, Grouping, Regrouping
from skerry.categories.rules import Apart, Together
from skerry.categories.synthetic import synthetic
from skerry.categories.validation import Validation

__all__ = [
    "Agreement",
    "Alternative",
    "Apart",
    "Estimate",
    "Grouping",
    "Kappa",
    "Memetic",
    "Pairs",
    "Proof",
    "Regrouping",
    "Together",
    "Validation",
    "cluster",
    "read_pairs",
    "synthetic",
]
