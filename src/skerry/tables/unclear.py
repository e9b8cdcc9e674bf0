"""The error for input that can be read in more than one way."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from skerry.errors import InputError

Choice = tuple[str, dict[str, Any]]  # when it is right, and the options that say so
_ONE_EACH = ("item", "sheet")  # on the command line these are repeated for each value


class UnclearInputError(InputError):
    """`choices` holds each reading, with the options that choose it.

    Once the readings have been tried, `outcomes` says what each one gives. The `details` follow the cause,
    and the `advice` ends the message.
    """

    def __init__(
        self,
        cause: str,
        choices: Sequence[Choice],
        details: str = "",
        advice: str = "",
        outcomes: Sequence[str] = (),
    ) -> None:
        super().__init__(cause, choices, details, advice, outcomes)
        self.cause, self.choices, self.details, self.advice = cause, choices, details, advice
        self.outcomes = outcomes or [""] * len(choices)

    def __str__(self) -> str:
        steps = []
        for _, options in self.choices:
            keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
            steps.append(f"add {as_flags(options)}  (in Python: {keywords})")
        return self._message(steps)

    def for_command(self, argv: list[str]) -> str:
        command = " ".join(map(quote, ["skerry", *argv]))
        return self._message([f"run:\n  {command} {as_flags(options)}" for _, options in self.choices])

    def _message(self, steps: list[str]) -> str:
        lines = [self.cause, self.details]
        for (condition, _), step, outcome in zip(self.choices, steps, self.outcomes):
            lines += [f"{condition}, {step}", outcome and f"  That gives {outcome}."]
        return "\n".join(filter(None, [*lines, self.advice]))


def quote(word: str) -> str:
    """Quote a word for a shell. Windows knows only double quotation marks, so they are used where safe."""
    quoted = shlex.quote(word)
    return quoted if quoted == word or set(word) & set('"$`\\!%') else f'"{word}"'


def as_flags(options: Mapping[str, Any]) -> str:
    """Return the command's options that stand for these keywords."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        values = [value] if isinstance(value, str) else list(value) or [""]
        if any(len(one) > 1 and one.startswith("-") and not one[1].isdigit() for one in values):
            words += [f"{flag}={quote(one)}" for one in values]
        elif name in _ONE_EACH:
            words += [f"{flag} {quote(one)}" for one in values]
        else:
            words += [flag, *map(quote, values)]
    return " ".join(words)
