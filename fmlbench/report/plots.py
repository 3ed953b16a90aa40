"""Defines what each plot shows. A plot is a list of panels, which `drawing` draws."""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fmlbench.report.boards import Board, ranking_figure
from fmlbench.report.styles import GREY, Style, entry_styles, label
from fmlbench.store.sql import Record
from fmlbench.terminal import one_line

_COSTS = {"cost_usd": "cost, USD", "total_tokens": "tokens", "seconds": "time, seconds"}


class Panel(NamedTuple):
    title: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (4.0, 3.0)  # inches


@dataclass(frozen=True)
class Plots:
    """The plots of one board."""

    board: Board

    @property
    def styles(self) -> dict[str, Style]:
        """Return each entry's style, by its label."""
        return entry_styles(self.board.leaderboard)

    def all(self) -> dict[str, list[Panel]]:
        """Return the panels of each plot, by its name. A plot with nothing to show has none."""
        runs = self.board.runs
        with_curve = (r for r in runs if r.curve and len(r.curve) > 1 and None not in r.curve)
        scored = [run for run in runs if run.improvement is not None]
        return {
            "leaderboard": self._leaderboard_panels(),
            "best_so_far": _by_task(with_curve, self._curves),
            "diversity": _by_task(
                (run for run in scored if run.diversity is not None),
                partial(self._scatter, "diversity", "exploration diversity"),
            ),
            "cost": self._cost_panels(scored),
        }

    def _leaderboard_panels(self) -> list[Panel]:
        """Plot the ranked entries, in a panel that grows to hold their whole names."""
        ranked = [row for row in self.board.leaderboard if row.rank is not None]
        if not ranked:
            return []
        names = [_wrapped(label(row.agent, row.model)) for row in ranked]
        lines = [name.splitlines() for name in names]
        width = 4.4 + 0.1 * max(len(line) for name in lines for line in name)
        height = 0.9 + len(ranked) * (0.15 + 0.17 * max(map(len, lines)))
        return [Panel("", partial(self._ranking, ranked, names), (width, height))]

    @property
    def _figure_name(self) -> str:
        return "confirmed improvement" if self.board.is_confirmed else "normalised improvement"

    def _cost_panels(self, runs: list[Record]) -> list[Panel]:
        """Plot improvement against the first of money, tokens and time that any run has spent."""
        for column, name in _COSTS.items():
            if any(getattr(run, column) for run in runs):
                known = (run for run in runs if getattr(run, column) is not None)
                return _by_task(known, partial(self._scatter, column, name))
        return []

    def _ranking(self, rows: list[Record], names: list[str], axes: Axes) -> None:
        """Draw the figure that each entry is ranked by, with its interval."""
        for place, row in enumerate(rows):
            style = self.styles[label(row.agent, row.model)]
            mean, low, high = ranking_figure(row)
            if low is not None and high is not None:
                axes.hlines(place, low, high, color=style.colour, linewidth=2)
            if mean is not None:
                axes.plot(mean, place, style.marker, color=style.colour, clip_on=False)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(range(len(rows)), names)
        axes.set(xlabel=f"{self._figure_name}, 95% interval", ylim=(len(rows) - 0.5, -0.5))

    def _curves(self, runs: list[Record], axes: Axes) -> None:
        """Draw each entry's mean best-so-far curve, in a band that spans its rounds."""
        length = max(len(run.curve) for run in runs)
        for place, (style, own) in enumerate(self._by_entry(runs)):
            # A run that stopped early keeps its best.
            curves = np.array([np.pad(r.curve, (0, length - len(r.curve)), "edge") for r in own])
            shared = {"color": style.colour, "linewidth": 0, "alpha": 0.13, "step": "post"}
            axes.fill_between(range(length), curves.min(0), curves.max(0), **shared)  # type: ignore[arg-type]
            every = max(1, length // 5)
            axes.plot(
                curves.mean(0),
                color=style.colour,
                linestyle=style.dash,
                drawstyle="steps-post",
                marker=style.marker,
                markevery=(place * every // len(self.styles), every),
            )
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set(xlabel="step", ylabel="improvement on validation")

    def _scatter(self, column: str, name: str, runs: list[Record], axes: Axes) -> None:
        """Draw a point for each run, with this column across and its improvement upwards."""
        for style, own in self._by_entry(runs):
            x, y = [getattr(run, column) for run in own], [run.improvement for run in own]
            axes.plot(x, y, style.marker, color=style.colour, alpha=0.85)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(xlabel=name, ylabel=self._figure_name)

    def _by_entry(self, runs: list[Record]) -> list[tuple[Style, list[Record]]]:
        """Group the runs by entry, each group with its style."""
        groups = (
            (style, [run for run in runs if label(run.entry, run.model) == name])
            for name, style in self.styles.items()
        )
        return [(style, own) for style, own in groups if own]


def _wrapped(name: str) -> str:
    return textwrap.fill(one_line(name, 160), 40)


def _by_task(runs: Iterable[Record], draw: Callable[[list[Record], Axes], None]) -> list[Panel]:
    """Return a panel for each task, which draws that task's runs."""
    tasks: dict[str, list[Record]] = {}
    for run in runs:
        tasks.setdefault(run.task, []).append(run)
    return [Panel(one_line(task, 40), partial(draw, own)) for task, own in tasks.items()]
