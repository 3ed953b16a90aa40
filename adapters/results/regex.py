"""Reads any text. `key` is a pattern with one group, and its last match counts."""

import re
from collections import deque

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.values import number


def read(text: str, key: str) -> float:
    if not (last := deque(re.finditer(key, text, re.MULTILINE), maxlen=1)):
        raise NoResult(f"nothing in it matches {key}")
    return number(last[0][1], "the last match")


def check_key(key: str) -> None:
    """Raise ValueError unless `key` is a pattern with one group."""
    try:
        groups = re.compile(key).groups
    except re.error as error:
        raise ValueError(f"the key {key!r} is no pattern: {error}") from None
    if groups != 1:
        raise ValueError(f"the key {key!r} needs one group, around the number")
