"""Kappa and its relatives.

Standard errors come from each pair's influence on kappa. For independent pairs that is exactly the formula of
Fleiss, Cohen and Everitt (1969). Where pairs come from items, influences are first summed within items.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skerry.categories.pairs import BUNDLES, Pairs

_BANDS = ((0.1, "no"), (0.4, "weak"), (0.6, "clear"), (0.8, "strong"), (math.inf, "nearly complete"))
_Z = 1.959963984540054
_FIRST_T = (12.7062, 4.3027, 3.1824, 2.7764)  # Student's t at 0.975, where the series is poor


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval."""

    value: float
    se: float
    low: float
    high: float

    def __str__(self) -> str:
        return (
            "undefined" if math.isnan(self.value) else f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"
        )


@dataclass(frozen=True)
class Kappa(Estimate):
    @property
    def band(self) -> str:
        """In the words of Villmann et al., table 1."""
        return next((f"{name} agreement" for limit, name in _BANDS if self.value < limit), "undefined")


UNDEFINED = Kappa(math.nan, math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Credit:
    """How far each kind of pair agrees, and how far its two labels would with partners drawn by chance."""

    agreement: np.ndarray
    chance: np.ndarray  # the sum for both labels
    expected: float  # the agreement of two labels drawn by chance

    def influence(self, kappa: float, expected: float) -> np.ndarray:
        return (self.agreement - (1 - kappa) * self.chance) / (1 - expected)


def shares(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Of each category among the first labels, and among the second."""
    size, total = len(pairs.labels), pairs.total
    rows, columns = (np.bincount(side, pairs.counts, size) for side in (pairs.first, pairs.second))
    return rows / total, columns / total


def credit_groups(
    first: np.ndarray, second: np.ndarray, margins: tuple[np.ndarray, np.ndarray], groups: np.ndarray
) -> Credit:
    groups = np.maximum(groups, 0)  # those in no group occur in no pair here
    rows, columns = (np.bincount(groups, margin) for margin in margins)
    first, second = groups[first], groups[second]
    return Credit(first == second, columns[first] + rows[second], float(rows @ columns))


def credit_weights(pairs: Pairs, weights: np.ndarray) -> Credit:
    rows, columns = shares(pairs)
    chance = (weights @ columns)[pairs.first] + (rows @ weights)[pairs.second]
    return Credit(weights[pairs.first, pairs.second], chance, float(rows @ weights @ columns))


def kappa_of(observed: float, expected: float) -> float:
    return (observed - expected) / (1 - expected) if expected < 1 - 1e-12 else math.nan


def standard_error(parts: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]]) -> tuple[float, float]:
    """Of the mean influence, and how many such errors a 95% interval reaches to each side.

    Each part holds influences, how often each occurs, and the bundles of their items, if they have any.
    """
    total = weighted = squares = 0.0
    sums, sizes = np.zeros((2, BUNDLES))
    for influence, counts, bundles in parts:
        total += counts.sum()
        weighted += influence @ counts
        squares += np.square(influence) @ counts
        if bundles is not None:
            sums += np.bincount(bundles, influence * counts, BUNDLES)
            sizes += np.bincount(bundles, counts, BUNDLES)
    mean = weighted / total
    scatter, quantile = max(0.0, squares - mean * weighted), _Z
    if (used := int(np.count_nonzero(sizes))) > 1:
        scatter, quantile = np.square(sums - mean * sizes).sum() * used / (used - 1), _student(used - 1)
    return math.sqrt(scatter) / float(total), quantile


def _student(freedom: int) -> float:
    """The 0.975 quantile of t, by Fisher's series, which spares importing SciPy."""
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def estimate_kappa(pairs: Pairs, credit: Credit) -> Kappa:
    """With the usual standard error, which takes the pairs as independent."""
    kappa = kappa_of(float(credit.agreement @ pairs.counts) / pairs.total, credit.expected)
    if math.isnan(kappa):
        return UNDEFINED
    se, quantile = standard_error([(credit.influence(kappa, credit.expected), pairs.counts, None)])
    return Kappa(kappa, se, kappa - quantile * se, min(kappa + quantile * se, 1.0))


def quasi_margins(pairs: Pairs) -> tuple[np.ndarray, np.ndarray] | None:
    """Fit shares a[i] * b[j] to the cells off the diagonal. None if any pair has two equal labels."""
    if np.any(pairs.first == pairs.second):
        return None
    rows, columns = shares(pairs)
    first, second = rows, columns
    for _ in range(2000):
        first, before = rows / np.maximum(second.sum() - second, 1e-300), first
        second = columns / np.maximum(first.sum() - first, 1e-300)
        if np.abs(first - before).max() < 1e-10:
            break
    return first, second


@dataclass(frozen=True)
class Agreement:
    """Of one grouping, on the pairs whose two categories it holds."""

    pairs: int
    misclassified: int  # the pairs whose categories are in different groups
    kappa: Kappa
    quasi_kappa: float | None  # under quasi-independence, if no pair has two equal labels
    weighted_kappa: Kappa | None  # with the user's weights between groups, and full agreement within them


def measure(pairs: Pairs, groups: np.ndarray, weights: np.ndarray | None = None) -> Agreement:
    if groups.min() < 0:
        pairs = pairs.with_counts(pairs.counts * ((groups[pairs.first] >= 0) & (groups[pairs.second] >= 0)))
    credit = credit_groups(pairs.first, pairs.second, shares(pairs), groups)
    total, agreeing = pairs.total, int(pairs.counts[credit.agreement].sum())
    quasi = weighted = None
    if (fitted := quasi_margins(pairs)) is not None:
        rows, columns = (np.bincount(np.maximum(groups, 0), margin) for margin in fitted)
        quasi = kappa_of(agreeing / total, float(rows @ columns - fitted[0] @ fitted[1]))
    if weights is not None:
        weighted = estimate_kappa(
            pairs, credit_weights(pairs, np.where(groups[:, None] == groups, 1.0, weights))
        )
    return Agreement(total, total - agreeing, estimate_kappa(pairs, credit), quasi, weighted)
