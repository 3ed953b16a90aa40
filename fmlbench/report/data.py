"""Gathers the rows that the report shows."""

from dataclasses import dataclass, field

from fmlbench.analysis.sql.at_budget import AtBudget
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.store.layout import Store
from fmlbench.store.selection import Selection, selections
from fmlbench.store.sql import Connection, Record, records
from fmlbench.store.verify import digest_of_views

MOST_FINDINGS = 200
_QUERIES = ["leaderboard", "compare", "task_results", "room", "best_so_far", "cost", "integrity"]
_DIVERSITY_QUERIES = ["diversity", "diversity_correlation"]

_RUNS = """
SELECT
    run_id, e.entry, e.model, e.task, e.profile, e.feedback, e.seed, e.status, metric, goal,
    coalesce(used, false) AS used, why, ranking_figure AS improvement,
    whole_cost_usd AS cost_usd, whole_tokens AS total_tokens, cost.seconds,
    {diversity} AS diversity, curve
FROM entries AS e
JOIN runs USING (run_id)
JOIN cost USING (run_id)
LEFT JOIN results USING (run_id)
LEFT JOIN (
    SELECT run_id, list(improvement ORDER BY step) AS curve FROM best_so_far GROUP BY run_id
) USING (run_id)
{join}
ORDER BY e.task, e.entry, e.model, e.seed, run_id
"""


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


@dataclass(frozen=True)
class ReportData:
    """All that the page shows, apart from the steps of the search trees."""

    boards: list[Board]
    runs: list[Record]
    selections: dict[str, Selection]  # by run id
    integrity_counts: list[Record]
    integrity: list[Record]
    digest: str
    at_budget: str  # empty for whole runs


def gather(
    db: Connection, store: Store, embedder: str | None, at: AtBudget, *, diversity: bool
) -> ReportData:
    """Run the report's queries at a budget. Without `diversity`, none of them needs an embedder."""
    digest = digest_of_views(db)  # of the whole logs, as `verify` gives it
    at.cut(db)
    if diversity:
        define_queries(db, store, _QUERIES + _DIVERSITY_QUERIES, embedder=embedder)
        runs_query = _RUNS.format(diversity="diversity", join="JOIN diversity USING (run_id)")
        correlations = records(db, "FROM diversity_correlation")
    else:
        define_queries(db, store, _QUERIES, embedder=embedder)
        runs_query = _RUNS.format(diversity="NULL", join="")
        correlations = []
    runs = records(db, runs_query)
    integrity_counts, integrity = findings(db, MOST_FINDINGS)
    return ReportData(
        boards=_boards(db, runs, correlations),
        runs=runs,
        selections=selections(db),
        integrity_counts=integrity_counts,
        integrity=integrity,
        digest=digest,
        at_budget=str(at),
    )


def findings(db: Connection, most: int) -> tuple[list[Record], list[Record]]:
    """Return the counts of each kind of finding in `integrity`, and at most this many findings."""
    db.execute("CREATE TEMP TABLE found AS FROM integrity")
    counts = "SELECT finding, count(*) AS n, count(DISTINCT run_id) AS runs FROM found"
    # Some of every kind, so that a common finding does not crowd out a rare one.
    some = "FROM found ORDER BY row_number() OVER (PARTITION BY finding), finding LIMIT ?"
    return (
        records(db, f"{counts} GROUP BY finding ORDER BY finding"),
        sorted(records(db, some, most), key=lambda row: row.finding),
    )


def _boards(db: Connection, runs: list[Record], correlations: list[Record]) -> list[Board]:
    return divided(
        records(db, "FROM leaderboard"),
        comparisons=records(db, "FROM compare"),
        task_results=records(db, "FROM task_results"),
        room=records(db, "FROM room WHERE best_known IS NOT NULL"),
        correlations=correlations,
        runs=[run for run in runs if run.used],
    )


def divided(leaderboard: list[Record], **tables: list[Record]) -> list[Board]:
    """Divide the tables by profile and feedback mode, in the leaderboard's order."""
    boards = []
    for key in dict.fromkeys((row.profile, row.feedback) for row in leaderboard):
        own = {
            name: [row for row in table if (row.profile, row.feedback) == key]
            for name, table in (tables | {"leaderboard": leaderboard}).items()
        }
        boards.append(Board(*key, **own))
    return boards


def ranking_figure(row: Record) -> tuple[float | None, float | None, float | None]:
    """Return the figure that a row of `leaderboard` is ranked by, and the ends of its interval."""
    if row.ranked_by == "confirmed_improvement":
        return row.confirmed_improvement, row.confirmed_ci_low, row.confirmed_ci_high
    return row.mean_improvement, row.ci_low, row.ci_high
