"""In SPSS and Stata files, one rater's column often lacks the value labels that another's has."""

import itertools

from skerry.categories.readers import evidence
from skerry.categories.readers.preview import Preview
from skerry.tables.cells import text

_SAME_SCHEME_KAPPA = 0.2  # columns that agree this well use their codes alike


def lend_value_labels(view: Preview) -> bool:
    """Label the bare codes in the columns that hold ratings. Return whether the table was changed."""
    table = view.table
    if not table.value_labels or view.options.categories:
        return False
    raters = view.chosen or view.rater_columns
    lent: dict[int, dict[str, str]] = {}
    for lender, borrower in itertools.permutations(raters or view.free, 2):
        theirs, own = table.value_labels.get(lender, {}), table.value_labels.get(borrower, {})
        lacking = {code: label for code, label in theirs.items() if code not in (*own, *own.values())}
        if lacking and (raters or (not own and _agree_once_labelled(view, lender, borrower, lacking))):
            lent[borrower] = lacking | lent.get(borrower, {})
    for column, labels in lent.items():
        table.replace_cells(column, lambda cell: labels.get(text(cell), cell))  # noqa: B023
    return bool(lent)


def holds_bare_codes_of(view: Preview, column: int, labelled: int) -> bool:
    """Whether a column holds only codes of the `labelled` one, and about as many different ones."""
    codes, own = view.table.value_labels.get(labelled, {}), view.uses[column]
    return bool(codes) and own.keys() <= codes.keys() and 2 * len(own) > len(view.uses[labelled])


def _agree_once_labelled(view: Preview, lender: int, borrower: int, labels: dict[str, str]) -> bool:
    labelled = [labels.get(cell, cell).casefold() for cell in view.cells[borrower]]
    agreed, by_chance, both = evidence.agreements(view.cells[lender], labelled)
    return agreed - by_chance > _SAME_SCHEME_KAPPA * (both - by_chance)
