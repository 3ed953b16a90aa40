"""Reads whole logs, from a store or from an export."""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fmlbench.digests import canonical_json
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.events import JSON_FIELDS
from fmlbench.places import STORE_MARKER
from fmlbench.store.layout import EXPORTED_LOG, Store, require_utf8
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import Row


class Log(NamedTuple):
    """One log, whose rows are read as they are asked for."""

    run_id: str
    rows: Iterable[Row]  # to be read before the next log is asked for
    sealed: bool


def stored_rows(store: Store, run_id: str) -> Iterator[Row]:
    """Yield a log's rows from its sealed file, or from its journal if it has none yet."""
    if not store.sealed(run_id).exists():
        try:
            yield from journal_rows(store.journal(run_id))
            return
        except FileNotFoundError:
            pass  # sealed just now
    from fmlbench.store.parquet import read_rows

    yield from read_rows(store.sealed(run_id))


def stored_logs(store: Store, only: Collection[str] | None = None) -> Iterator[Log]:
    """Yield the store's logs with these ids, or all for None, in order of id."""
    for run_id in sorted(store.files(".jsonl") | store.files(".parquet")):
        if only is None or run_id in only:
            yield Log(run_id, stored_rows(store, run_id), store.sealed(run_id).exists())


def logs_in(path: Path) -> Iterator[Log]:
    """Yield the logs of a store, of an export's folder, or of its file of events."""
    if (path / STORE_MARKER).exists():
        return stored_logs(Store.open(path))
    file = path / EXPORTED_LOG if path.is_dir() else path
    if not file.is_file():
        raise InputError(
            f"{path} is neither a store nor an export: it has no {STORE_MARKER} and no "
            f"{EXPORTED_LOG}. Check the path."
        )
    return _exported_logs(require_utf8(file))


def _exported_logs(file: Path) -> Iterator[Log]:
    """Divide an export's events into their logs."""
    seen = set()
    for run_id, stored in itertools.groupby(_exported_rows(file), lambda row: row["run_id"]):
        if run_id in seen:  # the digest would vouch for one copy, and an import take the other
            raise FmlbenchError(
                f"{file} holds run {run_id} twice, so it is not as it was exported."
            )
        seen.add(run_id)
        yield Log(str(run_id), map(_unpacked, stored), sealed=False)


def _exported_rows(file: Path) -> Iterator[Row]:
    """Yield the rows of an export's events, and turn any damage into an `InputError`."""
    from fmlbench.store.parquet import read_rows

    try:
        for row in read_rows(file):
            if not {"run_id", "payload", "hash"} <= row.keys():
                raise ValueError("columns are missing")
            yield row
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} is damaged, or no export's events ({error}). Copy it again."
        ) from None


def _unpacked(exported: Row) -> Row:
    """Turn a row of the `events` view back into the row of the log that it came from."""
    fields: dict[str, Any] = dict(json.loads(exported.pop("payload")))
    for name in JSON_FIELDS & fields.keys():
        fields[name] = canonical_json(fields[name])
    return fields | exported
