"""Sets up the templates that the report and the viewer share."""

import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from fmlbench import __version__
from fmlbench.ranking import better_word, goal_sign
from fmlbench.report.styles import label
from fmlbench.terminal import printable

ASSETS = Path(__file__).parent / "assets"


def template_environment(*folders: Path) -> jinja2.Environment:
    """Return an environment that finds templates in these folders and in the report's."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, ASSETS]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(figure=figure, with_code=_with_code)
    templates.globals.update(
        label=label, better_word=better_word, goal_sign=goal_sign, version=__version__
    )
    return templates


def figure(value: float | None, digits: int = 3) -> str:
    """Format a number for the page. One that would round to zero gets an exponent."""
    if value is None:
        return "–"
    tiny = 0 < abs(value) < 0.5 * 10**-digits
    return (f"{value:.1e}" if tiny else f"{value:,.{digits}f}").replace("-", "−")


def _with_code(message: str) -> Markup:
    """Set the commands in one of fmlbench's messages as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(printable(message)))))
