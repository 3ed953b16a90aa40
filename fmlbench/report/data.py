"""Gathers the rows that the report shows."""

from dataclasses import dataclass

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
    cost_usd, total_tokens, cost.seconds, {diversity} AS diversity, curve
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
    comparisons: list[Record]
    task_results: list[Record]
    room: list[Record]  # of the tasks that have a best known score
    correlations: list[Record]
    runs: list[Record]  # those that the tables count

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
    db.execute("CREATE TEMP TABLE found AS FROM integrity")
    counts = "SELECT finding, count(*) AS n, count(DISTINCT run_id) AS runs FROM found"
    # Some of every kind, so that a common finding does not crowd out a rare one.
    some = "FROM found ORDER BY row_number() OVER (PARTITION BY finding), finding LIMIT ?"
    return ReportData(
        boards=_boards(db, runs, correlations),
        runs=runs,
        selections=selections(db),
        integrity_counts=records(db, f"{counts} GROUP BY finding ORDER BY finding"),
        integrity=sorted(records(db, some, MOST_FINDINGS), key=lambda row: row.finding),
        digest=digest,
        at_budget=str(at),
    )


def _boards(db: Connection, runs: list[Record], correlations: list[Record]) -> list[Board]:
    """Divide the tables by profile and feedback mode, in the leaderboard's order."""
    leaderboard = records(db, "FROM leaderboard")
    used = [run for run in runs if run.used]
    comparisons, by_task = records(db, "FROM compare"), records(db, "FROM task_results")
    room = records(db, "FROM room WHERE best_known IS NOT NULL")
    tables = [leaderboard, comparisons, by_task, room, correlations, used]
    boards = []
    for key in dict.fromkeys((row.profile, row.feedback) for row in leaderboard):
        own = [[row for row in table if (row.profile, row.feedback) == key] for table in tables]
        boards.append(Board(*key, *own))
    return boards


def label(agent: str, model: str | None) -> str:
    return f"{agent} · {model}" if model else agent
