"""Opens a DuckDB connection with the views of `migrations/` over a snapshot of a store."""

import contextlib
import itertools
import os
import tempfile
import weakref
from collections.abc import Collection
from pathlib import Path

import duckdb

from fmlbench.errors import InputError, unknown_name
from fmlbench.store.compaction import STORED_VIEWS, Segment, attach_sealed, store_views
from fmlbench.store.layout import MIGRATIONS, Store, require_utf8, unfinished
from fmlbench.store.live_logs import load_journals
from fmlbench.store.reading import DamagedLog, journal_rows
from fmlbench.store.sql import Connection, parquet_scan, sql_text
from fmlbench.store.vector_parts import sound_parts
from fmlbench.text import read_text

__all__ = [
    "PUBLIC_VIEWS",
    "Connection",
    "find_run",
    "lay_embeddings",
    "narrow_view",
    "open_views",
    "sql_text",
]

PUBLIC_VIEWS = (
    "events",
    "runs",
    "steps",
    "edits",
    "baseline_files",
    "commands",
    "llm_calls",
    "scores",
    "seed_scores",
    "labels",
    "transcripts",
    "agent_files",
    "confirmations",
    "planned_runs",
    "decisions",
    "embeddings",
)
# Every view and table that the migrations create. A named query cannot take one of these names.
STORE_TABLES = frozenset(
    {*PUBLIC_VIEWS, "log", "typed_log", "step_log", "steps_and_baselines", "cached_embeddings"}
    | {"journal_log", "live_runs", "no_embeddings", "logged_runs", "timed_stages", "all_llm_calls"}
)

NOTE_TYPES = (
    "seed_measured",
    "step_labelled",
    "step_confirmed",
    "run_planned",
    "run_excluded",
    "run_renamed",
)
_NOTES_ON_CHOSEN_RUNS = """
WITH chosen AS (
    SELECT run_id, task, study FROM log WHERE type = 'run_started' AND run_id IN (SELECT unnest($1))
)
SELECT DISTINCT run_id FROM log
WHERE CASE
    WHEN about_run IS NOT NULL THEN about_run IN (SELECT run_id FROM chosen)
    WHEN type = 'seed_measured' THEN task IN (SELECT task FROM chosen)
    WHEN type = 'run_planned' THEN coalesce(study, '') IN (SELECT coalesce(study, '') FROM chosen)
END
"""


def open_views(
    store: Store, only: Collection[str] | None = None, *, transcripts: bool = True
) -> Connection:
    """Open the store's views, over its logs as they are now. `connect` adds the named queries.

    Args:
        store: The store to read.
        only: The ids of the runs to which every view is narrowed. The other logs about these
            runs, their tasks or their studies stay too. None keeps every run.
        transcripts: If false, the transcript fields are NULL in every view.

    Returns:
        A DuckDB connection to a database in memory.

    Example:
        >>> with open_views(store, [find_run(store, "latest")]) as db:
        ...     scores = db.sql("SELECT step, val_score FROM steps").fetchall()
    """
    db = _empty_views()
    lay_embeddings(db, store)

    # Journals first: the other order loses a run that is sealed between the two listings.
    journals = [
        run_id
        for run_id in store.files(".jsonl")
        if only is None or run_id in only or not _is_run(store, run_id)
    ]
    rows_of_journals = load_journals(db, store, journals)
    sealed = store.files(".parquet")
    for run_id in sealed.keys() & journals:
        db.execute("DELETE FROM journal_log WHERE run_id = ?", [run_id])

    segments = attach_sealed(db, store, sealed)
    if journals or not segments:
        db.execute(f"CREATE SCHEMA journals; CREATE VIEW journals.log AS {rows_of_journals}")
        segments.append(Segment("journals", {}, store_views(db, "journals")))
    if only is not None and any(segment.notes for segment in segments):
        _replace_view(db, "log", _rows_of("log", segments, None))
        notes = db.execute(_NOTES_ON_CHOSEN_RUNS, [list(only)]).fetchall()
        only = {*only, *(log_id for (log_id,) in notes)}
    if transcripts:
        for view in ("log", *STORED_VIEWS):
            _replace_view(db, view, _rows_of(view, segments, only))
    else:  # the stored views hold transcripts, so they are worked out anew from the log
        _replace_view(db, "log", _redacted(_rows_of("log", segments, only)))
    return db


def _empty_views() -> Connection:
    """Return a new database in memory, with every migration applied."""
    spill = os.path.join(tempfile.gettempdir(), f"fmlbench-spill-{os.urandom(8).hex()}")
    unfinished.add(require_utf8(Path(spill)))
    db = duckdb.connect(config={"temp_directory": spill, "autoinstall_known_extensions": False})
    weakref.finalize(db, unfinished.discard, Path(spill))
    db.execute("SET enable_progress_bar = false")
    for migration in MIGRATIONS:
        db.execute(read_text(migration))
    return db


def _rows_of(view: str, segments: list[Segment], only: Collection[str] | None) -> str:
    """Return the query for a stored view's rows in all segments, narrowed to the logs in `only`."""
    if only is None:
        kept = "true"
    elif only:
        kept = f"{STORED_VIEWS.get(view, 'run_id')} IN ({', '.join(map(sql_text, only))})"
    else:
        kept = "false"
    rows = " UNION ALL ".join(f"FROM {segment.name}.{view}" for segment in segments)
    return f"FROM ({rows}) WHERE {kept}"


def _redacted(log: str) -> str:
    """Return the query for this log with its transcript fields left out."""
    from fmlbench.events import TRANSCRIPT_FIELDS

    blanks = "".join(f"NULL::VARCHAR AS {field}, " for field in sorted(TRANSCRIPT_FIELDS))
    flag = "if(transcript_hash IS NULL, NULL, true) AS redacted"
    return f"SELECT * REPLACE ({blanks}{flag}) FROM ({log})"


def _replace_view(db: Connection, view: str, query: str) -> None:
    db.execute(f"CREATE OR REPLACE VIEW {view} WITH (DEFER_BINDING) AS {query}")


def narrow_view(db: Connection, view: str, query: str) -> None:
    """Replace a view, once, with a query in which `{whole}` stands for the view as it was."""
    db.execute(f"ALTER VIEW {view} RENAME TO whole_{view}")
    _replace_view(db, view, query.replace("{whole}", f"whole_{view}", 1))


def lay_embeddings(db: Connection, store: Store) -> None:
    """Make the `embeddings` view show the vectors that the cache holds now."""
    if parts := sound_parts(store):
        _replace_view(db, "cached_embeddings", f"FROM {parquet_scan(each.table for each in parts)}")


def find_run(store: Store, wanted: str) -> str:
    """Return the id of the run that `latest`, an id or the start of one stands for.

    Raises:
        InputError: No run matches, or several do.
    """
    logs = sorted(store.files(".jsonl") | store.files(".parquet"))
    alike = (each for each in logs if wanted not in ("", "latest") and each.startswith(wanted))
    matches = list(itertools.islice((each for each in alike if _is_run(store, each)), 8))
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could be {', '.join(matches)}. Give more of the id.")
    if matches:
        return matches[0]
    if wanted in logs:
        raise InputError(
            f"{wanted} is a log of notes, such as seed scores or labels. "
            "`fmlbench runs` lists runs."
        )
    with open_views(store) as db:
        newest_first = "SELECT run_id FROM runs ORDER BY started_at DESC NULLS LAST, run_id"
        runs: list[str] = [run_id for (run_id,) in db.execute(newest_first).fetchall()]
    if not runs:
        raise InputError(f"There are no runs in {store.folder}. Check --store.")
    if wanted != "latest":
        raise unknown_name("run", wanted, runs)
    return runs[0]


def _is_run(store: Store, log_id: str) -> bool:
    """Tell whether a log is a run's, rather than one of notes such as seed scores.

    A log that cannot be read counts as a run, so that it can be named and checked.
    """
    first = None
    with contextlib.suppress(DamagedLog, duckdb.Error, OSError, StopIteration, ValueError):
        with contextlib.suppress(FileNotFoundError):
            first = next(journal_rows(store.journal(log_id))).get("type")
        if first is None:
            with duckdb.connect() as db:  # pyarrow and the event classes take long to import
                scan = parquet_scan([store.sealed(log_id)])
                [(first,)] = db.execute(f"SELECT type FROM {scan} LIMIT 1").fetchall()
    return first not in NOTE_TYPES
