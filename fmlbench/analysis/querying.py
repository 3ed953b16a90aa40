"""A query with its options, as `fmlbench query` and `fmlbench.query` both take it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from fmlbench.analysis.sql.at_budget import WHOLE_RUNS, AtBudget
from fmlbench.analysis.sql.catalog import OWN, Query
from fmlbench.analysis.sql.run_filter import RunFilter
from fmlbench.analysis.sql.statements import run_query
from fmlbench.errors import InputError
from fmlbench.store.layout import Store
from fmlbench.store.sql import QueryResult

# The named query that each option belongs to.
_OWNERS = {"against": "compare", "judge": "contribution"}


@dataclass(frozen=True)
class QueryRequest:
    """What a user asked of one query. Making one refuses an option that does not apply."""

    query: Query
    runs: RunFilter
    embedder: str | None = None
    against: str | None = None
    judge: str | None = None
    base_url: str | None = None
    at: AtBudget = WHOLE_RUNS

    def __post_init__(self) -> None:
        for option, owner in _OWNERS.items():
            applies = self.query.pack == OWN or self.query.name == owner
            if getattr(self, option) is not None and not applies:
                raise InputError(f"--{option} belongs to `fmlbench query {owner}`.")
        if self.base_url and not self.judge:
            raise InputError("--base-url names a judge's server. Add --judge MODEL.")

    def answer(self, store: Store) -> AbstractContextManager[QueryResult]:
        """Have the judge, if there is one, label what it has not yet, and then run the query."""
        if self.judge:
            from fmlbench.analysis.judge import label_steps  # slow to import

            label_steps(store, self.runs.run_ids(store), self.judge, self.base_url)
        variables = {"against": self.against, "judge": self.judge or None}
        return run_query(store, self.query, self.runs, self.embedder, variables, self.at)
