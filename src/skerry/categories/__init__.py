"""Regroup a coding scheme so that it is more reliable."""

from skerry.categories.clustering import cluster
from skerry.categories.findings import AlternativeGrouping, Grouping
from skerry.categories.pairs import Pairs
from skerry.categories.readers.reading import read_pairs
from skerry.categories.result import Regrouping
from skerry.categories.rules import Apart, Together
from skerry.categories.search.memetic import Memetic
from skerry.categories.search.proof import Proof
from skerry.categories.statistics.agreement import Agreement, GroupAgreement
from skerry.categories.statistics.estimates import Estimate, Kappa
from skerry.categories.statistics.validation import Validation
from skerry.categories.synthetic import synthetic

__all__ = [
    "Agreement",
    "AlternativeGrouping",
    "Apart",
    "Estimate",
    "GroupAgreement",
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
