"""Stopping a program whose evaluations disturb each other, by whatever means.

To the search, costs that get mixed up look like noise. The two are told apart by running two candidates
one after the other, and side by side, in turns: noise shows either way, and interference only in company.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from skerry.objectives.programs.watch import SharedFileWritten

_MOST_ROUNDS = 20
_CLEAR_LEAD = 3  # The comparison ends once so many more rounds have agreed than have differed.
_CHANCE = 1e-4  # Noise must be less likely than this to give what was seen.
_JITTER = 1e-9  # A sum on threads may differ by this share when the machine is busy.
_MOST_COMPANIONS = 6  # of the first candidates, which lie far apart

Values = Sequence[float]
Rerun = Callable[[], Values | None]  # evaluates a candidate again, and gives None if that fails


class Repeats:
    """Remembers what each candidate gave."""

    def __init__(self) -> None:
        self._first_values: dict[Hashable, Values] = {}
        self._companions: dict[Hashable, Rerun] = {}

    def add(self, candidate: Hashable, values: Values, rerun: Rerun) -> list[Rerun]:
        """If it gave other values before, return some other candidates to run beside it."""
        if any(map(math.isnan, values)):
            return []
        if len(self._companions) < _MOST_COMPANIONS:
            self._companions[candidate] = rerun
        if _agree(self._first_values.setdefault(candidate, values), values):
            return []
        return [companion for other, companion in self._companions.items() if other != candidate]


class InterferenceWatch:
    """Pauses the evaluations of one process for a comparison, when a repeat first differs."""

    def __init__(self) -> None:
        self._pause = threading.Lock()  # While it is held, no evaluation starts and none is accepted.
        self._finishing, self._running = threading.Condition(), 0
        self._repeats = Repeats()
        self._have_overlapped = self.has_compared = False
        self._verdict: str | None = None

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        with self._pause, self._finishing:
            self._raise_any_verdict()
            self._running += 1
            self._have_overlapped |= self._running > 1
        try:
            yield
        finally:
            with self._finishing:
                self._running -= 1
                self._finishing.notify_all()

    def check(self, candidate: Hashable, values: Values, rerun: Rerun) -> None:
        with self._pause:
            companions = [] if self.has_compared else self._repeats.add(candidate, values, rerun)
            if companions and self._have_overlapped:
                self.has_compared = True
                with self._finishing:
                    self._finishing.wait_for(lambda: not self._running)
                self._verdict = find_interference(rerun, companions)
            self._raise_any_verdict()

    def _raise_any_verdict(self) -> None:
        if self._verdict:
            raise SharedFileWritten(self._verdict)


def find_interference(first: Rerun, companions: Sequence[Rerun]) -> str | None:
    """Return the message for the user, if evaluations disturb each other. Nothing else may be running."""
    # Most noise shows at once, and then costs only two runs.
    if not (first_alone := first()) or not _agree(first_alone, first()):
        return None
    for second in companions:  # A mix-up of two candidates with the same values would not show.
        if (second_alone := second()) and not _agree(first_alone, second_alone):
            break
    else:
        return None
    differing = 0
    for rounds in range(1, _MOST_ROUNDS + 1):
        with ThreadPoolExecutor(2) as threads:
            together = threads.submit(first), threads.submit(second)
        differing += not all(map(_agree, (first_alone, second_alone), (run.result() for run in together)))
        agreeing = rounds - differing
        if agreeing >= differing + _CLEAR_LEAD:
            return None
        if not (_agree(first_alone, first()) and _agree(second_alone, second())):
            return None
        # This is Fisher's exact test: noise would fall on the rounds alone as readily as on those in company.
        if math.comb(rounds, differing) < _CHANCE * math.comb(2 * rounds + 1, differing):
            return (
                "evaluations of the program disturb each other: two candidates always gave the same values "
                f"when run alone, and other values in {differing} of {rounds} runs side by side. They "
                "probably share a file. Have the program write below the folder that it starts in, or in "
                "$TMPDIR, or use one worker. Then start afresh, as the costs so far may be wrong"
            )
    return None


def _agree(these: Values, those: Values | None) -> bool:
    return those is not None and all(math.isclose(a, b, rel_tol=_JITTER) for a, b in zip(these, those))
