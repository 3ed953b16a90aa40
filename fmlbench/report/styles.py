"""Gives each entry a colour, a marker and a dash, which it keeps in every plot."""

from collections.abc import Iterable
from typing import NamedTuple

from fmlbench.store.sql import Record

GREY = "#8c8c8c"
# Okabe and Ito's colours for colour-blind readers, without the yellow and black that one of the
# two backgrounds would swallow. Shape and dash repeat what colour says.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", GREY)
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "<": "◀", "*": "★"}
_DASHES = ("-", "--", "-.", ":")


class Style(NamedTuple):
    """How one entry looks in every plot."""

    colour: str
    marker: str
    dash: str

    @property
    def glyph(self) -> str:
        return _MARKERS[self.marker]


def label(agent: str, model: str | None) -> str:
    return f"{agent} · {model}" if model else agent


def nth_style(n: int) -> Style:
    markers = list(_MARKERS)
    return Style(_COLOURS[n % len(_COLOURS)], markers[n % len(markers)], _DASHES[n % len(_DASHES)])


def entry_styles(leaderboard: Iterable[Record]) -> dict[str, Style]:
    """Return the style of each entry in these rows of `leaderboard`, by its label."""
    names = sorted(label(row.agent, row.model) for row in leaderboard)
    return {name: nth_style(n) for n, name in enumerate(names)}
