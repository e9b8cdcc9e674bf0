import csv

import numpy as np
import pytest

from skerry.categories import read_pairs, synthetic


@pytest.fixture
def write(tmp_path):
    """Write rows, text or bytes to a file."""

    def write(content, name="pairs.csv", encoding="utf-8", delimiter=","):
        path = tmp_path / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        else:
            with path.open("w", encoding=encoding, newline="") as file:
                csv.writer(file, delimiter=delimiter).writerows(content)
        return path

    return write


@pytest.fixture(scope="session")
def example():
    """The synthetic pairs, and their planted groups."""
    rows, planted = synthetic()
    return read_pairs(rows), planted


@pytest.fixture(scope="session")
def noise():
    """Make pairs without any groups in them. The labels are "0", "1" and so on."""

    def noise(categories, seed, mean=3.0):
        rng = np.random.default_rng(seed)
        return read_pairs(rng.poisson(rng.exponential(mean, (categories, categories))))

    return noise


@pytest.fixture(scope="session")
def skewed():
    """Make pairs in which a few categories have most of the ratings, and raters often agree."""

    def skewed(categories, seed, pairs=2000):
        rng = np.random.default_rng(seed)
        use = rng.lognormal(0, 1.5, categories)
        odds = np.outer(use, use) * rng.exponential(1, (categories, categories)) ** 2
        odds += np.diag(use * rng.random(categories) * odds.sum() / use.sum())
        counts = rng.multinomial(pairs, (odds / odds.sum()).ravel()).reshape(odds.shape)
        return read_pairs(counts + np.roll(np.eye(categories, dtype=int), 1, axis=1))

    return skewed


@pytest.fixture(scope="session")
def panel():
    """Make a table with a column for each rater, who mostly give an item its true category or the next."""

    def panel(items, raters, categories, seed, gaps=0.0):
        rng = np.random.default_rng(seed)
        truth = rng.choice(categories, (items, 1), p=rng.dirichlet(np.full(categories, 3.0)))
        labels = (truth + (rng.random((items, raters)) < 0.25)) % categories
        labels = np.where(
            rng.random((items, raters)) < 0.3, rng.integers(categories, size=labels.shape), labels
        )
        cells = np.where(rng.random(labels.shape) < gaps, "", np.char.add("c", labels.astype(str)))
        return [[f"rater {n + 1}" for n in range(raters)], *cells.tolist()]

    return panel
