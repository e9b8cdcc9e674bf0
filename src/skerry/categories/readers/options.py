"""What the user says about a table of ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from skerry.errors import InputError
from skerry.tables.cells import text


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """The options of `read_pairs`. None leaves it to the table; an empty tuple says that there is none."""

    columns: tuple[str, ...] | None = None
    categories: tuple[str, ...] | None = None
    count: tuple[str, ...] | None = None
    item: tuple[str, ...] | None = None
    rater: tuple[str, ...] | None = None
    missing: tuple[str, ...] | None = None
    split: str | None = None
    repeats: str | None = None
    case: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("case", ("merge", "keep")), ("repeats", ("first", "last", "all"))):
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")
        if not isinstance(self.split, str | None):
            raise InputError(f"split must be text such as ';', not {self.split!r}")
        for name in ("columns", "categories"):
            value = getattr(self, name)
            if value is not None and (isinstance(value, str) or not as_names(value)):
                raise InputError(f"{name} must be a list of names, not {value!r}")
        for name in ("columns", "categories", "count", "item", "rater", "missing"):
            object.__setattr__(self, name, as_names(getattr(self, name)))
        if len(self.count or ()) > 1 or len(self.rater or ()) > 1:
            raise InputError("count and rater each name one column")
        if self.columns and self.categories:
            raise InputError("use --columns for cells that hold labels, or else --categories; not both")

    @property
    def named(self) -> list[str]:
        """All the columns that are named."""
        parts = (self.columns, self.categories, self.count, self.item, self.rater)
        return [name for part in parts for name in part or ()]


def as_names(value: Any) -> tuple[str, ...] | None:
    """One name or several, without empty ones."""
    if value is None:
        return None
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(filter(None, map(text, values)))
