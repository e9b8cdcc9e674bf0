"""How results show themselves. The drawing is in `skerry.reports`, which is loaded only when asked for."""

import html
import os
from collections.abc import Mapping
from typing import Any

from skerry.errors import import_extra


class Viewable:
    """A result. Subclasses are dataclasses, and a notebook shows the fields that `repr` shows."""

    def plot(self) -> Any:
        """Draw the result, and return the Matplotlib figure."""
        return import_extra("skerry.reports", "report").plot(self)

    def report(self, path: str | os.PathLike[str], *, command: str | None = None) -> None:
        """Write one HTML page that shows the result and works offline, with the `command` that made it."""
        import_extra("skerry.reports", "report").write_report(self, path, command=command)

    def _repr_html_(self) -> str:
        import dataclasses

        rows = "".join(
            f'<tr><th style="text-align:right">{field.name}</th>'
            f'<td style="text-align:left">{html.escape(brief(getattr(self, field.name)))}</td></tr>'
            for field in dataclasses.fields(self)  # type: ignore[arg-type]
            if field.repr
        )
        # The classes keep MathJax from reading a user's dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{type(self).__name__}: see also .plot() and .report(path)</caption>{rows}</table>"
        )


def brief(value: Any, most: int = 20, digits: int = 6) -> str:
    """A value as people read it, with at most `most` items of each collection."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, Mapping):
        items = [f"{key}: {brief(value[key], most, digits)}" for key in list(value)[:most]]
    elif isinstance(value, list | tuple):
        items = [brief(item, most, digits) for item in value[:most]]
    else:
        return str(value)
    text = ", ".join(items) + (f", and {len(value) - most:,} more" if len(value) > most else "")
    return f"{{{text}}}" if isinstance(value, Mapping) else f"[{text}]"
