"""The rows that the report shows."""

from dataclasses import dataclass
from types import SimpleNamespace

from fmlbench.analysis.sql.connection import define_queries
from fmlbench.store.layout import Store
from fmlbench.store.verify import store_digest
from fmlbench.store.views import Connection

Row = SimpleNamespace

MOST_FINDINGS = 200
_QUERIES = ["leaderboard", "task_results", "results", "entries", "best_so_far", "cost", "integrity"]
_DIVERSITY_QUERIES = ["diversity", "diversity_correlation"]

_RUNS = """
SELECT
    run_id, e.entry, e.model, e.task, e.profile, e.feedback, e.seed, e.status, metric, goal,
    coalesce(used, false) AS used, improvement, cost_usd, total_tokens, cost.seconds,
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
    """One profile and feedback mode. Nothing is compared across boards."""

    profile: str | None
    feedback: str | None
    leaderboard: list[Row]
    task_results: list[Row]
    correlations: list[Row]
    runs: list[Row]  # those that the tables count


@dataclass(frozen=True)
class Findings:
    boards: list[Board]
    runs: list[Row]
    integrity_counts: list[Row]
    integrity: list[Row]
    digest: str


def rows_of(db: Connection, query: str, *values: object) -> list[Row]:
    names = [column[0] for column in db.execute(query, values).description]
    return [Row(**dict(zip(names, row, strict=True))) for row in db.fetchall()]


def gather(db: Connection, store: Store, embedder: str | None, *, diversity: bool) -> Findings:
    names = _QUERIES + _DIVERSITY_QUERIES * diversity
    define_queries(db, store, names, embedder=embedder)
    join = "JOIN diversity USING (run_id)" * diversity
    runs = rows_of(db, _RUNS.format(diversity="diversity" if diversity else "NULL", join=join))
    tables = [
        rows_of(db, "FROM leaderboard"),
        rows_of(db, "FROM task_results"),
        rows_of(db, "FROM diversity_correlation") if diversity else [],
        [run for run in runs if run.used],
    ]
    boards = [
        Board(*key, *([r for r in table if (r.profile, r.feedback) == key] for table in tables))
        for key in dict.fromkeys((row.profile, row.feedback) for row in tables[0])
    ]
    db.execute("CREATE TEMP TABLE found AS FROM integrity")
    counts = "SELECT finding, count(*) AS n, count(DISTINCT run_id) AS runs FROM found"
    # Some of every kind, so that a common finding does not crowd out a rare one.
    some = "FROM found ORDER BY row_number() OVER (PARTITION BY finding), finding LIMIT ?"
    last_hashes = db.execute("SELECT run_id, arg_max(hash, seq) FROM log GROUP BY 1").fetchall()
    return Findings(
        boards,
        runs,
        rows_of(db, f"{counts} GROUP BY finding ORDER BY finding"),
        sorted(rows_of(db, some, MOST_FINDINGS), key=lambda row: row.finding),
        store_digest(dict(last_hashes)),
    )


def label(agent: str, model: str | None) -> str:
    return f"{agent} · {model}" if model else agent
