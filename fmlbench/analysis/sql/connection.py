"""Defines the named queries on a connection, with the macros and Python functions they call."""

from collections.abc import Collection

import duckdb

from fmlbench.analysis.sql.catalog import Query, macros, named_queries
from fmlbench.analysis.sql.dependencies import Dependencies
from fmlbench.analysis.sql.functions import SIGNATURES, Functions
from fmlbench.analysis.sql.parsing import References
from fmlbench.places import StrPath
from fmlbench.store.layout import Store
from fmlbench.store.sql import sql_name
from fmlbench.store.views import Connection, open_views
from fmlbench.terminal import warn

# DuckDB plans a view anew wherever it is named, and a table across runs names these many times.
# Each has at most one row for a run, and selects only from those before it.
_COMPUTED_ONCE = ("runs", "study_boards", "entries", "results")


def connect(store: StrPath | None = None, *, embedder: str | None = None) -> Connection:
    """Open a store for SQL, with every view and named query.

    The connection shows the store as it is now, and does not see runs or steps that come later.

    Args:
        store: The folder of a store or an export. The default is `$FMLBENCH_STORE`, or
            `./fmlbench-store`.
        embedder: The names or folders of models, separated by commas. A query that needs
            embeddings computes the missing ones with the first model that loads. The default
            is `$FMLBENCH_EMBEDDER`, or GraphCodeBERT.

    Returns:
        An ordinary DuckDB connection to a database in memory.

    Raises:
        InputError: `store` is a file, or a newer version of fmlbench wrote it.

    Example:
        ```python
        import fmlbench
        with fmlbench.connect("fmlbench-store") as db:
            ranking = db.sql("SELECT agent, mean_improvement FROM leaderboard").fetchall()
        ```
    """
    opened = Store.open(store)
    db = open_views(opened)
    _define_everything(db, Functions(db, opened, embedder))
    return db


def define_queries(
    db: Connection, store: Store, names: Collection[str], *, embedder: str | None
) -> None:
    """Create these named queries as views, and compute the embeddings or syntax that they need.

    Call it once for a connection from `open_views`, and narrow no view afterwards.
    """
    define_dependencies(db, store, References(tables=set(names)), embedder)


def define_dependencies(
    db: Connection, store: Store, direct: References, embedder: str | None
) -> None:
    """Create all that a query with these references needs, and do its slow work beforehand."""
    needed = Dependencies(db, direct)
    functions = Functions(db, store, embedder)
    if needed.needs_everything:
        _define_everything(db, functions)
    else:
        _define_functions(db, functions, needed.functions)
        for query in needed.queries.values():
            _create_view(db, query)
    functions.prepare(needed.functions)
    if "entries" in needed.queries and not needed.needs_everything:
        _compute_once(db, {"runs", *needed.queries})


def _compute_once(db: Connection, views: Collection[str]) -> None:
    """Hide each much-used one of these views behind a temporary table with its rows."""
    for view in _COMPUTED_ONCE:
        if view in views:
            db.execute(f"CREATE TEMP TABLE {view} AS FROM {view}")


def _define_everything(db: Connection, functions: Functions) -> None:
    """Create every function, macro and named query. A broken query is left out, with a warning."""
    _define_functions(db, functions, {*SIGNATURES, *macros()})
    for query in named_queries().values():
        try:
            _create_view(db, query)
        except duckdb.ProgrammingError as error:
            cause = str(error).partition("\n")[0]
            warn(f"The query {query.pack}/{query.name}.sql is left out. {cause}")


def _define_functions(db: Connection, functions: Functions, names: Collection[str]) -> None:
    """Create the Python functions among `names`, and then the macros, which may call them."""
    functions.define(names)
    for name, macro in macros().items():
        if name in names:
            db.execute(macro.statement)


def _create_view(db: Connection, query: Query) -> None:
    """Create a query's view. Binding is deferred, so views can be created in any order."""
    create, *others = db.extract_statements(
        f"CREATE VIEW {sql_name(query.name)} WITH (DEFER_BINDING) AS {query.sql}"
    )
    if others:
        raise duckdb.ParserException("It holds more than one statement.")
    db.execute(create)
