"""Evaluations that the engine makes for itself, in a turn after the islands'.

They are the user's starting points, the repeats that notice and measure noise, and what fills a batch.
"""

import math
from typing import Any

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.budget import REACHED_TARGET, RUNNING, UNLIMITED
from skerry.engine.coding import Space
from skerry.engine.noise import ENOUGH_DRAWS, Contest, MeasuredSolution
from skerry.engine.python_island import Evaluated, PythonIsland
from skerry.engine.seeding import genomes_of, seed_islands

_FIRST_PROBE = 20  # evaluations, after which the best point is repeated
_LEAST_BUDGET = 10  # a smaller one is not probed
_SECOND_PROBE_BUDGET = 200  # noise in whole steps can repeat a cost, so a budget this large is probed again
_MOST_PROBES = 4  # where real variables give costs in steps, as a count of errors does
_ROUNDING = 1e-12  # costs that differ by less than this share, as sums on threads do, are the same
_INTERIM_SHARE, _INTERIM_GROWTH = 0.03, 1.5  # contests along the way, for a run that is cut short
_FINAL_SHARE, _FEWEST, _MOST = 0.06, 4, 2000  # the evaluations of the last contest
_CONTENDERS = 8
_FILLING_ATTEMPTS = 100


class Errands(PythonIsland):
    """Its trials are points as they stand, not decoded from their genomes."""

    def __init__(self, space: Space, starts: np.ndarray, width: int, checks_noise: bool) -> None:
        super().__init__(space, width * math.ceil(max(32, min(len(starts), 4096)) / width), 1)
        self._space, self._checks_noise = space, checks_noise
        self.starts = starts  # those still to evaluate, as words
        self.probes: list[int] = []  # when the best point is to be repeated
        self.probes_made, self.probed_cost = 0, math.nan
        self.contest: Contest | None = None
        self.last_contest: Contest | None = None  # that has measured its winner
        self.contest_due = self.contested_at = 0
        self.is_concluding = self.is_near_target = False

    def attach(self, archipelago: Archipelago) -> None:
        self._archipelago, self._turns, self._budget = archipelago, archipelago.turns, archipelago.budget
        self._turns.is_held = len(self.starts) > 0
        if self._checks_noise and (deviation := self._known_noise()):
            self._find_noise(deviation)
        self.reopen()

    def reopen(self) -> None:
        """Go on under these limits, which may be other than before."""
        self.is_concluding, most = False, min(self._budget.most, self._budget.total + 1)
        if self._checks_noise and not self.noise and self._budget.most >= _LEAST_BUDGET:
            due = [min(_FIRST_PROBE, most // 5, self._turns.until // 4)]
            if most >= _SECOND_PROBE_BUDGET and not self._budget.is_exhaustive:
                due.append(min(4 * most // 5, self._turns.until // 2))
            self.probes += due[self.probes_made + len(self.probes) :]
        self._keep_reserve()
        self._schedule()

    def _known_noise(self) -> float:
        """The standard deviation that points show which are among the known ones more than once."""
        record = self.record
        firsts = [record.find(point) for point in record.points[: record.known]]
        costs, again = record.costs[firsts], record.costs[: record.known]
        differ = np.isfinite(costs) & np.isfinite(again) & ~np.isclose(costs, again, _ROUNDING, 0)
        return float(np.sqrt(np.mean((costs[differ] - again[differ]) ** 2) / 2)) if differ.any() else 0.0

    def hurry(self) -> None:
        """Time is nearly up, so hold a contest now."""
        self.contest_due = self._turns.errand_due = 0

    def believed_best(self) -> MeasuredSolution | None:
        """None unless the objective is noisy."""
        contests = (contest.winner(self.noise) for contest in (self.contest, self.last_contest) if contest)
        return next(filter(None, contests), None)

    def _ask(self) -> None:
        turns, self.trials.size = self._turns, 0
        is_last = all(state.verdict != RUNNING for state in self._archipelago.islands)
        if len(self.starts):
            points = self.starts[: self._room()]
            self.starts = self.starts[len(points) :] if len(points) else self.starts[:0]
            turns.is_held = len(points) > 0
            if turns.is_held:
                self._add_trials(genomes_of(self._space, points), points)
        elif self.noise:
            self._ask_contest(is_last)
        elif self.probes and self._room() and (is_last or turns.released >= self.probes[0]):
            self._ask_probe(is_last)
        if not is_last:
            self._fill(min(self._room(), -(turns.released + self.trials.size) % turns.width))
        self._schedule()

    def _room(self) -> int:
        room = min(len(self.trials.costs), self._budget.most - self._turns.released) - self.trials.size
        return max(0, room)

    def _add_trials(self, genomes: np.ndarray, points: np.ndarray) -> None:
        rows = slice(self.trials.size, self.trials.size + len(points))
        self.trials.genomes[rows], self.trials.points[rows], self.trials.size = genomes, points, rows.stop

    def _schedule(self) -> None:
        due = self.probes[0] if self.probes else UNLIMITED
        if self.noise:
            due = 0 if self.contest else self.contest_due
        self._turns.errand_due = 0 if self._turns.is_held else due

    def _ask_probe(self, is_last: bool) -> None:
        rows = self._ranked_rows()
        rows = rows[np.isfinite(self.record.costs[rows]) & (rows >= self.record.known)]
        # Noise that grows with the cost leaves a cost of 0 as it is.
        rows = rows[np.argsort(self.record.costs[rows] == 0, kind="stable")[:1]]
        # A run that has passed its first probe and ends early needs no second one.
        if len(rows) and not (is_last and self.probes_made and self.probes[0]):
            self._add_trials(self.record.genomes[rows], self.record.points[rows])
            self.probed_cost = float(self.record.costs[rows[0]])
            del self.probes[0]
            self.probes_made += 1
        elif is_last:
            self.probes = []
        else:
            self.probes[0] = max(self.probes[0], 5 * self._turns.released // 4)

    def _ranked_rows(self) -> np.ndarray:
        """The best few of the record's shared rows."""
        record = self.record
        rows = np.flatnonzero(record.is_settled[: record.shared])
        costs, violations = record.costs[rows], record.violations[rows]
        if len(rows) > 8 * _CONTENDERS:
            keys = violations if violations.all() else np.where(violations > 0, np.inf, costs)
            near = np.flatnonzero(keys <= np.partition(keys, 8 * _CONTENDERS)[8 * _CONTENDERS])
            rows, costs, violations = rows[near], costs[near], violations[near]
        return rows[np.lexsort((costs, violations))]

    def _ask_contest(self, is_last: bool) -> None:
        turns, left = self._turns, self._budget.most - self._turns.released
        if is_last and not self.is_concluding:
            self.is_concluding = True
            # Trying each solution once has settled nothing, so the contest gets what is left.
            size = _MOST if self._budget.is_exhaustive else self._final_size(turns.released)
            self._hold_contest(left if left <= turns.reserve else min(left, size))
        elif not is_last and not self.contest and turns.released >= self.contest_due:
            size = max(_FEWEST // 2, int(_INTERIM_SHARE * (turns.released - self.contested_at)))
            size = max(size, 3 * ENOUGH_DRAWS * self.is_near_target)
            self._hold_contest(min(size, _MOST, left - turns.reserve))
        if self.contest:
            wanted = min(self.contest.wanted(), len(self.trials.costs) - turns.width + 1)
            count = min(self._room(), wanted + -(turns.released + wanted) % turns.width)
            rows = self.contest.ask(count)
            self._add_trials(self.contest.genomes[rows], self.contest.points[rows])

    def _final_size(self, evaluations: int) -> int:
        size = min(_MOST, max(_FEWEST, int(_FINAL_SHARE * evaluations), int(math.sqrt(evaluations))))
        return max(size, 2 * self._turns.width) if self._turns.width > 1 else size

    def _hold_contest(self, evaluations: int) -> None:
        """Among the islands' recommendations, the last winner, and the lowest costs in the record."""
        self.contested_at = self._turns.released
        self.contest_due = int(_INTERIM_GROWTH * self.contested_at) + _FIRST_PROBE
        if evaluations <= 0:
            return
        islands = self._archipelago.islands
        views = [state.island.recommended for state in islands if state.island.recommended.size]
        genomes = [view.genomes[0] for view in sorted(views, key=lambda view: view.costs[0])]
        entries = [(genome, self._decode(genome)) for genome in genomes]
        favoured = len({point.tobytes() for _, point in entries})
        if last := self.last_contest:
            entries.append((last.genomes[last.alive[0]], last.points[last.alive[0]]))
        bests = sorted((state for state in islands if state.best.size), key=lambda state: state.best.costs[0])
        rows: Any = (
            self._ranked_rows()[: 8 * _CONTENDERS] if self.record.shared < len(self.record.genomes) else []
        )
        entries += [(self.record.genomes[row], self.record.points[row]) for row in rows]
        entries += [
            (state.island.population.genomes[0], self._decode(state.island.population.genomes[0]))
            for state in bests
            if state.island.population.size
        ]
        distinct = {point.tobytes(): (genome, point) for genome, point in entries}
        kept, points = zip(*list(distinct.values())[: max(_CONTENDERS, favoured)])
        self.contest = Contest(np.array(kept), np.array(points), favoured, evaluations)

    def _decode(self, genome: np.ndarray) -> np.ndarray:
        points = np.zeros((1, self._space.dimension), np.int64)
        self.coding.decode(genome[None], points)
        return points[0]

    def _fill(self, count: int) -> None:
        """New points near the best ones."""
        if count == 0:
            return
        trials, genomes, best = self.trials, self.record.genomes, self._ranked_rows()[:_CONTENDERS]
        if self._archipelago.has_front:
            front = self._archipelago.front
            genomes, best = front.genomes, front.order[: front.size]
        taken = {point.tobytes() for point in trials.points[: trials.size]}
        for _ in range(count):
            genome = genomes[self.random.choice(best)].copy() if len(best) else trials.genomes[0].copy()
            for attempt in range(_FILLING_ATTEMPTS):
                is_near = len(best) and attempt < _FILLING_ATTEMPTS // 4
                (self.operators.mutate if is_near else self.operators.randomize)(genome, self.rng)
                point = self._decode(genome)
                if self.record.find(point) < 0 and point.tobytes() not in taken:
                    taken.add(point.tobytes())
                    self._add_trials(genome[None], point[None])
                    break

    def learn(self, trials: Evaluated) -> None:
        if self._turns.is_held:
            seed_islands(self._archipelago)
            self._turns.is_held = len(self.starts) > 0
        elif self.contest and self.contest.asked:
            self._learn_contest(self.contest, trials)
        elif not math.isnan(self.probed_cost):
            self._learn_probe(trials)
        self._schedule()

    def _has_steps(self) -> bool:
        """Whether other points share their costs among the first, which are far apart."""
        record = self.record
        first = slice(record.known, min(record.shared, record.known + _FIRST_PROBE))
        costs = record.costs[first][record.is_settled[first]]
        costs, is_real = costs[np.isfinite(costs)], not np.all(getattr(self._space, "integer", True))
        return is_real and len(np.unique(costs)) < len(costs) - 1

    def _learn_probe(self, trials: Evaluated) -> None:
        first, again, self.probed_cost = self.probed_cost, float(trials.costs[0]), math.nan
        if not math.isfinite(again) or math.isclose(first, again, rel_tol=_ROUNDING):
            if not math.isfinite(again) and self.probes_made < 2 * _MOST_PROBES:  # That shows nothing.
                self.probes.insert(0, 0)
            elif self._has_steps() and self.probes_made < _MOST_PROBES:
                self.probes = sorted([*self.probes, 3 * self._turns.released // 2])
            return
        self._find_noise(abs(first - again) / math.sqrt(2))
        self.last_contest = Contest(trials.genomes[:1].view(np.int64), self.trials.points[:1].copy(), 0, 1)
        self.last_contest.ask(1)
        self.last_contest.tell(trials.costs, trials.violations, self.noise)

    def _find_noise(self, deviation: float) -> None:
        self._set_noise(deviation)
        self.probes, self._turns.until = [], UNLIMITED
        self._keep_reserve()
        for state in self._archipelago.islands:
            if state.verdict == REACHED_TARGET:  # by a draw that may have been lucky
                state.verdict = RUNNING

    def _keep_reserve(self) -> None:
        self._turns.reserve = self._final_size(self._budget.most) if self.noise else 0

    def _learn_contest(self, contest: Contest, trials: Evaluated) -> None:
        contest.tell(trials.costs, trials.violations, self.noise)
        contest.asked = []
        if contest.left > 0:
            return
        # The estimate follows the noise as the search moves, and the more so the more draws there are.
        weight = (contest.draws - 1) / (contest.draws + 2) if contest.deviation() else 0.0
        self._set_noise(
            math.hypot(math.sqrt(weight) * contest.deviation(), math.sqrt(1 - weight) * self.noise)
        )
        self.contest = None
        if winner := contest.winner(self.noise):
            self.last_contest = contest
            # Every contest is another chance to be lucky, so the run ends early only on firm evidence.
            self.is_near_target = self._budget.is_met_by(
                winner.cost + winner.standard_error, winner.violation
            )
            if contest.draws < ENOUGH_DRAWS:
                self.contest_due = 0 if self.is_near_target else self.contest_due
            elif self._budget.is_met_by(winner.cost + 3 * winner.standard_error, winner.violation):
                self._turns.reserve, self.is_concluding = UNLIMITED, True

    def _set_noise(self, deviation: float) -> None:
        for state in self._archipelago.states:
            state.island.notice_noise(deviation)
