"""Reads a JSON document, alone or amid other output. `key` is a dotted path."""

import json
import re

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.records import last_with
from fmlbench.adapters.results.values import number

_START = re.compile(r"""^(?:[^\s{"'][^\n{"']*)?(?=\{\s*["'])""", re.MULTILINE)


def read(text: str, key: str) -> float:
    return number(last_with(key, reversed(documents(text))), key)


def documents(text: str) -> list[str]:
    """Split a text into pieces that each begin with a JSON document or a printed dict."""
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        starts = [found.end() for found in _START.finditer(text.strip())]
    else:
        return [text.strip()]
    if not starts:
        raise NoResult("it is cut short or is not valid JSON")
    text = text.strip()
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
