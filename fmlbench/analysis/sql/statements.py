"""Runs a named query or a user's SQL. A user's SQL can read, but never write."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import duckdb

from fmlbench.analysis.sql.at_budget import WHOLE_RUNS, AtBudget
from fmlbench.analysis.sql.catalog import OWN, Query
from fmlbench.analysis.sql.connection import define_dependencies
from fmlbench.analysis.sql.dependencies import named_references
from fmlbench.analysis.sql.left_out import tell_left_out
from fmlbench.analysis.sql.parsing import References, references
from fmlbench.analysis.sql.run_filter import RunFilter
from fmlbench.errors import FmlbenchError, InputError, suggest
from fmlbench.store.layout import Store
from fmlbench.store.sql import QueryResult
from fmlbench.store.views import Connection

Variables = Mapping[str, str | list[str] | None]  # for getvariable()

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# A SELECT can still act through a table function (enable_logging writes files), so these are
# allowed by name rather than the others forbidden.
_READING_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "json_each", "json_tree", "histogram", "glob"}
    | {"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_parquet", "read_text"}
    | {"duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_views", "pragma_table_info"}
)


@contextmanager
def run_query(
    store: Store,
    query: Query,
    runs: RunFilter,
    embedder: str | None,
    variables: Variables | None = None,
    at: AtBudget = WHOLE_RUNS,
) -> Iterator[QueryResult]:
    """Run a query over the chosen runs, and yield its result, to be fetched inside the block.

    A named query is trusted. A user's own is refused unless it only reads.
    """
    variables = variables or {}
    chosen = replace(runs, task=()) if query.task_columns else runs
    with chosen.open(store, at) as db:
        try:
            _set_variables(db, variables)
            if query.pack == OWN:
                direct = _read_only_references(db, query.sql)
            else:
                direct = named_references(db, query)
            against = variables.get("against")
            if against is not None:
                direct.tables.add("entries")
            define_dependencies(db, store, direct, embedder)
            if runs.task and query.task_columns:
                _check_tasks(db, query, runs.task)
            _set_variables(db, {"tasks": list(runs.task) or None})
            if query.pack == OWN:
                db.execute("SET lock_configuration = true")
            if against is not None:
                _check_against(db, against)
            yield QueryResult(db, query.sql)
            tell_left_out(db, query)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except RecursionError:
            what = query.name or "The statement"
            raise InputError(f"{what} is nested too deeply. Split it into parts.") from None
        except (KeyboardInterrupt, RuntimeError) as error:
            db.interrupt()  # or closing the connection would wait for the query's end
            if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            if query.pack != OWN:
                raise FmlbenchError(f"The query {query.name} failed: {error}") from None
            place = f"{query.name}: " if query.name else ""
            hint = "`fmlbench sql 'SHOW TABLES'` lists the views."
            raise InputError(f"{place}{error}\n{hint}") from None


def _set_variables(db: Connection, variables: Variables) -> None:
    for name, value in variables.items():
        if isinstance(value, str) and not value.isprintable():
            raise InputError(f"--{name} takes a name in UTF-8, not {value!r}.")
        if value is not None:
            db.execute(f"SET VARIABLE {name} = ?", [value])


def _check_tasks(db: Connection, query: Query, tasks: Collection[str]) -> None:
    """Raise `InputError` for a task that neither a run nor the query itself has."""
    rows = db.sql(query.sql).select(*query.task_columns).fetchall()
    rows += db.sql("SELECT DISTINCT task FROM runs").fetchall()
    _require_among(rows, tasks, "There is no task")


def _check_against(db: Connection, against: object) -> None:
    """Raise `InputError` unless --against names an agent or an entry."""
    labelled = db.sql("SELECT agent, entry FROM entries").fetchall()
    _require_among(labelled, [str(against)], "No run has the agent")


def _require_among(rows: list[tuple[str, ...]], wanted: Collection[str], complaint: str) -> None:
    known = {name for names in rows for name in names}
    for name in wanted:
        if name not in known:
            raise InputError(f"{complaint} {name!r}. {suggest(name, known)}")


def _read_only_references(db: Connection, sql: str) -> References:
    """Return what a user's SQL refers to, and refuse all but a single query that only reads."""
    refusal = "Only one read-only query is allowed: SELECT, FROM, DESCRIBE, SUMMARIZE or SHOW."
    statements = db.extract_statements(sql)
    if not statements:
        raise InputError("There is no query to run. Try: FROM leaderboard")
    if len(statements) > 1:
        raise InputError(f"{refusal} (A PIVOT needs its IN list.)")
    found = references(db, sql)
    if found is None or found.node_types - _READING_NODES:  # COPY inside a WITH, say
        raise InputError(f"{refusal} To save a result, use --output.")
    if forbidden := found.table_functions - _READING_FUNCTIONS:
        raise InputError(
            f"SQL is read-only here, and {min(forbidden)}() is not among the table functions "
            f"allowed: {', '.join(sorted(_READING_FUNCTIONS))}."
        )
    return found
