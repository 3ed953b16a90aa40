"""Asks DuckDB's parser which tables and functions a query refers to."""

import json
from dataclasses import dataclass, field
from typing import Any

from fmlbench.store.sql import Connection

Node = dict[str, Any]

_SYNTAX_TREE = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"


@dataclass
class References:
    """What a query refers to. All names are in lower case."""

    tables: set[str] = field(default_factory=set)  # and views, but not its own CTEs
    functions: set[str] = field(default_factory=set)  # and macros
    table_functions: set[str] = field(default_factory=set)
    node_types: set[str] = field(default_factory=set)  # such as SELECT_NODE
    has_show: bool = False  # as in SHOW TABLES


def references(db: Connection, sql: str) -> References | None:
    """Return what the query refers to, or None if the text is anything but one query.

    A syntax error raises `duckdb.ParserException`.
    """
    [(serialized,)] = db.execute(_SYNTAX_TREE, [sql]).fetchall()
    tree = json.loads(serialized)
    if tree["error"]:
        db.extract_statements(sql)  # its error shows the line at fault, and the tree's does not
        return None
    if len(tree.get("statements", ())) != 1:
        return None
    found = References()
    _collect(tree["statements"], frozenset(), found)
    return found


def _collect(tree: Node | list[Any], ctes: frozenset[str], found: References) -> None:
    """Add the references in this part of the tree, where the names in `ctes` mean CTEs."""
    if isinstance(tree, dict):
        # A CTE sees those before it, but not itself: there its name still means a view.
        for cte in tree.pop("cte_map", {}).get("map", ()):
            _collect(cte["value"], ctes, found)
            ctes |= {cte["key"].lower()}
        if tree.get("type") == "RECURSIVE_CTE_NODE":  # only the part after UNION sees itself
            _collect(tree.pop("right"), ctes | {tree["cte_name"].lower()}, found)
        _note(tree, ctes, found)
    for child in tree.values() if isinstance(tree, dict) else tree:
        if child and isinstance(child, dict | list):
            _collect(child, ctes, found)


def _note(node: Node, ctes: frozenset[str], found: References) -> None:
    """Add what this one node refers to."""
    kind = node.get("type")
    if "function_name" in node:
        found.functions.add(node["function_name"].lower())
    elif kind == "BASE_TABLE":
        name = node["table_name"].lower()
        if node.get("schema_name") or name not in ctes:
            found.tables.add(name)
    elif kind == "TABLE_FUNCTION":
        found.table_functions.add(node["function"].get("function_name", "").lower())
    elif kind == "SHOW_REF" and not node.get("query"):
        found.has_show = True
    elif isinstance(kind, str) and kind.endswith("_NODE"):
        found.node_types.add(kind)
