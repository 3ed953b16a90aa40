"""Reads any text. `key` is a pattern with one group, and its last match counts."""

import re
from collections import deque

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.values import number
from fmlbench.adapters.results.wrappers import wrapped_number

_MOST_SECONDS = 10


def read(text: str, key: str) -> float:
    """Return the number in the last match, within a limit of time."""
    import regex  # `re` cannot be stopped, and one line can keep a pattern busy for years

    try:
        last = deque(regex.finditer(key, text, regex.MULTILINE, timeout=_MOST_SECONDS), maxlen=1)
    except TimeoutError:
        raise NoResult(
            f"the pattern {key} took over {_MOST_SECONDS} seconds on it; print less, or simplify "
            "the pattern"
        ) from None
    if not last:
        raise NoResult(f"nothing in it matches {key}")
    # A group such as (\S+) ends at the first space inside tensor(0.75, device='cuda:0').
    found = last[0]
    wrapped = wrapped_number(text, found.start(1)) if found[1] else None
    return number(
        wrapped[0] if wrapped and wrapped.end() > found.end(1) else found[1], "the last match"
    )


def check_key(key: str) -> None:
    """Raise ValueError unless `key` is a pattern with one group."""
    try:
        groups = re.compile(key).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the key {key!r} is no pattern: {error}") from None
    if groups != 1:
        raise ValueError(f"the key {key!r} needs one group, around the number")
