"""Draws panels as SVG for the page, and as files for a paper."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fmlbench.report.plots import Panel
from fmlbench.report.styles import Style
from fmlbench.store.layout import output_file
from fmlbench.terminal import one_line

_INK = "#010203"  # on the page it becomes the colour of the text, light or dark
_COLUMNS = 4


@contextmanager
def _styled(svg_text: str = "path") -> Iterator[None]:
    """Apply the report's style to whatever is drawn in the block."""
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    settings: Any = dict.fromkeys((*inked, "grid.color"), _INK) | {
        "text.parse_math": False,  # a name with two dollar signs is no formula
        "text.usetex": False,
        "font.size": 10,
        "axes.titlesize": 11,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.alpha": 0.1,
        "lines.markersize": 5.5,
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "svg.fonttype": svg_text,
        "svg.hashsalt": "fmlbench",
        "figure.constrained_layout.use": True,
    }
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def inline_svg(panel: Panel) -> str:
    """Draw one panel as an SVG element that takes the page's font and colour of text."""
    with _styled(svg_text="none"):
        figure = Figure(panel.size)
        panel.draw(axes := figure.add_subplot())
        axes.set_title(panel.title)
        figure.savefig(drawn := io.StringIO(), format="svg", transparent=True)
    svg = drawn.getvalue()
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return re.sub(r'<g id="[^"]*"', "<g", svg).replace(_INK, "currentColor")


def save(panels: list[Panel], legend: Mapping[str, Style], path: Path) -> None:
    """Draw the panels in a grid above one legend, in the format of the path's ending."""
    columns = min(_COLUMNS, len(panels))
    rows = math.ceil(len(panels) / columns)
    legend_rows = math.ceil(len(legend) / columns)
    width, height = panels[0].size
    with _styled():
        figure = Figure((width * columns, height * rows + 0.25 * legend_rows))
        for place, panel in enumerate(panels, start=1):
            panel.draw(axes := figure.add_subplot(rows, columns, place))
            axes.set_title(panel.title)
        if legend:
            lines = [
                Line2D([], [], color=s.colour, marker=s.marker, linestyle=s.dash)  # type: ignore[arg-type]
                for s in legend.values()
            ]
            names = [one_line(name, 45) for name in legend]
            figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False)
        undated = {"Date" if path.suffix == ".svg" else "CreationDate": None}
        with output_file(path) as draft:
            figure.savefig(draft, format=path.suffix[1:], metadata=undated)
