"""Tells the user which runs a table across runs leaves out."""

from fmlbench.analysis.sql.catalog import Query
from fmlbench.store.sql import Connection
from fmlbench.terminal import note

_SAY_SO_THEMSELVES = ("leaderboard", "compare", "plan")
_VIEWS = "SELECT view_name FROM duckdb_views() WHERE view_name IN ('entries', 'results')"
_LEFT_OUT = """
SELECT counted_as(count(*), 'run', if(counted, 'on another version of a task', state))
FROM entries
WHERE NOT counted OR (other_version AND $1)
GROUP BY counted, if(counted, 'on another version of a task', state)
ORDER BY ALL
"""


def tell_left_out(db: Connection, query: Query) -> None:
    """Count the runs that a named query has left out, on the connection on which it ran."""
    if query.pack != "across_runs" or query.name in _SAY_SO_THEMSELVES:
        return
    views = {name for (name,) in db.execute(_VIEWS).fetchall()}
    if "entries" not in views:
        return
    # Of the two, only `results` keeps to one version of each task.
    if counts := [each for (each,) in db.execute(_LEFT_OUT, ["results" in views]).fetchall()]:
        note(f"Left out: {', '.join(counts)} (see `fmlbench query entries`).")
