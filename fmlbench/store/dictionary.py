"""Writes an export's data dictionary, from the declared views and events."""

from collections.abc import Iterable, Iterator, Mapping

from fmlbench import __version__
from fmlbench.events import EVENT_TYPES, TRANSCRIPT_FIELDS, Event
from fmlbench.store.layout import FORMAT
from fmlbench.store.sql import Connection
from fmlbench.store.view_tables import VIEW_TABLES


def data_dictionary(
    db: Connection, counts: Mapping[str, int], digest: str, figures: Mapping[str, str]
) -> str:
    """Return the dictionary as Markdown.

    `counts` has the number of rows of each file, and `figures` the definition of each named query.
    """
    parts = _introduction(db, digest), _views(counts), _figures(db, counts, figures), _event_types()
    return "".join(f"{line}\n" for part in parts for line in part)


def _introduction(db: Connection, digest: str) -> Iterator[str]:
    """Yield the lines that say what the export is, and how to check it."""
    yield "# Data dictionary\n"
    yield f"Runs of ML research agents, written by fmlbench {__version__} in format {FORMAT}."
    yield "Any Parquet reader opens the files. NULL is a value that is undefined or unrecorded.\n"
    yield f"Digest: `{digest}`\n"
    yield "`sha256sum -c SHA256SUMS` checks the files. `fmlbench verify . --digest DIGEST` checks"
    yield "each event of `events.parquet`, and that no run was added or removed."
    yield "`fmlbench query leaderboard --store .` works the figures out anew from those events."
    [(redacted,)] = db.execute("SELECT count(*) FROM log WHERE redacted").fetchall()
    if redacted:
        yield f"\n{redacted:,} events come without their transcript fields, and so do the columns"
        yield f"made from them: {_listed(TRANSCRIPT_FIELDS)}."


def _views(counts: Mapping[str, int]) -> Iterator[str]:
    for view, table in VIEW_TABLES.items():
        rows = counts[view]
        order = ", ".join(f"`{name}`" for name in table.sort_key())
        yield f"\n## {view}.parquet\n\n{table.__doc__} Rows: {rows:,}, sorted by {order}.\n"
        yield "| Column | Type | Meaning |\n|---|---|---|"
        for column in table.columns():
            yield f"| `{column.name}` | {column.sql_type} | {column.meaning} |"


def _figures(
    db: Connection, counts: Mapping[str, int], figures: Mapping[str, str]
) -> Iterator[str]:
    for name, definition in figures.items():
        yield f"\n## {name}.parquet\n"
        yield f"The result of `fmlbench query {name}` for these runs. Rows: {counts[name]:,}.\n"
        yield f"```text\n{definition}\n```\n\n| Column | Type |\n|---|---|"
        for column, kind, *_ in db.execute(f"DESCRIBE {name}").fetchall():
            yield f"| `{column}` | {kind} |"


def _event_types() -> Iterator[str]:
    yield "\n## Event types\n\n| Type | Fields of `payload` |\n|---|---|"
    for name, kind in EVENT_TYPES.items():
        yield f"| `{name}` | {_listed(kind.model_fields.keys() - Event.model_fields.keys())} |"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))
