"""Divides the tables across runs into boards, for the report and the viewer."""

from dataclasses import dataclass, field

from fmlbench.store.sql import Record


@dataclass(frozen=True)
class Board:
    """The tables of one profile and feedback mode. Nothing is compared across boards."""

    profile: str | None
    feedback: str | None
    leaderboard: list[Record]
    comparisons: list[Record] = field(default_factory=list)
    task_results: list[Record] = field(default_factory=list)
    room: list[Record] = field(default_factory=list)  # of the tasks that have a best known score
    correlations: list[Record] = field(default_factory=list)
    runs: list[Record] = field(default_factory=list)  # those that the tables count

    @property
    def is_confirmed(self) -> bool:
        """Tell whether the board is ranked by the figures on fresh seeds."""
        return bool(self.leaderboard[0].ranked_by == "confirmed_improvement")


def divided(leaderboard: list[Record], **tables: list[Record]) -> list[Board]:
    """Divide the tables by profile and feedback mode, in the leaderboard's order."""
    boards = []
    for profile, feedback in dict.fromkeys((row.profile, row.feedback) for row in leaderboard):
        own = {
            name: [row for row in table if (row.profile, row.feedback) == (profile, feedback)]
            for name, table in (tables | {"leaderboard": leaderboard}).items()
        }
        boards.append(Board(profile, feedback, **own))
    return boards


def ranking_figure(row: Record) -> tuple[float | None, float | None, float | None]:
    """Return the figure that a row of `leaderboard` is ranked by, and the ends of its interval."""
    if row.ranked_by == "confirmed_improvement":
        return row.confirmed_improvement, row.confirmed_ci_low, row.confirmed_ci_high
    return row.mean_improvement, row.ci_low, row.ci_high
