"""The threads that help the calling one. They spin between cycles that come soon, and otherwise sleep."""

import heapq
import threading
import weakref

from skerry.circuits.simulation.cycles import ASLEEP, ThreadShare

_PATIENT_LOOKS = 1_000_000  # about a quarter of a millisecond, in which a test bench can take its next step


class HelperThread:
    """The thread ends when this object is dropped."""

    def __init__(self, share: ThreadShare) -> None:
        self._signals, self._alarm, closed = share.signals, threading.Event(), threading.Event()
        share.serve(0)  # compiles it here, where an error or Ctrl-C is seen
        self._signals[ASLEEP] = True
        thread = threading.Thread(target=_help, args=(share, self._alarm, closed), name="skerry", daemon=True)
        thread.start()
        weakref.finalize(self, _close, thread, self._alarm, closed)

    def wake(self) -> None:
        if self._signals[ASLEEP]:
            self._signals[ASLEEP] = False
            self._alarm.set()


def _help(share: ThreadShare, alarm: threading.Event, closed: threading.Event) -> None:
    while alarm.wait():
        alarm.clear()
        if closed.is_set():
            return
        share.serve(_PATIENT_LOOKS)
        share.signals[ASLEEP] = True


def _close(thread: threading.Thread, alarm: threading.Event, closed: threading.Event) -> None:
    closed.set()
    alarm.set()
    if thread is not threading.current_thread():
        thread.join()  # At exit, it must be out of the compiled code before that is unloaded.


def share_out(costs: list[int], threads: int) -> list[list[int]]:
    """Give each block, the dearest first, to the thread that has least."""
    shares: list[list[int]] = [[] for _ in range(threads)]
    totals = [(0, thread) for thread in range(threads)]
    for block in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        total, thread = totals[0]
        shares[thread].append(block)
        heapq.heapreplace(totals, (total + costs[block], thread))
    return shares
