"""A connection with the views, the named queries and the Python functions that they call."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from duckdb.func import PythonUDFType

from fmlbench.analysis.catalog import QUERIES, Query, named_queries, with_dependencies
from fmlbench.errors import InputError, suggest
from fmlbench.places import StrPath
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection, find_run, open_views

if TYPE_CHECKING:
    from fmlbench.analysis.vectors import Vectors


def connect(store: StrPath | None = None, *, embedder: str | None = None) -> Connection:
    """Return a DuckDB connection with every view and named query, over the store as it is now.

    A query that needs embeddings computes the missing ones, with the first of the comma-separated
    `embedder` names that loads.
    """
    opened = Store.open(store)
    db = open_views(opened)
    define_queries(db, opened, named_queries(), embedder=embedder)
    return db


def define_queries(
    db: Connection,
    store: Store,
    names: Iterable[str],
    *,
    embedder: str | None,
    about_to_run: Iterable[str] = (),
) -> None:
    """Create the named queries as views.

    What `about_to_run` needs is embedded now rather than in the middle of the query, where Ctrl-C
    cannot reach it and DuckDB would wrap its errors.
    """
    queries = with_dependencies(names)
    if _call(queries, "correlation_p"):
        db.create_function("student_t_tail", _student_t_tail, ["DOUBLE", "DOUBLE"], "DOUBLE")
        db.execute((QUERIES / "macros.sql").read_text(encoding="utf-8"))
    if _call(queries, "embedding"):
        vectors = _define_embedding(db, store, embedder)
        if _call(with_dependencies(about_to_run), "embedding"):
            vectors.ready()
    for query in queries:
        db.execute(f"CREATE VIEW {query.name} AS {query.sql}")


def _call(queries: list[Query], function: str) -> bool:
    return any(f"{function}(" in query.sql for query in queries)


def _student_t_tail(t: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(stdtr(freedom, -t))


def _define_embedding(db: Connection, store: Store, embedder: str | None) -> "Vectors":
    from fmlbench.analysis.vectors import Vectors

    vectors = Vectors(db.cursor(), store, embedder)
    db.create_function("embedding", vectors.of, ["VARCHAR"], "FLOAT[]", type=PythonUDFType.ARROW)
    # The argument keeps DuckDB from folding the call, and loading a model, while it plans.
    db.create_function("embedder_name", lambda _: vectors.ready().name, ["VARCHAR"], "VARCHAR")
    return vectors


@dataclass(frozen=True)
class RunFilter:
    """Keeps the runs that match any of the values given for each column."""

    task: Collection[str] = ()
    agent: Collection[str] = ()
    model: Collection[str] = ()
    run: Collection[str] = ()

    def run_ids(self, store: Store) -> set[str] | None:
        """None stands for every run."""
        kept = {find_run(store, run) for run in self.run} if self.run else None
        wanted = {"task": self.task, "agent": self.agent, "model": self.model}
        if not any(wanted.values()):
            return kept
        with open_views(store) as db:
            for column, values in wanted.items():
                runs = dict(db.execute(f"SELECT run_id, {column} FROM runs").fetchall())
                known = set(runs.values()) - {None}
                for value in values:
                    if runs and value not in known:
                        raise InputError(
                            f"No run has the {column} {value!r}. {suggest(value, known)}"
                        )
                if values:
                    matching = {run_id for run_id, value in runs.items() if value in values}
                    kept = matching if kept is None else kept & matching
        return kept
