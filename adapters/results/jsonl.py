"""Reads one JSON object a line, amid other output. The last with the dotted `key` counts."""

import re

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.records import last_with
from fmlbench.adapters.results.values import number

_RECORD = re.compile(r"""\{ *["'].*""")
_ARRAY = re.compile(r"\s*\[\s*\{")


def read(text: str, key: str) -> float:
    if _ARRAY.match(text):
        raise NoResult(f"it is a JSON array, which the adapter json reads with the key -1.{key}")
    # A script may forget the line ends.
    records = _RECORD.findall(text.replace('}{"', '}\n{"'))
    return number(last_with(key, reversed(records)), key)
