"""`fmlbench migrate` and `doctor`."""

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


def doctor(embedder: options.EmbedderOption = None, store: options.StoreOption = None) -> None:
    """Say what this machine has and lacks."""
    from fmlbench.cli.display.doctor import findings

    found = list(findings(store, embedder))
    for each in found:
        print(printable(f"{each.level:<8} {each.subject:<9} {each.text}"))
    raise typer.Exit(any(each.level == "missing" for each in found))


COMMANDS = [migrate, doctor]
