"""Writing the report."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from fmlbench import __version__
from fmlbench.report.drawing import inline_svg, save
from fmlbench.report.findings import Findings, label
from fmlbench.report.plots import Plots
from fmlbench.store.layout import atomic_write

_ASSETS = Path(__file__).parent / "assets"


def write_page(findings: Findings, packed_steps: dict[str, str], target: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "svg": lambda panel: Markup(inline_svg(panel))}
    script = (_ASSETS / "tree.js").read_text(encoding="utf-8")
    page = templates.get_template("page.html").render(
        findings=findings,
        plots=[Plots(board) for board in findings.boards],
        packed_steps=packed_steps,
        label=label,
        version=__version__,
        style=Markup((_ASSETS / "style.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(target) as draft:
        draft.write_text(page, encoding="utf-8")


def write_figures(findings: Findings, folder: Path, format: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for board in findings.boards:
        plots = Plots(board)
        which = re.sub(r"[^\w-]", "_", f"-{board.profile}-{board.feedback}")
        for name, panels in plots.all().items():
            if panels:
                written.append(folder / f"{name}{which * (len(findings.boards) > 1)}.{format}")
                save(panels, {} if name == "leaderboard" else plots.styles, written[-1])
    return written


def _figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    tiny = 0 < abs(value) < 0.5 * 10**-digits
    return (f"{value:.1e}" if tiny else f"{value:,.{digits}f}").replace("-", "−")
