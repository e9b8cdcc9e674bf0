"""In SPSS and Stata files, one rater's column often lacks the value labels that another's has."""

from skerry.categories.labels import gist
from skerry.categories.readers import evidence
from skerry.categories.readers.preview import Preview
from skerry.categories.readers.vocabulary import missing_error
from skerry.tables.cells import parse_number, text
from skerry.tables.statistics_files import ValueLabels, told_apart
from skerry.tables.table import InputTable

_SAME_SCHEME_KAPPA = 0.2  # columns that agree this well use their codes alike


def lend_value_labels(view: Preview) -> bool:
    """Make each code mean the same in all the raters' columns. Return whether the table was changed."""
    table, raters = view.table, view.chosen or view.rater_columns
    if not (table.value_labels or table.missing_ranges) or view.options.categories:
        return False
    columns, is_changed = raters or view.free, False
    for column in columns:
        others = (other for other in columns if _declares_more(table, other, column))
        peers = [other for other in others if raters or _are_peers(view, other, column)]
        own = table.value_labels.get(column, {})
        before, after = told_apart(own), told_apart(_completed(own, table, peers))
        # A code that the user calls missing stays a code, so that the option finds it.
        after |= {
            code: code for code in view.options.missing or () if code in after and code not in own.values()
        }
        changes = {code: label for code, label in after.items() if code not in (*own, *own.values())}
        changes |= {label: after[code] for code, label in before.items() if label != after[code]}
        if changes:
            table.replace_cells(column, lambda cell: changes.get(text(cell), cell))  # noqa: B023
            is_changed = True
        if view.options.missing is None:
            _check_missing_elsewhere(table, column, peers, after)
    return is_changed


def _declares_more(table: InputTable, lender: int, borrower: int) -> bool:
    labels, ranges = table.value_labels, table.missing_ranges
    has_more_labels = not labels.get(lender, {}).keys() <= labels.get(borrower, {}).keys()
    return has_more_labels or not set(ranges.get(lender, ())) <= set(ranges.get(borrower, ()))


def _completed(own: ValueLabels, table: InputTable, peers: list[int]) -> ValueLabels:
    """Return a column's labels, and those that only its peers have."""
    for theirs in (table.value_labels.get(peer, {}) for peer in peers):
        shared = own.keys() & theirs.keys()
        is_same_scheme = not own or (shared and all(gist(own[code]) == gist(theirs[code]) for code in shared))
        # Under another numbering, a label with two codes is still one category.
        own = {
            code: label for code, label in theirs.items() if is_same_scheme or label not in own.values()
        } | own
    return own


def _check_missing_elsewhere(table: InputTable, column: int, peers: list[int], labels: ValueLabels) -> None:
    """Stop at a code that another rater's column declares missing, as this one's may be an oversight."""
    ranges = {one for peer in peers for one in table.missing_ranges.get(peer, ())}
    if not (ranges := ranges.difference(table.missing_ranges.get(column, ()))):
        return
    codes, cells = {label: code for code, label in labels.items()}, table.held_cells(column)
    for cell in filter(None, dict.fromkeys(cells[1:])):
        code = codes.get(cell, cell)
        number = parse_number(code)
        if any(
            code == low if isinstance(low, str) else number is not None and low <= number <= high
            for low, high in ranges
        ):
            raise missing_error(table.where(cells.index(cell, 1)), [cell], None)


def _are_peers(view: Preview, lender: int, borrower: int) -> bool:
    """Tell whether two columns are on one scheme. Sharing a label such as "unknown" does not show that."""
    labels, uses = view.table.value_labels.get(lender, {}), view.uses[borrower]
    if borrower in view.table.value_labels:
        familiar = sum(uses[label] for label in {label.casefold() for label in labels.values()})
        if 2 * familiar > uses.total():
            return True
    return _agree_once_labelled(view, lender, borrower, labels)


def holds_bare_codes_of(view: Preview, column: int, labelled: int) -> bool:
    """Tell whether a column holds only codes of the `labelled` one, and about as many different ones."""
    codes, own = view.table.value_labels.get(labelled, {}), view.uses[column]
    return bool(codes) and own.keys() <= codes.keys() and 2 * len(own) > len(view.uses[labelled])


def _agree_once_labelled(view: Preview, lender: int, borrower: int, labels: dict[str, str]) -> bool:
    labels = view.table.value_labels.get(borrower, {}) | labels
    both_labelled = (
        [labels.get(cell, cell).casefold() for cell in view.cells[c]] for c in (lender, borrower)
    )
    agreed, by_chance, both = evidence.agreements(*both_labelled)
    return agreed - by_chance > _SAME_SCHEME_KAPPA * (both - by_chance)
