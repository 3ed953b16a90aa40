"""Keeps the compacted cache, in which the sealed logs are copied into a few DuckDB files.

Each file is called a segment, and never changes. Its memo has the stamps of the files that it was
made from, and it is dropped when one of them differs. Nothing here takes a lock: an attached
segment stays readable when another process deletes it, and whatever a reader cannot attach, it
makes again.
"""

import contextlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb

from fmlbench.digests import digest, file_digest
from fmlbench.store.caches import Stamp, read_memo, stamp, writable_cache, write_memo
from fmlbench.store.layout import MIGRATIONS, Store
from fmlbench.store.reading import warn_of_unreadable
from fmlbench.store.sql import Connection, parquet_scan, sql_text
from fmlbench.terminal import progress, warn

# Nearly every query reads these, so a segment holds them worked out. Each of their rows comes from
# one log alone. The column beside each is the one by which a choice of logs narrows it.
STORED_VIEWS = {
    "logged_runs": "run_id",
    "steps_and_baselines": "run_id",
    "scores": "run_id",
    "confirmations": "run_id",
    "decisions": "run_id",
    "planned_runs": "log_id",
    "timed_stages": "run_id",
}
# Bounds the work that one added, changed or deleted log can cause.
SEGMENT_LOGS = 256
# New logs are merged with a segment up to this many times as large, which keeps segments few.
_GROWTH = 4
_MEMORY = "400MB"
_QUIET_UP_TO_LOGS = 300
_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Segment:
    """A database with some of the logs, attached under `name`."""

    name: str
    logs: dict[str, Stamp]
    notes: list[str]  # the ids of its logs that belong to no run


def attach_sealed(db: Connection, store: Store, sealed: Mapping[str, Path]) -> list[Segment]:
    """Attach segments that hold each of these files once. A damaged one is named and left out."""
    folder = writable_cache(store) / "log"
    loose = {run_id: found for run_id, path in sealed.items() if (found := stamp(path))}
    segments = []
    for segment in _intact_segments(folder):
        if segment.logs.items() <= loose.items() and _attach(db, folder, segment.name):
            segments.append(segment)
            loose = {run_id: loose[run_id] for run_id in loose.keys() - segment.logs.keys()}
        elif not _is_ahead(segment, store, sealed):
            _delete(folder, segment.name)

    new, slow = sorted(loose), len(loose) > _QUIET_UP_TO_LOGS
    quiet = contextlib.nullcontext(lambda _: None)
    with progress(f"Compacting {len(new):,} logs", len(new)) if slow else quiet as advance:
        for start in range(0, len(new), SEGMENT_LOGS):
            batch = new[start : start + SEGMENT_LOGS]
            if logs := {each: loose[each] for each in batch if _readable(sealed[each])}:
                segments = _with_logs(db, folder, segments, logs, sealed)
            advance(len(batch))
    return segments


def _intact_segments(folder: Path) -> list[Segment]:
    """Return the segments that match their memos, the largest first, and delete the others."""
    segments = []
    for file in sorted(folder.glob("segment_*.duckdb")):
        memo = read_memo(file.with_suffix(".json"))
        if memo and (memo.get("recipe"), memo["stamp"]) == (_recipe(), stamp(file)):
            segments.append(Segment(file.stem, memo["logs"], memo["notes"]))
        elif file.with_suffix(".json").exists() or _is_abandoned(file):
            _delete(folder, file.stem)
    return sorted(segments, key=lambda segment: -len(segment.logs))


def _is_abandoned(file: Path) -> bool:
    """Tell whether a segment without a memo is too old to be still in the making."""
    with contextlib.suppress(OSError):
        return time.time() - file.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    return False


def _is_ahead(segment: Segment, store: Store, sealed: Mapping[str, Path]) -> bool:
    """Tell whether another process made the segment from a log sealed after we listed them."""
    return any(store.sealed(run_id).exists() for run_id in segment.logs.keys() - sealed.keys())


def _readable(path: Path) -> bool:
    """Tell whether a sealed log can be read, and warn if it cannot."""
    from fmlbench.store.parquet import check_readable

    try:
        check_readable(path, path.stem)
    except (OSError, ValueError) as damage:
        _leave_out(path, damage)
        return False
    return True


def _leave_out(path: Path, damage: Exception) -> None:
    """Warn that a log is damaged, unless it has simply been deleted."""
    if isinstance(damage, PermissionError):
        warn_of_unreadable(path, damage)
    elif path.exists() or path.is_symlink():
        cause = str(damage).strip().partition("\n")[0]
        warn(f"{path} is damaged, and its run is left out. Restore it from a backup. ({cause})")


def _with_logs(
    db: Connection,
    folder: Path,
    segments: list[Segment],
    logs: dict[str, Stamp],
    sealed: Mapping[str, Path],
) -> list[Segment]:
    """Return the segments with these logs added, in a new one that absorbs the smallest."""
    kept = sorted(segments, key=lambda segment: -len(segment.logs))
    absorbed, merged = [], dict(logs)
    while kept and len(kept[-1].logs) <= min(_GROWTH * len(merged), SEGMENT_LOGS - len(merged)):
        absorbed.append(kept.pop())
        merged |= absorbed[-1].logs
    scan = parquet_scan((sealed[run_id] for run_id in logs), union_by_name=True)
    sources = [*(f"{segment.name}.log" for segment in absorbed), scan]
    # DuckDB would otherwise hold gigabytes of long transcripts; very long ones may need that.
    db.execute(f"SET memory_limit = '{_MEMORY}'; SET threads = 2")
    made = _write(db, folder, merged, sources)
    db.execute("RESET memory_limit; RESET threads")
    if not made:
        made = _write(db, folder, merged, sources)
    if not made:
        return [*segments, _in_memory(db, logs, sealed)]
    for segment in absorbed:
        db.execute(f"DETACH {segment.name}")
        _delete(folder, segment.name)
    return [*kept, made]


def _write(
    db: Connection, folder: Path, logs: dict[str, Stamp], sources: list[str]
) -> Segment | None:
    """Write a segment from these sources and attach it. Return None if that fails."""
    name = _new_name()
    file, made = folder / f"{name}.duckdb", None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        options = "STORAGE_VERSION latest, ROW_GROUP_SIZE 16384"
        columns = ", ".join(f'"{column}"' for column in db.table("journal_log").columns)
        rows = " UNION ALL BY NAME FROM ".join(["(FROM journal_log LIMIT 0)", *sources])
        db.execute(f"ATTACH {sql_text(str(file))} AS {name} ({options})")
        db.execute(f"CREATE TABLE {name}.log AS SELECT {columns} FROM (FROM {rows})")
        notes = store_views(db, name)
        db.execute(f"CHECKPOINT {name}; DETACH {name}")
        if _attach(db, folder, name):
            memo = {"recipe": _recipe(), "stamp": stamp(file), "logs": logs, "notes": notes}
            write_memo(file.with_suffix(".json"), memo)
            made = Segment(name, logs, notes)
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except (duckdb.Error, OSError):
        with contextlib.suppress(duckdb.Error):
            db.execute(f"DETACH DATABASE IF EXISTS {name}")
    finally:
        if not made:
            _delete(folder, name)
    return made


def _in_memory(db: Connection, logs: dict[str, Stamp], sealed: Mapping[str, Path]) -> Segment:
    """Load these logs into a segment in memory, one at a time.

    This serves when the disk is full, or one of the files has just gone or cannot be copied.
    """
    name = _new_name()
    db.execute(f"ATTACH ':memory:' AS {name}; CREATE TABLE {name}.log AS FROM journal_log LIMIT 0")
    for run_id in logs:
        try:
            db.execute(f"INSERT INTO {name}.log BY NAME FROM {parquet_scan([sealed[run_id]])}")
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as damage:
            _leave_out(sealed[run_id], damage)
    return Segment(name, logs, store_views(db, name))


def _new_name() -> str:
    return f"segment_{secrets.token_hex(8)}"


@cache
def _recipe() -> str:
    """Return a digest of all that decides a segment's contents, apart from its logs."""
    migrations = [file_digest(migration) for migration in MIGRATIONS]
    return digest([duckdb.__version__, STORED_VIEWS, migrations])


def store_views(db: Connection, name: str) -> list[str]:
    """Save the stored views as tables beside `name`.log.

    Return the ids of its logs that belong to no run.
    """
    db.execute(f"CREATE OR REPLACE VIEW log WITH (DEFER_BINDING) AS FROM {name}.log")
    for view in STORED_VIEWS:
        db.execute(f"CREATE TABLE {name}.{view} AS FROM {view}")
    firsts = f"SELECT run_id FROM {name}.log WHERE seq = 0 AND type <> 'run_started'"
    return [run_id for (run_id,) in db.execute(firsts).fetchall()]


def _attach(db: Connection, folder: Path, name: str) -> bool:
    try:
        db.execute(f"ATTACH {sql_text(str(folder / f'{name}.duckdb'))} AS {name} (READ_ONLY)")
    except duckdb.Error:
        return False
    return True


def _delete(folder: Path, name: str) -> None:
    with contextlib.suppress(OSError):
        for ending in ("duckdb", "duckdb.wal", "json"):
            (folder / f"{name}.{ending}").unlink(missing_ok=True)
