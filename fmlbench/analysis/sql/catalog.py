"""The named queries: one `.sql` file each, in packs under `queries/`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from fmlbench.errors import InputError, unknown_name
from fmlbench.places import PACKAGE
from fmlbench.text import read_text

QUERIES = PACKAGE / "queries"
OWN = "own"  # the pack of a user's file
MAX_FILE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Query:
    name: str
    pack: str
    sql: str

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("--").strip()

    @property
    def paper_columns(self) -> dict[str, int | None]:
        """The header's "In a paper:" list of columns, each with its decimals if it gives them."""
        listed = re.search(r"^-- In a paper:(.*(?:\n--   .*)*)", self.sql, re.MULTILINE)
        columns = re.findall(r"(\w+)(?::(\d)\b)?", listed[1] if listed else "")
        return {name: int(decimals) if decimals else None for name, decimals in columns}

    @cached_property
    def sources(self) -> list[str]:
        return re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", self._code)

    @cached_property
    def calls(self) -> set[str]:
        return set(re.findall(r"(\w+)\(", self._code))

    @cached_property
    def _code(self) -> str:
        return re.sub("--.*", "", self.sql)


@cache
def named_queries() -> dict[str, Query]:
    return {
        path.stem: Query(path.stem, path.parent.name, path.read_text(encoding="utf-8"))
        for path in sorted(QUERIES.glob("*/*.sql"))
    }


@cache
def macros() -> dict[str, Query]:
    """The statements of `macros.sql`, by the name that each defines."""
    text = (QUERIES / "macros.sql").read_text(encoding="utf-8")
    found = re.finditer(r"^CREATE MACRO (\w+).*?;$", text, re.MULTILINE | re.DOTALL)
    return {each[1]: Query(each[1], "macros", each[0]) for each in found}


def find_query(name: str) -> Query:
    """A named query, or the user's own in a file."""
    if name in named_queries():
        return named_queries()[name]
    path = Path(os.path.expanduser(name))
    if path.suffix.lower() != ".sql":
        hint = "`fmlbench query` lists them. A file of your own must end in .sql."
        raise unknown_name("query", name, named_queries(), hint)
    if os.path.isfile(path) and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it a query?")
    return Query(name, OWN, read_text(path))


def with_dependencies(names: Iterable[str]) -> list[Query]:
    """The named queries among `names`, each after those that it selects from."""
    ordered: dict[str, Query] = {}
    for name in names:
        if query := named_queries().get(name):
            ordered |= {each.name: each for each in [*with_dependencies(query.sources), query]}
    return list(ordered.values())


def functions_needed(names: Iterable[str]) -> set[str]:
    """`names`, and all that the queries and macros among them call."""
    needed = set(names)
    needed.update(*(query.calls for query in with_dependencies(needed)))
    for name, macro in reversed(macros().items()):  # a macro calls only earlier ones
        if name in needed:
            needed |= macro.calls
    return needed
