"""How results show themselves. The drawing is in `skerry.reports`, which is loaded only when asked for."""

import os
from typing import Any

from skerry.errors import import_extra


class Viewable:
    def plot(self) -> Any:
        """Draw the result, and return the Matplotlib figure."""
        return import_extra("skerry.reports", "report").plot(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that shows the result and works offline."""
        import_extra("skerry.reports", "report").write_report(self, path)
