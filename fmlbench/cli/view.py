"""Defines the command `fmlbench view`."""

from typing import Annotated

from typer import Option

from fmlbench.cli import options
from fmlbench.durations import duration_seconds


def view(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port. Default: any free one.")
    ] = 0,
    open_browser: Annotated[
        bool, Option("--open/--no-open", help="Open the address in a browser.")
    ] = True,
    sql_limit: Annotated[
        str, Option(metavar="DURATION", help="How long a statement of the SQL console may take.")
    ] = "15s",
    store: options.StoreOption = None,
) -> None:
    """Browse the store in a web browser, live while runs go on."""
    from fmlbench.cli.display.tables import emit
    from fmlbench.store.layout import Store
    from fmlbench.viewer.console import Console
    from fmlbench.viewer.server import serve

    opened = Store.open(store)
    console = Console(opened, duration_seconds(sql_limit, "--sql-limit"), emit)
    serve(opened, console, port, open_browser=open_browser)


COMMANDS = [view]
