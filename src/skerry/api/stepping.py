"""Handing out points and taking back their costs, in any order."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from skerry.backends.joint import JointBatch
from skerry.checkpoints.saved import SavedRun
from skerry.checkpoints.state import capture, rebuild
from skerry.engine import outside
from skerry.engine.assembly import Assembly
from skerry.engine.budget import BARREN, EXHAUSTED, OUT_OF_EVALUATIONS, RUNNING
from skerry.engine.evaluation import Constraints
from skerry.engine.plan import Method, Problem
from skerry.engine.python_island import strategy_errors
from skerry.engine.record import KNOWN, RecordRows
from skerry.engine.standing import evaluations_of
from skerry.results.findings import Findings
from skerry.strategies.pareto.auto import AutoPareto

_SPARE = -1  # in place of an island
_SPARE_WIDTH = 8
_SPARE_KNOWLEDGE = 500  # the best evaluations, from which spare points are found
_SPARE_ATTEMPTS = 4
_PATIENCE = 30  # answers to later questions, beyond those of four rounds, before an island stops waiting


class Handout(NamedTuple):
    """Points, and where their costs belong."""

    points: np.ndarray  # as words
    islands: np.ndarray
    rows: np.ndarray

    def take(self, rows: Any) -> "Handout":
        return Handout(*(column[rows] for column in self))


class _Question(NamedTuple):
    island: int
    row: int
    told_before: int


class Stepper:
    """The islands' trials go out first. While all of those are out, spare points take their place.

    Spare points are the first trials of another search, which starts from the record.
    """

    def __init__(
        self, problem: Problem, method: Method, seed: int, target: float | None, saved: SavedRun | None = None
    ) -> None:
        settings: dict[str, Any] = {"target": target, "stop_when_stalled": problem.max_evals is None}
        if saved:
            self.assembly = rebuild(saved, problem, method, **settings)
        else:
            self.assembly = Assembly.of(problem, method, method.plan(problem), seed=seed, **settings)
        self._archipelago, self._target = self.assembly.archipelago, target
        states = self._archipelago.states
        self._batch = JointBatch(self._archipelago, states)
        self._is_out = np.zeros((len(states), max(len(state.island.trials.costs) for state in states)), bool)
        self._questions: dict[bytes, list[_Question]] = {}
        self._unlisted: Handout | None = None  # The usual answer is to all of the last handout at once.
        self._spares, self._spares_until, self._searches = (
            np.zeros((0, problem.space.dimension), np.int64),
            0,
            0,
        )
        self.told = self.outstanding = self._most_outstanding = 0
        self._ready: Handout | None = None
        self._has_withdrawn = False
        self._is_searching = True  # some island has trials, out or not

    def __getstate__(self) -> Any:
        assembly, problem = self.assembly, self.assembly.problem
        constraints = {name: getattr(problem.constraints, name) for name in ("equality", "tolerance")}
        own = {
            name: value
            for name, value in vars(self).items()
            if name not in ("assembly", "_archipelago", "_batch")
        }
        return (
            vars(problem) | {"constraints": constraints},
            assembly.method,
            capture(assembly, 0.0, problem.max_evals),
            own,
        )

    def __setstate__(self, state: Any) -> None:
        fields, method, saved, own = state
        problem = Problem(**fields | {"constraints": Constraints(**fields["constraints"])})
        Stepper.__init__(self, problem, method, saved.header.seed, own["_target"], saved)
        vars(self).update(own)

    @property
    def _left(self) -> float:
        return (self.assembly.problem.max_evals or math.inf) - self.told - self.outstanding

    @property
    def is_done(self) -> bool:
        return not self.outstanding and (self._left <= 0 or not len(self._pending().points))

    def findings(self) -> Findings:
        self._pending()  # so that the islands have taken in all that they can
        findings = Findings.of(self._archipelago, self.assembly.problem.space)
        if findings.verdict == EXHAUSTED and self._has_withdrawn:
            return dataclasses.replace(findings, verdict=BARREN)
        is_spent = findings.verdict == RUNNING and self.is_done
        return dataclasses.replace(findings, verdict=OUT_OF_EVALUATIONS) if is_spent else findings

    def _pending(self) -> Handout:
        """The islands' trials that have not gone out."""
        if self._ready is None:
            batch = self._batch
            with strategy_errors(state.island for state in self._archipelago.states):
                while not batch.advance_all():
                    pass
            listed = Handout(batch.points, batch.islands, batch.rows).take(slice(size := batch.gather()))
            self._ready, self._is_searching = (
                listed.take(~self._is_out[listed.islands, listed.rows]),
                size > 0,
            )
            if any(each.island == _SPARE for asked in self._questions.values() for each in asked):
                self._ready = self._ready.take(
                    np.array([not self._adopts(*row) for row in zip(*self._ready)], bool)
                )
        return self._ready

    def _adopts(self, point: np.ndarray, island: int, row: int) -> bool:
        """Whether a trial is out already, as a spare point."""
        asked = self._questions.get(point.tobytes())
        if not asked or asked[0].island != _SPARE:
            return False
        asked[0], self._is_out[island, row] = asked[0]._replace(island=island, row=row), True
        outside.charge(self._archipelago, -1)
        return True

    def ask(self, count: int | None) -> Handout:
        """With no count, all that the islands have ready. Fewer come only at the end of the run."""
        self._list_questions()
        self._stop_waiting()
        ready = self._pending()
        wanted = int(min(self._left, (len(ready.points) or 1) if count is None else count))
        handout, self._ready = ready.take(slice(max(0, wanted))), ready.take(slice(max(0, wanted), None))
        self._is_out[handout.islands, handout.rows] = True
        if len(handout.points) < wanted and self._is_searching:
            spares = self._take_spares(wanted - len(handout.points), handout.points)
            outside.charge(self._archipelago, len(spares))
            nowhere = np.full(len(spares), _SPARE)
            handout = Handout(*map(np.concatenate, zip(handout, (spares, nowhere, nowhere))))
        self._unlisted, self.outstanding = handout, self.outstanding + len(handout.points)
        self._most_outstanding = max(self._most_outstanding, len(handout.points))
        return handout

    def _list_questions(self) -> None:
        for point, island, row in zip(*self._unlisted) if self._unlisted else ():
            self._questions.setdefault(point.tobytes(), []).append(
                _Question(int(island), int(row), self.told)
            )
        self._unlisted = None

    def _stop_waiting(self) -> None:
        """A trial that is lost must not hold up the islands for ever. If it comes later, it is a spare."""
        oldest = self.told - _PATIENCE - 4 * max(self._most_outstanding, self.outstanding)
        for asked in self._questions.values():
            for place, question in enumerate(asked):
                if question.told_before < oldest and question.island != _SPARE:
                    self._give_up(question)
                    asked[place] = question._replace(island=_SPARE)

    def _give_up(self, question: _Question) -> None:
        outside.give_up(self._archipelago, self._archipelago.states[question.island], question.row)
        self._is_out[question.island, question.row], self._ready = False, None

    def withdraw(self, point: np.ndarray) -> None:
        """A point that was handed out will not be evaluated."""
        self._list_questions()
        if question := self._pop_question(point):
            if question.island != _SPARE:
                self._give_up(question)
                outside.refund(self._archipelago, self._archipelago.states[question.island])
            else:
                outside.charge(self._archipelago, -1)
            self.outstanding, self._has_withdrawn = self.outstanding - 1, True

    def _pop_changed(self, point: np.ndarray, asked: np.ndarray | None) -> _Question | None:
        """The question that a point answers, if it is a candidate that the user has rounded or repaired.

        That is the nearest one, if it is all but the same; or else the one that was `asked` in its place.
        """
        space, out = self.assembly.plan.space, list(self._questions)
        if not out:
            return None
        points: np.ndarray = np.frombuffer(b"".join(out), space.dtype).reshape(len(out), -1)
        gaps = space.separation(points, point.view(space.dtype))
        if gaps.min() < space.resolution and (asked is None or asked.tobytes() not in self._questions):
            asked = points[gaps.argmin()]
        question = None if asked is None else self._pop_question(asked)
        if question and question.island != _SPARE:
            outside.substitute(
                self._archipelago, space, self._archipelago.states[question.island], question.row, point
            )
        return question

    def _pop_question(self, point: np.ndarray) -> _Question | None:
        asked = self._questions.get(key := point.tobytes())
        if asked and len(asked) == 1:
            del self._questions[key]
        return asked.pop(0) if asked else None

    def tell(self, points: np.ndarray, costs: np.ndarray, residuals: np.ndarray) -> None:
        if self._unlisted and not self._questions and np.array_equal(points, self._unlisted.points):
            (_, islands, rows), unasked, self._unlisted = self._unlisted, 0, None
        else:
            is_answer = self._unlisted and len(self._unlisted.points) == len(points) > 1
            asked: Any = self._unlisted.points if self._unlisted and is_answer else [None] * len(points)
            self._list_questions()
            found = [self._pop_question(point) for point in points]
            found = [each or self._pop_changed(*pair) for each, *pair in zip(found, points, asked)]
            islands, rows = (
                np.array([each[:2] if each else (_SPARE, 0) for each in found], int).reshape(-1, 2).T
            )
            unasked = found.count(None)
        record = self._archipelago.record
        if (needed := len(record.rows().costs) + len(self._batch.costs) + len(points)) > len(record.costs):
            record.enlarge(2 * needed)  # More may be told than was budgeted.
        self.told, self.outstanding = self.told + len(points), self.outstanding - len(points) + unasked
        is_own, batch = islands != _SPARE, self._batch
        own = slice(int(is_own.sum()))
        batch.islands[own], batch.rows[own] = islands[is_own], rows[is_own]
        batch.costs[own], batch.residuals[own] = costs[is_own], residuals[is_own]
        batch.hand_back(own.stop)
        self._is_out[islands[is_own], rows[is_own]], self._ready = False, None
        if own.stop < len(points):
            outside.charge(self._archipelago, unasked)
            others = points[~is_own], costs[~is_own], residuals[~is_own]
            outside.take_in(self._archipelago, self.assembly.plan.space, *others)

    def _take_spares(self, count: int, going_out: np.ndarray) -> np.ndarray:
        record, out = self._archipelago.record, {*self._questions, *map(np.ndarray.tobytes, going_out)}
        chosen: list[np.ndarray] = []
        self._spares = self._spares if self.told < self._spares_until else self._spares[:0]
        for attempt in range(_SPARE_ATTEMPTS + count):
            while len(self._spares) and len(chosen) < count:
                point, self._spares = self._spares[0], self._spares[1:]
                if point.tobytes() not in out and record.find(point) < 0:
                    chosen.append(point)
                    out.add(point.tobytes())
            if len(chosen) == count:
                break
            self._spares = self._search_afresh(count - len(chosen), out if attempt > 1 else set())
            self._spares_until = self.told + max(_SPARE_WIDTH, self.told // 10)
        return np.array(chosen, np.int64).reshape(-1, going_out.shape[1])

    def _search_afresh(self, count: int, avoided: set[bytes]) -> np.ndarray:
        assembly, record, problem = self.assembly, self._archipelago.record, self.assembly.problem
        rows = RecordRows.join([record.rows().take(slice(record.known)), evaluations_of(self._archipelago)])
        best, method = rows.take(rows.ranking()[:_SPARE_KNOWLEDGE]), assembly.method
        if problem.objectives:
            from skerry.results.sifting import sift

            best = sift([rows], len(problem.objectives), _SPARE_KNOWLEDGE)[0]
            # The islands that aim would begin afresh, where the one that fills goes on from the front.
            method = AutoPareto(strategies=()) if isinstance(method, AutoPareto) else method
        known = [
            best,
            *(_as_failed(point, rows) for point in sorted(avoided)),
        ]
        rows = RecordRows.join(known)
        rows = rows._replace(islands=np.full_like(rows.islands, KNOWN))
        width = max(count, _SPARE_WIDTH) if hasattr(assembly.method, "parallel") else 1
        budget = problem.max_evals and max(2 * width, problem.max_evals - self.told)
        bare = dataclasses.replace(
            problem, start=None, starts=None, known=None, max_evals=budget, width=min(width, 4096)
        )
        self._searches += 1
        seed = int(np.random.SeedSequence(assembly.seed, spawn_key=[self._searches]).generate_state(1)[0])
        return Stepper(bare.knowing(rows if len(rows.costs) else None), method, seed, None)._pending().points


def _as_failed(point: bytes, like: RecordRows) -> RecordRows:
    worst, origin = np.full(1, np.inf), (np.zeros(1, np.int32), np.zeros(1, np.int64))
    return RecordRows(
        np.frombuffer(point, np.int64)[None],
        worst,
        worst,
        np.full((1, like.residuals.shape[1]), np.nan),
        *origin,
    )
