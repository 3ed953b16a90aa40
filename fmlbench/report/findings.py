"""Chooses the integrity findings that the report and the viewer list."""

from fmlbench.store.sql import Connection, Record, records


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
