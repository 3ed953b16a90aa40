"""Gathers the rows that the report shows."""

from dataclasses import dataclass

from fmlbench.analysis.sql.at_budget import AtBudget
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.report.boards import Board, divided
from fmlbench.report.findings import findings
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


def _boards(db: Connection, runs: list[Record], correlations: list[Record]) -> list[Board]:
    return divided(
        records(db, "FROM leaderboard"),
        comparisons=records(db, "FROM compare"),
        task_results=records(db, "FROM task_results"),
        room=records(db, "FROM room WHERE best_known IS NOT NULL"),
        correlations=correlations,
        runs=[run for run in runs if run.used],
    )
