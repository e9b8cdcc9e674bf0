"""Reading a result off an archipelago."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.engine.archipelago import Archipelago
from skerry.engine.assembly import Assembly
from skerry.engine.budget import BARREN, EXHAUSTED, OUT_OF_EVALUATIONS, REACHED_TARGET, RUNNING, STALLED
from skerry.engine.coding import Space
from skerry.engine.history import COLUMNS
from skerry.engine.island_state import IslandState
from skerry.engine.record import RecordRows
from skerry.engine.standing import Best, best_of, counts_of, evaluations_of, members_of
from skerry.results.evaluations import Evaluations
from skerry.results.result import Alternative, History, Result

_MOST_ALTERNATIVES = 10
_CANDIDATES_PER_ISLAND = 8
_VERDICTS = {
    RUNNING: "is not finished",
    OUT_OF_EVALUATIONS: "used all evaluations",
    REACHED_TARGET: "reached the target",
    STALLED: "stopped improving: the last part of the run found nothing better",
    EXHAUSTED: "tried every solution",
    BARREN: "found no solution left to try",
}
_FRONT_VERDICTS = _VERDICTS | {STALLED: "stopped improving: the front has stopped moving"}


@dataclass(frozen=True)
class Findings:
    """What a run has found, in plain numbers. Unlike the user's own objects, these can pass between ranks."""

    best: Best
    verdict: int
    target: float | None
    nfev: int
    failures: int
    generations: int
    history: History
    rows: RecordRows
    causes: dict[bytes, str]
    alternatives: list[Alternative]  # with points for solutions
    front: tuple[RecordRows, bool] | None  # for several objectives, and whether it was thinned

    @classmethod
    def of(cls, archipelago: Archipelago, space: Space) -> "Findings":
        """No kernel may be running."""
        islands, target = archipelago.islands, archipelago.budget.target
        for state in archipelago.states:
            state.book()
        best, (nfev, failures) = best_of(archipelago.states), counts_of(archipelago.states)
        # Under noise, the costs that islands hold are lucky draws.
        has_alternatives = (
            np.isfinite(best.cost) and not islands[0].island.noise and not archipelago.has_front
        )
        rows = evaluations_of(archipelago)
        return cls(
            best=best._replace(point=None if best.point is None else best.point.copy()),
            verdict=islands[0].verdict,
            target=None if target == -np.inf else target,
            nfev=nfev,
            failures=failures,
            generations=max(state.generations for state in islands),
            history=_history(islands),
            rows=rows,
            causes=archipelago.record.causes,
            alternatives=_alternatives(archipelago, best, space) if has_alternatives else [],
            front=_front(archipelago, rows, len(rows.costs) == nfev) if archipelago.has_front else None,
        )

    def result(
        self, assembly: Assembly, seconds: float, message: str | None = None, success: bool = True
    ) -> Result:
        """The message defaults to the islands' own verdict."""
        if self.front:
            return self._as_front(assembly, seconds, message or _FRONT_VERDICTS[self.verdict], success)
        space, best = assembly.problem.space, self.best
        has_number = best.point is not None and (self.failures < self.nfev or best.violation < np.inf)
        fun, violation = (best.cost, best.violation) if has_number else (np.nan, 0.0)
        message, complaint = message or _VERDICTS[self.verdict], _complaint(fun, violation)
        if best.point is not None and not complaint and (self.target is None or fun > self.target):
            complaint = space.doubt(best.point.view(space.dtype))
        if success and not complaint and self.target is not None:
            if fun + 2 * best.standard_error <= self.target:
                message = _VERDICTS[REACHED_TARGET]
            else:
                complaint = "the target was not reached"
        return Result(
            x=None if best.point is None else space.solution(best.point.view(space.dtype).copy()),
            fun=fun,
            fun_se=best.standard_error,
            success=success and not complaint,
            message=f"{message}; {complaint}" if complaint else message,
            violation=violation,
            alternatives=[
                Alternative(space.solution(each.x), each.fun, each.distance) for each in self.alternatives
            ],
            **self._facts(assembly, seconds),
        )

    def _as_front(self, assembly: Assembly, seconds: float, message: str, success: bool) -> Result:
        from skerry.results.front import Front  # which loads moocore

        assert self.front
        rows, thinned = self.front
        table = self._table(assembly, rows._replace(epochs=np.full(len(rows.costs), -1)))
        violation = float(rows.violations.max(initial=0.0))
        complaint = _complaint(0.0, violation) if len(table) else "no evaluation gave finite numbers"
        return Front(
            x=table.x,
            fun=table.fun,
            fun_se=0.0,
            success=success and not complaint,
            message=f"{message}; {complaint}" if complaint else message,
            violation=violation,
            alternatives=[],
            table=table,
            thinned=thinned,
            **self._facts(assembly, seconds),
        )

    def _table(self, assembly: Assembly, rows: RecordRows, omitted: int = 0) -> Evaluations:
        problem, islands = assembly.problem, len(self.history.strategies)
        return Evaluations(
            rows, self.causes, problem.space, problem.limits, islands, omitted, problem.objectives
        )

    def _facts(self, assembly: Assembly, seconds: float) -> dict[str, Any]:
        """What every result says of its run."""
        return {
            "space": assembly.problem.space,
            "max_evals": assembly.problem.max_evals,
            "target": self.target,
            "nfev": self.nfev,
            "nit": self.generations,
            "failures": self.failures,
            "migrants": int(self.history.migrants[-1].sum()),
            "messages": int(self.history.messages[-1].sum()),
            "parallel": assembly.problem.width,
            "history": self.history,
            "evaluations": self._table(assembly, self.rows, self.nfev - len(self.rows.costs)),
            "seed": assembly.seed,
            "method": assembly.method,
            "seconds": seconds,
        }


def _front(archipelago: Archipelago, rows: RecordRows, is_complete: bool) -> tuple[RecordRows, bool]:
    """From the record, as the archive lacks a gradient's probes. The archive adds what the record omits."""
    from skerry.results.sifting import sift

    record, front = archipelago.record, archipelago.front
    parts = [record.rows().take(slice(record.known)), rows]
    kept, is_thinned = sift(parts if is_complete else [*parts, members_of(archipelago)], len(front.values))
    return kept, is_thinned or (front.is_thinned and not is_complete)


def _complaint(fun: float, violation: float) -> str | None:
    if np.isnan(fun):
        return "no evaluation gave a number"
    if violation:
        return f"no feasible solution was found: the best misses the constraints by {violation:.3g}"
    return "the best cost is infinite" if fun == np.inf else None


def _history(states: list[IslandState]) -> History:
    stride = max(state.log.stride for state in states)
    logs = [state.log.rows[: state.log.size : stride // state.log.stride] for state in states]
    samples = min(map(len, logs))
    table = np.empty((len(COLUMNS), samples + 1, len(states)))
    for index, (state, rows) in enumerate(zip(states, logs)):
        state.write_log()
        table[:, :samples, index] = rows[:samples].T
        table[:, samples, index] = state.log.rows[state.log.size]
    traffic = np.column_stack([state.migrator.traffic for state in states])
    strategies = [
        type(state.island).__name__.removesuffix("Island").removeprefix("Aimed").removeprefix("Box").lower()
        for state in states
    ]
    return History(**dict(zip(COLUMNS, table)), traffic=traffic, strategies=strategies)


def _alternatives(archipelago: Archipelago, best: Best, space: Space) -> list[Alternative]:
    """The best feasible solutions that lie at least the space's `resolution` from all better ones."""
    states, starts = archipelago.islands, archipelago.starts
    candidates = [
        (float(group.costs[row]), group.genomes[row])
        for state in states
        for group in (state.best, state.island.archive, state.island.population)
        for row in range(min(group.size, _CANDIDATES_PER_ISLAND))
        if group.violations[row] == 0 and group.costs[row] < np.inf
    ]
    if not candidates or best.point is None:
        return []
    candidates.sort(key=lambda candidate: candidate[0])
    genomes = np.array([genome for _, genome in candidates])
    points: np.ndarray = np.empty((len(candidates), space.dimension), space.dtype)
    states[0].island.coding.decode(genomes, points.view(np.int64))
    for genome, point in zip(starts.genomes[: starts.size], starts.points):
        points[(genomes == genome).all(axis=1)] = point.view(space.dtype)
    chosen: list[np.ndarray] = [best.point.view(space.dtype)]
    alternatives = []
    for (cost, _), point in zip(candidates, points):
        gaps = space.separation(np.array(chosen), point)
        if gaps.min() >= space.resolution:
            chosen.append(point)
            alternatives.append(Alternative(point.copy(), cost, float(gaps[0])))
            if len(alternatives) == _MOST_ALTERNATIVES:
                break
    return alternatives
