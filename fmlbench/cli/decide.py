"""Defines the commands `fmlbench exclude` and `fmlbench rename`."""

from typing import Annotated

from typer import Argument, Option

from fmlbench.cli import options
from fmlbench.errors import InputError
from fmlbench.terminal import printable

Runs = Annotated[
    list[str], Argument(metavar="RUN...", help="A run's id, the start of one, or latest.")
]


def exclude(
    runs: Runs,
    why: Annotated[
        str | None, Option(metavar="TEXT", help="The reason, which `entries` and exports show.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Count the runs again.")] = False,
    store: options.StoreOption = None,
) -> None:
    """Leave runs out of the tables, which then say so. Nothing is deleted."""
    from fmlbench.store.decisions import exclude_runs
    from fmlbench.store.layout import Store

    reason = (why or "").strip() or None
    if reason is None and not undo:
        raise InputError("Give the reason with --why TEXT. It is published with the runs.")
    for run_id, changed in exclude_runs(Store.open(store), runs, not undo, reason).items():
        if undo:
            print(f"Run {run_id} {'is no longer' if changed else 'was not'} excluded.")
        else:
            print(f"Run {run_id} {'is now' if changed else 'was already'} excluded.")


def rename(
    name: Annotated[str, Argument(help="The agent's new name.")],
    runs: Runs,
    merge: Annotated[
        bool,
        Option(
            "--merge",
            help="Count them, and the runs that have this name, as one entry although their code "
            "differs. The leaderboard marks it.",
        ),
    ] = False,
    store: options.StoreOption = None,
) -> None:
    """Give runs another agent name. Their logs keep the first one."""
    from fmlbench.analysis.sql.connection import define_queries
    from fmlbench.cli.display.tables import Table, emit
    from fmlbench.store.decisions import rename_runs
    from fmlbench.store.layout import Store
    from fmlbench.store.views import open_views

    opened = Store.open(store)
    name = name.strip()
    rename_runs(opened, runs, name, merge=merge)
    print(printable(f"The agent {name} now has these entries:"))
    with open_views(opened) as db:
        define_queries(db, opened, ["entries"], embedder=None)
        counts = db.sql(
            "SELECT entry, model, count(*) AS runs, count(*) FILTER (counted) AS counted "
            "FROM entries WHERE agent = ? GROUP BY ALL ORDER BY ALL",
            params=[name],
        )
        emit(Table.of(counts))


COMMANDS = [exclude, rename]
