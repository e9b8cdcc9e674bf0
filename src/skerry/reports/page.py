"""What a page is made of, and its two forms: an HTML file and a Matplotlib figure."""

import base64
import functools
import io
import os
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skerry._version import __version__
from skerry.files import write_text
from skerry.reports.drawing import plain

_COLUMN_INCHES = 5.6
# The browser sets the text, so it can be in any script. The salt makes equal charts equal files.
_SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "skerry", "svg.image_inline": True}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("skerry.reports", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str  # how to read it
    draw: Callable[[Axes], object]
    height: float = 3.3  # in inches
    wide: bool = False  # takes both columns of the page

    def draw_on(self, axes: Axes) -> None:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        self.draw(axes)

    @functools.cached_property
    def svg(self) -> bytes:
        figure = Figure((_COLUMN_INCHES * (2 if self.wide else 1), self.height), layout="constrained")
        file = io.BytesIO()
        with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.draw_on(figure.add_subplot())
            figure.savefig(file, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return file.getvalue()

    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]  # if empty, each row is a name and its value
    rows: Sequence[Sequence[object]]
    folded: str = ""  # if given, the table is hidden behind these words


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    answer: str  # in plain words
    details: str
    sections: Sequence[Section]

    def write(self, path: str | os.PathLike[str]) -> None:
        text = _TEMPLATES.get_template("page.html").render(page=self, version=__version__)
        write_text(path, text)

    def figure(self) -> Figure:
        from matplotlib import pyplot

        charts = [chart for section in self.sections for chart in section.charts]
        rows: list[list[int]] = []
        for index, chart in enumerate(charts):
            if chart.wide or not rows or len(rows[-1]) == 2:
                rows.append([index, index] if chart.wide else [index])
            else:
                rows[-1].append(index)
        heights = [max(charts[index].height for index in row) for row in rows]
        figure = pyplot.figure(figsize=(2 * _COLUMN_INCHES, sum(heights) + 0.6), layout="constrained")
        figure.suptitle(plain(textwrap.fill(self.answer, 100)))
        if charts:
            mosaic = [[str(row[0]), str(row[-1])] for row in rows]
            panels = figure.subplot_mosaic(mosaic, height_ratios=heights)  # type: ignore[arg-type]
            for chart, axes in zip(charts, panels.values()):
                axes.set_title(plain(chart.title), loc="left", fontsize=11, fontweight="bold")
                chart.draw_on(axes)
        return figure
