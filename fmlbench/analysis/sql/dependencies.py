"""Works out which named queries, macros and functions must exist before a query can run.

Only the files that the query leads to are read, so a broken file breaks no other query.
"""

import duckdb

from fmlbench.analysis.sql.catalog import Query, macros, query_files, read_query
from fmlbench.analysis.sql.parsing import References, references
from fmlbench.errors import FmlbenchError
from fmlbench.store.views import STORE_TABLES, Connection


class Dependencies:
    """All that a query refers to, directly or through named queries and macros."""

    def __init__(self, db: Connection, direct: References) -> None:
        self.queries: dict[str, Query] = {}
        self.functions: set[str] = set()  # and macros
        # SHOW TABLES, histogram(performance, x) or information_schema.tables reach views
        # without naming them as tables. A misspelt name needs them all too, for its hint.
        self.needs_everything = False
        self._db = db
        self._follow(direct, [])

    def _follow(self, found: References, chain: list[str]) -> None:
        """Add these references, to which the named queries in `chain` have led."""
        if found.has_show or found.table_functions:
            self.needs_everything = True
        for name in sorted(found.tables - STORE_TABLES):
            if name not in query_files():
                self.needs_everything = True
            elif name in chain:
                cycle = " -> ".join([*chain[chain.index(name) :], name])
                raise FmlbenchError(
                    f"Named queries cannot select from each other in a cycle: {cycle}. "
                    f"Change {query_files()[chain[-1]]}."
                )
            elif name not in self.queries:
                self.queries[name] = read_query(query_files()[name])
                self._follow(named_references(self._db, self.queries[name]), [*chain, name])
        new_functions = found.functions - self.functions
        self.functions |= new_functions
        for name in new_functions & macros().keys():
            if in_body := references(self._db, f"SELECT {macros()[name].body}"):
                self._follow(in_body, chain)


def named_references(db: Connection, query: Query) -> References:
    """Return what a named query refers to. If it is no query, the error names its file."""
    file = query_files()[query.name.lower()]
    try:
        found = references(db, query.sql)
    except duckdb.ParserException as error:
        raise FmlbenchError(f"{file}: {error}") from None
    if found is None:
        raise FmlbenchError(f"{file} must hold exactly one SELECT. (A PIVOT needs its IN list.)")
    return found
