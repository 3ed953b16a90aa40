"""Sets up the viewer's templates, and the filters with which they show figures and texts."""

import json
import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2

from fmlbench.report.boards import ranking_figure
from fmlbench.report.styles import entry_styles, nth_style
from fmlbench.report.templates import figure, template_environment
from fmlbench.report.trees import shortened
from fmlbench.terminal import duration, last_state, printable
from fmlbench.viewer.highlight import code_lines, diff_lines, with_coloured_code


def viewer_templates(token: str) -> jinja2.Environment:
    """Return the templates, whose links all carry this token."""

    def link(*path: object, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        place = "/".join(quote(str(part), safe="") for part in path)
        return f"/{place}?{urlencode(given | {'token': token})}"

    templates = template_environment(Path(__file__).parent / "templates")
    templates.finalize = _visible
    templates.globals.update(
        link=link,
        token=token,
        code_lines=code_lines,
        diff_lines=diff_lines,
        entry_styles=entry_styles,
        nth_style=nth_style,
        ranking_figure=ranking_figure,
    )
    templates.filters.update(
        score=_score,
        signed=_signed,
        money=_money,
        count=_count,
        time=_time,
        moment=_moment,
        cell=_cell,
        settings=_settings,
        as_on_screen=_as_on_screen,
        shortened=shortened,
        with_coloured_code=with_coloured_code,
    )
    return templates


def _visible(value: object) -> object:
    """Spell out the characters that would hide or reorder the text around them."""
    return printable(value) if type(value) is str else value


def _score(value: float | None) -> str:
    return figure(value, 1 if value and abs(value) >= 1000 else 4)


def _signed(value: float | None) -> str:
    return f"+{_score(value)}" if value and value > 0 else _score(value)


def _money(usd: float | None) -> str:
    return "–" if usd is None else f"${figure(usd, 4 if 0 < usd < 0.1 else 2)}"


def _count(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"


def _time(seconds: float | None) -> str:
    return "–" if seconds is None else duration(seconds)


def _moment(moment: datetime | None) -> str:
    return "–" if moment is None else moment.isoformat(" ", "minutes")


def _cell(value: object) -> object:
    """Show a value of the SQL console. A download has a number's further digits."""
    return f"{value:.6g}" if isinstance(value, float) and math.isfinite(value) else value


def _settings(text: str | None) -> str:
    """Show a JSON object as in `--set`."""
    found = json.loads(text or "null") or {}
    if not isinstance(found, Mapping):
        return str(text)
    return " ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in found.items()
    )


def _as_on_screen(output: str) -> str:
    """Return a command's output without colours, and each progress bar in its last state."""
    return "\n".join(map(last_state, output.rstrip().split("\n")))
