"""`fmlbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from fmlbench.cli import options
from fmlbench.cli.query import store_to_read


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")],
    store: options.StoreOption = None,
) -> None:
    """Write every view as DIR/<view>.parquet, readable without fmlbench."""
    from fmlbench.cli.display.tables import Table, emit
    from fmlbench.store.export import export as export_views

    counts = export_views(store_to_read(store), folder)
    files = [(str(folder / f"{view}.parquet"), rows) for view, rows in counts.items()]
    emit(Table(("file", "rows"), files))


COMMANDS = [export]
