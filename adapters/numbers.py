"""Reads numbers as people and programs of any country write them: 0,75 or 1.234,5 or 75 %."""

import math
import re
from decimal import Decimal

_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,4})?")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<separator>[,. '\u2019\u00a0\u202f])\d{3}(?:\1\d{3})*"
    r"(?!\1)(?:[.,]\d*)?(?:[eE][+-]?\d{1,4})?"
)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class AmbiguousNumber(ValueError):
    """The mark in a number such as 1,234 may begin its decimals or group its thousands."""


def parse_number(text: str, decimal_mark: str | None) -> float | None:
    """Return the finite number that `text` spells, or None.

    `decimal_mark` only settles a text such as 1,234. Without one, that raises `AmbiguousNumber`.
    """
    digits = _bare(text)
    if _AMBIGUOUS.fullmatch(digits):
        if decimal_mark is None:
            raise AmbiguousNumber
        if decimal_mark not in digits:
            digits = re.sub("[.,]", "", digits)
    elif not _PLAIN.fullmatch(digits) and (grouped := _GROUPED.fullmatch(digits)):
        digits = digits.replace(grouped["separator"], "")
    if not _PLAIN.fullmatch(digits):
        return None
    value = Decimal(digits.replace(",", "."))
    return finite(float(value / 100 if text.endswith("%") else value))


def evident_decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a number shows, or None if it has none or is ambiguous."""
    digits = _bare(text)
    marks: list[str] = re.findall("[.,]", digits)
    is_numeric = re.fullmatch(r"[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?", digits)
    if not marks or not is_numeric or _AMBIGUOUS.fullmatch(digits):
        return None
    if len(marks) > 1 and len(set(marks)) == 1:  # a mark that repeats groups thousands
        return "," if marks[0] == "." else "."
    return marks[-1]


def finite(value: object) -> float | None:
    """Return a finite int or float as a float, and None for anything else, a bool included."""
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    return None


def _bare(text: str) -> str:
    """Drop a per cent sign and the apostrophe by which a spreadsheet marks text."""
    return text.removeprefix("'").removesuffix("%").strip().replace("−", "-")
