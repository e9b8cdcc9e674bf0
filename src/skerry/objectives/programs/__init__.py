"""An external program as the objective."""

import contextlib
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from skerry.errors import InputError, check_number
from skerry.objectives.failures import EvaluationFailed, TimedOut

_PLACEHOLDER = re.compile(r"\{\{([\w.-]+)\}\}|\{([\w.-]+)\}")
_SHELL_WORD = re.compile(r"\|\|?|&&?|;|<|[12&]?>.*")
# Fortran writes 1.0D-3, and 1.0-100 where the exponent takes three digits.
_NUMBER = r"[-+]?(?:\d*\.\d+[-+]\d{3}|(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|inf(?:inity)?|nan)"
# With a unit of time at most, and not a part of a word, or of 3,14 or 3/4 or 1:30 or 1.#INF.
_WHOLE_NUMBER = rf"(?<![\w.,+-])({_NUMBER})(?:[mun]?s)?(?!\w|[.,/:*^+-]\d|\.?#)"
_VALUE = re.compile(
    rf"(?:[\"']|[\w.]+\(|\[ *(?=[^\s,]+ *\]))?{_WHOLE_NUMBER}",  # also "3", np.float64(3) and [3]
    re.IGNORECASE,
)
_DECORATION = re.compile(r"\x1b\[[\d;]*m|^\[1\] ", re.MULTILINE)  # colours, and R's index
_READ_BYTES = 2**22  # of the end of the output
_SIGNAL_SECONDS = 1.0


class ProgramFailed(EvaluationFailed):
    """The program ended with an error, or did not print what was expected."""


class Program:
    """A command that prints the cost of the values in its arguments.

    command:     such as "sim --gain {gain}". It is split into words as a shell would, and each `{name}` is
                 replaced by that variable. No shell is run. For plain bounds, the names are x0, x1 and so on.
    objective:   the name under which the cost is printed, as in `error = 0.3`. By default it is `cost`, or
                 else the last line ends with the cost, as its only number.
    constraints: limits on other values that the program prints, such as `{"overshoot": {"max": 0.2}}`.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        objective: str | None = None,
        constraints: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        try:
            self.words = shlex.split(command) if isinstance(command, str) else [os.fspath(x) for x in command]
        except ValueError as error:
            raise InputError(f"cannot split the command {command!r}: {error}") from None
        if isinstance(command, str):
            for word in filter(_SHELL_WORD.fullmatch, self.words):
                if word in re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", command).split():
                    raise InputError(f"the command has `{word}`, but no shell runs it; put it in a script")
        if not self.words:
            raise InputError("the command is empty")
        if objective is not None and not (isinstance(objective, str) and objective.strip()):
            raise InputError(f"the objective must be the name of a printed value, not {objective!r}")
        self.objective = objective
        self.limits = [limit for item in (constraints or {}).items() for limit in read_limits(*item)]

    def __repr__(self) -> str:
        return f"Program({shlex.join(self.words)!r})"

    def __call__(self, solution: Any) -> float:
        return ProgramLauncher(self).measure(solution)[0]

    def files(self) -> dict[str, Path]:
        """The files that the command names, such as a script or a model."""
        names = (word.rpartition("=")[2] for word in self.words)
        # Path.is_file raises for a word that is too long to be a name.
        return {name: Path(name).resolve() for name in names if os.path.isfile(name)}  # noqa: PTH113

    def check_variables(self, solution: Any) -> None:
        """Refuse a command that cannot work, before the search begins."""
        names = _by_name(solution).keys()
        used = {match[2] for word in self.words for match in _PLACEHOLDER.finditer(word) if match[2]}
        if unknown := sorted(used - names):
            raise InputError(f"the command has {{{unknown[0]}}}, but the variables are {', '.join(names)}")
        if unused := [name for name in names if name not in used]:
            raise InputError(f"the command does not use the variable {unused[0]}; put {{{unused[0]}}} in it")
        if not _PLACEHOLDER.search(name := self.words[0]) and not shutil.which(name):
            hint = f"; for the file in this folder, write ./{name}" if shutil.which(f"./{name}") else ""
            raise InputError(f"{name} is not a program that can be run{hint}")

    def arguments(self, solution: Any) -> list[str]:
        values = _by_name(solution)

        def fill(match: re.Match[str]) -> str:
            if match[1]:
                return f"{{{match[1]}}}"
            value = values[match[2]]
            return str(value).lower() if isinstance(value, bool) else str(value)

        return [_PLACEHOLDER.sub(fill, word) for word in self.words]

    def read(self, output: str) -> list[float]:
        """The cost, and then by how much each limit is exceeded."""
        output = _DECORATION.sub("", output).replace("\N{MINUS SIGN}", "-")
        residuals = [sign * (_labelled(name, output) - limit) for name, sign, limit in self.limits]
        if self.objective is not None or _label("cost").search(output):
            return [_labelled(self.objective or "cost", output), *residuals]
        lines = (line for line in reversed(output.splitlines()) if line.strip())
        last = next(
            (line for line in lines if not any(_label(name).search(line) for name, *_ in self.limits)), ""
        )
        numbers = list(re.finditer(_WHOLE_NUMBER, last, re.IGNORECASE))
        # Words after the number make it a remark, such as "0 errors".
        if len(numbers) != 1 or re.search(r"\w", last[numbers[0].end(1) :]):
            raise ProgramFailed(
                "printed neither `cost = NUMBER` nor a last line that ends with its only number"
            )
        return [_to_float(numbers[0][1]), *residuals]


def read_limits(name: str, limits: Any) -> list[tuple[str, float, float]]:
    """For each limit, the name, the sign of an excess, and the limit."""
    if not isinstance(limits, Mapping) or not limits or not limits.keys() <= {"min", "max"}:
        raise InputError(f"the constraint on {name} needs `min`, `max` or both, not {limits!r}")
    values = {side: check_number(f"{side} of {name}", limit, -math.inf) for side, limit in limits.items()}
    if values.get("min", -math.inf) > values.get("max", math.inf):
        raise InputError(f"the limits of {name} are reversed")
    return [(name, 1.0 if side == "max" else -1.0, limit) for side, limit in sorted(values.items())]


def _by_name(solution: Any) -> Mapping[str, Any]:
    if isinstance(solution, Mapping):
        return solution
    numbers = (float(value) for value in solution)
    return {f"x{index}": int(x) if x.is_integer() else x for index, x in enumerate(numbers)}


def _label(name: str) -> re.Pattern[str]:
    """`name = ` or `name: `, also as a key in JSON, but not as the last word of a longer name."""
    start = r"(?:(?<![\w.-])(?<![a-z] )|=[\w.+-]+ )"  # the second is another's value, as in `filter=mean `
    return re.compile(rf"{start}{re.escape(name)}[\"']?[ \t]*[=:][ \t]*", re.IGNORECASE)


def _labelled(name: str, output: str) -> float:
    """The last value of that name, as programs print interim ones first."""
    labels = list(_label(name).finditer(output))
    number = labels and _VALUE.match(output, labels[-1].end())
    if not number:
        raise ProgramFailed(f"did not print `{name} = NUMBER`")
    return _to_float(number[1])


def _to_float(text: str) -> float:
    return float(re.sub(r"[dD]|(?<=\d)(?=[-+])", "e", text))


class ProgramLauncher:
    """Runs a program, on any number of threads, and can end all that are running."""

    def __init__(self, program: Program, timeout: float | None = None) -> None:
        self.program, self._timeout = program, timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._ended = False

    def __call__(self, solution: Any) -> float | list[float]:
        values = self.measure(solution)
        return values if self.program.limits else values[0]

    def measure(self, solution: Any) -> list[float]:
        arguments = self.program.arguments(solution)
        # Files, as a pipe would stay open for as long as any child of the program lives.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                self._run(arguments, output, errors)
                return self.program.read(_ending(output))
            except EvaluationFailed as error:
                lines = [*_ending(output).splitlines()[-5:], *_ending(errors).splitlines()[-10:]]
                printed = "".join(f"\n  | {line[:200]}" for line in lines)
                raise type(error)(f"`{shlex.join(arguments)}` {error}{printed}") from None

    def _run(self, arguments: list[str], output: IO[bytes], errors: IO[bytes]) -> None:
        try:
            process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, start_new_session=True
            )
        except OSError as error:
            raise ProgramFailed(f"could not be started: {error.strerror}") from None
        self._running.add(process)
        late = threading.Event()

        def cut_short() -> None:
            late.set()
            _end(process)

        # A timer, as waiting with a time limit polls, and so adds up to 50 ms.
        timer = threading.Timer(self._timeout or 0, cut_short)
        try:
            if self._timeout:
                timer.start()
            if not self._ended:
                process.wait()
        finally:
            timer.cancel()
            _end(process)
            status = process.wait()
            self._running.discard(process)
        if late.is_set():
            raise TimedOut(f"took more than {self._timeout:g} s")
        if abs(status) % 128 in (signal.SIGINT, signal.SIGTERM) and not 0 < status < 128:
            time.sleep(_SIGNAL_SECONDS)  # If the whole job is being ended, this must not count as a failure.
        if status:
            cause = (
                f"was killed: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"
            )
            raise ProgramFailed(cause)

    def end_all(self) -> None:
        self._ended = True
        for process in self._running.copy():
            _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End the program and its children."""
    if os.name == "posix":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    else:
        process.kill()


def _ending(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _READ_BYTES))
    return stream.read().decode(errors="replace")
