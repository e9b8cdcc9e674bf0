"""Labels that nearly match."""

import re
import unicodedata
from collections.abc import Sequence

from skerry.errors import InputError
from skerry.tables.cells import listing, parse_number
from skerry.tables.unclear import UnclearInputError

_ACCENTS = re.compile("[\u0300-\u036f]")
_JOINTS = re.compile(r"(?<=[^\W\d_])[ _'\u2019\u2010-\u2015-]+(?=[^\W\d_])| (?=[/,;:(&])|(?<=[/,;:&]) ")
_STRAY = ".,;:!'\"` \u3002\u3001\u2018\u2019\u201c\u201d"


def gist(label: str) -> str:
    """What a label shares with its near-duplicates. Signs and digits stay: A+ is not A-, nor 1.2 12."""
    if not label.isascii():
        label = _ACCENTS.sub("", unicodedata.normalize("NFKD", label))
    label = label.casefold()
    if label.isalnum() or not any(map(str.isalnum, label)):
        return label
    return _JOINTS.sub("", label.rstrip(_STRAY).lstrip(_STRAY[1:]))


def is_tidy(label: str) -> bool:
    return label == unicodedata.normalize("NFKC", label).strip(_STRAY)


def twin_error(label: str, twin: str, where: str, others: Sequence[str] = ()) -> UnclearInputError:
    """`others` are further labels that have a twin."""
    if parse_number(label) is not None and parse_number(label) == parse_number(twin):
        cause = f"{min(label, twin)!r} and {max(label, twin)!r} are the same number"
    elif label.casefold() == twin.casefold():
        cause = f"{label!r} and {twin!r} differ only in letter case"
    else:
        cause = f"{label!r} and {twin!r} differ only in punctuation or the form of letters"
    rest = f" These have near-duplicates too: {listing(others, 20)}." if others else ""
    return UnclearInputError(
        f"{where}: {cause}.{rest}",
        [("If they mean the same", {"case": "merge"}), ("If they are different", {"case": "keep"})],
    )


class Names:
    """Finds the categories that a codebook, a rule or a weight matrix names."""

    def __init__(self, labels: Sequence[str], case: str | None) -> None:
        self._case = case
        self._exact = {label: index for index, label in enumerate(labels)}
        self._by_gist: dict[str, str] | None = None  # made when a label is first not found

    def get(self, label: str, where: str) -> int | None:
        if label in self._exact or self._case == "keep":
            return self._exact.get(label)
        if self._by_gist is None:
            self._by_gist = {gist(known): known for known in self._exact}
        if (twin := self._by_gist.get(gist(label))) is None:
            return None
        if self._case != "merge":
            raise twin_error(label, twin, where)
        return self._exact[twin]

    def add(self, label: str) -> int:
        if self._by_gist is not None:
            self._by_gist[gist(label)] = label
        return self._exact.setdefault(label, len(self._exact))

    def find(self, label: str, where: str) -> int:
        index = self.get(label, where)
        if index is None:
            import difflib

            close = difflib.get_close_matches(label, self._exact, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise InputError(f"{where}: there is no category {label!r}{hint}")
        return index
