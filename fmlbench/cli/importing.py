"""Defines the command `fmlbench import`."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fmlbench.cli.options import StoreOption
from fmlbench.errors import FmlbenchError, InputError, unknown_name
from fmlbench.terminal import note, warn

if TYPE_CHECKING:
    from fmlbench.adapters.logs import Source
    from fmlbench.store.layout import Store

_RUNS_BETWEEN_NOTES = 500
# Adds one run, and says what came of it.
_Addition = Callable[[], str]


def import_(
    format: Annotated[str, Argument(help="fmlbench, fml, mle-bench or scores.")],
    path: Annotated[Path, Argument(help="What to import.")],
    name: Annotated[
        str | None, Option(metavar="LABEL", help="The agent's name in the tables.")
    ] = None,
    checkout: Annotated[
        Path | None,
        Option(metavar="DIR", help="Has the baselines or split lists. Default: around PATH."),
    ] = None,
    baselines: Annotated[
        Path | None,
        Option(metavar="FILE", help="For fml: a table with the columns task and baseline_test."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace runs that were imported with other details.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Add other results to the store. Importing twice adds nothing.

    \b
    fmlbench   a store or an export
    fml        a results folder of the official harness
    mle-bench  grading reports and split lists; needs --name
    scores     a CSV file with the columns agent, task and score
    """
    from fmlbench.adapters.logs import Source, formats
    from fmlbench.store.layout import Store

    if format not in (known := ["fmlbench", *formats()]):
        raise unknown_name("format", format, known)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if baselines and format != "fml":
        raise InputError("--baselines goes only with the format fml, so drop it.")
    opened = Store.open(store)
    opened.require_writable()
    if format != "fmlbench":
        additions = _foreign(opened, format, Source(path, name, checkout, baselines), replace)
    elif name or checkout or replace:
        raise InputError("Logs come in unchanged, so drop --name, --checkout and --replace.")
    else:
        additions = _own(opened, path)

    counts: Counter[str] = Counter(added=0, extended=0, unchanged=0)
    for add in additions:
        try:
            counts[add()] += 1
        except InputError:
            raise
        except FmlbenchError as error:
            counts["skipped"] += 1
            note(f"Skipped: {error}")
        if counts.total() % _RUNS_BETWEEN_NOTES == 0:
            note(f"{counts.total():,} runs so far ...")
    if format != "fmlbench":
        del counts["extended"]
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    if counts["skipped"]:
        message = f"{counts['skipped']} of the runs could not be imported"
        if counts.total() > counts["skipped"]:
            message += "; the others are in the store"
        raise FmlbenchError(f"{message}.")


def _own(store: "Store", path: Path) -> Iterator[_Addition]:
    """Yield an addition for each log of another store or of an export."""
    from fmlbench.store.layout import Store
    from fmlbench.store.logs import Log, logs_in
    from fmlbench.store.merge import add_log
    from fmlbench.store.secret import read_secret, store_secret
    from fmlbench.store.views import NOTE_TYPES

    def add(log: Log) -> str:
        rows, again = tee(log.rows)
        outcome = add_log(store, rows, log.run_id, must_end=log.sealed, imported=True)
        return "other log(s), such as plans" if next(again)["type"] in NOTE_TYPES else outcome

    logs = logs_in(path)
    # So that the store in which shards are merged goes on with their draws.
    secret_file = Store(path).secret_file
    if secret_file.exists() and not os.access(secret_file, os.R_OK):
        warn(f"{secret_file} cannot be read, so this store does not take over its draws.")
    elif path.is_dir() and (secret := read_secret(secret_file)):
        store_secret(store, secret)
    return (partial(add, log) for log in logs)


def _foreign(store: "Store", format: str, source: "Source", replace: bool) -> Iterator[_Addition]:
    """Yield an addition for each run that the format's reader finds, or fails to read."""
    from fmlbench.adapters.logs import Skipped, reader
    from fmlbench.store.foreign import ForeignRun, add_foreign

    def add(run: ForeignRun | Skipped) -> str:
        if isinstance(run, Skipped):
            raise FmlbenchError(str(run))
        return add_foreign(store, run, replace=replace)

    return (partial(add, run) for run in reader(format)(source))


COMMANDS = [import_]
