"""Finds the named queries, which are `.sql` files in the packs (folders) under `queries/`."""

import os
import re
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import InputError, unknown_name
from fmlbench.places import PACKAGE
from fmlbench.terminal import warn
from fmlbench.text import read_text

QUERIES = PACKAGE / "queries"
OWN = "own"  # the pack of a user's file
MAX_FILE_BYTES = 4 * 2**20
LISTING = ["name", "pack", "summary"]

_MACRO = re.compile(
    r"^CREATE MACRO (?P<name>\w+)\(.*?\) AS\s(?P<body>.*?);$",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Query:
    """The text of a named query, or of a user's own."""

    name: str
    pack: str
    sql: str

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("--").strip()

    @property
    def definition(self) -> str:
        """Return the header's words, without its lists of the columns to show."""
        header = takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        words = "\n".join(line.removeprefix("--").removeprefix(" ") for line in header)
        return re.sub(r"^In a (paper|terminal):.*(\n  .*)*", "", words, flags=re.MULTILINE).strip()

    @property
    def paper_columns(self) -> dict[str, int | None]:
        """Return the columns that the header lists after "In a paper:", with their decimals."""
        return self._listed("In a paper")

    @property
    def terminal_columns(self) -> list[str]:
        """Return the columns that the header lists after "In a terminal:"."""
        return list(self._listed("In a terminal"))

    @property
    def has_entries_across(self) -> bool:
        """Tell whether people get this query's rows with tasks down and entries across."""
        return self.pack != OWN and "\n-- Entries across.\n" in self.sql

    @property
    def task_columns(self) -> list[str]:
        """Return the columns that the header lists after "Tasks of its own:".

        Such a query has tasks that no run has, and applies --task to these columns itself.
        """
        return [] if self.pack == OWN else list(self._listed("Tasks of its own"))

    def _listed(self, heading: str) -> dict[str, int | None]:
        listed = re.search(rf"^-- {heading}:(.*(?:\n--   .*)*)", self.sql, re.MULTILINE)
        columns = re.findall(r"(\w+)(?::(\d)\b)?", listed[1] if listed else "")
        return {name: int(decimals) if decimals else None for name, decimals in columns}


class Macro(NamedTuple):
    """One macro of `macros.sql`: the statement that creates it, and its expression alone."""

    statement: str
    body: str


@cache
def query_files() -> dict[str, Path]:
    """Return the file of each named query, by its name in lower case, since SQL ignores case."""
    files: dict[str, Path] = {}
    for file in sorted(QUERIES.glob("*/[!.]*.sql")):
        name = file.stem.lower()
        if name in files:
            warn(f"{file} hides {files[name]}, which has the same name. Rename one of them.")
        files[name] = file
    return files


def read_query(file: Path) -> Query:
    return Query(file.stem, file.parent.name, read_text(file))


def named_queries() -> dict[str, Query]:
    """Read every named query. A file that cannot be read is left out, with a warning."""
    queries = {}
    for file in query_files().values():
        try:
            queries[file.stem] = read_query(file)
        except InputError as error:
            warn(f"The query {file.stem} is left out. {error}")
    return queries


def listed_queries() -> list[tuple[str, str, str]]:
    """Return a row of `LISTING` for each named query, with the building blocks last."""
    queries = sorted(named_queries().values(), key=lambda each: each.pack == "building_blocks")
    return [(query.name, query.pack, query.summary) for query in queries]


@cache
def macros() -> dict[str, Macro]:
    """Return the macros of `macros.sql` by name, in the order in which to create them."""
    found = _MACRO.finditer(read_text(QUERIES / "macros.sql"))
    return {each["name"].lower(): Macro(each[0], each["body"]) for each in found}


def find_query(name: str) -> Query:
    """Return the named query, or else the user's own from the file of that name."""
    if name.lower() in query_files():
        return read_query(query_files()[name.lower()])
    path = Path(os.path.expanduser(name))
    if path.suffix.lower() != ".sql":
        hint = "`fmlbench query` lists them. A file of your own must end in .sql."
        raise unknown_name("query", name, query_files(), hint)
    if os.path.isfile(path) and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it a query?")
    return Query(name, OWN, read_text(path))
