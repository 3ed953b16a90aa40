"""`fmlbench export`, `migrate` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from fmlbench.cli import options
from fmlbench.cli.query import store_to_read
from fmlbench.terminal import printable


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")],
    store: options.StoreOption = None,
) -> None:
    """Write every view as DIR/<view>.parquet, readable without fmlbench."""
    from fmlbench.cli.tables import Table, emit
    from fmlbench.store.export import export as export_views

    counts = export_views(store_to_read(store), folder)
    files = [(str(folder / f"{view}.parquet"), rows) for view, rows in counts.items()]
    emit(Table(("file", "rows"), files))


def migrate(store: options.StoreOption = None) -> None:
    """Bring a store up to the present format. No event is rewritten."""
    from fmlbench.store.layout import FORMAT, Store

    opened = Store.open(store)
    before = opened.format()
    opened.migrate()
    state = "is up to date" if before == FORMAT else "is now ready"
    print(printable(f"{opened.folder} {state}, at format {FORMAT}."))


def doctor(embedder: options.EmbedderOption = None, store: options.StoreOption = None) -> None:
    """Say what this machine has and lacks."""
    from fmlbench.cli.doctor import findings

    found = list(findings(store, embedder))
    for each in found:
        print(printable(f"{each.level:<8} {each.subject:<9} {each.text}"))
    raise typer.Exit(any(each.level == "missing" for each in found))
