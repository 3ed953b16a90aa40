"""Writes the report's page, and its plots as files."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from fmlbench import __version__
from fmlbench.ranking import better_word, goal_sign
from fmlbench.report.data import ReportData, label
from fmlbench.report.drawing import inline_svg, save
from fmlbench.report.plots import Plots
from fmlbench.store.layout import atomic_write
from fmlbench.text import read_text

_ASSETS = Path(__file__).parent / "assets"


def write_page(data: ReportData, packed_steps: dict[str, str], target: Path) -> None:
    """Write the page as one file that holds its own style, script, plots and steps."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "svg": lambda panel: Markup(inline_svg(panel))}
    script = read_text(_ASSETS / "tree.js")
    page = templates.get_template("page.html").render(
        data=data,
        plots=[Plots(board) for board in data.boards],
        packed_steps=packed_steps,
        label=label,
        better_word=better_word,
        goal_sign=goal_sign,
        version=__version__,
        style=Markup(read_text(_ASSETS / "style.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(target) as draft:
        draft.write_text(page, encoding="utf-8")


def write_figures(data: ReportData, folder: Path, format: str) -> list[Path]:
    """Write each plot as a file, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for board in data.boards:
        plots = Plots(board)
        suffix = ""
        if len(data.boards) > 1:
            suffix = re.sub(r"[^\w-]", "_", f"-{board.profile}-{board.feedback}")
        for name, panels in plots.all().items():
            if panels:
                written.append(folder / f"{name}{suffix}.{format}")
                save(panels, {} if name == "leaderboard" else plots.styles, written[-1])
    return written


def _figure(value: float | None, digits: int = 3) -> str:
    """Format a number for the page. One that would round to zero gets an exponent."""
    if value is None:
        return "–"
    tiny = 0 < abs(value) < 0.5 * 10**-digits
    return (f"{value:.1e}" if tiny else f"{value:,.{digits}f}").replace("-", "−")
