"""From the distinct cells of the label columns to categories. Whatever is in doubt stops the run here."""

import collections
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from skerry.categories.labels import gist, is_tidy, rival_labels, twin_error
from skerry.categories.pairs import MAX_CATEGORIES
from skerry.categories.readers.lists import is_list, unpack
from skerry.categories.readers.options import ReadingOptions
from skerry.errors import InputError
from skerry.tables.cells import lines, listing
from skerry.tables.table import ERROR_CELL, CellNumbers, Row
from skerry.tables.unclear import Choice, UnclearInputError

EMPTY = -1
NOT_RATED = re.compile(
    r"[<(\[#]?(n[./ ]?a|nan|none|null|missing|blank|not[ _](rated|coded|applicable|available))\.?[>)\]]?"
    r"|[-?.*\u2013\u2014]+|\\n",
    re.IGNORECASE,
)
_NINES = re.compile(r"-9+|99+")
_NEAR = 0.8  # of such a label's value
_OFTEN_USED = 10  # A label that is used once is pointed out only if most labels are used this often.
_NUMBERS = re.compile(r"[-\d,]+")
_NUMBER = re.compile(r"-?\d+,(5?0*|[27]5)|-?\d{1,3}(,\d{3})+")  # with a decimal comma, or in thousands
_PLAIN_SEPARATORS, _OTHER_SEPARATORS = ";|,", "/+ "
_NEWLINE = ("newline", "\\n", "\n")  # what the option `split` may call a line break


class MissingLabels:
    """The labels that the user says mean "not rated", in any letter case and with dashes of any length."""

    def __init__(self, labels: Iterable[str] | None) -> None:
        self._keys = set(map(self._key, labels or ()))

    @staticmethod
    def _key(label: str) -> str:
        return label.casefold() if label.strip("-") else label[:1]

    def __contains__(self, label: str) -> bool:
        return self._key(label) in self._keys


def missing_error(
    where: str, labels: Sequence[str], given: Sequence[str] | None, may_count: bool = True
) -> UnclearInputError:
    said = [*(given or ()), *(label if label.strip("-") else "-" for label in labels)]
    choices: list[Choice] = [("If the rater gave no label there", {"missing": said})]
    if may_count:
        choices.append(("If every label is a category", {"missing": ""}))
    return UnclearInputError(f"{where}: {listing(labels)} may mean 'not rated'.", choices)


class Vocabulary:
    """Numbers the cells as they are read. Once all are known, `categories` says what each stands for."""

    def __init__(self, options: ReadingOptions) -> None:
        self._options, self._missing = options, MissingLabels(options.missing)
        self._cells = known = {"": EMPTY}
        self._places: list[tuple[Callable[[int], str], int]] = []  # where each cell first occurs
        self._numbers = CellNumbers(
            lambda new: [known.setdefault(one, len(known) - 1) for one in new],
            clean=lambda cells: list(map(lines, cells)),
        )
        self._meanings: list[list[str]] = []
        self._is_rated = np.zeros(MAX_CATEGORIES + 1, bool)  # by number; the last is for `EMPTY`
        self._code_labels: list[dict[str, str]] = []  # the distinct sets of value labels, by code
        self.notes: list[str] = []

    def add_value_labels(self, labels: dict[str, str]) -> None:
        """Take note of what an SPSS or Stata file calls each code in one column of ratings."""
        if labels and labels not in self._code_labels:
            self._code_labels.append(labels)

    def number(self, cells: Row, where: Callable[[int], str]) -> np.ndarray:
        """Return a number for each cell. `where` names the place of a cell, given its offset."""
        numbers = self._numbers(cells)
        if len(self._cells) - 1 > len(self._places):
            new = np.flatnonzero(numbers >= len(self._places))
            offsets = new[np.unique(numbers[new], return_index=True)[1]].tolist()
            self._places += [(where, offset) for offset in offsets]
            if len(self._places) > MAX_CATEGORIES:
                cause = f"more than {MAX_CATEGORIES:,} different labels, which is the limit"
                raise InputError(f"{self._where(MAX_CATEGORIES)}: {cause}")
            self._is_rated[numbers[offsets]] = [
                lines(cells[offset]) not in self._missing for offset in offsets
            ]
        return numbers

    def is_rated(self, numbers: np.ndarray) -> np.ndarray:
        return self._is_rated[numbers]

    def _where(self, cell: int) -> str:
        where, offset = self._places[cell]
        return where(offset)

    def categories(self, may_hold_several: bool) -> list[list[str]]:
        """Return the categories of each numbered cell. A cell that means "not rated" has none."""
        cells = [[label] for label in self._cells if label]
        if may_hold_several and self._options.split != "":
            cells = self._split(self._split_lines([self._unpack(*cell) for cell in enumerate(cells)]))
        else:
            cells = [[label.replace("\n", " ")] for (label,) in cells]
        first_cells: dict[str, int] = {}
        for number, labels in enumerate(cells):
            for label in labels:
                first_cells.setdefault(label, number)
        rated = self._rated(first_cells)
        synonyms = self._synonyms(rated)
        spelled = self._spell({synonyms.get(label, label): number for label, number in rated.items()})
        meant = {label: spelled[synonyms.get(label, label)] for label in rated}
        self._meanings = [
            list(dict.fromkeys(meant[label] for label in labels if label in meant)) for labels in cells
        ]
        return self._meanings

    def meaning(self, cell: Any) -> list[str]:
        """Return the categories in a cell, once `categories` has been called."""
        number = self._cells.get(lines(cell), EMPTY)
        return [] if number == EMPTY else self._meanings[number]

    def _unpack(self, number: int, labels: list[str]) -> list[str]:
        one_line = labels[0].replace("\n", " ")
        return unpack(one_line, functools.partial(self._where, number)) if is_list(one_line) else labels

    def _split_lines(self, cells: list[list[str]]) -> list[list[str]]:
        """Split cells at line breaks that stand between labels, and join labels that were only wrapped."""
        labels = {label: number for number, labels in enumerate(cells) for label in labels}
        broken = [label for label in labels if "\n" in label and label.replace("\n", " ") not in labels]
        uses = collections.Counter(line for label in labels for line in set(label.split("\n")))
        suspects = [label for label in broken if any(uses[line] > 1 for line in label.split("\n"))]
        if self._options.split in _NEWLINE:
            suspects = broken
        elif suspects and all(uses[line] > 1 for label in broken for line in label.split("\n")):
            self.notes.append('Split cells at line breaks. If such a cell is one label, use --split "".')
        elif suspects:
            raise self._split_question(suspects, labels, "newline")
        split = set(suspects)
        return _each_label_split(
            cells, lambda one: one.split("\n") if one in split else [one.replace("\n", " ")]
        )

    def _split(self, cells: list[list[str]]) -> list[list[str]]:
        labels = {label: number for number, labels in reversed(list(enumerate(cells))) for label in labels}
        given = None if self._options.split in _NEWLINE else self._options.split
        separator = given or self._find_separator(labels)
        if not separator:
            return cells
        return _each_label_split(cells, lambda one: [one] if self._is_gap(one) else _parts(one, separator))

    def _is_gap(self, label: str) -> bool:
        return label in self._missing or bool(NOT_RATED.fullmatch(label) or ERROR_CELL.fullmatch(label))

    def _find_separator(self, labels: dict[str, int]) -> str:
        """Return what separates labels in a cell, or "", or ask.

        A separator is taken unasked only if all that it joins occurs elsewhere too, as "fear, panic" may be
        one name.
        """
        found, everything = [], "".join(labels)
        for separator in filter(everything.__contains__, _PLAIN_SEPARATORS + _OTHER_SEPARATORS):
            parts = {label: _parts(label, separator) for label in labels if not self._is_gap(label)}
            joined = [label for label in parts if len(parts[label]) > 1 and not _NUMBER.fullmatch(label)]
            uses = collections.Counter(part for some in parts.values() for part in set(some))
            alone = [sum(part in labels for part in parts[label]) for label in joined]
            # "neither agree nor disagree" is one label, so at spaces every part must be known.
            needed = {";": 1, "|": 1, " ": None}.get(separator, 2)
            suspects = [
                label for label, known in zip(joined, alone) if known >= (needed or len(parts[label]))
            ]
            if suspects:
                is_plain = all(uses[part] > 1 for label in joined for part in parts[label])
                # "1,3" may be a decimal or a subcode, so it is never split unasked.
                is_plain &= not any(_NUMBERS.fullmatch(label) for label in joined)
                found.append((separator, is_plain and separator in _PLAIN_SEPARATORS, suspects))
        if not found:
            return ""
        separator, is_plain, suspects = found[0]
        found = [one for one in found if one[0] != " " or one[0] == separator]
        if is_plain and len(found) == 1:
            self.notes.append(f'Split cells at {separator!r}. If such a cell is one label, use --split "".')
            return separator
        raise self._split_question(suspects, labels, separator)

    def _split_question(self, suspects: list[str], labels: dict[str, int], split: str) -> UnclearInputError:
        """Return the question whether cells hold several labels. `labels` gives each one's cell."""
        return UnclearInputError(
            f"{self._where(min(map(labels.__getitem__, suspects)))}: cells such as "
            f"{listing(sorted(suspects, key=labels.__getitem__), 3)} may hold several labels.",
            [("If they hold several", {"split": split}), ("If each cell is one label", {"split": ""})],
        )

    def _rated(self, first_cells: dict[str, int]) -> dict[str, int]:
        given = self._options.missing
        rated = {label: number for label, number in first_cells.items() if label not in self._missing}
        for label in filter(ERROR_CELL.fullmatch, rated):
            raise UnclearInputError(
                f"{self._where(rated[label])}: the cell holds the error {label}; mend its formula.",
                [("If such cells mean 'not rated'", {"missing": [*(given or ()), label]})],
            )
        doubted = [label for label in rated if NOT_RATED.fullmatch(label)] + _far_nines(list(rated))
        # Missing labels that match nothing may be misspelt, and so settle nothing.
        if doubted and (given is None or (given and len(rated) == len(first_cells))):
            raise missing_error(self._where(rated[doubted[0]]), doubted, given)
        if doubted and given:
            self.notes.append(f"Not named with --missing, and so counted as categories: {listing(doubted)}.")
        return rated

    def _synonyms(self, labels: dict[str, int]) -> dict[str, str]:
        """Return the first column's label for each other label of its code, if they are said to be one."""
        synonyms: dict[str, str] = {}
        for code, first, second in rival_labels(self._code_labels):
            is_used = first in labels or second in labels
            if is_used and self._options.same_code is None:
                raise UnclearInputError(
                    f"{self._where(labels[second if second in labels else first])}: the code {code} has "
                    f"the label {first!r} in one rater's column, and {second!r} in another's.",
                    [
                        ("If they mean the same", {"same_code": "merge"}),
                        ("If they are different", {"same_code": "keep"}),
                    ],
                )
            if self._options.same_code == "merge":
                synonyms.setdefault(second, synonyms.get(first, first))
        return synonyms

    def _spell(self, labels: dict[str, int]) -> dict[str, str]:
        """Return the category of each label."""
        if self._options.case == "keep":
            return {label: label for label in labels}
        families = collections.defaultdict(list)
        for label in labels:
            families[gist(label)].append(label)
        twins = [family for family in families.values() if len(family) > 1]
        if twins and self._options.case is None:
            (first, second, *_), others = twins[0], [family[0] for family in twins[1:]]
            raise twin_error(second, first, self._where(labels[second]), others)
        for family in twins:
            family.sort(key=lambda label: not is_tidy(label))
        return {label: family[0] for family in families.values() for label in family}


def _each_label_split(cells: list[list[str]], split: Callable[[str], list[str]]) -> list[list[str]]:
    return [[part for label in cell for part in split(label)] for cell in cells]


def _parts(label: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, label.split(separator))))


def _far_nines(labels: list[str]) -> list[str]:
    """Return the labels such as 99 and -9 that no other number comes near, as they may mean "not rated"."""
    if not (nines := list(filter(_NINES.fullmatch, labels))):
        return []
    others = [int(label) for label in labels if label not in nines and re.fullmatch(r"-?\d{1,9}", label)]
    return [label for label in nines if len(label) < 9 and all(one / int(label) < _NEAR for one in others)]


def spelling_note(labels: Sequence[str], uses: np.ndarray) -> list[str]:
    rare = listing(itertools.compress(labels, (uses == 1) & (np.mean(uses >= _OFTEN_USED) > 0.5)))
    return [f"Used only once, so check the spelling: {rare}. Each counts as a category."] if rare else []
