"""`fmlbench query` and `fmlbench sql`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fmlbench.cli import options
from fmlbench.errors import InputError
from fmlbench.terminal import note

if TYPE_CHECKING:
    from fmlbench.store.layout import Store


def query(
    name: Annotated[str | None, Argument(help="With no name, list the queries.")] = None,
    task: options.TaskFilter = None,
    agent: options.AgentFilter = None,
    model: options.ModelFilter = None,
    run: options.RunIdFilter = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the query's SQL.")] = False,
    embedder: options.EmbedderOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    store: options.StoreOption = None,
) -> None:
    """Run a named query, such as performance."""
    from fmlbench.analysis.catalog import find_query, named_queries
    from fmlbench.cli.display.tables import Table, emit

    if name is None:
        listed = [(each.name, each.summary) for each in named_queries().values()]
        emit(Table(("name", "summary"), sorted(listed)), format, output)
    elif show_sql:
        if output:
            store_to_read(store, output)
            output.write_text(find_query(name).sql, encoding="utf-8")
        else:
            print(find_query(name).sql, end="")
    else:
        from fmlbench.analysis.connection import RunFilter
        from fmlbench.analysis.statements import run_query

        runs = RunFilter(task or (), agent or (), model or (), run or ())
        with run_query(store_to_read(store, output), find_query(name), runs, embedder) as result:
            emit(result, format, output)


def sql(
    statement: Annotated[str, Argument(help="One query; - reads it from standard input.")],
    task: options.TaskFilter = None,
    agent: options.AgentFilter = None,
    model: options.ModelFilter = None,
    run: options.RunIdFilter = None,
    embedder: options.EmbedderOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    store: options.StoreOption = None,
) -> None:
    """Run read-only SQL over the views and the named queries."""
    from fmlbench.analysis.connection import RunFilter
    from fmlbench.analysis.statements import run_sql
    from fmlbench.cli.display.tables import emit

    typed = sys.stdin.buffer.read() if statement == "-" else os.fsencode(statement)
    statement = typed.decode("utf-8-sig", errors="replace")
    runs = RunFilter(task or (), agent or (), model or (), run or ())
    with run_sql(store_to_read(store, output), statement, runs, embedder) as result:
        emit(result, format, output)


def store_to_read(folder: Path | None, output: Path | None = None) -> "Store":
    from fmlbench.store.layout import Store

    store = Store.open(folder)
    if output and store.owns(output):
        raise InputError(f"{output} belongs to the store. Give --output another place.")
    if not store.runs.is_dir():
        note(f"No runs yet in {store.folder}. Try: fmlbench run fairness random-search --steps 5")
    return store


COMMANDS = [query, sql]
