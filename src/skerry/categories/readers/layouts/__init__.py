"""The layouts that a table of ratings can have. To add one, write its class and list it here."""

from skerry.categories.readers.layouts.base import NOT_CLEAR, Guess, Layout
from skerry.categories.readers.layouts.column_per_rater import ColumnPerRater
from skerry.categories.readers.layouts.confusion_matrix import ConfusionMatrix
from skerry.categories.readers.layouts.counts_by_item import CountsByItem
from skerry.categories.readers.layouts.label_lists import LabelLists
from skerry.categories.readers.layouts.row_per_rater import RowPerRater
from skerry.categories.readers.layouts.row_per_rating import CountedRows, RowPerRating, TickedRows
from skerry.categories.readers.options import ReadingOptions
from skerry.categories.readers.preview import Preview
from skerry.categories.readers.value_labels import lend_value_labels
from skerry.errors import InputError
from skerry.tables.table import InputTable
from skerry.tables.unclear import UnclearInputError

# The first layout that plainly fits is taken. If none does, their guesses are tried in this order.
LAYOUTS: tuple[type[Layout], ...] = (
    ConfusionMatrix,
    LabelLists,
    RowPerRater,
    TickedRows,
    CountedRows,
    RowPerRating,
    CountsByItem,
    ColumnPerRater,
)
_BY_HAND = (
    "To name the columns yourself: --columns for those that hold labels, or --categories for those that "
    "hold ticks or counts; and --item and --rater. With a row for each rater: --rater and --item-columns."
)


class UnclearLayoutError(UnclearInputError):
    """No layout plainly fits. The choices are guesses, of which some may turn out to be no reading at all."""

    view: Preview | None = None  # of the table, until the guesses have been tried


def find_layout(table: InputTable, options: ReadingOptions, is_one_of_several: bool) -> Layout:
    view = Preview(table, options, is_one_of_several)
    if lend_value_labels(view):
        view = Preview(table, options, is_one_of_several)
    if not view.body:
        raise InputError(f"{table.name} holds no pairs")
    guesses = []
    for kind in LAYOUTS:
        for found in kind.match(view) if kind.joins_tables or not is_one_of_several else ():
            if isinstance(found, Layout):
                return found
            guesses.append(found)
    raise _unclear(view, guesses)


def _unclear(view: Preview, guesses: list[Guess]) -> UnclearLayoutError:
    cause = next((guess.cause for guess in guesses if guess.cause != NOT_CLEAR), NOT_CLEAR)
    choices = [(guess.condition, guess.options) for guess in guesses if guess.options]
    error = UnclearLayoutError(f"{view.table.where(view.number)}: {cause}.", choices, view.shown(), _BY_HAND)
    error.view = view
    return error
