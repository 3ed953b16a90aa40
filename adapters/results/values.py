"""Cleans up text and numbers as scripts and terminals write them."""

import math
import re
from numbers import Real

from fmlbench.adapters.numbers import AmbiguousNumber, parse_number
from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.wrappers import wrapped_number
from fmlbench.terminal import without_terminal_codes

_LONGEST_NUMBER = 400


def as_shown(text: str) -> str:
    """Drop colour codes, and put each state of a progress line on a line of its own."""
    return re.sub(r"\r\n|\r|\x08+", "\n", without_terminal_codes(text)).removeprefix("\ufeff")


def number(value: object, name: str, *, decimal_comma: bool = False) -> float:
    """Return a value as a finite float, or raise NoResult, which calls it `name`."""
    if isinstance(value, list) and len(value) > 1:
        raise NoResult(f"{name} is a list, not a number; the key {name}.-1 names its last entry")
    if isinstance(value, list) and value:
        (value,) = value
    if isinstance(value, str) and len(value) <= _LONGEST_NUMBER:
        value = _spelled(value, name, decimal_comma)
    try:
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return float(value)
    except OverflowError:
        pass
    raise NoResult(f"{name} is not a finite number")


def _spelled(text: str, name: str, decimal_comma: bool) -> float | None:
    """Parse a printed number, which may end a sentence or be wrapped, as in `tensor(0.75)`."""
    text = text.strip().rstrip(".,;")
    wrapped = wrapped_number(text, int(text.startswith("'")))
    if wrapped and wrapped.end() == len(text):
        text = wrapped["number"]
    try:
        if "," not in text:  # a program's 1.234 never has thousands
            return parse_number(text, ".")
        return parse_number(text, "," if decimal_comma else None)
    except AmbiguousNumber:
        raise NoResult(
            f"the comma in {name} could mark decimals or thousands; write a point"
        ) from None
