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
