"""The files of SPSS and Stata, whose cells are codes with labels."""

import collections
import itertools
from typing import Any, BinaryIO

from skerry.errors import InputError, import_extra
from skerry.tables.cells import text
from skerry.tables.table import InputTable, in_blocks

ValueLabels = dict[Any, str]


def read_statistics_file(name: str, file: BinaryIO, reader: str, encoding: str | None) -> InputTable:
    """Values become their labels, and those that the file declares missing become empty."""
    library = import_extra("pyreadstat", "spss")
    try:
        columns, about = getattr(library, reader)(file, output_format="dict", encoding=encoding)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be opened as an SPSS or Stata file: {error}. "
            "If its text is in an old encoding, name that with --encoding"
        ) from None
    declared = about.variable_value_labels
    schemes = list({tuple(labels.items()): labels for labels in declared.values()}.values())
    labelled = {variable: _told_apart(_completed(own, schemes)) for variable, own in declared.items()}
    for variable, labels in labelled.items():
        columns[variable] = [labels.get(value, value) for value in columns[variable]]
    table = InputTable(name, in_blocks(itertools.chain([list(columns)], zip(*columns.values()))), "case")
    table.has_header, table.line_of = True, lambda row: row
    for column, variable in enumerate(columns):
        if labels := labelled.get(variable, {}):
            table.value_labels[column] = {text(code): text(label) for code, label in labels.items()}
    return table


def _completed(own: ValueLabels, schemes: list[ValueLabels]) -> ValueLabels:
    """A variable's labels, and those that it lacks but that other variables on the same scheme have."""
    completed = {code: label for code, label in own.items() if text(label)}
    for other in schemes:
        shared = completed.keys() & other.keys()
        if shared and all(completed[code] == other[code] for code in shared):
            completed = {code: label for code, label in other.items() if text(label)} | completed
    return completed


def _told_apart(labels: ValueLabels) -> ValueLabels:
    """Two codes with one label stay two: "other (8)" and "other (9)"."""
    uses = collections.Counter(map(text, labels.values()))
    return {
        code: f"{label} ({text(code)})" if uses[text(label)] > 1 else label for code, label in labels.items()
    }
