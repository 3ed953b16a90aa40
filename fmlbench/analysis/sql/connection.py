"""A connection with the views, the named queries and the Python functions that they call."""

from collections.abc import Collection
from dataclasses import dataclass

from fmlbench.analysis.sql.catalog import functions_needed, macros, named_queries, with_dependencies
from fmlbench.analysis.sql.functions import SIGNATURES, Functions
from fmlbench.errors import InputError, suggest
from fmlbench.places import StrPath
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection, find_run, open_views

EVERYTHING = (*named_queries(), *macros(), *SIGNATURES)


def connect(store: StrPath | None = None, *, embedder: str | None = None) -> Connection:
    """Return a DuckDB connection with every view and named query, over the store as it is now.

    A query that needs embeddings computes the missing ones, with the first of the comma-separated
    `embedder` names that loads.
    """
    opened = Store.open(store)
    db = open_views(opened)
    define_queries(db, opened, EVERYTHING, embedder=embedder)
    return db


def define_queries(
    db: Connection,
    store: Store,
    names: Collection[str],
    *,
    embedder: str | None,
    about_to_run: Collection[str] = (),
) -> None:
    """Create these named queries as views, and do the slow work that `about_to_run` needs."""
    needed = functions_needed([*names, *about_to_run])
    functions = Functions(db, store, embedder)
    functions.define(needed)
    for name, macro in macros().items():
        if name in needed:
            db.execute(macro.sql)
    for query in with_dependencies(names):
        db.execute(f"CREATE VIEW {query.name} WITH (DEFER_BINDING) AS {query.sql}")
    functions.prepare(functions_needed(about_to_run))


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
            # A baseline may have been measured on a task that has no run yet.
            measured = db.execute("SELECT log_id, task FROM seed_scores WHERE run_id IS NULL")
            baselines = dict(measured.fetchall())
            for column, values in wanted.items():
                runs = dict(db.execute(f"SELECT run_id, {column} FROM runs").fetchall())
                runs |= baselines if column == "task" else {}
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
