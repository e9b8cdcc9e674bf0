"""Moves for orders.

The cost of an order may depend on which element is in which place (an assignment), on which comes before
which (a schedule), or on which are neighbours, either way round or not (a tour). Each of these has its
kinds of move and its screen, and the chain finds out which kinds pay.
"""

import numpy as np

from skerry.compiled import IntRows, Ints, Rng, kernel
from skerry.spaces.permutation import Permutation, reverse_stretch
from skerry.strategies.discrete.neighbourhood import Neighbourhood
from skerry.strategies.discrete.order_crossovers import (
    cross_links,
    cross_places,
    cross_precedence,
    link_feature,
)
from skerry.strategies.discrete.screen import CALIBRATION_RATE, Screen, Sieve

FEWEST_ELEMENTS, MOST_ELEMENTS = 5, 1024

# The last two make a link to a partner: one of the few elements whose links have the least weight.
_SWAP, _SHIFT, _REVERSE, _EXCHANGE, _REVERSE_TO_PARTNER, _EXCHANGE_TO_PARTNER = range(6)
# A move has three places, and then the elements that were there. A reversal turns the stretch from the first
# place to just before the second. An exchange makes that stretch and the one up to the third change places.
_ELEMENTS = 3
_PRIORS = (1.0, 1.0, 1.0, 0.5, 1.0, 0.5)
# These are factors on the share of uphill moves. A long tour needs the most, for its screen to learn.
_SWAP_HEAT, _MOST_TOUR_HEAT = 1.8, 7.0
_SHORT_TOUR = 45  # elements, up to which that factor is 1
_PARTNERS = 6
_PARTNER_WORTH = 0.1  # A move to a partner stands for this many blind ones for each element.
_EXPLORING = 0.3  # the chance of going to a partner's partner
_LONGEST_CARRIED = 3


@kernel(inline=True)
def _is_reversal(kind: int) -> bool:
    return kind == _REVERSE or kind == _REVERSE_TO_PARTNER


@kernel(inline=True)
def _sort_places(move: Ints, first: int, second: int, third: int) -> None:
    low, high = min(first, second, third), max(first, second, third)
    move[0], move[1], move[2] = low, first + second + third - low - high, high


@kernel
def _apply(order: Ints, kind: int, move: Ints) -> None:
    first, second, third = move[0], move[1], move[2]
    if kind == _SWAP:
        order[first], order[second] = order[second], order[first]
    elif kind == _SHIFT:
        element, step = order[first], 1 if second > first else -1
        for place in range(first, second, step):
            order[place] = order[place + step]
        order[second] = element
    elif _is_reversal(kind):
        reverse_stretch(order, first, second - 1)
    else:
        reverse_stretch(order, first, second - 1)
        reverse_stretch(order, second, third - 1)
        reverse_stretch(order, first, third - 1)


class OrderMoves(Neighbourhood):
    places: Screen
    precedences: Screen
    edges: Screen
    arcs: Screen
    edge_error: float  # of `edges` on exchanges, which both it and `arcs` learn
    partners: IntRows
    positions: Ints  # by element, in the current order
    cursor: int
    partner_worth: float
    scratch: IntRows

    scratch_fields = ("scratch",)
    has_rival_kinds = True

    def __init__(self, space: Permutation) -> None:
        size = space.elements
        super().__init__(
            space,
            priors=np.array(_PRIORS),
            gauges=np.array([_SWAP_HEAT, 1.0, *[min(max(size / _SHORT_TOUR, 1.0), _MOST_TOUR_HEAT)] * 4]),
            can_repeat=True,
            places=Screen(size * size, 4, size),
            precedences=Screen(size * size, size, size),
            edges=Screen(size * size, 6, size),
            arcs=Screen(size * size, 6, size),
            partners=(np.arange(size)[:, None] + 1 + np.arange(_PARTNERS) % (size - 1)) % size,
            positions=np.zeros(size, np.int64),
            partner_worth=max(1.0, _PARTNER_WORTH * size),
            scratch=np.zeros((5, size), np.int64),
        )

    @kernel(inline=True)
    def _is_directed(self) -> bool:
        return self.arcs.error < self.edge_error

    @kernel
    def propose(self, genes: Ints, kind: int, move: Ints, sieve: Sieve) -> None:
        move[2] = 0
        if kind == _SWAP:
            self._find_swap(genes, move, sieve)
        elif kind == _SHIFT:
            self._find_shift(genes, move, sieve)
        else:
            self._find_links(genes, kind, move, sieve)
        for place in range(_ELEMENTS):
            move[_ELEMENTS + place] = genes[min(move[place], len(genes) - 1)]
        _apply(genes, kind, move)

    @kernel
    def _find_swap(self, order: Ints, move: Ints, sieve: Sieve) -> None:
        size = len(order)
        while True:
            move[0], other = sieve.rng.below(size), sieve.rng.below(size - 1)
            move[1] = other + (other >= move[0])
            self._describe_swap(order, move)
            sieve.draws_left -= 1
            if self.places.passes(sieve, 1.0):
                return

    @kernel(inline=True)
    def _describe_swap(self, order: Ints, move: Ints) -> None:
        first, second, size = move[0], move[1], len(order)
        self.places.add(first * size + order[second], 1.0)
        self.places.add(second * size + order[first], 1.0)
        self.places.add(first * size + order[first], -1.0)
        self.places.add(second * size + order[second], -1.0)

    @kernel
    def _find_shift(self, order: Ints, move: Ints, sieve: Sieve) -> None:
        """One walk along the order forecasts all shifts of an element. Take any that clears one bar."""
        size, screen, targets = len(order), self.precedences, self.scratch[0]
        while True:
            source, count = sieve.rng.below(size), 0
            element, (bar, allowance) = order[source], sieve.draw()
            step = 1 if sieve.rng.below(size - 1) >= source else -1
            rise = variance = 0.0
            reach = size - 1 - source if step > 0 else source
            for place in range(source + step, source + step * (reach + 1), step):
                other = order[place]
                feature = link_feature(element, other, size, False)
                rise += screen.weight(feature) * (step if other < element else -step)
                variance += screen.variance(feature, sieve.clock)
                targets[count] = place
                count += (rise - bar) * abs(rise - bar) <= allowance * variance
            sieve.draws_left -= 2 + reach // 3
            if count or sieve.draws_left <= 0:
                target = (
                    targets[sieve.rng.below(count)] if count else source + step * (1 + sieve.rng.below(reach))
                )
                move[0], move[1] = source, target
                sieve.bar, sieve.worth = bar, 1.0
                sieve.skipped += reach / max(1, count) - 1.0
                return
            sieve.skipped += reach

    @kernel
    def _find_links(self, order: Ints, kind: int, move: Ints, sieve: Sieve) -> None:
        is_directed = self._is_directed() and not _is_reversal(kind)
        screen = self.arcs if is_directed else self.edges
        worth = self.partner_worth if kind >= _REVERSE_TO_PARTNER else 1.0
        while True:
            sieve.draws_left -= 2
            if self._draw_cuts(order, kind, move, sieve.rng):
                self._describe_links(order, kind, move, screen, is_directed)
                if screen.passes(sieve, worth):
                    return
            elif sieve.draws_left <= 0:
                kind = _REVERSE if _is_reversal(kind) else _EXCHANGE

    @kernel(inline=True)
    def _draw_cuts(self, order: Ints, kind: int, move: Ints, rng: Rng) -> bool:
        """Choose where to cut the order, and return whether those places make a move."""
        size = len(order)
        first = rng.below(size)
        second = rng.below(size) if kind < _REVERSE_TO_PARTNER else self._partner_place(order, first, rng)
        if _is_reversal(kind):
            side = rng.below(2)
            move[0], move[1] = min(first, second) + side, max(first, second) + side
            return 1 < move[1] - move[0] < size - 1
        first = first + 1 if first + 1 < size else 0
        if rng.below(2):
            third = second + 1 + rng.below(_LONGEST_CARRIED)
            third -= size * (third >= size)
        elif kind == _EXCHANGE:
            third = rng.below(size)
        else:
            third = self._partner_place(order, second - 1, rng)
        _sort_places(move, first, second, third)
        # The new links are those that were meant only if the cuts come in this order around the tour.
        return (first < second) + (second < third) + (third < first) == 2

    @kernel(inline=True)
    def _partner_place(self, order: Ints, place: int, rng: Rng) -> int:
        """Where a partner of this place's element is. To find new ones, it may be a partner's partner."""
        partner = self.partners[order[place], rng.below(_PARTNERS)]
        if rng.random() < _EXPLORING:
            partner = self.partners[partner, rng.below(_PARTNERS)]
        return self.positions[partner]

    @kernel(inline=True)
    def _describe_links(self, order: Ints, kind: int, move: Ints, screen: Screen, is_directed: bool) -> None:
        size, first, second, third = len(order), move[0], move[1], move[2]
        before, head, tail = order[first - 1], order[first], order[second - 1]
        after = order[second if second < size else 0]
        screen.add(link_feature(before, head, size, is_directed), -1.0)
        screen.add(link_feature(tail, after, size, is_directed), -1.0)
        if _is_reversal(kind):
            screen.add(link_feature(before, tail, size, is_directed), 1.0)
            screen.add(link_feature(head, after, size, is_directed), 1.0)
        else:
            screen.add(link_feature(order[third - 1], order[third], size, is_directed), -1.0)
            screen.add(link_feature(before, after, size, is_directed), 1.0)
            screen.add(link_feature(order[third - 1], head, size, is_directed), 1.0)
            screen.add(link_feature(tail, order[third], size, is_directed), 1.0)

    @kernel
    def teach(self, genes: Ints, kind: int, move: Ints, rise: float, sieve: Sieve) -> None:
        """The genes are those after the move, so the screens learn of the move that undoes it."""
        sieve.load_rise = -sieve.load_rise
        if kind == _SWAP:
            self._describe_swap(genes, move)
            self.places.fit(-rise, sieve)
        elif kind == _SHIFT:
            element, step = genes[move[1]], 1 if move[0] > move[1] else -1
            for place in range(move[1] + step, move[0] + step, step):
                other = genes[place]
                self.precedences.add(
                    link_feature(element, other, len(genes), False), step if other < element else -step
                )
            self.precedences.fit(-rise, sieve)
        else:
            self._teach_links(genes, kind, move, rise, sieve)

    @kernel
    def _teach_links(self, order: Ints, kind: int, move: Ints, rise: float, sieve: Sieve) -> None:
        undoing, cuts = self.scratch[0, :_ELEMENTS], 2 if _is_reversal(kind) else 3
        undoing[0], undoing[1], undoing[2] = (
            move[0],
            move[1] if cuts == 2 else move[0] + move[2] - move[1],
            move[2],
        )
        for is_directed in range(cuts - 1):
            screen = self.arcs if is_directed else self.edges
            self._describe_links(order, kind, undoing, screen, is_directed == 1)
            error = screen.fit(-rise, sieve)
            if cuts == 3 and not is_directed:
                self.edge_error += CALIBRATION_RATE * (error - self.edge_error)
        directed = self._is_directed()
        for cut in undoing[:cuts]:
            first, second = order[cut - 1], order[cut if cut < len(order) else 0]
            self._offer_partner(first, second, directed)
            if not directed:
                self._offer_partner(second, first, directed)

    @kernel
    def _offer_partner(self, element: int, other: int, is_directed: bool) -> None:
        partners, screen, size = (
            self.partners[element],
            self.arcs if is_directed else self.edges,
            len(self.partners),
        )
        worst, most = -1, screen.weight(link_feature(element, other, size, is_directed))
        for index in range(_PARTNERS):
            if partners[index] == other:
                return
        for index in range(_PARTNERS):
            weight = screen.weight(link_feature(element, partners[index], size, is_directed))
            if weight > most:
                worst, most = index, weight
        if worst >= 0:
            partners[worst] = other

    @kernel
    def repeat(self, genes: Ints, kind: int, move: Ints) -> None:
        """The move goes by where its elements are now."""
        places = self.scratch[0, :_ELEMENTS]
        for place in range(len(genes)):
            for index in range(_ELEMENTS):
                if genes[place] == move[_ELEMENTS + index]:
                    places[index] = place
        if _is_reversal(kind):
            places[0], places[1] = min(places[0], places[1]), max(places[0], places[1])
        elif kind > _SHIFT:
            _sort_places(places, places[0], places[1], places[2])
        _apply(genes, kind, places)

    @kernel
    def follow(self, before: Ints, after: Ints) -> None:
        for place in range(len(after)):
            self.positions[np.uint64(after[place])] = place

    @kernel
    def cross(self, mother: Ints, father: Ints, child: Ints, kind: int, rng: Rng) -> None:
        if kind == _SWAP:
            cross_places(mother, father, child, self.scratch[0], rng)
        elif kind == _SHIFT:
            cross_precedence(mother, father, child, self.scratch[0], rng)
        else:
            is_directed = self._is_directed()
            cross_links(
                mother,
                father,
                child,
                self.scratch,
                self.arcs if is_directed else self.edges,
                is_directed,
                rng,
            )

    @kernel
    def distance(self, first: Ints, second: Ints) -> float:
        """The sum of how far the elements have moved and how many have lost their neighbours."""
        size, places = len(first), self.scratch[0]
        for place in range(size):
            places[first[place]] = place
        moved = parted = 0
        for place in range(size):
            moved += abs(places[second[place]] - place)
            parted += place > 0 and abs(places[second[place]] - places[second[place - 1]]) != 1
        return 3.0 * moved / size + 0.5 * parted
