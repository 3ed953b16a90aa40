"""Defines the commands `fmlbench query` and `fmlbench sql`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fmlbench.cli import options
from fmlbench.cli.option_groups import with_budget, with_filters
from fmlbench.errors import InputError
from fmlbench.terminal import note, printable
from fmlbench.text import decode_saved

if TYPE_CHECKING:
    from fmlbench.analysis.sql.at_budget import AtBudget
    from fmlbench.analysis.sql.run_filter import RunFilter
    from fmlbench.store.layout import Store


@with_filters
@with_budget
def query(
    name: Annotated[
        str | None, Argument(help="A query's name, or your own FILE.sql. With none, list them.")
    ] = None,
    *,
    runs: "RunFilter",
    at: "AtBudget",
    against: Annotated[
        str | None, Option(metavar="AGENT", help="For compare: test only this agent's pairs.")
    ] = None,
    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="For contribution: have this model label each step, once."),
    ] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The judge's server.")] = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the query's SQL.")] = False,
    wide: options.WideOption = False,
    embedder: options.EmbedderOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    store: options.StoreOption = None,
) -> None:
    """Run a named query, such as leaderboard, or a .sql file."""
    from fmlbench.analysis.querying import QueryRequest
    from fmlbench.analysis.sql.catalog import LISTING, OWN, find_query, listed_queries
    from fmlbench.cli.display.tables import Table, check_output, emit, write_output

    if name is None:
        return emit(Table(LISTING, listed_queries()), format, output)
    found = find_query(name)
    request = QueryRequest(found, runs, embedder, against, judge, base_url, at)
    if output:
        check_output(output)
        if found.pack == OWN and output.exists() and output.samefile(os.path.expanduser(name)):
            raise InputError(f"{output} is the query itself. Give --output another name.")
    if show_sql and output:
        store_to_read(store, output)
        write_output(output, found.sql.encode())
    elif show_sql:
        print(printable(found.sql), end="")
    else:
        with request.answer(store_to_read(store, output)) as result:
            emit(
                result,
                format,
                output,
                in_a_paper=found.paper_columns,
                in_a_terminal=() if wide else found.terminal_columns,
                across=found.has_entries_across and not wide,
            )


@with_filters
@with_budget
def sql(
    statement: Annotated[str, Argument(help="One query; - reads it from standard input.")],
    *,
    runs: "RunFilter",
    at: "AtBudget",
    embedder: options.EmbedderOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    store: options.StoreOption = None,
) -> None:
    """Run read-only SQL over the views and the named queries."""
    from fmlbench.analysis.sql.catalog import OWN, Query
    from fmlbench.analysis.sql.statements import run_query
    from fmlbench.cli.display.tables import emit

    typed = sys.stdin.buffer.read() if statement == "-" else os.fsencode(statement)
    text = decode_saved(typed, "The statement")
    opened = store_to_read(store, output)
    with run_query(opened, Query("", OWN, text), runs, embedder, at=at) as result:
        emit(result, format, output)


def store_to_read(folder: Path | None, output: Path | None = None) -> "Store":
    """Open the store, refuse an `output` that lies in it, and tell the user if it has no runs."""
    from fmlbench.store.layout import Store

    store = Store.open(folder)
    if output and store.owns(output):
        raise InputError(f"{output} belongs to the store. Give --output another place.")
    if not store.runs.is_dir():
        note(f"No runs yet in {store.folder}. Try: fmlbench run fairness random-search --steps 5")
    return store


COMMANDS = [query, sql]
