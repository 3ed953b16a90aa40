"""`fmlbench import`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from fmlbench.cli.options import StoreOption
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.terminal import note


def import_(
    format: Annotated[Literal["fmlbench"], Argument(help="fmlbench: a store or an export.")],
    path: Annotated[Path, Argument(help="What to import.")],
    store: StoreOption = None,
) -> None:
    """Add other results to the store. Importing twice adds nothing."""
    from fmlbench.store.layout import Store
    from fmlbench.store.logs import logs_in
    from fmlbench.store.merge import add_log

    opened = Store.open(store)
    counts: Counter[str] = Counter(added=0, extended=0, unchanged=0)
    for log in logs_in(path):
        try:
            counts[add_log(opened, log.rows, log.run_id, must_end=log.sealed)] += 1
        except InputError:
            raise
        except FmlbenchError as error:
            counts["skipped"] += 1
            note(f"Skipped: {error}")
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    if counts["skipped"]:
        raise FmlbenchError("Some runs could not be imported; the others are in the store.")


COMMANDS = [import_]
