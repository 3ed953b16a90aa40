"""`fmlbench migrate` and `doctor`."""

from typing import Annotated

import typer

from fmlbench.cli import options
from fmlbench.terminal import printable


def migrate(store: options.StoreOption = None) -> None:
    """Bring a store up to the present format. No event is rewritten."""
    from fmlbench.store.layout import FORMAT, Store

    opened = Store.open(store)
    before = opened.format()
    opened.migrate()
    state = "is up to date" if before == FORMAT else "is now ready"
    print(printable(f"{opened.folder} {state}, at format {FORMAT}."))


def doctor(
    task: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="Try the GPU with this task's Python.")
    ] = None,
    embedder: options.EmbedderOption = None,
    store: options.StoreOption = None,
) -> None:
    """Say what this machine has and lacks."""
    from fmlbench.cli.display.doctor import findings
    from fmlbench.task.loading import find_task

    found = list(findings(store, embedder, find_task(task) if task else None))
    for each in found:
        print(printable(f"{each.level:<8} {each.subject:<9} {each.text}"))
    raise typer.Exit(any(each.level == "missing" for each in found))


COMMANDS = [migrate, doctor]
