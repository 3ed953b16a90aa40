"""Exports a store's runs as files that can be read without fmlbench."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import duckdb

from fmlbench.digests import file_digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.places import STORE_MARKER
from fmlbench.store.atif import trajectory
from fmlbench.store.layout import (
    CHECKSUMS,
    DICTIONARY,
    EXPORTED_LOG,
    TRAJECTORY,
    Store,
    atomic_write,
    drafts_of,
    require_utf8,
)
from fmlbench.store.sql import Connection, sql_name, sql_text
from fmlbench.store.verify import digest_of_views
from fmlbench.store.views import PUBLIC_VIEWS, open_views


class Figures(NamedTuple):
    """Named queries that an export holds beside the views."""

    definitions: Mapping[str, str]  # in words, by the query's name
    define: Callable[[Connection], None]  # creates them as views


NO_FIGURES = Figures({}, lambda db: None)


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
    figures: Figures = NO_FIGURES,
) -> Exported:
    """Write the runs in `only`, or all for None, into a folder with a file of checksums."""
    if store.owns(require_utf8(folder)):
        raise InputError(f"{folder} belongs to the store. Export to another folder.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to export to.")
    if (folder / STORE_MARKER).exists():
        raise InputError(f"{folder} is a store. Export to another folder.")
    with open_views(store, only, transcripts=transcripts) as db:
        run_ids = [run_id for (run_id,) in db.execute("SELECT run_id FROM runs").fetchall()]
        tables = [f"{view}.parquet" for view in (*PUBLIC_VIEWS, *figures.definitions)]
        trajectories = [run_id + TRAJECTORY for run_id in sorted(run_ids)]
        names = [*tables, DICTIONARY] if format == "parquet" else trajectories
        _delete_drafts(folder)
        _refuse_leftovers(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CHECKSUMS).unlink(missing_ok=True)  # so that half an export does not pass
        if format == "parquet":
            exported = _tables(db, folder, figures)
        else:
            exported = _trajectories(db, folder, names)
    _write(folder / CHECKSUMS, "".join(f"{file_digest(folder / n)}  {n}\n" for n in names))
    return exported


def _delete_drafts(folder: Path) -> None:
    """Delete the hidden drafts of a killed export, which may hold what this one leaves out."""
    for name in ("*.parquet", f"*{TRAJECTORY}", DICTIONARY, CHECKSUMS):
        for draft in drafts_of(folder / name):
            draft.unlink(missing_ok=True)


def _refuse_leftovers(folder: Path, names: list[str]) -> None:
    """Refuse a folder with files of an earlier export that this one would not replace.

    They would be published with this export, and may hold what it leaves out.
    """
    patterns = (f"*{TRAJECTORY}", DICTIONARY, EXPORTED_LOG)
    earlier = [file for pattern in patterns for file in folder.glob(pattern)]
    if others := sorted({file.name for file in earlier} - set(names)):
        raise InputError(
            f"{folder} holds an earlier export ({others[0]}) that this one would not replace. "
            "Empty the folder, or name another."
        )


def _tables(db: Connection, folder: Path, figures: Figures) -> Exported:
    """Write each public view and each figure as a Parquet file, and then the data dictionary."""
    # SQLModel's tables are slow to define, and trajectories do not need them.
    from fmlbench.store.dictionary import data_dictionary
    from fmlbench.store.view_tables import VIEW_TABLES

    counts = {}
    for view, table in VIEW_TABLES.items():
        columns = ", ".join(sql_name(column.name) for column in table.columns())
        order = ", ".join(map(sql_name, table.sort_key()))
        query = f"SELECT {columns} FROM {view} ORDER BY {order}"
        counts[view] = _write_table(db, query, folder / f"{view}.parquet")
    digest = digest_of_views(db)
    figures.define(db)
    for name in figures.definitions:
        counts[name] = _write_table(db, f"FROM {name}", folder / f"{name}.parquet")
    _write(folder / DICTIONARY, data_dictionary(db, counts, digest, figures.definitions))
    return Exported({f"{view}.parquet": rows for view, rows in counts.items()}, digest)


def _write_table(db: Connection, query: str, file: Path) -> int:
    """Write a query's result as a Parquet file, and return the number of its rows."""
    with atomic_write(file) as draft:
        try:
            [(rows,)] = db.execute(
                f"COPY ({query}) TO {sql_text(str(draft.absolute()))} "
                "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 8192)"
            ).fetchall()
        except duckdb.IOException as error:
            raise FmlbenchError(f"{error}. Check the folder's rights and space.") from None
    return int(rows)


def _trajectories(db: Connection, folder: Path, names: list[str]) -> Exported:
    """Write each of these files, which are named after their runs, in ATIF."""
    counts = {}
    for name in names:
        document = trajectory(db, name.removesuffix(TRAJECTORY))
        _write(folder / name, json.dumps(document, ensure_ascii=False, indent=1) + "\n")
        counts[name] = len(document["steps"])
    return Exported(counts, None)


def _write(file: Path, text: str) -> None:
    with atomic_write(file) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
