"""Running a named query or a user's SQL, which can read but never write."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from fmlbench.analysis.catalog import Query
from fmlbench.analysis.connection import EVERYTHING, RunFilter, define_queries
from fmlbench.errors import InputError
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection, open_views

Relation = duckdb.DuckDBPyRelation

# A SELECT can still act through a table function (enable_logging writes files), so these are
# allowed by name rather than the others forbidden.
_READING_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "json_each", "json_tree", "histogram", "glob"}
    | {"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_parquet", "read_text"}
    | {"duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_views", "pragma_table_info"}
)


@contextmanager
def run_query(
    store: Store, query: Query, runs: RunFilter, embedder: str | None
) -> Iterator[Relation]:
    with open_views(store, runs.run_ids(store)) as db:
        define_queries(db, store, [query.name], embedder=embedder, about_to_run=[query.name])
        yield db.sql(f"FROM {query.name}")


@contextmanager
def run_sql(
    store: Store, statement: str, runs: RunFilter, embedder: str | None
) -> Iterator[Relation]:
    with open_views(store, runs.run_ids(store)) as db:
        try:
            tables = _tables_read(db, statement)
            define_queries(db, store, EVERYTHING, embedder=embedder, about_to_run=tables)
            db.execute("SET lock_configuration = true")
            yield db.sql(statement)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise InputError(f"{error}\n`fmlbench sql 'SHOW TABLES'` lists the views.") from None


def _tables_read(db: Connection, statement: str) -> set[str]:
    """Refuses all but a single query that only reads."""
    refusal = "Only one read-only query is allowed: SELECT, FROM, DESCRIBE, SUMMARIZE or SHOW."
    if len(db.extract_statements(statement)) != 1:
        raise InputError(f"{refusal} (A PIVOT needs its IN list.)")
    tree = json.loads(db.execute("SELECT json_serialize_sql(?)", [statement]).fetchall()[0][0])
    if tree["error"]:
        raise InputError(f"{refusal} To save a result, use --output.")
    tables = set()
    for node in _nodes(tree):
        kind = node.get("type")
        if kind == "BASE_TABLE":
            tables.add(node["table_name"].lower())
        elif kind == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "").lower()
            if name not in _READING_FUNCTIONS:
                raise InputError(
                    f"SQL is read-only here, and {name}() is not among the table functions "
                    f"allowed: {', '.join(sorted(_READING_FUNCTIONS))}."
                )
    return tables


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)
