"""An external program as the objective."""

import atexit
import copy
import functools
import math
import multiprocessing
import os
import shlex
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from skerry.errors import InputError
from skerry.objectives.failures import EvaluationFailed
from skerry.objectives.limits import read_limits
from skerry.objectives.programs.command import PLACEHOLDER, by_name, fill_in, for_system, split_command
from skerry.objectives.programs.folders import RunFolders, discard, new_run_folder
from skerry.objectives.programs.output import PrintedValues
from skerry.objectives.programs.running import RunningPrograms
from skerry.processes.mpi_launchers import launched_rank

_READ_BYTES = 2**22  # of the end of the output

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Program:
    """A command that prints the cost of the values in its arguments.

    command:     such as "sim --gain {gain}". It is split into words as a shell would, and each `{name}` is
                 replaced by that variable. No shell is run. For plain bounds, the names are x0, x1 and so on.
    objective:   the name under which the cost is printed, as in `error = 0.3`. By default it is `cost`, or
                 else the last line is a bare number.
    constraints: limits on other values that the program prints, such as `{"overshoot": {"max": 0.2}}`.
    shared:      files and folders, such as "mesh" or "*.h5", that evaluations use in place. Of all else in
                 the current folder, each evaluation has a copy. With "." they run in the folder itself.
    folders:     where the copies are made, and the best and failed evaluations kept; by default skerry-runs.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        objective: str | None = None,
        constraints: Mapping[str, Mapping[str, float]] | None = None,
        shared: Paths = (),
        folders: str | os.PathLike[str] | None = None,
    ) -> None:
        self.words = split_command(command) if isinstance(command, str) else [os.fspath(x) for x in command]
        if not self.words:
            raise InputError("the command is empty")
        if objective is not None and not (isinstance(objective, str) and objective.strip()):
            raise InputError(f"the objective must be the name of a printed value, not {objective!r}")
        self.objective = objective
        self.objectives: tuple[str, ...] = ()  # several, once `pareto` has named them
        self._are_named = True
        self.limits = [limit for item in (constraints or {}).items() for limit in read_limits(*item)]
        self.shared = read_paths("shared", shared)
        self.folders = None if folders is None else read_paths("folders", [folders])[0]

    def __repr__(self) -> str:
        return f"Program({shlex.join(self.words)!r})"

    def __call__(self, solution: Any) -> float:
        """Run it once in the current folder, as by hand; or in a copy, where others may be doing so too."""
        is_first = (
            threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
        )
        if is_first and launched_rank() is None:
            return ProgramLauncher(self, None).measure(solution)[0]
        folders = _folders_for_calls(Path.cwd(), self.folders, self.shared)
        folders.look_again()
        return ProgramLauncher(self, folders, keeps_candidates=False).measure(solution)[0]

    def printing(self, objectives: tuple[str, ...], are_named: bool) -> "Program":
        """The same with several objectives. If the user gave no names, a last line of numbers will do."""
        if self.objective:
            raise InputError(f"give all the names as `objectives`, and not {self.objective!r} as `objective`")
        program = copy.copy(self)
        program.objectives, program._are_named = objectives, are_named
        return program

    def files(self) -> dict[str, Path]:
        """The files that the command names, such as a script or a model."""
        names = (for_system(word).rpartition("=")[2] for word in self.words)
        # Path.is_file raises for a word that is too long to be a name.
        return {name: Path(name).resolve() for name in names if os.path.isfile(name)}  # noqa: PTH113

    def check_variables(self, solution: Any) -> None:
        """Refuse a command that cannot work, before the search begins."""
        names = by_name(solution).keys()
        used = {match[2] for word in self.words for match in PLACEHOLDER.finditer(word) if match[2]}
        if unknown := sorted(used - names):
            raise InputError(f"the command has {{{unknown[0]}}}, but the variables are {', '.join(names)}")
        if unused := [name for name in names if name not in used]:
            raise InputError(f"the command does not use the variable {unused[0]}; put {{{unused[0]}}} in it")
        if not PLACEHOLDER.search(name := self.words[0]) and not shutil.which(for_system(name)):
            hint = (
                f"; for the file in this folder, write ./{name}"
                if shutil.which(for_system(f"./{name}"))
                else ""
            )
            raise InputError(f"{name} is not a program that can be run{hint}")

    def arguments(self, solution: Any) -> list[str]:
        return fill_in(self.words, solution)

    def read(self, output: str) -> list[float]:
        """The cost, and then by how much each limit is exceeded, and then any other objectives."""
        names = [name for name, *_ in self.limits]
        printed = PrintedValues(
            output, [self.objective, *names] if self.objective else [*self.objectives, *names]
        )
        if self.objectives:
            costs = printed.values(self.objectives, may_be_bare=not self._are_named)
        else:
            costs = [printed.value(self.objective) if self.objective else printed.cost()]
        excesses = [sign * (printed.value(name) - limit) for name, sign, limit in self.limits]
        return [math.nan if any(map(math.isnan, costs)) else costs[0], *excesses, *costs[1:]]


@functools.cache
def _folders_for_calls(root: Path, place: str | None, shared: tuple[str, ...]) -> RunFolders:
    folders = RunFolders(root, new_run_folder(place), shared)
    atexit.register(folders.clear)
    return folders


def read_paths(name: str, given: Any) -> tuple[str, ...]:
    paths = given if isinstance(given, list | tuple | set) else [given]
    for path in paths:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"`{name}` takes the names of files or folders, not {path!r}")
    return tuple(for_system(os.fspath(path)) for path in paths)


class ProgramLauncher:
    """Evaluates with a program, on any number of threads. With no `folders`, it runs in the current one."""

    def __init__(
        self,
        program: Program,
        folders: RunFolders | None,
        timeout: float | None = None,
        keeps_candidates: bool = True,
    ) -> None:
        self.program, self._folders, self._keeps_candidates = program, folders, keeps_candidates
        self._running = RunningPrograms(timeout)

    def __call__(self, solution: Any) -> float | list[float]:
        values = self.measure(solution)
        return values if len(values) > 1 else values[0]

    def measure(self, solution: Any) -> list[float]:
        arguments, folders = self.program.arguments(solution), self._folders
        if folders is None:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                return self._measure_in(Path.cwd(), Path.cwd(), arguments, Path(scratch))
        folder = folders.open()
        try:
            with folders.lend_copy(folder) as place:
                values = self._measure_in(place, folders.root, arguments, folder)
            if any(map(math.isnan, values)):
                folders.keep_failed(folder)
            elif self._keeps_candidates:
                folders.keep_candidate(folder, arguments)
            return values
        except EvaluationFailed as error:
            if not self._running.is_ended:
                error.folder = folders.keep_failed(folder)
            raise
        finally:
            discard(folder)

    def _measure_in(self, place: Path, root: Path, arguments: list[str], folder: Path) -> list[float]:
        command = shlex.join(arguments)
        (folder / "skerry-command.txt").write_bytes(f"{command}\n".encode(errors="surrogateescape"))
        with (
            (folder / "skerry-stdout.txt").open("w+b") as output,
            (folder / "skerry-stderr.txt").open("w+b") as errors,
        ):
            try:
                self._running.run(_led_into(place, root, arguments), place, output, errors)
                return self.program.read(_ending(output))
            except EvaluationFailed as error:
                lines = [*_ending(output).splitlines()[-5:], *_ending(errors).splitlines()[-10:]]
                printed = "".join(f"\n  | {line[:200]}" for line in lines)
                raise type(error)(f"`{command}` {error}{printed}") from None

    def end_all(self) -> None:
        self._running.end_all()


def _led_into(place: Path, root: Path, arguments: list[str]) -> list[str]:
    """Programs write beside themselves, or beside their script or deck, so those two must be the copies."""
    words = list(map(for_system, arguments))
    for index in [0, *[index for index, word in enumerate(words) if index and word[:1] != "-"][:1]]:
        if (path := Path(words[index])).is_absolute() and os.path.isfile(path):  # noqa: PTH113
            path = path.parent.resolve() / path.name
            if path.is_relative_to(root) and (twin := place / path.relative_to(root)).is_file():
                words[index] = str(twin)
    return words


def _ending(stream: IO[bytes]) -> str:
    if stream.seek(max(0, stream.seek(0, os.SEEK_END) - _READ_BYTES)):
        stream.readline()  # A part of a line could be taken for a whole one.
    return stream.read().decode(errors="replace")
