"""The error for input that can be read in more than one way."""

import shlex
from collections.abc import Sequence
from typing import Any

from skerry.errors import InputError

Choice = tuple[str, dict[str, Any]]  # when it is right, and the options that say so
_ONE_EACH = ("item", "sheet")  # on the command line these are repeated for each value


class UnclearInputError(InputError):
    """`choices` holds each reading, with the options that choose it."""

    def __init__(self, cause: str, choices: Sequence[Choice]) -> None:
        super().__init__(cause, choices)
        self.cause, self.choices = cause, choices

    def __str__(self) -> str:
        lines = [self.cause]
        for condition, options in self.choices:
            keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
            lines.append(f"{condition}, add {_flags(options)}  (in Python: {keywords})")
        return "\n".join(lines)

    def for_command(self, argv: list[str]) -> str:
        command = " ".join(map(_quote, ["skerry", *argv]))
        runs = (f"{condition}, run:\n  {command} {_flags(options)}" for condition, options in self.choices)
        return "\n".join([self.cause, *runs])


def _quote(word: str) -> str:
    """For a shell. Windows knows only double quotation marks, so they are used wherever they are safe."""
    quoted = shlex.quote(word)
    return quoted if quoted == word or set(word) & set('"$`\\!%') else f'"{word}"'


def _flags(options: dict[str, Any]) -> str:
    words = []
    for name, value in options.items():
        values = [value] if isinstance(value, str) else list(value) or [""]
        if any(len(one) > 1 and one.startswith("-") and not one[1].isdigit() for one in values):
            words += [f"--{name}={_quote(one)}" for one in values]
        elif name in _ONE_EACH:
            words += [f"--{name} {_quote(one)}" for one in values]
        else:
            words += [f"--{name}", *map(_quote, values)]
    return " ".join(words)
