"""Every view as a Parquet file that needs no fmlbench to read."""

from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.store.layout import Store, written_aside
from fmlbench.store.views import PUBLIC_VIEWS, open_views, sql_text


def export(store: Store, folder: Path) -> dict[str, int]:
    """Return the number of rows written for each view."""
    if store.owns(folder):
        raise InputError(f"{folder} belongs to the store. Export to another folder.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to export to.")
    folder.mkdir(parents=True, exist_ok=True)
    counts = {}
    with open_views(store) as db:
        for view in PUBLIC_VIEWS:
            with written_aside(folder / f"{view}.parquet") as draft:
                counts[view] = db.execute(
                    f"COPY (FROM {view} ORDER BY 1, 2) TO {sql_text(str(draft.absolute()))} "
                    "(FORMAT parquet, COMPRESSION zstd)"
                ).fetchall()[0][0]
    return counts
