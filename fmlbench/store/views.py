"""A DuckDB connection with the views of `migrations/` over a snapshot of a store."""

import glob
import json
import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

import duckdb

from fmlbench.errors import InputError, unknown_name
from fmlbench.store.health import readable_files
from fmlbench.store.layout import MIGRATIONS, Store
from fmlbench.store.reading import DamagedLog, has_writer, journal_rows
from fmlbench.terminal import warn

Connection = duckdb.DuckDBPyConnection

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
    "embeddings",
)


def open_views(store: Store, only: Collection[str] | None = None) -> Connection:
    """`only` narrows every view to the runs with those ids."""
    spill = os.path.join(tempfile.gettempdir(), f"fmlbench-spill-{os.urandom(8).hex()}")
    db = duckdb.connect(config={"temp_directory": spill, "autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    for migration in MIGRATIONS:
        db.execute(migration.read_text(encoding="utf-8"))

    # Journals first: the other order loses a run that is sealed between the two listings.
    for run_id, journal in store.files(".jsonl").items():
        if only is None or run_id in only:
            _load_journal(db, run_id, journal)
    sealed = store.files(".parquet")
    db.execute("DELETE FROM journal_log WHERE run_id IN (SELECT unnest(?))", [list(sealed)])

    wanted = {run_id: path for run_id, path in sealed.items() if only is None or run_id in only}
    _extend_view(db, "log", "journal_log", readable_files(store, wanted).values())
    _extend_view(db, "embeddings", "no_embeddings", store.cache.glob("embeddings/*/*.parquet"))
    return db


def _load_journal(db: Connection, run_id: str, journal: Path) -> None:
    lines = []
    try:
        if has_writer(journal):
            db.execute("INSERT INTO live_runs VALUES (?)", [run_id])
        for row in journal_rows(journal):
            lines.append(json.dumps(row))
    except FileNotFoundError:
        return  # sealed just now
    except DamagedLog as damage:
        warn(f"{damage}; only the events before it are shown.")
    columns = {name: kind for name, kind, *_ in db.execute("DESCRIBE journal_log").fetchall()}
    db.execute(
        "INSERT INTO journal_log SELECT unnest(from_json(line, ?)) FROM unnest(?) AS journal(line)",
        [json.dumps(columns), lines or ["{}"]],
    )
    db.execute("DELETE FROM journal_log WHERE run_id IS NULL")


def _extend_view(db: Connection, view: str, table: str, files: Iterable[Path]) -> None:
    """Replaced last, so that the views above it were bound without opening any file."""
    if listed := ", ".join(sql_text(glob.escape(str(path))) for path in files):
        db.execute(
            f"CREATE OR REPLACE VIEW {view} AS FROM {table} UNION ALL BY NAME "
            f"FROM read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
        )


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def find_run(store: Store, wanted: str) -> str:
    """The id of the run that `latest` or a prefix stands for."""
    ids = sorted(store.files(".jsonl") | store.files(".parquet"))
    if wanted == "latest":
        with open_views(store) as db:
            newest = db.execute("SELECT arg_max(run_id, started_at) FROM runs").fetchall()[0][0]
        matches = [newest] if newest else []
    else:
        matches = [run_id for run_id in ids if wanted and run_id.startswith(wanted)]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could be {', '.join(matches[:8])}. Give more of the id.")
    if not ids:
        raise InputError(f"There are no runs in {store.folder}. Check --store.")
    if not matches:
        raise unknown_name("run", wanted, ids)
    return str(matches[0])
