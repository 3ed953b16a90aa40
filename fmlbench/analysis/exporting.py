"""Chooses the named queries that an export holds, for readers who do not have fmlbench."""

from fmlbench.analysis.sql.catalog import find_query
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.analysis.sql.run_filter import RunFilter
from fmlbench.store.export import Figures
from fmlbench.store.layout import Store
from fmlbench.store.sql import Connection

_EXPORTED = ("performance", "results", "leaderboard")


def main_figures(store: Store, runs: RunFilter) -> Figures:
    """Return the main tables, as `fmlbench query` gives them with these filters."""

    def define(db: Connection) -> None:
        runs.narrow_plans(db)
        define_queries(db, store, _EXPORTED, embedder=None)

    return Figures({name: find_query(name).definition for name in _EXPORTED}, define)
