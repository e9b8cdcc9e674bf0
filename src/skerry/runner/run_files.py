"""The files that a run keeps as it goes: its checkpoint and its log. Under MPI, only rank 0 has them."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skerry.checkpoints.checkpointer import Checkpointer
from skerry.checkpoints.saved import SavedRun, refusal
from skerry.checkpoints.state import capture, rebuild, resumed_problem
from skerry.engine.assembly import Assembly
from skerry.engine.plan import Method, Problem
from skerry.engine.standing import counts_of, evaluations_of
from skerry.errors import protect_inputs
from skerry.results.log import EvaluationLog
from skerry.runner.options import RunOptions, make_seed


class RunFiles:
    """They are checked at once, and held until `stack` closes."""

    def __init__(
        self,
        problem: Problem,
        method: Method,
        identity: Any,
        options: RunOptions,
        stack: contextlib.ExitStack,
    ) -> None:
        self.checkpointer: Checkpointer | None = None
        self.log: EvaluationLog | None = None
        self._name, self._known = Path(options.checkpoint or ""), problem.known
        protect_inputs([options.log], [options.checkpoint], "the checkpoint")
        if options.checkpoint is not None and options.ranks.speaks:
            subjects = identity if isinstance(identity, dict) else {"data": identity}
            self.checkpointer = Checkpointer(options.checkpoint, subjects, stack)
            self.checkpointer.check(problem, method, None if options.rng is None else make_seed(options.rng))
        if options.log is not None and options.ranks.speaks:
            self.log = EvaluationLog(
                Path(options.log), problem, self.saved.header.log if self.saved else None, stack
            )

    @property
    def saved(self) -> SavedRun | None:
        return self.checkpointer.latest if self.checkpointer else None

    def rebuild(
        self, saved: SavedRun, problem: Problem, method: Method, settings: dict[str, Any]
    ) -> Assembly:
        try:
            return rebuild(saved, resumed_problem(problem, method, saved), method, **settings)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise refusal(
                self._name, f"is damaged, or is from another search or release ({error})"
            ) from error

    def confirm(self, assembly: Assembly, measure: Callable[[np.ndarray], tuple[float, ...]] | None) -> None:
        """Before a resumed run goes on, and before anything is written. Data has no need to be measured."""
        if not (self.checkpointer and (saved := self.saved)):
            return
        if self._known:
            self._check_known(assembly)
        if measure:
            self.checkpointer.confirm(
                saved.record["witness"] or (self.log.witness() if self.log else None), measure
            )
        self.checkpointer.announce(
            saved.header.nfev + (sum(map(len, self.log.unsaved.values())) if self.log else 0)
        )

    def _check_known(self, assembly: Assembly) -> None:
        """The run goes on with what it knew at first. A table may have grown by the run's own rows."""
        assert self._known
        archipelago = assembly.archipelago
        own = evaluations_of(archipelago)
        before, given = archipelago.record.rows().take(slice(archipelago.record.known)), self._known
        before_pairs, own_pairs, given_pairs = (
            set(zip(map(np.ndarray.tobytes, rows.points), rows.costs.tolist()))
            for rows in (before, own, given)
        )
        unsaved = self.log.unsaved if self.log else {}
        is_whole = len(own.costs) == counts_of(archipelago.states)[0]
        has_others = any(point not in unsaved for point, _ in given_pairs - before_pairs - own_pairs)
        if (is_whole and has_others) or not before_pairs <= given_pairs:
            raise refusal(self._name, "is from a run with other known evaluations")

    def save(self, assembly: Assembly, seconds: float, sized_for: int | None, began: float) -> None:
        if self.checkpointer:
            self.checkpointer.save(
                capture(assembly, seconds, sized_for), began, self.log.mark() if self.log else None
            )
