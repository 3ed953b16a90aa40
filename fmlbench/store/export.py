"""Exports a store's runs as files that can be read without fmlbench."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import duckdb

from fmlbench.digests import file_digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.places import STORE_MARKER
from fmlbench.store.atif import trajectory
from fmlbench.store.layout import Store, atomic_write
from fmlbench.store.logs import EXPORTED_LOG
from fmlbench.store.sql import Connection, sql_name, sql_text
from fmlbench.store.verify import digest_of_views
from fmlbench.store.views import PUBLIC_VIEWS, open_views

DICTIONARY, CHECKSUMS = "data_dictionary.md", "SHA256SUMS"
_TRAJECTORY = ".atif.json"


@dataclass(frozen=True)
class Exported:
    """What an export wrote. Trajectories have no digest."""

    rows: dict[str, int]  # by file name
    digest: str | None


def export(
    store: Store,
    folder: Path,
    only: Collection[str] | None = None,
    *,
    format: Literal["parquet", "atif"] = "parquet",
    transcripts: bool = True,
) -> Exported:
    """Write the runs in `only`, or all for None, into a folder with a file of checksums."""
    if store.owns(folder):
        raise InputError(f"{folder} belongs to the store. Export to another folder.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to export to.")
    if (folder / STORE_MARKER).exists():
        raise InputError(f"{folder} is a store. Export to another folder.")
    with open_views(store, only, transcripts=transcripts) as db:
        run_ids = [run_id for (run_id,) in db.execute("SELECT run_id FROM runs").fetchall()]
        tables = [f"{view}.parquet" for view in PUBLIC_VIEWS]
        trajectories = [run_id + _TRAJECTORY for run_id in sorted(run_ids)]
        names = [*tables, DICTIONARY] if format == "parquet" else trajectories
        _refuse_leftovers(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CHECKSUMS).unlink(missing_ok=True)  # so that half an export does not pass
        exported = _tables(db, folder) if format == "parquet" else _trajectories(db, folder, names)
    _write(folder / CHECKSUMS, "".join(f"{file_digest(folder / n)}  {n}\n" for n in names))
    return exported


def _refuse_leftovers(folder: Path, names: list[str]) -> None:
    """Refuse a folder with files of an earlier export that this one would not replace.

    They would be published with this export, and may hold what it leaves out.
    """
    patterns = (f"*{_TRAJECTORY}", DICTIONARY, EXPORTED_LOG)
    earlier = [file for pattern in patterns for file in folder.glob(pattern)]
    if others := sorted({file.name for file in earlier} - set(names)):
        raise InputError(
            f"{folder} holds an earlier export ({others[0]}) that this one would not replace. "
            "Empty the folder, or name another."
        )


def _tables(db: Connection, folder: Path) -> Exported:
    """Write each public view as a Parquet file, and then the data dictionary."""
    # SQLModel's tables are slow to define, and trajectories do not need them.
    from fmlbench.store.dictionary import data_dictionary
    from fmlbench.store.view_tables import VIEW_TABLES

    counts = {}
    for view, table in VIEW_TABLES.items():
        columns = ", ".join(sql_name(column.name) for column in table.columns())
        order = ", ".join(map(sql_name, table.sort_key()))
        with atomic_write(folder / f"{view}.parquet") as draft:
            try:
                [(counts[view],)] = db.execute(
                    f"COPY (SELECT {columns} FROM {view} ORDER BY {order}) "
                    f"TO {sql_text(str(draft.absolute()))} "
                    "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 8192)"
                ).fetchall()
            except duckdb.IOException as error:
                raise FmlbenchError(f"{error}. Check the folder's rights and space.") from None
    digest = digest_of_views(db)
    _write(folder / DICTIONARY, data_dictionary(db, counts, digest))
    return Exported({f"{view}.parquet": rows for view, rows in counts.items()}, digest)


def _trajectories(db: Connection, folder: Path, names: list[str]) -> Exported:
    """Write each of these files, which are named after their runs, in ATIF."""
    counts = {}
    for name in names:
        document = trajectory(db, name.removesuffix(_TRAJECTORY))
        _write(folder / name, json.dumps(document, ensure_ascii=False, indent=1) + "\n")
        counts[name] = len(document["steps"])
    return Exported(counts, None)


def _write(file: Path, text: str) -> None:
    with atomic_write(file) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
