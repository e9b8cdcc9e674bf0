"""The types of what users pass to `cluster` and `read_pairs`."""

import os
from collections.abc import Iterable, Mapping
from typing import Protocol

from skerry.tables.sources import HeldFile


class DataFrameLike(Protocol):
    """A data frame of pandas or Polars."""

    @property
    def columns(self) -> object: ...


Label = str | int | float  # A number stands for its text.
Labels = Label | Iterable[Label]
FileSource = str | os.PathLike[str] | HeldFile
TableSource = FileSource | DataFrameLike | Iterable[Iterable[object]]  # The last is rows, or an array.
RatingTables = TableSource | Iterable[FileSource | DataFrameLike]  # The last has a table for each coder.
# A table of categories and groups; each category's group; or each group's categories.
GroupsSource = TableSource | Mapping[str, Labels] | Mapping[int, Labels]
