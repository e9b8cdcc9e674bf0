"""Value change dumps, which waveform viewers read."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np
from vcd import VCDWriter

from skerry._version import __version__
from skerry.circuits.netlist import Netlist, distinct, whole_words
from skerry.circuits.readers import with_more_nets
from skerry.circuits.readers.probes import matching
from skerry.circuits.simulation.compiler.layout import WORD_BITS
from skerry.circuits.simulation.signals import Signal
from skerry.errors import InputError

_PERIOD = 10  # nanoseconds


def chosen_names(netlist: Netlist, patterns: str | Iterable[str] | None) -> list[str]:
    """Return the signals that have these names or match these patterns; by default, the ports."""
    words = netlist.words
    clocks = [name for name, bits in words.inputs.items() if set(bits) <= set(netlist.clocks)]
    names = [*whole_words(words.inputs), *whole_words(words.outputs)]
    if patterns is not None:
        known, names = [*names, *whole_words(words.registers), *whole_words(netlist.nets)], []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            is_name = any(pattern in kind for kind in (*words, netlist.nets))
            matches = [pattern] if is_name else matching(pattern, known)
            if not matches:
                raise InputError(f"{netlist.source}: no port, register or visible net matches {pattern!r}")
            names += matches
    return [name for name in dict.fromkeys(names) if name not in clocks]


def with_signals_visible(netlist: Netlist, patterns: list[str]) -> Netlist:
    """Make nets visible for the patterns that match nothing yet."""
    known = dict.fromkeys(name for kind in (*netlist.words, netlist.nets) for name in kind)
    missing = [pattern for pattern in patterns if not matching(pattern, known)]
    return with_more_nets(netlist, missing) if missing else netlist


class WaveformWriter:
    """A cycle shows the values that the rising edge at its end takes."""

    def __init__(self, file: TextIO, netlist: Netlist, signals: list[Signal], lane: int, cycle: int) -> None:
        self._bit, self._cycle = lane % WORD_BITS, cycle
        self._writer = VCDWriter(
            file,
            "1 ns",
            "",
            version=f"skerry {__version__}",
            check_values=False,
            init_timestamp=_PERIOD * cycle,
        )
        names = distinct(
            [re.sub(r"[^!-~]", "_", name) for name in (*(each.name for each in signals), netlist.clock_name)]
        )
        top, variables = re.sub(r"\W", "_", Path(netlist.source).stem, flags=re.ASCII) or "top", []
        for name, width in zip(names, [*(signal.width for signal in signals), 1]):
            *scopes, leaf = name.split(".") if all(name.split(".")) else [name]
            variables.append(self._writer.register_var((top, *scopes), leaf, "wire", width))
        *self._variables, self._clock = variables
        self.slots = np.concatenate([np.empty(0, np.int32), *(signal.slots[::-1] for signal in signals)])
        self._starts = np.cumsum([0, *(signal.width for signal in signals)])
        self._last = np.full((1, len(self.slots)), 2, np.uint8)
        self._rises = 0  # the first cycle has no edge before it

    def record(self, trace: np.ndarray) -> None:
        bits = (trace[:, :, 0] >> self._bit & 1).astype(np.uint8)
        differs = bits != np.vstack((self._last, bits[:-1]))
        changed = np.logical_or.reduceat(differs, self._starts[:-1], axis=1)
        change, starts = self._writer.change, self._starts.tolist()
        for digits, changes in zip(bits + ord("0"), changed):
            time, text = _PERIOD * self._cycle, digits.tobytes().decode()
            change(self._clock, time, self._rises)
            for signal in np.flatnonzero(changes).tolist():
                change(self._variables[signal], time, text[starts[signal] : starts[signal + 1]])
            change(self._clock, time + _PERIOD // 2, 0)
            self._cycle, self._rises = self._cycle + 1, 1
        self._last = bits[-1:]

    def close(self) -> None:
        self._writer.change(self._clock, _PERIOD * self._cycle, self._rises)
        self._writer.close()
