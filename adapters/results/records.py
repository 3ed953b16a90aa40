"""Parses JSON objects amid other output, and follows dotted keys into them."""

import ast
import json
import re
import warnings
from collections.abc import Iterable

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.wrappers import without_options

ABSENT = object()
_LONGEST_PRINTED_DICT = 100_000
_TRAINER_HISTORY = "log_history"  # where Hugging Face's trainer_state.json has its metrics
_DECODER = json.JSONDecoder(strict=False)
_UNREADABLE = (ValueError, SyntaxError, RecursionError, MemoryError)


def leading_value(text: str) -> object:
    """Return the JSON value or printed Python dict with which `text` begins, or ABSENT."""
    try:
        return _DECODER.raw_decode(text)[0]
    except _UNREADABLE:
        printed = text[: text.rfind("}") + 1]
    if len(printed) > _LONGEST_PRINTED_DICT:
        return ABSENT
    try:
        with warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(without_options(printed), mode="eval").body)
    except _UNREADABLE:
        return ABSENT


def _literal(node: ast.expr) -> object:
    """Evaluate a Python literal. What is no constant, such as `tensor(0.5)`, stays as text."""
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(_literal(key)): _literal(value) for key, value in pairs if key}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    return node.value if isinstance(node, ast.Constant) else ast.unparse(node)


def last_with(key: str, newest_first: Iterable[str]) -> object:
    """Return the key's value in the newest record that has it."""
    last_part = key.rpartition(".")[2]
    for age, text in enumerate(newest_first):
        record = leading_value(text)
        # Passing over a damaged record would report an earlier epoch as the result.
        if record is ABSENT and (age == 0 or last_part in text):
            raise NoResult("it is cut short or is not valid JSON")
        for path in (key, f"{_TRAINER_HISTORY}.-1.{key}"):
            if (value := look_up(record, path)) is not ABSENT:
                return value
    raise NoResult(f"it lacks the key {key}")


def look_up(value: object, key: str, name: str = "") -> object:
    """Return the value at a dotted key, or ABSENT.

    A dot steps into an object or a list, unless it is part of a name. `name` is that of
    `value`. In a Trainer's history, which mixes entries of several kinds, `-1` is the last entry
    that has the rest of the key.
    """
    if name == _TRAINER_HISTORY and isinstance(value, list) and key.startswith("-1."):
        found = (look_up(entry, key.removeprefix("-1.")) for entry in reversed(value))
        return next((each for each in found if each is not ABSENT), ABSENT)
    for end in [len(key), *(dot.start() for dot in re.finditer(r"\.", key))]:
        inner = _child(value, key[:end])
        if inner is not ABSENT and end < len(key):
            inner = look_up(inner, key[end + 1 :], key[:end])
        if inner is not ABSENT:
            return inner
    return ABSENT


def _child(value: object, name: str) -> object:
    if isinstance(value, dict):
        return value.get(name, ABSENT)
    if isinstance(value, list) and re.fullmatch(r"-?\d+", name):
        return value[int(name)] if -len(value) <= int(name) < len(value) else ABSENT
    return ABSENT
