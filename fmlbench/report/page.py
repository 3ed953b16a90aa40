"""Writes the report's page, and its plots as files."""

import base64
import hashlib
import re
from pathlib import Path

from markupsafe import Markup

from fmlbench.report.data import ReportData
from fmlbench.report.drawing import inline_svg, save
from fmlbench.report.plots import Plots
from fmlbench.report.templates import ASSETS, template_environment
from fmlbench.store.layout import output_file
from fmlbench.text import read_text


def write_page(data: ReportData, packed_steps: dict[str, str], target: Path) -> None:
    """Write the page as one file that holds its own style, script, plots and steps."""
    templates = template_environment()
    templates.filters["svg"] = lambda panel: Markup(inline_svg(panel))
    script = read_text(ASSETS / "tree.js") + read_text(ASSETS / "report.js")
    page = templates.get_template("page.html").render(
        data=data,
        plots=[Plots(board) for board in data.boards],
        packed_steps=packed_steps,
        style=Markup(read_text(ASSETS / "shared.css") + read_text(ASSETS / "style.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with output_file(target) as draft:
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
