import io
import itertools
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skerry import InputError
from skerry.categories import read_pairs


@pytest.fixture(scope="session")
def workbook():
    """The bytes of a workbook with these sheets. `change` may edit it first."""

    def workbook(change=lambda book: None, **sheets):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(file)
        return file.getvalue()

    return workbook


@pytest.fixture(scope="session")
def read():
    """How often each pair of labels is read."""

    def read(source, **options):
        pairs = read_pairs(source, **options)
        entries = zip(pairs.first, pairs.second, pairs.counts)
        return {(pairs.labels[first], pairs.labels[second]): count for first, second, count in entries}

    return read


@pytest.fixture(scope="session")
def choices():
    """The options that are offered where reading stops for this cause."""

    def choices(source, cause, **options):
        with pytest.raises(InputError, match=cause) as stop:
            read_pairs(source, **options)
        return [offered for _, offered in stop.value.choices]

    return choices


class Study:
    """Three raters label 40 items."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.labels = np.array(["anger", "annoyance", "fear", "joy", "pride", "question"])
        given = np.where(
            rng.random((40, 3)) < 0.6, rng.integers(6, size=(40, 1)), rng.integers(6, size=(40, 3))
        )
        self.numbers = given
        items = pd.Index([f"u{number}" for number in range(40)], name="item")
        self.wide = pd.DataFrame(self.labels[given], items, ["Anna", "Ben", "Cleo"])
        self.long = self.wide.stack().rename_axis(["item", "rater"]).reset_index(name="label")
        self.pairs = Counter(two for row in self.wide.to_numpy() for two in itertools.combinations(row, 2))


@pytest.fixture(scope="session")
def study():
    return Study()
