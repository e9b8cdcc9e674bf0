"""The figures of the groups that are being edited, and what each move would do to them."""

from typing import NamedTuple

import numpy as np

from skerry.app.board import GroupBoard
from skerry.categories.statistics.agreement import group_agreements
from skerry.categories.statistics.coefficients import Coefficient
from skerry.categories.statistics.recoded import RecodedTally


class BoardFigures(NamedTuple):
    value: float  # the leading coefficient
    shares: np.ndarray  # each group's share of the ratings
    by_group: list[float]  # the coefficient of each group against all the others


class LiveFigures:
    """Scores boards from a matrix over the categories, so that the number of ratings makes no difference.

    Only where merging categories merges a rater's labels must items be counted again, and then only those
    that a change touches.
    """

    def __init__(self, coefficient: Coefficient) -> None:
        self._coefficient, size = coefficient, len(coefficient.pairs.labels)
        self._tally: RecodedTally | None = None
        if coefficient.is_additive:
            first, second, links = coefficient.links
            ties = np.zeros((size, size))
            ties[first, second] = links
            self._ties = (ties + ties.T) / 2

    def _totals(self, board: GroupBoard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each group's share of the first labels, of the second labels and of the pairs."""
        groups, count = board.groups, len(board.names)
        if not self._coefficient.is_additive:
            within, (rows, columns) = self._tally_at(board).totals(groups)
            return rows[:count], columns[:count], within[:count]
        rows, columns = (np.bincount(groups, side, count) for side in self._coefficient.margins)
        with_own_group = self._ties.sum(axis=1, where=groups[:, None] == groups)
        return rows, columns, np.bincount(groups, with_own_group, count)

    def _tally_at(self, board: GroupBoard) -> RecodedTally:
        """Return the tally of this board, which has room for one more group."""
        if self._tally is None or self._tally.group_count <= len(board.names):
            self._tally = RecodedTally(self._coefficient, board.groups, len(board.names) + 1)
        self._tally.move_to(board.groups)
        return self._tally

    def _beyond_chance(self, observed: np.ndarray, drawn_twice: np.ndarray) -> np.ndarray:
        offset, factor = self._coefficient.chance(2)
        room = 1 - offset - factor * drawn_twice
        return np.where(room > 1e-12, 1 - (1 - observed) / np.maximum(room, 1e-12), np.nan)

    def of(self, board: GroupBoard) -> BoardFigures:
        rows, columns, within = self._totals(board)
        by_group = [one.beyond_chance for one in group_agreements(self._coefficient, rows, columns, within)]
        value = float(self._beyond_chance(within.sum(), rows @ columns))
        return BoardFigures(value, (rows + columns) / 2, by_group)

    def after_moving(self, board: GroupBoard, category: int) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each group, the coefficient if the category moved there and that group's share then.

        For the category's own group, the share is what it would be left with.
        """
        if not self._coefficient.is_additive:
            return self._recounted_after_moving(board, category)
        (rows, columns, within), home = self._totals(board), board.groups[category]
        ties = 2 * np.bincount(board.groups, self._ties[category], len(rows))
        ties[home] -= 2 * self._ties[category, category]
        row, column = self._coefficient.margins[:, category]
        rows[home] -= row
        columns[home] -= column
        drawn_twice = rows @ columns + row * columns + column * rows + row * column
        shares = (rows + columns) / 2 + (row + column) / 2 * (np.arange(len(rows)) != home)
        return self._beyond_chance(within.sum() - ties[home] + ties, drawn_twice), shares

    def _recounted_after_moving(self, board: GroupBoard, category: int) -> tuple[np.ndarray, np.ndarray]:
        count, home = len(board.names), board.groups[category]
        tally = self._tally_at(board)
        # The last move is to a new group, and tells what the category's own group would be left with.
        *moves, alone = (tally.totals(board.moved(category, group).groups) for group in range(count + 1))
        shares = np.array([totals.margins[:, group].mean() for group, totals in enumerate(moves)])
        shares[home] = alone.margins[:, home].mean()
        observed = np.array([totals.observed for totals in moves])
        drawn_twice = np.array([totals.margins[0] @ totals.margins[1] for totals in moves])
        return self._beyond_chance(observed, drawn_twice), shares
