"""Running a named query or a user's SQL, which can read but never write."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb

from fmlbench.analysis.sql.catalog import OWN, Query
from fmlbench.analysis.sql.connection import EVERYTHING, RunFilter, define_queries
from fmlbench.errors import FmlbenchError, InputError, suggest
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection, open_views

Relation = duckdb.DuckDBPyRelation

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# A SELECT can still act through a table function (enable_logging writes files), so these are
# allowed by name rather than the others forbidden.
_READING_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "json_each", "json_tree", "histogram", "glob"}
    | {"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_parquet", "read_text"}
    | {"duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_views", "pragma_table_info"}
)


Variables = Mapping[str, str | list[str] | None]  # for getvariable()


@contextmanager
def run_query(
    store: Store,
    query: Query,
    runs: RunFilter,
    embedder: str | None,
    variables: Variables | None = None,
) -> Iterator[Relation]:
    """Only a named query is trusted."""
    with open_views(store, runs.run_ids(store)) as db:
        _set_variables(db, {"tasks": list(runs.task) or None, **(variables or {})})
        try:
            if query.pack == OWN:
                names = _names_used(db, query.sql)
                define_queries(db, store, EVERYTHING, embedder=embedder, about_to_run=names)
                db.execute("SET lock_configuration = true")
            else:
                names = {query.name}
                define_queries(db, store, names, embedder=embedder, about_to_run=names)
            if variables and (against := variables.get("against")) is not None:
                _check_against(db, against)
            yield db.sql(query.sql)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            if query.pack != OWN:
                raise FmlbenchError(f"The query {query.name} failed: {error}") from None
            place = f"{query.name}: " if query.name else ""
            hint = "`fmlbench sql 'SHOW TABLES'` lists the views."
            raise InputError(f"{place}{error}\n{hint}") from None


def _set_variables(db: Connection, variables: Variables) -> None:
    for name, value in variables.items():
        if value is not None:
            db.execute(f"SET VARIABLE {name} = ?", [value])


def _check_against(db: Connection, against: object) -> None:
    labelled = db.sql("SELECT agent, entry FROM entries").fetchall()
    known = {name for names in labelled for name in names}
    if against not in known:
        raise InputError(f"No run has the agent {against!r}. {suggest(str(against), known)}")


def _names_used(db: Connection, statement: str) -> set[str]:
    """Those of its tables and functions. Refuses all but a single query that only reads."""
    refusal = "Only one read-only query is allowed: SELECT, FROM, DESCRIBE, SUMMARIZE or SHOW."
    if not (statements := db.extract_statements(statement)):
        raise InputError("There is no query to run. Try: FROM leaderboard")
    if len(statements) > 1:
        raise InputError(f"{refusal} (A PIVOT needs its IN list.)")
    tree = json.loads(db.execute("SELECT json_serialize_sql(?)", [statement]).fetchall()[0][0])
    if tree["error"]:
        raise InputError(f"{refusal} To save a result, use --output.")
    names = set()
    for node in _nodes(tree):
        kind = node.get("type")
        if str(kind).endswith("_NODE") and kind not in _READING_NODES:  # COPY inside a WITH, say
            raise InputError(f"{refusal} To save a result, use --output.")
        if kind == "BASE_TABLE":
            names.add(node["table_name"].lower())
        elif kind == "FUNCTION":
            names.add(node["function_name"].lower())
        elif kind == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "").lower()
            if name not in _READING_FUNCTIONS:
                raise InputError(
                    f"SQL is read-only here, and {name}() is not among the table functions "
                    f"allowed: {', '.join(sorted(_READING_FUNCTIONS))}."
                )
    return names


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)
