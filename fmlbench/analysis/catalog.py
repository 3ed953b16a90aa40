"""The named queries: one `.sql` file each, in packs under `queries/`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from fmlbench.errors import unknown_name
from fmlbench.places import PACKAGE

QUERIES = PACKAGE / "queries"


@dataclass(frozen=True)
class Query:
    name: str
    pack: str
    sql: str

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("--").strip()


@cache
def named_queries() -> dict[str, Query]:
    return {
        path.stem: Query(path.stem, path.parent.name, path.read_text(encoding="utf-8"))
        for path in sorted(QUERIES.glob("*/*.sql"))
    }


def find_query(name: str) -> Query:
    if name not in named_queries():
        raise unknown_name("query", name, named_queries(), "`fmlbench query` lists them.")
    return named_queries()[name]


def with_dependencies(names: Iterable[str]) -> list[Query]:
    """The named queries among `names`, each after those that it selects from."""
    ordered: dict[str, Query] = {}
    for name in names:
        if query := named_queries().get(name):
            sources = re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", re.sub("--.*", "", query.sql))
            ordered |= {each.name: each for each in [*with_dependencies(sources), query]}
    return list(ordered.values())
